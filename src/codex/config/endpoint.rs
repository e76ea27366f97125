//! The address and the headers with which Codex would reach an HTTP server.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use url::Url;

use super::Settings;
use crate::process::{SHELL, Spawned, Tree};
use crate::upstream::Endpoint;

const HELPER_TIMEOUT: Duration = Duration::from_secs(10);
/// Far more than any server accepts in headers.
const HELPER_BYTES: u64 = 64 * 1024;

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
        let from_helper = match &self.http_headers_helper {
            Some(line) => run_helper(command(SHELL[0]), line).await?,
            None => BTreeMap::new(),
        };
        let mut headers = HeaderMap::new();
        for (name, value) in self.http_headers.clone().into_iter().chain(from_variables).chain(from_helper) {
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
                headers.insert(name, value);
            }
        }
        if let Some(name) = &self.bearer_token_env_var {
            let token = variable(name).ok_or_else(|| EndpointFault::TokenUnset(name.clone()))?;
            let value = HeaderValue::try_from(format!("Bearer {token}"));
            headers.insert(AUTHORIZATION, value.map_err(|_| EndpointFault::TokenInvalid(name.clone()))?);
        }
        Ok(Endpoint { url, headers, credentials: None })
    }
}

async fn run_helper(mut shell: Command, line: &str) -> Result<BTreeMap<String, String>, EndpointFault> {
    let failed = |why: &dyn ToString| EndpointFault::HelperFailed { why: why.to_string(), stderr: String::new() };
    shell.args([SHELL[1], line]);
    let Spawned { mut tree, stdout, stderr, .. } = Tree::spawn(shell).map_err(|error| failed(&error))?;
    let mut output = Vec::new();
    let finished = async { stdout.take(HELPER_BYTES).read_to_end(&mut output).await.and(tree.wait().await) };
    let status =
        tokio::time::timeout(HELPER_TIMEOUT, finished).await.map_err(|_| failed(&"it did not finish in time"))?;
    let status = status.map_err(|error| failed(&error))?;
    if !status.success() {
        let (why, stderr) = (format!("it ended with {status}"), stderr.last_words().await);
        return Err(EndpointFault::HelperFailed { why, stderr });
    }
    serde_json::from_slice(&output).map_err(|_| failed(&"it did not print a JSON object of strings"))
}
