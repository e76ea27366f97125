//! What only Codex knows, asked through its command line. None of these commands starts a server.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::Config;
use crate::codex::{CodexError, find_codex};
use crate::process::{Spawned, Tree};

/// An older `codex mcp list` waits five seconds for an HTTP server that hangs.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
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

/// How a model takes its tools.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ModelTraits {
    pub name: String,
    pub runs_code: bool,
    pub searches: bool,
    /// Codex's catalog was read, and has no such model.
    pub is_unknown: bool,
}

#[derive(Deserialize)]
struct ModelCatalog {
    models: Vec<ModelEntry>,
}

#[derive(Deserialize)]
struct ModelEntry {
    slug: String,
    tool_mode: Option<String>,
    #[serde(default)]
    supports_search_tool: bool,
    #[serde(default)]
    priority: i64,
    visibility: Option<String>,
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
        let listing = match self.mcp(&["-c", WITHOUT_LOGINS, "list", "--json"]).await {
            Err(CodexError::Exited { stderr, .. }) if stderr.contains("unknown variant `disabled`") => {
                self.mcp(&["list", "--json"]).await
            }
            listing => listing,
        };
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

    /// Looks `model` up as Codex does, without the network: in the user's catalog, the cached one, then the built-in one.
    pub async fn model(codex: Option<&Self>, config: Option<&Config>, model: Option<&str>) -> ModelTraits {
        let model = model.or_else(|| config?.text("model"));
        let file =
            config.map(|config| config.home.join(config.text("model_catalog_json").unwrap_or("models_cache.json")));
        let in_catalog = |json: &[u8]| serde_json::from_slice::<ModelCatalog>(json).ok().map(|all| all.traits(model));
        let stored = file.and_then(|file| in_catalog(&std::fs::read(file).ok()?)).flatten();
        let known = match (stored, codex) {
            (Some(traits), _) => Some(Some(traits)),
            (None, Some(codex)) => {
                codex.output(&["debug", "models", "--bundled"]).await.ok().and_then(|json| in_catalog(&json))
            }
            (None, None) => None,
        };
        let name = model.unwrap_or_default().to_owned();
        // With no catalog to ask, nearly all of OpenAI's models run code and search; a stranger's does neither.
        let is_current = known.is_none() && model.is_none_or(|model| model.starts_with("gpt-"));
        let is_unknown = known.is_some();
        known.flatten().unwrap_or(ModelTraits { name, runs_code: is_current, searches: is_current, is_unknown })
    }

    async fn mcp(&self, arguments: &[&str]) -> Result<Value, CodexError> {
        let profile = self.profile.iter().flat_map(|profile| ["--profile", profile]);
        let arguments: Vec<_> = profile.chain(["mcp"]).chain(arguments.iter().copied()).collect();
        serde_json::from_slice(&self.output(&arguments).await?)
            .map_err(|error| CodexError::Undecodable { method: "codex mcp", reason: error.to_string() })
    }

    async fn output(&self, arguments: &[&str]) -> Result<Vec<u8>, CodexError> {
        let unstartable = |error| CodexError::Unstartable(format!("{}: {error}", self.program.display()));
        let mut command = Command::new(&self.program);
        command.args(arguments);
        if let Some(home) = &self.scratch_home {
            command.env("CODEX_HOME", home).current_dir(home);
        }
        let Spawned { mut tree, stdin, mut stdout, stderr } = Tree::spawn(command).map_err(unstartable)?;
        drop(stdin);
        let mut output = Vec::new();
        let finished = async { stdout.read_to_end(&mut output).await.and(tree.wait().await) };
        let silent = |_| CodexError::Silent { method: "codex mcp", waited: ANSWER_TIMEOUT };
        let status = tokio::time::timeout(ANSWER_TIMEOUT, finished).await.map_err(silent)?.map_err(unstartable)?;
        if status.success() {
            return Ok(output);
        }
        Err(CodexError::Exited { status: status.to_string(), stderr: stderr.last_words().await })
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

impl ModelCatalog {
    /// The longest entry that the name starts with, after any `provider/`. Without a name, the first that is offered.
    fn traits(&self, model: Option<&str>) -> Option<ModelTraits> {
        let entries = self.models.iter();
        let entry = match model.and_then(|model| model.rsplit('/').next()) {
            Some(name) => entries.filter(|entry| name.starts_with(&entry.slug)).max_by_key(|entry| entry.slug.len()),
            None => {
                entries.filter(|entry| entry.visibility.as_deref() == Some("list")).min_by_key(|entry| entry.priority)
            }
        }?;
        Some(ModelTraits {
            name: model.unwrap_or(&entry.slug).to_owned(),
            runs_code: entry.tool_mode.as_deref().is_some_and(|mode| mode.starts_with("code_mode")),
            searches: entry.supports_search_tool,
            is_unknown: false,
        })
    }
}
