//! What a tool asks for.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::limits::{Sandbox, Table, merge};
use super::{AnswerSchema, Failure, Kind, ReviewScope};
use crate::codex::wire::ApprovalPolicy;

/// They are stored with the thread. This is more than any model can read.
const MAX_SETTINGS_BYTES: usize = 4 * 1024 * 1024;

#[derive(Default)]
pub struct JobRequest {
    pub caller: Caller,
    pub task: Task,
    pub prompt: String,
    /// Paths to attach, each perhaps with `:FIRST-LAST` lines.
    pub files: Vec<String>,
    pub thread: ThreadChoice,
    /// What is left out comes from the thread, or else from the defaults.
    pub settings: Settings,
    pub isolate: bool,
    pub timeout: Option<Duration>,
    /// Whether there is a person to put approvals to.
    pub can_ask: bool,
}

/// Threads, session names and jobs belong to a caller, and another's look the same as missing ones.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Caller {
    /// Empty for the local user, who may also continue threads that were begun elsewhere.
    pub name: String,
    /// Narrows the operator's roots, unless it is empty.
    pub roots: Vec<PathBuf>,
    /// Other callers' folders.
    pub off_limits: Vec<PathBuf>,
}

impl Caller {
    pub fn is_local(&self) -> bool {
        self.name.is_empty()
    }

    /// Its subfolder among the worktrees.
    pub fn folder(&self) -> String {
        if self.is_local() { "local".to_owned() } else { format!("token-{}", self.name) }
    }
}

#[derive(Default)]
pub enum Task {
    #[default]
    Agent,
    Review(ReviewScope),
    Search,
    /// Text in, text out: no tools, no repository, and nothing kept by Codex.
    Query,
    Structured(AnswerSchema),
}

#[derive(Default)]
pub enum ThreadChoice {
    #[default]
    New,
    Continue(String),
    Fork(String),
    /// The thread of this name, or a new one under it.
    Named {
        name: String,
        reset: bool,
    },
}

/// A thread's settings. This is a stored format: add optional fields, and rename none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub cwd: Option<PathBuf>,
    pub sandbox: Option<Sandbox>,
    /// Only one that a caller named: the default depends on each client.
    pub approval_policy: Option<ApprovalPolicy>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub base_instructions: Option<String>,
    pub developer_instructions: Option<String>,
    pub config: Table,
    /// The id of the worktree in which an isolated thread runs; `cwd` stays the user's own directory.
    pub worktree: Option<String>,
}

impl Settings {
    pub(super) fn check_size(&self) -> Result<(), Failure> {
        if serde_json::to_vec(self).is_ok_and(|stored| stored.len() > MAX_SETTINGS_BYTES) {
            let message = format!("The instructions and `config` are over {MAX_SETTINGS_BYTES} bytes. Send less.");
            return Err(Failure::new(Kind::TooLarge, message));
        }
        Ok(())
    }

    /// These, with `older` for whatever they leave out.
    pub(super) fn over(self, mut older: Self) -> Self {
        merge(&mut older.config, self.config);
        Self {
            cwd: self.cwd.or(older.cwd),
            sandbox: self.sandbox.or(older.sandbox),
            approval_policy: self.approval_policy.or(older.approval_policy),
            model: self.model.or(older.model),
            effort: self.effort.or(older.effort),
            base_instructions: self.base_instructions.or(older.base_instructions),
            developer_instructions: self.developer_instructions.or(older.developer_instructions),
            config: older.config,
            worktree: older.worktree,
        }
    }
}
