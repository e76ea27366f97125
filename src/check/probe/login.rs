//! Servers behind a login: Codex connects for us, so that we never read or spend its tokens.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use tokio::process::Command;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::{Fault, Probe, Transcript};
use crate::catalog::{Catalog, Tool};
use crate::codex::AppServer;
use crate::codex::config::{Node, Server, Standing, secrets_in_words};
use crate::codex::wire::{ListServerStatus, ServerStatus, StatusDetail};
use crate::upstream::{HttpError, SessionError};

/// A refresh spends the old token, so the login is lost unless Codex lives to store the new one.
const REFRESH_GRACE: Duration = Duration::from_secs(5);

pub enum LoginFault {
    Needed,
    Expired,
    /// Codex has a login, and this is what it got with it.
    Refused(String),
    /// The server wants a login, and Codex could not be asked whether it has one.
    Unknown,
    /// A guard uses our own login, and that is missing or has expired.
    Ours,
}

/// One app-server for all such servers, started when the first one needs it.
pub struct Logins {
    /// `None` when Codex is missing or cannot load its configuration.
    program: Option<PathBuf>,
    overrides: String,
    codex: OnceCell<Option<AppServer>>,
    /// Questions that Codex has not answered yet.
    open_questions: Cell<usize>,
}

/// Only an interrupted check has open questions. Codex is another process, and works on while we block.
impl Drop for Logins {
    fn drop(&mut self) {
        if self.open_questions.get() > 0 {
            std::thread::sleep(REFRESH_GRACE);
        }
    }
}

impl Logins {
    /// `profile` is the file of the profile in use, which the app-server cannot be told to read.
    pub fn new(program: Option<PathBuf>, servers: &[Server], profile: Option<&Path>) -> Self {
        let override_of = |server: &Server| {
            let in_profile = Some(server.origin.as_path()) == profile;
            let settings = match server.entry.as_ref()? {
                entry if server.settings.is_http() => login_settings(entry).filter(|_| in_profile)?,
                // An older Codex connects to every server when asked about one.
                _ => (!in_profile).then(|| "enabled = false".to_owned())?,
            };
            Some(format!("{} = {{ {settings} }}", json!(server.name)))
        };
        // An override for an entry that Codex does not read would be an entry without a transport.
        let enabled = servers.iter().filter(|server| server.standing == Standing::Enabled);
        let overrides: Vec<_> = enabled.filter_map(override_of).collect();
        Self {
            program,
            overrides: format!("mcp_servers={{ {} }}", overrides.join(", ")),
            codex: OnceCell::new(),
            open_questions: Cell::new(0),
        }
    }

    /// `direct` is what we got with no credentials; it stands if a login has nothing to do with it.
    pub(super) async fn probe(&self, server: &Server, mut direct: Probe) -> Probe {
        let offers_login = matches!(&direct.outcome, Err(Fault::Failed(_, SessionError::Http(HttpError::Refused(refusal))))
            if refusal.header("www-authenticate").contains("resource_metadata"));
        let Some((status, elapsed)) = self.status(server).await else {
            if offers_login {
                direct.outcome = Err(Fault::Login(LoginFault::Unknown));
            }
            return direct;
        };
        let error = status.tools_error.unwrap_or_default();
        let has_login = !["notLoggedIn", "unsupported", "unknown"].contains(&status.auth_status.as_str());
        let fault = match (status.server_info, &direct.outcome) {
            (Some(_), Ok(_)) if !has_login => {
                direct.transcript.lacks_login = true;
                return direct;
            }
            (Some(info), anonymous) => {
                let instructions = anonymous.as_ref().ok().and_then(|catalog| catalog.instructions.as_deref());
                let greeting = json!({"serverInfo": info, "instructions": instructions});
                let tools = status.tools.into_values().filter_map(|tool| Tool::try_from(tool).ok()).collect();
                let transcript = Transcript { through_codex: true, ..direct.transcript };
                return Probe { outcome: Ok(Catalog::new(&server.name, &greeting, tools)), elapsed, transcript };
            }
            _ if error.contains("OAuth authorization required") || error.contains("refresh") => LoginFault::Expired,
            // A login that the server refuses is dropped, and only the error shows that there was one.
            _ if has_login || error.contains("OAuthStreamableHttpClient") => LoginFault::Refused(error),
            _ if offers_login || status.auth_status == "notLoggedIn" => LoginFault::Needed,
            _ => return direct,
        };
        Probe { outcome: Err(Fault::Login(fault)), ..direct }
    }

    /// Lets Codex finish storing any token that it has just refreshed.
    pub async fn close(&self) {
        if let Some(Some(codex)) = self.codex.get() {
            codex.close().await;
        }
    }

    async fn status(&self, server: &Server) -> Option<(ServerStatus, Duration)> {
        let start = async || {
            let mut command = Command::new(self.program.as_ref()?);
            command.args(["-c", &self.overrides]);
            AppServer::start(command).await.ok()
        };
        let codex = self.codex.get_or_init(start).await.as_ref()?;
        let (started, server_name) = (Instant::now(), Some(server.name.clone()));
        let question = ListServerStatus { thread_id: None, server_name, detail: StatusDetail::ToolsAndAuthOnly };
        self.open_questions.update(|count| count + 1);
        let answer = codex.request(&question).await;
        self.open_questions.update(|count| count - 1);
        let status = answer.ok()?.data.into_iter().find(|status| status.name == server.name)?;
        Some((status, started.elapsed()))
    }
}

/// What a stored login is found by. Other users can read a command line, so headers and an address with a secret stay out.
fn login_settings(entry: &Node) -> Option<String> {
    let setting = |key| Some(format!("{key} = {}", entry.get(key)?.to_json()));
    let settings: Vec<_> = ["url", "auth", "oauth_resource", "scopes"].into_iter().filter_map(setting).collect();
    secrets_in_words(entry.get("url")?.as_str()).is_empty().then(|| settings.join(", "))
}
