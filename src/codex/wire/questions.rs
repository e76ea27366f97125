//! What Codex asks of us in the middle of a turn, and the answers that it understands.

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::events::by_method;

by_method! {
    Question {
        "item/commandExecution/requestApproval" => Command(CommandApproval),
        "item/fileChange/requestApproval" => Patch(PatchApproval),
        "item/permissions/requestApproval" => Permissions(PermissionsApproval),
        "item/tool/requestUserInput" => UserInput(UserInputRequest),
        "mcpServer/elicitation/request" => Elicitation(ElicitationRequest),
    }
}

impl Question {
    pub fn grants_access(&self) -> bool {
        matches!(self, Self::Command(_) | Self::Patch(_) | Self::Permissions(_))
    }

    /// The answer that grants nothing and lets the turn go on.
    pub fn refusal(&self) -> Value {
        match self {
            Self::Command(_) | Self::Patch(_) => json!({"decision": "decline"}),
            Self::Permissions(_) => json!({"permissions": {}}),
            Self::UserInput(_) => json!({"answers": {}}),
            Self::Elicitation(_) => json!({"action": "decline"}),
        }
    }

    /// The answer that allows this once. `form` is what the person filled in, where there was something to fill in.
    pub fn consent(&self, form: Map<String, Value>) -> Value {
        match self {
            Self::Command(_) | Self::Patch(_) => json!({"decision": "accept"}),
            Self::Permissions(asked) => json!({"permissions": asked.permissions, "scope": "turn"}),
            Self::UserInput(_) => {
                let answers = form.into_iter().filter(|(_, answer)| answer.is_string());
                json!({"answers": Map::from_iter(answers.map(|(id, answer)| (id, json!({"answers": [answer]}))))})
            }
            Self::Elicitation(_) => json!({"action": "accept", "content": form}),
        }
    }
}

wire! { Deserialize:
    pub struct CommandApproval {
        /// `writeStdin` asks to type into a command that is running.
        pub kind: Option<String>,
        pub command: Option<String>,
        pub cwd: Option<String>,
        pub reason: Option<String>,
        pub additional_permissions: Option<Value>,
        pub network_approval_context: Option<Value>,
    }

    /// The files and the diff came earlier, in the item that `item_id` names.
    pub struct PatchApproval {
        pub item_id: String,
        pub reason: Option<String>,
        /// A folder that would stay writable afterwards.
        pub grant_root: Option<String>,
    }

    pub struct PermissionsApproval {
        pub permissions: Value,
        pub reason: Option<String>,
    }

    pub struct UserInputRequest { pub questions: Vec<UserQuestion> }

    pub struct UserQuestion {
        pub id: String,
        pub question: String,
        pub options: Option<Vec<UserOption>>,
        #[serde(default)]
        pub is_other: bool,
        #[serde(default)]
        pub is_secret: bool,
    }

    pub struct UserOption { pub label: String }

    pub struct ElicitationRequest {
        pub server_name: String,
        pub mode: String,
        pub message: Option<String>,
        pub requested_schema: Option<Value>,
        #[serde(rename = "_meta")]
        pub meta: Option<Value>,
    }
}
