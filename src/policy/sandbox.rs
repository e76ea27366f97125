//! The command line that starts a server inside Codex's sandbox.

use std::ffi::OsString;
use std::path::PathBuf;

use super::{Sandbox, ServerPolicy};
use crate::codex::{find_codex, home};
use crate::disk::{StateFolder, outermost, private_entries};
use crate::text::toml_string;

/// Logins, other servers' secrets and past threads in Codex's home. They are denied before they exist, too.
pub const CODEX_PRIVATE: &[&str] = &[
    ".credentials.json",
    "archived_sessions",
    "auth.json",
    "config.toml",
    "history.jsonl",
    "session_index.jsonl",
    "sessions",
    "shell_snapshots",
    "thread_history_1.sqlite",
    "turn_metadata_1.sqlite",
];

const PROFILE: &str = "codex-link-guard";
/// The user's rules for the variables of Codex's own commands would take away those that the entry gives its server.
const WHOLE_ENVIRONMENT: &str =
    r#"shell_environment_policy={inherit="all",ignore_default_excludes=true,exclude=[],include_only=[]}"#;

impl ServerPolicy {
    /// `command` itself, unless the policy asks for a sandbox. Inside one, Codex's private files and ours cannot be read.
    pub fn command_line(&self, command: &[String]) -> anyhow::Result<Vec<OsString>> {
        let command = command.iter().map(OsString::from);
        let base = match self.sandbox {
            None => return Ok(command.collect()),
            Some(Sandbox::ReadOnly) => ":read-only",
            Some(Sandbox::WorkspaceWrite) => ":workspace",
        };
        let (codex, state) = (home()?, StateFolder::locate()?);
        // Not all that is unknown, as for `serve`: people install servers there.
        let holds_secrets = |name: &str| [".toml", ".sqlite", ".env"].iter().any(|kind| name.contains(kind));
        let private = private_entries(&codex, CODEX_PRIVATE, holds_secrets).into_iter().chain(state.private_paths());
        let deny = |path: &PathBuf| format!(r#"{}="deny""#, toml_string(path.to_string_lossy()));
        let denied: Vec<_> = outermost(private).iter().map(deny).collect();
        let (denied, network) = (denied.join(","), self.network);
        let profile = format!(
            r#"permissions.{PROFILE}={{extends="{base}",network={{enabled={network}}},filesystem={{{denied}}}}}"#
        );
        let flags = ["sandbox", "-c", WHOLE_ENVIRONMENT, "-c", &profile, "-P", PROFILE, "--"].map(OsString::from);
        Ok(std::iter::once(find_codex(None)?.into()).chain(flags).chain(command).collect())
    }
}
