//! The operator's ceiling. The caller is a model that may have read hostile text, so it chooses only below this.

mod directories;
mod environment;
mod key_stores;
mod overrides;
mod servers;
mod table;
mod unreadable;

use std::path::PathBuf;
use std::time::Duration;

pub use directories::Places;
pub(super) use environment::{API_KEY, FALLBACK_API_KEY, is_basic_variable, variables_named_by};
pub use environment::{PARENT_VARIABLE, TOKEN_VARIABLE};
pub use overrides::screen_overrides;
use serde::{Deserialize, Serialize};
pub use servers::ServerChoice;
pub(super) use servers::is_ourselves;
pub use table::{Table, dotted, merge, nest, parse_toml};
pub(super) use unreadable::Unreadable;

use super::{Failure, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Sandbox {
    ReadOnly,
    WorkspaceWrite,
    DangerFullAccess,
}

impl Sandbox {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::WorkspaceWrite => "workspace-write",
            Self::DangerFullAccess => "danger-full-access",
        }
    }

    pub fn can_write(self) -> bool {
        self != Self::ReadOnly
    }
}

pub struct Limits {
    pub places: Places,
    pub default_sandbox: Sandbox,
    pub max_sandbox: Sandbox,
    /// Whether Codex's private files, ours and the user's key stores are unreadable.
    pub hide_private: bool,
    pub deny_read: Vec<PathBuf>,
    /// Key stores, or parts of them, that stay readable.
    pub allow_read: Vec<PathBuf>,
    pub network: bool,
    /// Dotted keys that callers may set in `config` beyond the safe ones.
    pub allow_config: Vec<String>,
    /// `--profile`, then `-c`, `--enable` and `--disable`, to lay over the user's config.
    pub overlay: Table,
    /// The same flags as Codex takes them, for settings that belong to the process rather than to a thread.
    pub codex_arguments: Vec<String>,
    pub codex_program: Option<PathBuf>,
    pub strict_config: bool,
    pub pass_env: Vec<String>,
    pub servers: ServerChoice,
    pub default_model: Option<String>,
    pub fallback_model: Option<String>,
    pub max_concurrent: usize,
    pub timeout: Duration,
    pub approval_timeout: Duration,
    pub redact: bool,
}

impl Limits {
    pub(super) fn check_sandbox(&self, sandbox: Sandbox) -> Result<(), Failure> {
        if sandbox <= self.max_sandbox {
            return Ok(());
        }
        let (asked, highest) = (sandbox.as_str(), self.max_sandbox.as_str());
        let message = format!(
            "The sandbox `{asked}` is above this server's ceiling, `{highest}`. Only the operator can raise it, with \
             `--max-sandbox {asked}`."
        );
        Err(Failure::new(Kind::NotAllowed, message))
    }
}
