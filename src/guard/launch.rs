//! Starts the server or reaches it, the first time and after every crash.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use reqwest::StatusCode;
use reqwest::header::AUTHORIZATION;
use tokio::process::Command;

use crate::codex::config::Settings;
use crate::disk::StateFolder;
use crate::policy::{Guarded, ServerPolicy};
use crate::process::find_program;
use crate::upstream::{Connection, Endpoint, HttpError, Login};

pub(super) enum Launcher {
    Stdio { command_line: Vec<OsString>, directory: PathBuf },
    Http { endpoint: Box<Endpoint>, name: String, stored_token: Option<String> },
}

impl Launcher {
    pub(super) async fn new(guarded: &Guarded, policy: &ServerPolicy, state: &StateFolder) -> anyhow::Result<Self> {
        let server = guarded.server(&Settings::default());
        if !server.is_http() {
            let directory = std::path::absolute(server.cwd.as_deref().unwrap_or("."))?;
            return Ok(Self::Stdio { command_line: policy.command_line(&guarded.command)?, directory });
        }
        ensure!(
            policy.sandbox.is_none(),
            "`{}` is an HTTP server, so the policy's `sandbox` cannot apply",
            guarded.name
        );
        let (mut endpoint, mut stored_token) = (server.endpoint(|shell| Command::new(shell)).await?, None);
        if !endpoint.headers.contains_key(AUTHORIZATION) {
            let login = Login::new(state, &guarded.name, &endpoint.url);
            stored_token = login.stored_token()?;
            endpoint.bearer = Some(Arc::new(login));
        }
        Ok(Self::Http { endpoint: Box::new(endpoint), name: guarded.name.clone(), stored_token })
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
        let Self::Http { endpoint, stored_token, .. } = self else { return Vec::new() };
        let headers = endpoint.headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let others = stored_token.iter().map(|token| ("token", token.as_str())).chain([("", endpoint.url.as_str())]);
        headers.chain(others).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    pub(super) fn explain(&self, error: &HttpError) -> String {
        match (self, error) {
            (Self::Http { endpoint, name, .. }, HttpError::Refused(refusal))
                if refusal.status == StatusCode::UNAUTHORIZED =>
            {
                match endpoint.bearer {
                    Some(_) => {
                        format!("the server wants a login (HTTP 401); the user can run `codex-link login {name}`")
                    }
                    None => "the server refused the token that its entry gives it (HTTP 401)".to_owned(),
                }
            }
            _ => error.to_string(),
        }
    }
}
