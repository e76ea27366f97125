//! The address and the headers with which Codex would reach an HTTP server.

use std::collections::HashMap;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use tokio::process::Command;
use url::Url;

use super::Settings;
use super::output::{NoOutput, output_of};
use crate::process::SHELL;
use crate::upstream::Endpoint;

/// Time for a password manager or a cloud's command line to answer.
const HELPER_TIMEOUT: Duration = Duration::from_secs(10);
/// Far more than any server accepts in headers.
const HELPER_BYTES: u64 = 64 * 1024;
/// Codex fails a server whose helper prints one of these.
const RESERVED_HEADERS: &str = "accept connection content-length content-type host last-event-id \
                                mcp-protocol-version mcp-session-id origin referer te";

#[derive(Debug, thiserror::Error)]
pub enum EndpointFault {
    #[error("the URL is invalid: {0}")]
    BadUrl(String),
    #[error("`{0}`, which should hold the bearer token, is not set; an entry forwards it with `env_vars`")]
    TokenUnset(String),
    #[error("`{0}` holds characters that a bearer token cannot have")]
    TokenInvalid(String),
    /// Its output holds credentials, so nothing quotes it.
    #[error("the header helper failed: {why}")]
    HelperFailed { why: String, stderr: String },
}

impl Settings {
    pub fn parsed_url(&self) -> Result<Url, EndpointFault> {
        let url = Url::parse(self.url.as_deref().unwrap_or_default())
            .map_err(|error| EndpointFault::BadUrl(error.to_string()))?;
        let is_web = ["http", "https"].contains(&url.scheme());
        is_web.then_some(url).ok_or_else(|| EndpointFault::BadUrl("it must start with http:// or https://".to_owned()))
    }

    /// `command` prepares the shell that runs the header helper, if there is one.
    pub async fn endpoint(&self, command: impl FnOnce(&str) -> Command) -> Result<Endpoint, EndpointFault> {
        let url = self.parsed_url()?;
        let variable = |name: &String| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let from_variables =
            self.env_http_headers.iter().filter_map(|(header, name)| Some((header.clone(), variable(name)?)));
        let mut headers = HeaderMap::new();
        for (name, value) in self.http_headers.clone().into_iter().chain(from_variables) {
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
                headers.insert(name, value);
            }
        }
        if let Some(line) = &self.http_headers_helper {
            let mut printed = run_helper(command(SHELL[0]), line).await?;
            // The helper's headers replace the entry's, but for this one.
            if headers.contains_key(AUTHORIZATION) {
                printed.remove(AUTHORIZATION);
            }
            headers.extend(printed);
        }
        if let Some(name) = &self.bearer_token_env_var {
            let token = variable(name).ok_or_else(|| EndpointFault::TokenUnset(name.clone()))?;
            let value = HeaderValue::try_from(format!("Bearer {token}"));
            headers.insert(AUTHORIZATION, value.map_err(|_| EndpointFault::TokenInvalid(name.clone()))?);
        }
        Ok(Endpoint { url, headers, credentials: None })
    }
}

async fn run_helper(mut shell: Command, line: &str) -> Result<HeaderMap, EndpointFault> {
    let failed = |why: &str| EndpointFault::HelperFailed { why: why.to_owned(), stderr: String::new() };
    shell.args([SHELL[1], line]);
    let output = output_of(shell, HELPER_BYTES, HELPER_TIMEOUT).await.map_err(|fault| match fault {
        NoOutput::Broken(error) => failed(&error.to_string()),
        NoOutput::TimedOut => failed("it did not finish in time"),
        NoOutput::Failed { status, stderr } => {
            EndpointFault::HelperFailed { why: format!("it ended with {status}"), stderr }
        }
    })?;
    let printed: HashMap<String, String> =
        serde_json::from_slice(&output).map_err(|_| failed("it did not print a JSON object of strings"))?;
    let headers = HeaderMap::try_from(&printed).map_err(|_| failed("it printed a header that is not valid"))?;
    match RESERVED_HEADERS.split_whitespace().find(|name| headers.contains_key(*name)) {
        Some(name) => Err(failed(&format!("it printed the header `{name}`, which is reserved"))),
        None => Ok(headers),
    }
}
