//! What only Codex knows, asked through its command line. None of these commands starts a server.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::process::Command;

use super::output::{NoOutput, output_of};
use crate::codex::{CodexError, Version, find_codex};

/// An older `codex mcp list` waits five seconds for an HTTP server that hangs.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
/// The longest answer, the catalog of models, has about one megabyte.
pub(super) const ANSWER_BYTES: u64 = 32 << 20;
/// Keeps `codex mcp list` from reading logins and from contacting every HTTP server. Older versions refuse it.
const WITHOUT_LOGINS: &str = r#"mcp_oauth_credentials_store="disabled""#;

#[derive(Clone, Debug)]
pub struct CodexCli {
    program: PathBuf,
    profile: Option<String>,
    scratch_home: Option<PathBuf>,
}

/// A server as `codex mcp list` gives it, after plugins and requirements.
#[derive(Clone, Debug)]
pub struct Listed {
    pub name: String,
    pub disabled_reason: Option<String>,
    /// Under the keys of config.toml.
    pub settings: Map<String, Value>,
}

impl CodexCli {
    pub fn find(profile: Option<&str>) -> Result<Self, CodexError> {
        Ok(Self { program: find_codex(None)?, profile: profile.map(str::to_owned), scratch_home: None })
    }

    /// The same program, with only the config.toml in `home` and the system's files.
    pub fn in_home(&self, home: &Path) -> Self {
        Self { program: self.program.clone(), profile: None, scratch_home: Some(home.to_owned()) }
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Fails with [`CodexError::Exited`] when Codex cannot load its configuration.
    pub async fn servers(&self) -> Result<Vec<Listed>, CodexError> {
        let mut listing = self.mcp(&["-c", WITHOUT_LOGINS, "list", "--json"]).await;
        if let Err(CodexError::Exited { stderr, .. }) = &listing {
            // A Codex that is too old ends up here too, so the usual run need not ask.
            if let Some(version) = self.version().await.filter(|version| !version.is_supported()) {
                return Err(CodexError::TooOld(version));
            }
            if stderr.contains("unknown variant `disabled`") {
                listing = self.mcp(&["list", "--json"]).await;
            }
        }
        Ok(listing?.as_array().into_iter().flatten().map(Listed::read).collect())
    }

    /// The same for one server, with its tool filters.
    pub async fn server(&self, name: &str) -> Result<Listed, CodexError> {
        Ok(Listed::read(&self.mcp(&["get", "--json", "--", name]).await?))
    }

    /// Whether the background app-server that the interactive CLI leaves behind is running.
    pub async fn daemon_is_running(&self, home: &Path) -> bool {
        home.join("app-server-control/app-server-control.sock").exists()
            && self.output(&["app-server", "daemon", "version"]).await.is_ok()
    }

    async fn version(&self) -> Option<Version> {
        let printed = String::from_utf8(self.output(&["--version"]).await.ok()?).ok()?;
        Version::from_user_agent(&printed.trim().replace(' ', "/"))
    }

    async fn mcp(&self, arguments: &[&str]) -> Result<Value, CodexError> {
        let profile = self.profile.iter().flat_map(|profile| ["--profile", profile]);
        let arguments: Vec<_> = profile.chain(["mcp"]).chain(arguments.iter().copied()).collect();
        serde_json::from_slice(&self.output(&arguments).await?)
            .map_err(|error| CodexError::Undecodable { method: "codex mcp", reason: error.to_string() })
    }

    pub(super) async fn output(&self, arguments: &[&str]) -> Result<Vec<u8>, CodexError> {
        let mut command = Command::new(&self.program);
        command.args(arguments);
        if let Some(home) = &self.scratch_home {
            command.env("CODEX_HOME", home).current_dir(home);
        }
        output_of(command, ANSWER_BYTES, ANSWER_TIMEOUT).await.map_err(|fault| match fault {
            NoOutput::Broken(error) => CodexError::Unstartable(format!("{}: {error}", self.program.display())),
            NoOutput::TimedOut => CodexError::Silent { method: "codex mcp", waited: ANSWER_TIMEOUT },
            NoOutput::Failed { status, stderr } => CodexError::Exited { status: status.to_string(), stderr },
        })
    }
}

impl Listed {
    fn read(listed: &Value) -> Self {
        let members = [listed, &listed["transport"]].into_iter().filter_map(Value::as_object).flatten();
        // Codex may mask the helper's command line, and `name` is not the setting of that name.
        let is_setting = |key: &str| !["name", "transport", "http_headers_helper"].contains(&key);
        let settings = members.filter(|(key, value)| is_setting(key) && !value.is_null());
        Self {
            name: listed["name"].as_str().unwrap_or_default().to_owned(),
            disabled_reason: listed["disabled_reason"].as_str().map(str::to_owned),
            settings: settings.map(|(key, value)| (key.clone(), value.clone())).collect(),
        }
    }
}
