//! Starts one server exactly as Codex would, lists its tools, and records what happened. Calls no tool, judges nothing.

mod discovery;
mod guarded;
mod http;
mod launch;
mod login;
mod stdio;

use std::time::Duration;

use rmcp::model::InitializeResult;
use serde::Deserialize;
use serde_json::Value;

pub use self::guarded::Guarding;
pub use self::http::{HttpFault, proxy_for};
pub use self::launch::{Launch, Unstartable};
pub use self::login::{LoginFault, Logins};
use crate::catalog::{Catalog, Tool};
use crate::codex::config::{Config, Server};
use crate::upstream::{Session, SessionError};

/// A server with a short `startup_timeout_sec` is still heard out this long, to tell slow from mute.
const LEAST_PATIENCE: Duration = Duration::from_secs(10);
/// However long a timeout is set, a check ends within minutes. A first download fits.
const MOST_PATIENCE: Duration = Duration::from_mins(2);
/// Long enough for `docker run` to pass the signal on. Codex itself allows less.
const EXIT_GRACE: Duration = Duration::from_millis(200);

/// What is known of one server after trying it.
pub struct Probe {
    pub outcome: Result<Catalog, Fault>,
    /// How long Codex would wait for the tools, or for the failure.
    pub elapsed: Duration,
    pub transcript: Transcript,
}

/// What was seen on the way. All text in it is the server's own, unmasked.
#[derive(Default)]
pub struct Transcript {
    /// Output that was no message.
    pub stray: String,
    pub stderr: String,
    /// The longest that one answer took, which is what `startup_timeout_sec` limits.
    pub slowest_answer: Duration,
    /// Time that Codex loses because `server/discover` gets no readable answer from a server that is otherwise ready.
    pub lost_on_discovery: Duration,
    /// Codex made the connection, so there are no instructions, and tools that it filters out are missing.
    pub through_codex: bool,
    /// Codex has no login for a server whose entry asks for one.
    pub lacks_login: bool,
    /// Credentials that the header helper printed.
    pub secrets: Vec<String>,
}

pub enum Fault {
    Unstartable(Unstartable),
    /// No answer to this method.
    Mute(&'static str),
    /// It speaks only these revisions of the protocol, and Codex none of them.
    Incompatible(Vec<String>),
    /// The answer came, mixed with other output or not on one line.
    Spoiled,
    Failed(&'static str, SessionError),
    Http(HttpFault),
    Login(LoginFault),
}

/// Behind a `guard` it is reached as the guard would reach it: in its sandbox, or with our own login.
pub async fn probe(server: &Server, guard: Option<&Guarding>, config: &Config, logins: &Logins) -> Probe {
    if server.settings.is_http() {
        return http::probe(server, guard, config, logins).await;
    }
    match guard.map(|guard| guard.confine(&server.settings)) {
        None => stdio::probe(server, &config.cwd).await,
        Some(Ok(settings)) => stdio::probe(&Server { settings, ..server.clone() }, &config.cwd).await,
        Some(Err(error)) => Probe {
            outcome: Err(Fault::Unstartable(Unstartable::Other(std::io::Error::other(error)))),
            elapsed: Duration::ZERO,
            transcript: Transcript::default(),
        },
    }
}

fn patience(server: &Server) -> Duration {
    server.settings.startup_timeout().clamp(LEAST_PATIENCE, MOST_PATIENCE)
}

/// Codex decodes answers into rmcp's types, so what those refuse, it refuses.
fn decode<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}

fn check_greeting(greeting: &Value) -> Result<(), Fault> {
    let bad = |why| Fault::Failed("initialize", SessionError::BadAnswer(why));
    decode::<InitializeResult>(greeting).map(drop).map_err(bad)
}

/// The second half of every probe, once the handshake has given its `greeting`.
async fn list(
    server: &Server,
    session: &mut Session<'_>,
    greeting: &Value,
    seen: &mut Transcript,
) -> Result<Catalog, Fault> {
    const METHOD: &str = "tools/list";
    let started = tokio::time::Instant::now();
    let listed = tokio::time::timeout(patience(server), session.list_tools()).await.map_err(|_| Fault::Mute(METHOD))?;
    seen.slowest_answer = seen.slowest_answer.max(started.elapsed());
    let tools = listed.and_then(|tools| tools.into_iter().enumerate().map(sound_tool).collect());
    Ok(Catalog::new(&server.name, greeting, tools.map_err(|error| Fault::Failed(METHOD, error))?))
}

fn sound_tool((index, tool): (usize, Value)) -> Result<Tool, SessionError> {
    let label = tool["name"].as_str().map_or_else(|| format!("number {}", index + 1), |name| format!("`{name}`"));
    let checked =
        decode::<rmcp::model::Tool>(&tool).and_then(|_| Tool::try_from(tool).map_err(|error| error.to_string()));
    checked.map_err(|why| SessionError::BadAnswer(format!("tool {label}: {why}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_awaited_for_the_servers_timeout_within_our_own_bounds() {
        let waits = [1, 45, 9999].map(|seconds| {
            let mut server = Server::named("s", "config.toml".as_ref());
            server.settings.startup_timeout_ms = Some(seconds * 1000);
            patience(&server).as_secs()
        });
        assert_eq!(waits, [10, 45, 120]);
    }
}
