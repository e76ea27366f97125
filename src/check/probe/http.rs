//! Codex's handshake with a Streamable HTTP server, with the headers that it would send.

use std::sync::Arc;
use std::time::Duration;

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::header::AUTHORIZATION;
use serde_json::Value;
use tokio::time::{Instant, timeout};
use url::Url;

use super::{
    EXIT_GRACE, Fault, Guarding, Launch, LoginFault, Logins, Probe, Transcript, check_greeting, discovery, list,
    patience,
};
use crate::catalog::Catalog;
use crate::codex::config::{Config, EndpointFault, Server};
use crate::disk::StateFolder;
use crate::upstream::{Connection, Endpoint, HttpError, Login, Session, SessionError};

/// Codex tries a server error three times, with these pauses.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// Over HTTP, Codex tries `server/discover` only with this feature.
const DISCOVERY_FEATURE: &str = "mcp_2026_07_28";
/// The older transport announces itself at once.
const LEGACY_WAIT: Duration = Duration::from_secs(3);

/// What goes wrong before, or instead of, an HTTP status.
pub enum HttpFault {
    Endpoint(EndpointFault),
    LegacySse,
}

pub(super) async fn probe(server: &Server, guard: Option<&Guarding>, config: &Config, logins: &Logins) -> Probe {
    let (started, mut seen) = (Instant::now(), Transcript::default());
    let mut endpoint =
        match server.settings.endpoint(|shell| Launch::new(&server.settings, &config.cwd).command(shell)).await {
            Ok(endpoint) => endpoint,
            Err(fault) => {
                if let EndpointFault::HelperFailed { stderr, .. } = &fault {
                    seen.stderr.clone_from(stderr);
                }
                let outcome = Err(Fault::Http(HttpFault::Endpoint(fault)));
                return Probe { outcome, elapsed: started.elapsed(), transcript: seen };
            }
        };
    if server.settings.http_headers_helper.is_some() {
        let values = endpoint.headers.values().filter_map(|value| value.to_str().ok());
        // Whole, and by the token after `Bearer` or the value of each cookie.
        let parts = values.flat_map(|value| value.split(';')).flat_map(|part| {
            [part].into_iter().chain(part.rsplit(' ').next()).chain(part.split_once('=').map(|(_, value)| value))
        });
        seen.secrets.extend(parts.map(str::to_owned));
    }
    if let Some((guard, state)) =
        guard.zip(StateFolder::locate().ok()).filter(|_| !endpoint.headers.contains_key(AUTHORIZATION))
    {
        let login = Login::new(&state, &guard.name, &endpoint.url);
        seen.secrets.extend(login.stored_token().ok().flatten());
        endpoint.credentials = Some(Arc::new(login));
    }
    let discovers = config.has_feature(DISCOVERY_FEATURE);
    let (mut outcome, mut ended) = attempt(server, &endpoint, discovers, &mut seen).await;
    for pause in RETRY_PAUSES {
        if matches!(status(&outcome), Some(408 | 429 | 500..)) {
            tokio::time::sleep(pause).await;
            (outcome, ended) = attempt(server, &endpoint, discovers, &mut seen).await;
        }
    }
    if matches!(status(&outcome), Some(200..300 | 400 | 404 | 405))
        && timeout(LEGACY_WAIT, endpoint.is_legacy_sse()).await == Ok(true)
    {
        outcome = Err(Fault::Http(HttpFault::LegacySse));
    }
    let lacks_token = matches!(outcome, Err(Fault::Failed(_, SessionError::Http(HttpError::Token(_)))));
    if endpoint.credentials.is_some() && (lacks_token || status(&outcome) == Some(401)) {
        outcome = Err(Fault::Login(LoginFault::Ours));
    }
    let direct = Probe { outcome, elapsed: ended - started, transcript: seen };
    let wants_login = matches!(status(&direct.outcome), Some(401 | 403))
        || (direct.outcome.is_ok() && server.settings.names_a_login());
    if wants_login && guard.is_none() && !endpoint.headers.contains_key(AUTHORIZATION) {
        logins.probe(server, direct).await
    } else {
        direct
    }
}

async fn attempt(
    server: &Server,
    endpoint: &Endpoint,
    discovers: bool,
    seen: &mut Transcript,
) -> (Result<Catalog, Fault>, Instant) {
    let (started, mut connection) = (Instant::now(), Connection::http(endpoint.clone()));
    let mut session = Session::new(&mut connection);
    let conversation = async {
        let greeting = timeout(patience(server), handshake(&mut session, discovers))
            .await
            .map_err(|_| Fault::Mute("initialize"))??;
        seen.slowest_answer = started.elapsed();
        list(server, &mut session, &greeting, seen).await
    };
    let outcome = (conversation.await, Instant::now());
    connection.close(EXIT_GRACE).await;
    outcome
}

async fn handshake(session: &mut Session<'_>, discovers: bool) -> Result<Value, Fault> {
    if discovers {
        let id = session.begin_discover();
        if let Some(greeting) = discovery::greeting(session.answer(id).await)? {
            return Ok(greeting);
        }
    }
    let greeting = session.initialize().await.map_err(|error| Fault::Failed("initialize", error))?;
    check_greeting(&greeting).map(|()| greeting)
}

fn status(outcome: &Result<Catalog, Fault>) -> Option<u16> {
    match outcome {
        Err(Fault::Failed(_, SessionError::Http(HttpError::Refused(refusal)))) => Some(refusal.status.as_u16()),
        _ => None,
    }
}

/// The variable that sends requests for `url` through a proxy, if one does.
pub fn proxy_for(url: &Url) -> Option<String> {
    Matcher::from_env().intercept(&url.as_str().parse().ok()?)?;
    let names = [url.scheme(), "all"].map(|scheme| format!("{scheme}_proxy"));
    let mut spellings = names.into_iter().flat_map(|name| [name.to_uppercase(), name]);
    spellings.find(|name| std::env::var_os(name).is_some_and(|proxy| !proxy.is_empty()))
}
