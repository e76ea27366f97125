//! What Codex reports about a thread.

use std::path::PathBuf;

use serde_json::Value;
use serde_json::value::RawValue;

use super::Question;

/// Declares an enum of messages from Codex, with one variant a method.
macro_rules! by_method {
    ($(#[$attribute:meta])* $name:ident { $($method:literal => $variant:ident($params:ty),)* } $($others:tt)*) => {
        $(#[$attribute])*
        #[derive(Clone, Debug)]
        pub enum $name { $($variant($params),)* $($others)* }

        impl $name {
            /// `None` for a method that we do not use, or parameters that we cannot read.
            pub fn decode(method: &str, params: &RawValue) -> Option<Self> {
                match method {
                    $($method => serde_json::from_str(params.get()).ok().map(Self::$variant),)*
                    _ => None,
                }
            }

            #[cfg(test)]
            pub(super) fn schemas() -> Vec<(&'static str, schemars::Schema)> {
                vec![$(($method, schemars::schema_for!($params))),*]
            }
        }
    };
}
pub(super) use by_method;

by_method! {
    Event {
        "turn/started" => TurnStarted(TurnNews),
        "turn/completed" => TurnCompleted(TurnNews),
        "turn/plan/updated" => PlanUpdated(Plan),
        "item/started" => ItemStarted(ItemNews),
        "item/completed" => ItemCompleted(ItemNews),
        "item/agentMessage/delta" => MessageDelta(MessageDelta),
        "thread/tokenUsage/updated" => UsageUpdated(UsageNews),
        "thread/settings/updated" => SettingsUpdated(SettingsNews),
        "model/rerouted" => Rerouted(Rerouted),
        "warning" => Warning(Warning),
        "error" => Error(ErrorNews),
        "serverRequest/resolved" => Withdrawn(Withdrawn),
        "mcpServer/startupStatus/updated" => ServerStartup(ServerStartup),
    }
    /// Codex waits, without a time limit, until this is answered.
    Asked { id: Value, question: Question },
}

impl Event {
    /// The threads that this event announces as sub-agents.
    pub fn sub_agents(&self) -> &[String] {
        match self {
            Self::ItemStarted(news) | Self::ItemCompleted(news) => match &news.item {
                Item::SubAgentActivity { agent_thread_id } => std::slice::from_ref(agent_thread_id),
                Item::CollabAgentToolCall { receiver_thread_ids } => receiver_thread_ids,
                _ => &[],
            },
            _ => &[],
        }
    }
}

wire! { Deserialize:
    pub struct ThreadScope {
        pub thread_id: String,
        pub turn_id: Option<String>,
    }

    pub struct TurnNews { pub turn: Turn }

    pub struct Turn {
        pub id: String,
        pub status: TurnStatus,
        pub error: Option<TurnError>,
    }

    #[derive(Copy, PartialEq, Eq)]
    pub enum TurnStatus {
        InProgress,
        Completed,
        Interrupted,
        Failed,
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    pub struct TurnError {
        pub message: String,
        /// A name, or an object with that name as its one key.
        pub codex_error_info: Option<Value>,
        pub additional_details: Option<String>,
    }

    pub struct ErrorNews {
        pub error: TurnError,
        pub will_retry: bool,
    }

    pub struct Warning { pub message: String }
    pub struct Plan { pub plan: Vec<PlanStep> }

    pub struct PlanStep {
        pub step: String,
        pub status: String,
    }

    pub struct ItemNews { pub item: Item }

    #[serde(tag = "type", rename_all_fields = "camelCase")]
    pub enum Item {
        AgentMessage { text: String, phase: Option<String>, delivery: Option<String> },
        UserMessage {},
        Reasoning {},
        CommandExecution {
            id: String,
            command: String,
            status: String,
            exit_code: Option<i32>,
            aggregated_output: Option<String>,
        },
        FileChange { id: String, changes: Vec<PatchedFile>, status: String },
        McpToolCall { server: String, tool: String },
        WebSearch { query: String, action: Option<SearchAction>, results: Option<Vec<Value>> },
        SubAgentActivity { agent_thread_id: String },
        CollabAgentToolCall { receiver_thread_ids: Vec<String> },
        ContextCompaction {},
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Other,
    }

    pub struct SearchAction { pub url: Option<String> }

    pub struct PatchedFile {
        pub path: PathBuf,
        pub kind: PatchKind,
        pub diff: String,
    }

    pub struct PatchKind {
        pub r#type: String,
        #[serde(rename = "move_path")]
        pub move_path: Option<PathBuf>,
    }

    pub struct MessageDelta { pub delta: String }
    pub struct UsageNews { pub token_usage: ThreadUsage }

    pub struct ThreadUsage {
        /// The thread's lifetime.
        pub total: Tokens,
        /// The latest request to the model.
        pub last: Tokens,
        pub model_context_window: Option<u64>,
    }

    #[derive(Copy, Default, PartialEq, Eq)]
    pub struct Tokens {
        pub input_tokens: u64,
        pub cached_input_tokens: u64,
        pub output_tokens: u64,
        pub reasoning_output_tokens: u64,
        pub total_tokens: u64,
    }

    pub struct SettingsNews { pub thread_settings: SettingsEcho }

    pub struct SettingsEcho { pub sandbox_policy: super::SandboxEcho }

    pub struct Rerouted {
        pub from_model: String,
        pub to_model: String,
        pub reason: String,
    }

    pub struct Withdrawn { pub request_id: Value }

    pub struct ServerStartup { pub error: Option<String> }
}
