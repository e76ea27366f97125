//! What a server offers: its tool definitions, kept whole, and the lock that records them as reviewed.

mod drift;
mod file;
mod lock;
mod tool;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use drift::Drift;
pub use lock::{LOCK_FILE, Lock, LockedServer};
pub use tool::{Fingerprint, Tool};

/// Twice what 20,000 usual tools have. Two bytes of JSON can take a hundred in memory, so size alone is no bound.
const MAX_VALUES: usize = 1_500_000;

/// One server's answer to the handshake, and every page of its tools.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Catalog {
    /// The name that the user gave the server; in the lock it is the entry's key.
    #[serde(skip)]
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol_version: Option<String>,
    /// Absent when there was no handshake, as for most saved tool lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server_info: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    pub tools: Vec<Tool>,
    /// A saved reply with a `nextCursor`: the server has further pages.
    #[serde(skip)]
    pub is_partial: bool,
}

impl Catalog {
    /// `handshake` is the result of `initialize` or of `server/discover`.
    pub fn new(name: impl Into<String>, handshake: &Value, tools: Vec<Tool>) -> Self {
        let text = |key| handshake.get(key).and_then(Value::as_str).map(str::to_owned);
        let server_info =
            handshake.get("serverInfo").or_else(|| handshake.pointer("/_meta/io.modelcontextprotocol~1serverInfo"));
        Self {
            name: name.into(),
            protocol_version: text("protocolVersion"),
            server_info: server_info.cloned(),
            capabilities: handshake.get("capabilities").cloned(),
            instructions: text("instructions"),
            tools,
            is_partial: false,
        }
    }

    /// The name that the server gives for itself.
    pub fn own_name(&self) -> Option<&str> {
        self.server_info.as_ref()?.get("name")?.as_str()
    }

    /// The version that the server gives for itself.
    pub fn version(&self) -> Option<&str> {
        self.server_info.as_ref()?.get("version")?.as_str().filter(|version| !version.trim().is_empty())
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name() == name)
    }
}

fn ensure_parsable(json: &str) -> anyhow::Result<()> {
    anyhow::ensure!(crate::rpc::json::count_values(json.as_bytes()) <= MAX_VALUES, "it has over {MAX_VALUES} values");
    Ok(())
}
