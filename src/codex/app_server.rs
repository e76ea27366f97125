//! One `codex app-server` child: starts it, asks it things, and ends it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, Command};
use tokio::sync::{Semaphore, mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::router::Router;
use super::wire::{Initialize, RateLimits, Request};
use super::{CodexError, Subscription, Version};
use crate::process::{Spawned, StderrTail, Tree};
use crate::rpc::{Frame, read_lines};
use crate::text::tail;

/// Past a few hundred, Codex drops requests without a word.
const MAX_IN_FLIGHT: usize = 64;
/// Starting a thread waits for `required` MCP servers, which Codex gives 30 s, twice.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(90);
/// Codex echoes input back, and twenty images of 5 MB make a line of 135 MB.
const MAX_LINE_BYTES: usize = 256 * 1024 * 1024;
/// Codex needs two seconds to end its MCP servers.
const EXIT_GRACE: Duration = Duration::from_secs(3);
/// Room for a panic message, in an error that a model will read.
const STDERR_CHARS: usize = 1500;

/// Dropping it ends Codex in the background; [`AppServer::close`] waits for that.
pub struct AppServer {
    router: Arc<Router>,
    in_flight: Semaphore,
    stop: CancellationToken,
    exit: watch::Receiver<Option<CodexError>>,
    version: Version,
}

impl AppServer {
    /// `command` is Codex with any options, environment and directory, but without the subcommand.
    pub async fn start(mut command: Command) -> Result<Self, CodexError> {
        let program = Path::new(command.as_std().get_program()).display().to_string();
        command.arg("app-server");
        let Spawned { tree, stdin, stdout, stderr } =
            Tree::spawn(command).map_err(|error| CodexError::Unstartable(format!("{program}: {error}")))?;
        let (outbox, lines) = mpsc::unbounded_channel();
        let (exited, exit) = watch::channel(None);
        let mut server = Self {
            router: Router::new(outbox),
            in_flight: Semaphore::new(MAX_IN_FLIGHT),
            stop: CancellationToken::new(),
            exit,
            version: Version(0, 0, 0),
        };
        tokio::spawn(write_lines(lines, stdin));
        let router = server.router.clone();
        let reader = tokio::spawn(async move {
            let mut frames = read_lines(stdout, MAX_LINE_BYTES);
            while let Some(Ok(frame)) = frames.next().await {
                if let Frame::Line(line) = frame {
                    router.receive(&line);
                }
            }
        });
        tokio::spawn(supervise(tree, reader, stderr, server.router.clone(), server.stop.clone(), exited));

        let greeting = server.request(&Initialize::ours()).await?;
        server.version = Version::from_user_agent(&greeting.user_agent).ok_or_else(|| CodexError::Undecodable {
            method: Initialize::METHOD,
            reason: format!("no version in `{}`", greeting.user_agent),
        })?;
        if !server.version.is_supported() {
            return Err(CodexError::TooOld(server.version));
        }
        server.router.send(&json!({"method": "initialized"}));
        Ok(server)
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// What the model provider last said about the account's limits.
    pub fn rate_limits(&self) -> Option<RateLimits> {
        self.router.rate_limits()
    }

    /// Safe to cancel, though Codex may still carry the request out.
    pub async fn request<R: Request>(&self, params: &R) -> Result<R::Response, CodexError> {
        let method = R::METHOD;
        let _slot = self.in_flight.acquire().await;
        let (id, answer) = self.router.expect_answer();
        self.router.send(&json!({"id": id, "method": method, "params": params}));
        match tokio::time::timeout(REQUEST_TIMEOUT, answer).await {
            Ok(Ok(Ok(result))) => serde_json::from_str(result.get())
                .map_err(|error| CodexError::Undecodable { method, reason: error.to_string() }),
            Ok(Ok(Err(error))) => Err(CodexError::Refused { method, error }),
            Ok(Err(_closed)) => Err(self.exited().await),
            Err(_elapsed) => Err(CodexError::Silent { method, waited: REQUEST_TIMEOUT }),
        }
    }

    /// Subscribe before starting a turn, or its first events are lost. Replaces the thread's earlier watcher.
    pub fn subscribe(&self, thread_id: &str) -> Subscription {
        self.router.subscribe(thread_id)
    }

    /// Answers a [`Question`](super::wire::Question).
    pub fn answer(&self, id: &Value, result: &Value) {
        self.router.send(&json!({"id": id, "result": result}));
    }

    pub fn is_running(&self) -> bool {
        !self.stop.is_cancelled()
    }

    /// Resolves once Codex and its process group are gone, with how it ended.
    pub fn exited(&self) -> impl Future<Output = CodexError> + use<> {
        let mut exit = self.exit.clone();
        async move {
            let reported = exit.wait_for(Option::is_some).await.ok().and_then(|exit| exit.clone());
            reported.unwrap_or_else(|| CodexError::Exited { status: "shut down".to_owned(), stderr: String::new() })
        }
    }

    pub async fn close(&self) {
        self.stop.cancel();
        self.exited().await;
    }
}

impl Drop for AppServer {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

async fn write_lines(mut lines: mpsc::UnboundedReceiver<String>, mut stdin: ChildStdin) {
    while let Some(line) = lines.recv().await {
        if stdin.write_all(line.as_bytes()).await.is_err() {
            break;
        }
    }
}

/// However the connection ends, the end of input lets Codex stop its own commands before the group is killed.
async fn supervise(
    mut tree: Tree,
    reader: tokio::task::JoinHandle<()>,
    stderr: StderrTail,
    router: Arc<Router>,
    stop: CancellationToken,
    exited: watch::Sender<Option<CodexError>>,
) {
    tokio::select! {
        _ = reader => {}
        _ = tree.wait() => {}
        () = stop.cancelled() => {}
    }
    stop.cancel();
    router.close();
    let status = tree.end(EXIT_GRACE).await.map_or_else(|error| error.to_string(), |status| status.to_string());
    let stderr = anstream::adapter::strip_str(&stderr.last_words().await).to_string();
    // Whole lines only: half of a secret would not be masked.
    let last = tail(&stderr, STDERR_CHARS);
    let last = last.split_once('\n').filter(|_| last.len() < stderr.len()).map_or(last, |(_, whole)| whole);
    exited.send_replace(Some(CodexError::Exited { status, stderr: last.to_owned() }));
}
