//! Codex's configuration and its view of its MCP servers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

wire! { Serialize:
    pub struct ReadConfig {
        pub cwd: PathBuf,
        pub include_layers: bool,
    }

    pub struct ListServerStatus {
        pub thread_id: Option<String>,
        /// Without it, the answer waits for the slowest server. Older versions ignore it.
        pub server_name: Option<String>,
        pub detail: StatusDetail,
    }

    pub enum StatusDetail {
        Full,
        ToolsAndAuthOnly,
    }
}

wire! { Deserialize:
    /// Holds secrets in clear: `env` tables, headers and tokens.
    pub struct EffectiveConfig {
        pub config: Value,
        /// Lowest precedence last.
        pub layers: Option<Vec<ConfigLayer>>,
    }

    pub struct ConfigLayer {
        /// `type` is `user`, `project`, `system` and so on; the other fields depend on it.
        pub name: Value,
        pub config: Value,
    }

    pub struct ServerStatuses {
        pub data: Vec<ServerStatus>,
    }

    pub struct ServerStatus {
        pub name: String,
        pub runtime_status: Option<String>,
        pub auth_status: String,
        pub server_info: Option<Value>,
        pub tools: BTreeMap<String, Value>,
        pub tools_error: Option<String>,
        pub resources: Vec<Value>,
    }
}
