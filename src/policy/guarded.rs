//! The arguments of `guard`, and the server that stands behind them. `wrap` writes them; `check` sees through them.

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Parser;
use serde_json::json;

use super::Policy;
use crate::codex::PROGRAM_VARIABLE;
use crate::codex::config::Settings;
use crate::disk::STATE_VARIABLE;
use crate::process::{has_our_name, leads_elsewhere};

/// What any guard may need and Codex strips: our state, and Codex itself for `sandbox`.
pub const FOR_GUARD: [&str; 3] = [STATE_VARIABLE, "CODEX_HOME", PROGRAM_VARIABLE];
pub const FOR_HTTP: [&str; 8] =
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"];
/// Where `wrap` puts an OAuth client's secret, since other users can read a command line.
pub const CLIENT_SECRET_VARIABLE: &str = "CODEX_LINK_OAUTH_CLIENT_SECRET";
/// Followed by a number, where `wrap` puts the value of a literal header, for the same reason.
pub const HEADER_VARIABLE_PREFIX: &str = "CODEX_LINK_HEADER_";

#[derive(Clone, Debug, Default, PartialEq, Parser)]
#[command(about = None, long_about = None)]
#[command(override_usage = "codex-link guard [OPTIONS] --name <NAME> --policy <FILE> (-- <COMMAND>... | --url <URL>)")]
#[command(group = clap::ArgGroup::new("server").required(true).args(["command", "url", "url_env_var"]))]
pub struct Guarded {
    /// The server's name in the policy, the lock and the audit trail
    #[arg(long)]
    pub name: String,
    /// The policy. The lock is the codex-link.lock beside it. A relative path is also tried from each folder above
    #[arg(long, value_name = "FILE")]
    pub policy: PathBuf,
    /// The folder in which the server's command starts
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<String>,
    /// The address of a Streamable HTTP server
    #[arg(long)]
    pub url: Option<String>,
    /// The variable that holds that address, where it has a secret in it
    #[arg(long, value_name = "VARIABLE")]
    pub url_env_var: Option<String>,
    /// The variable that holds a bearer token
    #[arg(long, value_name = "VARIABLE", conflicts_with = "command")]
    pub bearer_token_env_var: Option<String>,
    /// A header to send. Other users of this machine can see it
    #[arg(long, alias = "http-headers", value_name = "NAME=VALUE", value_parser = pair, conflicts_with = "command")]
    pub http_header: Vec<(String, String)>,
    /// A header to send, with its value from a variable
    #[arg(long, alias = "env-http-headers", value_name = "NAME=VARIABLE", value_parser = pair, conflicts_with = "command")]
    pub env_http_header: Vec<(String, String)>,
    /// A shell command that prints a JSON object of headers; it runs again after a 401 or a 403
    #[arg(long, value_name = "COMMAND", conflicts_with = "command")]
    pub http_headers_helper: Option<String>,
    /// For `login`: a client that is already registered
    #[arg(long, value_name = "ID", conflicts_with = "command")]
    pub oauth_client_id: Option<String>,
    /// For `login`: the port to which the browser returns
    #[arg(long, value_name = "PORT", conflicts_with = "command")]
    pub oauth_callback_port: Option<u16>,
    /// The server's program and its arguments
    #[arg(last = true)]
    pub command: Vec<String>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once(['=', ':']).ok_or("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

impl Guarded {
    /// The arguments of an entry that runs `codex-link guard` on this machine, by itself or through a launcher.
    pub fn of(entry: &Settings) -> Option<Self> {
        let words = entry.words();
        let mut here = words.array_windows().take_while(|[word, _]| !leads_elsewhere(word));
        let at = here.position(|[program, command]| has_our_name(program) && command == "guard")?;
        Self::try_parse_from(&words[at + 1..]).ok()
    }

    /// What follows the program's name.
    pub fn to_args(&self) -> Vec<String> {
        let single = [
            ("--name", Some(self.name.clone())),
            ("--policy", Some(self.policy.to_string_lossy().into_owned())),
            ("--cwd", self.cwd.clone()),
            ("--url", self.url.clone()),
            ("--url-env-var", self.url_env_var.clone()),
            ("--bearer-token-env-var", self.bearer_token_env_var.clone()),
            ("--http-headers-helper", self.http_headers_helper.clone()),
            ("--oauth-client-id", self.oauth_client_id.clone()),
            ("--oauth-callback-port", self.oauth_callback_port.map(|port| port.to_string())),
        ];
        let headers = [("--http-header", &self.http_header), ("--env-http-header", &self.env_http_header)];
        let headers = headers
            .into_iter()
            .flat_map(|(flag, pairs)| pairs.iter().map(move |(name, value)| (flag, Some(format!("{name}={value}")))));
        let flags = single.into_iter().chain(headers).flat_map(|(flag, value)| match value {
            Some(value) if value.starts_with('-') => vec![format!("{flag}={value}")],
            Some(value) => vec![flag.to_owned(), value],
            None => Vec::new(),
        });
        let command = (!self.command.is_empty()).then(|| "--".to_owned()).into_iter().chain(self.command.clone());
        std::iter::once("guard".to_owned()).chain(flags).chain(command).collect()
    }

    /// The entry as it would be without the guard. `entry` is the one that runs it, whose `env` the guard reads first.
    pub fn server(&self, entry: &Settings) -> Settings {
        let mut server = entry.clone();
        server.command = self.command.first().cloned();
        server.args = self.command.iter().skip(1).cloned().collect();
        if server.command.is_some() {
            server.cwd = match (&entry.cwd, &self.cwd) {
                (Some(outer), Some(inner)) => Some(Path::new(outer).join(inner).to_string_lossy().into_owned()),
                (outer, inner) => outer.clone().or(inner.clone()),
            };
            return server;
        }
        let variable = |name: &str| entry.env.get(name).cloned().or_else(|| std::env::var(name).ok());
        server.url = self.url.clone().or_else(|| variable(self.url_env_var.as_ref()?)).or(Some(String::new()));
        server.http_headers = self.http_header.iter().cloned().collect();
        for (header, name) in self.env_http_header.iter().cloned() {
            match entry.env.get(&name) {
                Some(value) => server.http_headers.insert(header, value.clone()),
                None => server.env_http_headers.insert(header, name),
            };
        }
        match self.bearer_token_env_var.as_ref().and_then(|name| entry.env.get(name)) {
            Some(token) => drop(server.http_headers.insert("Authorization".to_owned(), format!("Bearer {token}"))),
            None => server.bearer_token_env_var.clone_from(&self.bearer_token_env_var),
        }
        server.http_headers_helper.clone_from(&self.http_headers_helper);
        let oauth = [
            ("client_id", json!(self.oauth_client_id)),
            ("client_secret", json!(entry.env.get(CLIENT_SECRET_VARIABLE))),
            ("callback_port", json!(self.oauth_callback_port)),
        ];
        let oauth = oauth.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.to_owned(), value));
        server.oauth = Some(oauth.collect()).filter(|oauth: &serde_json::Map<_, _>| !oauth.is_empty());
        server
    }

    /// Codex starts a project's servers wherever in the project it runs, so the file is looked for upwards. Of those
    /// found, the nearest that names this server is the one.
    pub fn read_policy(&self, cwd: &Path) -> anyhow::Result<(PathBuf, Policy)> {
        let mut nearest = None;
        let folders = if self.policy.is_absolute() { 1 } else { usize::MAX };
        for path in cwd.ancestors().take(folders).map(|folder| folder.join(&self.policy)) {
            match Policy::read(&path)? {
                Some(policy) if policy.server(&self.name).is_some() => return Ok((path, policy)),
                Some(policy) => _ = nearest.get_or_insert((path, policy)),
                None => {}
            }
        }
        nearest.with_context(|| {
            format!("the policy {} does not exist; `codex-link wrap` writes one", self.policy.display())
        })
    }
}
