//! Codex's handshake with a stdio server: `server/discover`, then `initialize`, then a second start.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{EXIT_GRACE, Fault, Launch, Probe, Transcript, check_greeting, discovery, list, patience};
use crate::catalog::Catalog;
use crate::codex::config::Server;
use crate::upstream::{NEW_REVISION, Session, SessionError};

/// Set in an entry's `env` to anything but the new revision, it makes Codex go straight to `initialize`.
const SKIP_DISCOVERY: &str = "CODEX_MCP_PROTOCOL_VERSION";
/// With a longer startup timeout than this, Codex waits half as long for discovery and then asks on the same pipe.
const LONG_TIMEOUT: Duration = Duration::from_secs(20);
const LEAST_DISCOVERY_WAIT: Duration = Duration::from_secs(3);
/// An answer amid stray output counts as lost once nothing more has come for this long.
const SETTLE: Duration = Duration::from_millis(400);
/// Far more stray output than a finding shows.
const STRAY_BYTES: usize = 64 * 1024;

struct Prober<'a> {
    server: &'a Server,
    launch: Launch<'a>,
    seen: Transcript,
    /// Waits that Codex would sit out, and that we skip because their end is already known.
    skipped: Duration,
    /// How long Codex waited in vain for `server/discover`.
    discovery_wait: Duration,
}

enum Failure {
    /// Codex starts the server again.
    Retried(Fault),
    Final(Fault),
}

pub(super) async fn probe(server: &Server, cwd: &Path) -> Probe {
    let (started, launch) = (Instant::now(), Launch::new(&server.settings, cwd));
    let mut prober =
        Prober { server, launch, seen: Transcript::default(), skipped: Duration::ZERO, discovery_wait: Duration::ZERO };
    let discovers = server.settings.env.get(SKIP_DISCOVERY).is_none_or(|revision| revision == NEW_REVISION);
    let (mut outcome, mut ended) = prober.attempt(discovers).await;
    if discovers && matches!(outcome, Err(Failure::Retried(_))) {
        (outcome, ended) = prober.attempt(false).await;
    }
    let outcome = outcome.map_err(|(Failure::Retried(fault) | Failure::Final(fault))| match fault {
        Fault::Failed(_, SessionError::Closed(_)) => prober.launch.script_fault().map_or(fault, Fault::Unstartable),
        fault => fault,
    });
    Probe { outcome, elapsed: ended - started + prober.skipped, transcript: prober.seen }
}

impl Prober<'_> {
    /// One start of the server, and the moment at which its outcome was known.
    async fn attempt(&mut self, discover: bool) -> (Result<Catalog, Failure>, Instant) {
        let mut connection = match self.launch.start() {
            Ok(connection) => connection,
            Err(why) => return (Err(Failure::Final(Fault::Unstartable(why))), Instant::now()),
        };
        self.seen.stray.clear();
        let mut session = Session::new(&mut connection);
        let outcome = match self.handshake(&mut session, discover).await {
            Ok(greeting) => list(self.server, &mut session, &greeting, &mut self.seen).await.map_err(Failure::Final),
            Err(failure) => Err(failure),
        };
        let ended = Instant::now();
        self.take_stray(&mut session);
        if outcome.is_err() {
            self.note_stray(connection.unfinished());
        }
        self.seen.stderr = connection.stderr();
        connection.close(EXIT_GRACE).await;
        (outcome, ended)
    }

    async fn handshake(&mut self, session: &mut Session<'_>, discover: bool) -> Result<Value, Failure> {
        let (started, timeout) = (Instant::now(), self.server.settings.startup_timeout());
        if discover && let Some(greeting) = self.discover(session).await? {
            self.seen.slowest_answer = started.elapsed();
            return Ok(greeting);
        }
        let (asked, id) = (Instant::now(), session.begin_initialize());
        let deadline = started + if discover { timeout.min(patience(self.server)) } else { patience(self.server) };
        let greeting = self.answer(session, id, "initialize", deadline).await.map_err(|fault| match fault {
            Fault::Spoiled if !self.discovery_wait.is_zero() => Failure::Final(fault),
            fault => Failure::Retried(fault),
        })?;
        check_greeting(&greeting).map_err(Failure::Final)?;
        session.finish_initialize();
        self.seen.slowest_answer = started.elapsed();
        // A server that is merely slow takes as long over this answer as it did over the first.
        if asked.elapsed() < self.discovery_wait.min(LEAST_DISCOVERY_WAIT) {
            self.seen.lost_on_discovery = self.discovery_wait;
        }
        Ok(greeting)
    }

    /// `None` when `initialize` is to follow on the same pipe.
    async fn discover(&mut self, session: &mut Session<'_>) -> Result<Option<Value>, Failure> {
        let (started, timeout) = (Instant::now(), self.server.settings.startup_timeout());
        let wait = (timeout.min(LONG_TIMEOUT) / 2).max(LEAST_DISCOVERY_WAIT).min(timeout);
        let id = session.begin_discover();
        match self.answer(session, id, "server/discover", started + wait).await {
            Ok(greeting) => discovery::greeting(Ok(greeting)).map_err(Failure::Final),
            Err(Fault::Failed(_, error @ SessionError::Refused(_))) => {
                discovery::greeting(Err(error)).map_err(Failure::Final)
            }
            Err(fault @ (Fault::Mute(_) | Fault::Spoiled)) => {
                (self.discovery_wait, self.skipped) = (wait, wait.saturating_sub(started.elapsed()));
                if timeout > LONG_TIMEOUT { Ok(None) } else { Err(Failure::Retried(fault)) }
            }
            Err(fault) => Err(Failure::Retried(fault)),
        }
    }

    async fn answer(
        &mut self,
        session: &mut Session<'_>,
        id: u64,
        method: &'static str,
        deadline: Instant,
    ) -> Result<Value, Fault> {
        self.take_stray(session);
        let mut before = None;
        while Instant::now() < deadline {
            if let Ok(answer) = timeout_at(deadline.min(Instant::now() + SETTLE), session.answer(id)).await {
                return answer.map_err(|error| Fault::Failed(method, error));
            }
            let lost = holds_an_answer(session).then(|| (session.stray.len(), session.connection().unfinished().len()));
            if lost.is_some() && lost == std::mem::replace(&mut before, lost) {
                return Err(Fault::Spoiled);
            }
        }
        Err(if before.is_some() { Fault::Spoiled } else { Fault::Mute(method) })
    }

    fn take_stray(&mut self, session: &mut Session<'_>) {
        for line in std::mem::take(&mut session.stray) {
            self.note_stray(&line);
            self.note_stray(b"\n");
        }
    }

    fn note_stray(&mut self, bytes: &[u8]) {
        let room = STRAY_BYTES.saturating_sub(self.seen.stray.len());
        self.seen.stray.push_str(&String::from_utf8_lossy(&bytes[..bytes.len().min(room)]));
    }
}

/// Whether the output that could not be read holds a whole answer.
fn holds_an_answer(session: &Session<'_>) -> bool {
    let unfinished = Some(session.connection().unfinished()).filter(|bytes| bytes.trim_ascii_end().ends_with(b"}"));
    let output = || session.stray.iter().map(|line| &line[..]).chain(unfinished);
    let holds = |word: &str| output().any(|bytes| memchr::memmem::find(bytes, word.as_bytes()).is_some());
    holds(r#""jsonrpc""#) && (holds(r#""result""#) || holds(r#""error""#))
}
