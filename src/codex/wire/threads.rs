//! Requests about threads and turns.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Turn;

wire! { Serialize:
    /// There is no `sandbox` here on purpose: a writable one makes Codex trust the project, for good.
    pub struct ThreadOptions {
        pub cwd: PathBuf,
        pub model: Option<String>,
        pub approval_policy: ApprovalPolicy,
        pub approvals_reviewer: Reviewer,
        pub base_instructions: Option<String>,
        pub developer_instructions: Option<String>,
        /// Nested tables only: Codex drops a dotted key at random when a table of that name stands beside it.
        pub config: Map<String, Value>,
    }

    pub struct StartThread {
        #[serde(flatten)]
        pub options: ThreadOptions,
        pub ephemeral: bool,
        /// An empty list leaves the thread no shell and no files.
        pub environments: Option<Vec<Value>>,
    }

    pub struct ResumeThread {
        pub thread_id: String,
        pub exclude_turns: bool,
        #[serde(flatten)]
        pub options: ThreadOptions,
    }

    #[serde(transparent)]
    pub struct ForkThread { pub like: ResumeThread }

    pub struct ReadThread { pub thread_id: String }
    pub struct UnsubscribeThread { pub thread_id: String }
    pub struct ArchiveThread { pub thread_id: String }
    pub struct UnarchiveThread { pub thread_id: String }
    pub struct EndCommands { pub thread_id: String }

    /// The overrides stay in force for later turns, except `output_schema`.
    pub struct StartTurn {
        pub thread_id: String,
        pub input: Vec<Input>,
        pub model: Option<String>,
        pub effort: Option<String>,
        pub sandbox_policy: Option<SandboxPolicy>,
        pub output_schema: Option<Value>,
    }

    pub struct SteerTurn {
        pub thread_id: String,
        pub expected_turn_id: String,
        pub input: Vec<Input>,
    }

    pub struct InterruptTurn {
        pub thread_id: String,
        /// Empty means whichever turn is running, also one that has not announced itself yet.
        pub turn_id: String,
    }

    pub struct RunCommand {
        pub command: Vec<String>,
        pub sandbox_policy: SandboxPolicy,
    }

    pub struct StartReview {
        pub thread_id: String,
        pub target: ReviewTarget,
    }

    #[serde(tag = "type")]
    pub enum ReviewTarget {
        UncommittedChanges,
        BaseBranch { branch: String },
        Commit { sha: String, title: Option<String> },
    }

    #[serde(tag = "type")]
    pub enum Input {
        Text { text: String },
        Image { url: String },
    }

    #[derive(Copy, PartialEq, Eq, Deserialize)]
    pub enum ApprovalPolicy {
        Untrusted,
        #[serde(rename = "on-request")]
        OnRequest,
        Never,
    }

    /// Codex's other reviewers are models, and only a person may approve.
    #[derive(Copy)]
    pub enum Reviewer { User }

    #[derive(PartialEq, Eq, Deserialize)]
    #[serde(tag = "type", rename_all_fields = "camelCase")]
    pub enum SandboxPolicy {
        ReadOnly { network_access: bool },
        WorkspaceWrite {
            writable_roots: Vec<PathBuf>,
            network_access: bool,
            exclude_tmpdir_env_var: bool,
            exclude_slash_tmp: bool,
        },
        DangerFullAccess,
    }
}

wire! { Deserialize:
    /// Codex ignores parameters that it does not know, so this echo is the only proof that they took effect.
    pub struct OpenedThread {
        pub thread: Thread,
        pub model: String,
        pub cwd: PathBuf,
        pub approval_policy: Value,
        pub approvals_reviewer: String,
        pub sandbox: SandboxEcho,
        pub active_permission_profile: Option<ActiveProfile>,
        pub reasoning_effort: Option<String>,
    }

    pub struct SandboxEcho { pub r#type: String }
    pub struct ActiveProfile { pub id: String }
    pub struct StoredThread { pub thread: Thread }

    pub struct Thread {
        pub id: String,
        pub cwd: PathBuf,
        pub preview: String,
    }

    pub struct CommandOutcome {
        pub exit_code: i32,
        pub stderr: String,
    }

    pub struct StartedTurn { pub turn: Turn }
}
