//! Why Codex could not be started or asked. The text may quote Codex's stderr, so mask it before showing it.

use std::time::Duration;

use super::{PROGRAM_VARIABLE, Version};
use crate::process::NotFound;
use crate::rpc::ErrorObject;

#[derive(Clone, Debug, thiserror::Error)]
pub enum CodexError {
    #[error(
        "Codex is missing: {0}. Install it with `npm install -g @openai/codex`, or set {PROGRAM_VARIABLE} to its path."
    )]
    Missing(NotFound),
    #[error("Codex could not be started: {0}. Check that `codex --version` runs.")]
    Unstartable(String),
    #[error(
        "Codex {0} is too old: codex-link needs {oldest} or later. Update it with `npm install -g @openai/codex`.",
        oldest = Version::OLDEST_SUPPORTED
    )]
    TooOld(Version),
    #[error("Codex exited ({status}){}", if stderr.is_empty() { ".".to_owned() } else { format!(". Its last output:\n{stderr}") })]
    Exited { status: String, stderr: String },
    #[error("Codex refused `{method}`: {}", error.message)]
    Refused { method: &'static str, error: ErrorObject },
    #[error("Codex did not answer `{method}` within {} s.", waited.as_secs())]
    Silent { method: &'static str, waited: Duration },
    #[error("Codex's answer to `{method}` could not be read: {reason}. A newer codex-link may be needed.")]
    Undecodable { method: &'static str, reason: String },
}

impl CodexError {
    /// Whether Codex exited because it could not open its own databases.
    pub fn is_about_its_databases(&self) -> bool {
        matches!(self, Self::Exited { stderr, .. } if stderr.contains("state runtime"))
    }

    /// Whether Codex exited at one of its first writes: to those databases, or to a file beside them.
    pub fn is_about_its_home(&self) -> bool {
        let is_disk_fault = |line: &str| ["Read-only file system", "No space left"].iter().any(|it| line.contains(it));
        self.is_about_its_databases()
            || matches!(self, Self::Exited { stderr, .. } if stderr.lines().last().is_some_and(is_disk_fault))
    }

    /// Codex gives nearly every refusal the same code, so its words are all there is to go by.
    pub fn says(&self, words: &str) -> bool {
        matches!(self, Self::Refused { error, .. } if error.message.contains(words))
    }
}
