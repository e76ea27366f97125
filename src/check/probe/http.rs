//! Codex's handshake with a Streamable HTTP server, with the headers that it would send.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, timeout};
use url::Url;

use super::{EXIT_GRACE, Fault, Launch, Logins, Probe, Transcript, check_greeting, list, patience};
use crate::catalog::Catalog;
use crate::codex::config::{Server, Settings};
use crate::process::{SHELL, Spawned, Tree};
use crate::upstream::{Connection, Endpoint, HttpError, Session, SessionError};

/// Codex tries a server error three times, with these pauses.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// The older transport announces itself at once.
const LEGACY_WAIT: Duration = Duration::from_secs(3);
const HELPER_TIMEOUT: Duration = Duration::from_secs(10);
/// Far more than any server accepts in headers.
const HELPER_BYTES: u64 = 64 * 1024;

/// What goes wrong before, or instead of, an HTTP status.
pub enum HttpFault {
    BadUrl(String),
    TokenUnset(String),
    TokenInvalid(String),
    HelperFailed(String),
    LegacySse,
}

pub(super) async fn probe(server: &Server, cwd: &Path, logins: &Logins) -> Probe {
    let (started, mut seen) = (Instant::now(), Transcript::default());
    let endpoint = match endpoint(&server.settings, cwd, &mut seen).await {
        Ok(endpoint) => endpoint,
        Err(fault) => return Probe { outcome: Err(Fault::Http(fault)), elapsed: started.elapsed(), transcript: seen },
    };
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
    let direct = Probe { outcome, elapsed: ended - started, transcript: seen };
    let wants_login = matches!(status(&direct.outcome), Some(401 | 403))
        || (direct.outcome.is_ok() && server.settings.names_a_login());
    if wants_login && !endpoint.headers.contains_key(AUTHORIZATION) {
        logins.probe(server, direct).await
    } else {
        direct
    }
}

async fn attempt(server: &Server, endpoint: &Endpoint, seen: &mut Transcript) -> (Result<Catalog, Fault>, Instant) {
    let (started, mut connection) = (Instant::now(), Connection::http(endpoint.clone()));
    let mut session = Session::new(&mut connection);
    let conversation = async {
        let greeting = timeout(patience(server), session.initialize()).await.map_err(|_| Fault::Mute("initialize"))?;
        let greeting = greeting.map_err(|error| Fault::Failed("initialize", error))?;
        seen.slowest_answer = started.elapsed();
        check_greeting(&greeting)?;
        list(server, &mut session, &greeting, seen).await
    };
    let outcome = (conversation.await, Instant::now());
    connection.close(EXIT_GRACE).await;
    outcome
}

fn status(outcome: &Result<Catalog, Fault>) -> Option<u16> {
    match outcome {
        Err(Fault::Failed(_, SessionError::Http(HttpError::Refused(refusal)))) => Some(refusal.status.as_u16()),
        _ => None,
    }
}

async fn endpoint(settings: &Settings, cwd: &Path, seen: &mut Transcript) -> Result<Endpoint, HttpFault> {
    let url = Url::parse(settings.url.as_deref().unwrap_or_default())
        .map_err(|error| HttpFault::BadUrl(error.to_string()))?;
    if !["http", "https"].contains(&url.scheme()) {
        return Err(HttpFault::BadUrl("it must start with http:// or https://".to_owned()));
    }
    let variable = |name: &String| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let from_variables =
        settings.env_http_headers.iter().filter_map(|(header, name)| Some((header.clone(), variable(name)?)));
    let from_helper = match &settings.http_headers_helper {
        Some(line) => run_helper(line, &Launch::new(settings, cwd), seen).await.map_err(HttpFault::HelperFailed)?,
        None => BTreeMap::new(),
    };
    seen.secrets.extend(from_helper.values().filter_map(|value| value.rsplit(' ').next()).map(str::to_owned));
    let mut headers = HeaderMap::new();
    for (name, value) in settings.http_headers.clone().into_iter().chain(from_variables).chain(from_helper) {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            headers.insert(name, value);
        }
    }
    if let Some(name) = &settings.bearer_token_env_var {
        let token = variable(name).ok_or_else(|| HttpFault::TokenUnset(name.clone()))?;
        let value =
            HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| HttpFault::TokenInvalid(name.clone()))?;
        headers.insert(AUTHORIZATION, value);
    }
    Ok(Endpoint { url, headers, bearer: None })
}

/// Its output holds credentials, so no error quotes it.
async fn run_helper(
    line: &str,
    launch: &Launch<'_>,
    seen: &mut Transcript,
) -> Result<BTreeMap<String, String>, String> {
    let mut command = launch.command(SHELL[0]);
    command.args([SHELL[1], line]);
    let Spawned { mut tree, stdout, stderr, .. } = Tree::spawn(command).map_err(|error| error.to_string())?;
    let mut output = Vec::new();
    let finished = async { stdout.take(HELPER_BYTES).read_to_end(&mut output).await.and(tree.wait().await) };
    let status = timeout(HELPER_TIMEOUT, finished).await.map_err(|_| "it did not finish in time")?;
    let status = status.map_err(|error| error.to_string())?;
    if !status.success() {
        seen.stderr = stderr.last_words().await;
        return Err(format!("it ended with {status}"));
    }
    serde_json::from_slice(&output).map_err(|_| "it did not print a JSON object of strings".to_owned())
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
