//! The same two operations for either transport: send a frame, and wait for the next event.

use std::process::ExitStatus;
use std::time::Duration;
use std::{fmt, io};

use serde_json::Value;
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio_util::bytes::Bytes;

use super::http::{Endpoint, Http, HttpError};
use super::stdio::Stdio;

/// Codex drops anything larger.
pub const MAX_FRAME_BYTES: usize = 16 * 1024 * 1024;

#[derive(Debug)]
pub enum Event {
    /// One line of output or one HTTP message, as it came: it need not be JSON. Never holds a newline.
    Frame(Bytes),
    /// A line past [`MAX_FRAME_BYTES`], which was skipped.
    TooLong { head: Bytes },
    /// An HTTP exchange failed, so the request with this `id` will get no answer. The connection stays usable.
    Failed { id: Option<Value>, error: HttpError },
    /// The server's process is gone, with all that it started. Repeats for ever.
    Closed(Exit),
}

#[derive(Clone, Debug)]
pub struct Exit {
    /// `None` when the server closed its output but went on running, and we ended it.
    pub status: Option<ExitStatus>,
    /// The end of it. This is someone else's text: mask and escape it before showing it.
    pub stderr: String,
}

impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status.map(|status| (status, status.code())) {
            Some((_, Some(code))) => write!(out, "exited with status {code}"),
            Some((status, None)) => write!(out, "was ended by {status}"),
            None => out.write_str("closed its output"),
        }
    }
}

/// A cheap handle for sending from other tasks.
#[derive(Clone)]
pub struct Sender(mpsc::UnboundedSender<Bytes>);

impl Sender {
    /// Queues one message, without its newline. Never waits; a failure arrives as an [`Event`].
    pub fn send(&self, frame: impl Into<Bytes>) {
        let _ = self.0.send(frame.into());
    }
}

/// Dropping it kills the server's processes; [`Connection::close`] is the polite way.
pub struct Connection {
    sender: Sender,
    transport: Transport,
}

enum Transport {
    Stdio(Box<Stdio>),
    Http(Http),
}

impl Connection {
    /// Starts `command` with the environment and directory that it has been given.
    pub fn stdio(command: Command) -> io::Result<Self> {
        let (sender, outbox) = mpsc::unbounded_channel();
        Ok(Self { sender: Sender(sender), transport: Transport::Stdio(Box::new(Stdio::start(command, outbox)?)) })
    }

    /// Nothing goes over the network until the first frame is sent.
    pub fn http(endpoint: Endpoint) -> Self {
        let (sender, outbox) = mpsc::unbounded_channel();
        Self { sender: Sender(sender), transport: Transport::Http(Http::start(endpoint, outbox)) }
    }

    pub fn send(&self, frame: impl Into<Bytes>) {
        self.sender.send(frame);
    }

    pub fn sender(&self) -> Sender {
        self.sender.clone()
    }

    /// Safe to cancel.
    pub async fn receive(&mut self) -> Event {
        match &mut self.transport {
            Transport::Stdio(stdio) => stdio.receive().await,
            Transport::Http(http) => http.receive().await,
        }
    }

    /// The end of what the server has written to stderr so far.
    pub fn stderr(&self) -> String {
        match &self.transport {
            Transport::Stdio(stdio) => stdio.stderr(),
            Transport::Http(_) => String::new(),
        }
    }

    /// Output that no newline has completed yet.
    pub fn unfinished(&self) -> &[u8] {
        match &self.transport {
            Transport::Stdio(stdio) => stdio.unfinished(),
            Transport::Http(_) => &[],
        }
    }

    /// Asks the process to exit, or ends the HTTP session, and waits at most `grace` for that.
    pub async fn close(self, grace: Duration) {
        match self.transport {
            Transport::Stdio(stdio) => stdio.close(grace).await,
            Transport::Http(http) => http.close(grace).await,
        }
    }
}
