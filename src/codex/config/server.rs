//! One `[mcp_servers.NAME]` entry, typed.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Listed, Node};

pub const STDIO_KEYS: &[&str] = &["command", "args", "cwd", "env", "env_vars"];
pub const HTTP_KEYS: &[&str] = &[
    "url",
    "bearer_token_env_var",
    "bearer_token",
    "http_headers",
    "env_http_headers",
    "http_headers_helper",
    "http_headers_helper_env_vars",
    "auth",
    "oauth",
    "oauth_resource",
];
const SHARED_KEYS: &[&str] = &[
    "enabled",
    "required",
    "startup_timeout_sec",
    "startup_timeout_ms",
    "tool_timeout_sec",
    "startup_readiness",
    "enabled_tools",
    "disabled_tools",
    "default_tools_approval_mode",
    "tools",
    "omit_tools_from",
    "tool_input_schema_max_bytes",
    "supports_parallel_tool_calls",
    "environment_id",
    "scopes",
    "name",
];

/// Codex's defaults.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(30);
const SCHEMA_BYTES: usize = 5000;
/// Keeps the sum of a moment and a timeout from overflowing.
const LONGEST_TIMEOUT: Duration = Duration::from_hours(24);

#[derive(Clone, Debug)]
pub struct Server {
    pub name: String,
    /// The file that gives its `command` or `url`.
    pub origin: PathBuf,
    /// Values of the wrong type are left out.
    pub settings: Settings,
    /// `None` for a plugin's server, and for a table that could not be read.
    pub entry: Option<Node>,
    pub standing: Standing,
}

/// Whether Codex would try to start a server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Enabled,
    Disabled,
    /// By an administrator's requirements, in Codex's words.
    Forbidden(String),
    Untrusted,
    /// One of its tables does not parse.
    Unreadable,
    /// It is written where Codex does not look.
    Ignored,
}

/// The types are Codex's, so that what fails to decode here fails there.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
    pub env_vars: Vec<EnvVar>,
    pub url: Option<String>,
    pub bearer_token_env_var: Option<String>,
    pub http_headers: BTreeMap<String, String>,
    pub env_http_headers: BTreeMap<String, String>,
    pub http_headers_helper: Option<String>,
    pub http_headers_helper_env_vars: Vec<String>,
    pub auth: Option<Auth>,
    pub oauth: Option<Map<String, Value>>,
    pub oauth_resource: Option<String>,
    pub scopes: Option<Vec<String>>,
    pub enabled: Option<bool>,
    pub required: bool,
    pub startup_timeout_sec: Option<Seconds>,
    pub startup_timeout_ms: Option<u64>,
    pub tool_timeout_sec: Option<Seconds>,
    pub startup_readiness: Option<Readiness>,
    pub enabled_tools: Option<Vec<String>>,
    pub disabled_tools: Vec<String>,
    pub default_tools_approval_mode: Option<Approval>,
    pub tools: BTreeMap<String, ToolSettings>,
    pub omit_tools_from: Vec<Surface>,
    pub tool_input_schema_max_bytes: Option<NonZeroUsize>,
    pub supports_parallel_tool_calls: bool,
    pub environment_id: Option<String>,
    pub name: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a variable's name, or `{ name = \"…\", source = \"local\" }`"
)]
pub enum EnvVar {
    Name(String),
    Sourced { name: String, source: Option<VariableSource> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VariableSource {
    Local,
    Remote,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Auth {
    Oauth,
    Chatgpt,
    #[serde(rename = "ema_auth")]
    EnterpriseManaged,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Readiness {
    Connection,
    Catalog,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    Auto,
    Prompt,
    Writes,
    Approve,
}

/// A way in which tools reach the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Surface {
    Direct,
    Deferred,
    CodeMode,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub struct ToolSettings {
    pub approval_mode: Option<Approval>,
    pub output_token_limit: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        Duration::try_from_secs_f64(seconds).map(Self).map_err(|_| "expected a number of seconds that is not negative")
    }
}

impl EnvVar {
    pub fn name(&self) -> &str {
        let (Self::Name(name) | Self::Sourced { name, .. }) = self;
        name
    }

    pub fn is_remote(&self) -> bool {
        matches!(self, Self::Sourced { source: Some(VariableSource::Remote), .. })
    }
}

impl Server {
    pub fn new(name: &str, entry: &Node) -> Self {
        let transport = entry.get("command").or_else(|| entry.get("url")).unwrap_or(entry);
        let mut server = Self { entry: Some(entry.clone()), ..Self::named(name, &transport.file.path) };
        server.adopt(Map::new());
        server
    }

    pub fn named(name: &str, origin: &Path) -> Self {
        let (name, origin) = (name.to_owned(), origin.to_owned());
        Self { name, origin, settings: Settings::default(), entry: None, standing: Standing::Enabled }
    }

    /// Codex's own account outranks our reading of the files: it may have layers that we cannot see.
    pub fn confirm(&mut self, listed: &Listed) {
        self.adopt(listed.settings.clone());
        if let Some(reason) = &listed.disabled_reason {
            self.standing = Standing::Forbidden(reason.clone());
        }
    }

    fn adopt(&mut self, overrides: Map<String, Value>) {
        let written = self.entry.iter().flat_map(Node::entries).map(|(key, node)| (key.to_owned(), node.to_json()));
        let sound = written.chain(overrides).filter(|(key, value)| Settings::mistake(key, value).is_none());
        self.settings = serde_json::from_value(sound.collect()).unwrap_or_default();
        self.standing = if self.settings.enabled == Some(false) { Standing::Disabled } else { Standing::Enabled };
    }

    /// The node of one of its keys.
    pub fn key(&self, key: &str) -> Option<&Node> {
        self.entry.as_ref()?.get(key)
    }
}

impl Settings {
    /// Every key that Codex knows in an entry.
    pub fn keys() -> impl Iterator<Item = &'static str> {
        [STDIO_KEYS, HTTP_KEYS, SHARED_KEYS].into_iter().flatten().copied()
    }

    /// The program and its arguments.
    pub fn words(&self) -> Vec<String> {
        self.command.iter().chain(&self.args).cloned().collect()
    }

    /// Why `value` cannot stand under `key`. The error's text may quote the value.
    pub fn mistake(key: &str, value: &Value) -> Option<serde_path_to_error::Error<serde_json::Error>> {
        serde_path_to_error::deserialize::<_, Self>(Value::from_iter([(key, value.clone())])).err()
    }

    pub fn is_http(&self) -> bool {
        self.command.is_none() && self.url.is_some()
    }

    pub fn startup_timeout(&self) -> Duration {
        let written = self.startup_timeout_sec.map(|seconds| seconds.0);
        written.or(self.startup_timeout_ms.map(Duration::from_millis)).unwrap_or(STARTUP_TIMEOUT).min(LONGEST_TIMEOUT)
    }

    /// The size above which Codex shortens a tool's input schema.
    pub fn schema_budget(&self) -> usize {
        self.tool_input_schema_max_bytes.map_or(SCHEMA_BYTES, NonZeroUsize::get)
    }

    /// Whether `enabled_tools` and `disabled_tools` let this tool through.
    pub fn offers(&self, tool: &str) -> bool {
        let names = |list: &[String]| list.iter().any(|name| name == tool);
        self.enabled_tools.as_deref().is_none_or(names) && !names(&self.disabled_tools)
    }

    pub fn approval(&self, tool: &str) -> Approval {
        let own = self.tools.get(tool).and_then(|settings| settings.approval_mode);
        own.or(self.default_tools_approval_mode).unwrap_or(Approval::Auto)
    }

    /// Whether some tool runs without a question, whatever it does.
    pub fn approves_any(&self) -> bool {
        let modes = self.tools.values().map(|tool| tool.approval_mode).chain([self.default_tools_approval_mode]);
        modes.flatten().any(|mode| mode == Approval::Approve)
    }

    /// The variables that it takes from Codex's environment.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let for_http = self.bearer_token_env_var.iter().chain(self.env_http_headers.values());
        let for_http = for_http.chain(&self.http_headers_helper_env_vars).map(String::as_str);
        self.env_vars.iter().map(EnvVar::name).chain(for_http)
    }

    /// Whether the entry asks for a login that Codex keeps.
    pub fn names_a_login(&self) -> bool {
        self.auth.is_some() || self.oauth.is_some() || self.oauth_resource.is_some() || self.scopes.is_some()
    }
}
