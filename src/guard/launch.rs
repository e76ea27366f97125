//! Starts the server or reaches it, the first time and after every crash.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use tokio::process::Command;

use super::credentials::Helped;
use crate::codex::config::Settings;
use crate::disk::StateFolder;
use crate::policy::{Guarded, ServerPolicy};
use crate::process::find_program;
use crate::upstream::{Connection, Endpoint, HttpError, Login};

pub(super) enum Launcher {
    Stdio {
        command_line: Vec<OsString>,
        directory: PathBuf,
    },
    Http {
        endpoint: Box<Endpoint>,
        /// The name to log in under, where the entry gives no fixed token.
        login_name: Option<String>,
        has_helper: bool,
    },
}

impl Launcher {
    /// Runs nothing yet, so that a handshake can be answered from the lock at once.
    pub(super) async fn new(guarded: &Guarded, policy: &ServerPolicy, state: &StateFolder) -> anyhow::Result<Self> {
        let server = guarded.server(&Settings::default());
        if !server.is_http() {
            let directory = std::path::absolute(server.cwd.as_deref().unwrap_or("."))?;
            return Ok(Self::Stdio { command_line: policy.command_line(&guarded.command, &directory)?, directory });
        }
        let name = &guarded.name;
        ensure!(policy.sandbox.is_none(), "`{name}` is an HTTP server, so the policy's `sandbox` cannot apply");
        let fixed = Settings { http_headers_helper: None, ..server.clone() };
        let mut endpoint = fixed.endpoint(|shell| Command::new(shell)).await?;
        let login_name = (!endpoint.headers.contains_key(AUTHORIZATION)).then(|| name.clone());
        let (login, has_helper) = (Login::new(state, name, &endpoint.url), server.http_headers_helper.is_some());
        if has_helper {
            endpoint.credentials = Some(Arc::new(Helped::new(server, login)));
        } else if login_name.is_some() {
            endpoint.credentials = Some(Arc::new(login));
        }
        Ok(Self::Http { endpoint: Box::new(endpoint), login_name, has_helper })
    }

    pub(super) fn connect(&self) -> anyhow::Result<Connection> {
        match self {
            Self::Http { endpoint, .. } => Ok(Connection::http((**endpoint).clone())),
            Self::Stdio { command_line, directory } => {
                ensure!(directory.is_dir(), "the folder {} does not exist", directory.display());
                let program = find_program(command_line[0].as_ref(), std::env::var_os("PATH").as_deref(), directory)?;
                let mut command = Command::new(program);
                command.args(&command_line[1..]).current_dir(directory);
                Ok(Connection::stdio(command)?)
            }
        }
    }

    /// What is sent with each request, by name. The URL's name is empty.
    pub(super) fn sent_values(&self) -> Vec<(String, String)> {
        let Self::Http { endpoint, .. } = self else { return Vec::new() };
        named_values(&endpoint.headers).chain([(String::new(), endpoint.url.to_string())]).collect()
    }

    /// For the model, which must know what to ask of the user.
    pub(super) fn explain(&self, error: &HttpError) -> String {
        let (Self::Http { login_name, has_helper, .. }, HttpError::Refused(refusal)) = (self, error) else {
            return error.to_string();
        };
        let wanted = refusal.header("www-authenticate");
        match (refusal.status, login_name) {
            (StatusCode::UNAUTHORIZED, None) => {
                "the server refused the credentials that its entry gives it (HTTP 401)".to_owned()
            }
            (StatusCode::UNAUTHORIZED, Some(name)) if *has_helper => format!(
                "the server refused the helper's headers (HTTP 401); if they hold no token, the user can run `codex-link login {name}`"
            ),
            (StatusCode::UNAUTHORIZED, Some(name)) => {
                format!("the server wants a login (HTTP 401); the user can run `codex-link login {name}`")
            }
            (_, Some(name)) if wanted.contains("insufficient_scope") => {
                format!("the login lacks a scope ({wanted}); the user can run `codex-link login {name} --scopes …`")
            }
            _ => error.to_string(),
        }
    }
}

pub(super) fn named_values(headers: &HeaderMap) -> impl Iterator<Item = (String, String)> {
    headers.iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())))
}
