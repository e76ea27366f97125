//! Codex's handshake with a Streamable HTTP server, with the headers that it would send.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::AUTHORIZATION;
use serde_json::Value;
use tokio::time::{Instant, timeout};
use url::Url;

use super::{
    EXIT_GRACE, Fault, Launch, LoginFault, Logins, Probe, Transcript, check_greeting, list, offers_new_revision,
    patience,
};
use crate::catalog::Catalog;
use crate::codex::config::{EndpointFault, Server};
use crate::disk::StateFolder;
use crate::upstream::{Connection, Endpoint, HttpError, Login, Session, SessionError};

/// Codex tries a server error three times, with these pauses.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// The older transport announces itself at once.
const LEGACY_WAIT: Duration = Duration::from_secs(3);

/// What goes wrong before, or instead of, an HTTP status.
pub enum HttpFault {
    Endpoint(EndpointFault),
    LegacySse,
}

/// `guard` is the name under which a guard in front of the server would look for our own login.
pub(super) async fn probe(server: &Server, cwd: &Path, logins: &Logins, guard: Option<&str>) -> Probe {
    let (started, mut seen) = (Instant::now(), Transcript::default());
    let mut endpoint = match server.settings.endpoint(|shell| Launch::new(&server.settings, cwd).command(shell)).await {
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
        let values = endpoint.headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        seen.secrets.extend(values.map(str::to_owned));
    }
    if let Some((name, state)) =
        guard.zip(StateFolder::locate().ok()).filter(|_| !endpoint.headers.contains_key(AUTHORIZATION))
    {
        let login = Login::new(&state, name, &endpoint.url);
        seen.secrets.extend(login.stored_token().ok().flatten());
        endpoint.credentials = Some(Arc::new(login));
    }
    let (mut outcome, mut ended) = attempt(server, &endpoint, &mut seen).await;
    for pause in RETRY_PAUSES {
        if matches!(status(&outcome), Some(408 | 429 | 500..)) {
            tokio::time::sleep(pause).await;
            (outcome, ended) = attempt(server, &endpoint, &mut seen).await;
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

async fn attempt(server: &Server, endpoint: &Endpoint, seen: &mut Transcript) -> (Result<Catalog, Fault>, Instant) {
    let (started, mut connection) = (Instant::now(), Connection::http(endpoint.clone()));
    let mut session = Session::new(&mut connection);
    let conversation = async {
        let greeting = timeout(patience(server), handshake(server, &mut session))
            .await
            .map_err(|_| Fault::Mute("initialize"))??;
        seen.slowest_answer = started.elapsed();
        list(server, &mut session, &greeting, seen).await
    };
    let outcome = (conversation.await, Instant::now());
    connection.close(EXIT_GRACE).await;
    outcome
}

async fn handshake(server: &Server, session: &mut Session<'_>) -> Result<Value, Fault> {
    if server.discovers_over_http {
        let id = session.begin_discover();
        if let Some(greeting) = session.answer(id).await.ok().filter(offers_new_revision) {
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
    let set = |name: &str| {
        let spellings = [name.to_uppercase(), name.to_owned()].into_iter();
        spellings.filter_map(|name| Some((std::env::var(&name).ok()?, name))).find(|(value, _)| !value.is_empty())
    };
    let host = url.host_str()?.trim_matches(['[', ']']);
    let covers = |rule: &str| {
        let rule = rule.trim().trim_start_matches('.');
        rule == "*" || host.strip_suffix(rule).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    if set("no_proxy").is_some_and(|(rules, _)| rules.split(',').any(covers)) {
        return None;
    }
    set(&format!("{}_proxy", url.scheme())).or_else(|| set("all_proxy")).map(|(_, name)| name)
}
