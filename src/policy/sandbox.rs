//! The command line that starts a server inside Codex's sandbox.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Sandbox, ServerPolicy};
use crate::codex::{find_codex, home};
use crate::disk::{StateFolder, outermost, private_entries, resolved};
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
    pub fn command_line(&self, command: &[String], directory: &Path) -> anyhow::Result<Vec<OsString>> {
        let command = command.iter().map(OsString::from);
        let base = match self.sandbox {
            None => return Ok(command.collect()),
            Some(Sandbox::ReadOnly) => ":read-only",
            Some(Sandbox::WorkspaceWrite) => ":workspace",
        };
        let (codex, state) = (home()?, StateFolder::locate()?);
        let private = private_entries(&codex, CODEX_PRIVATE, holds_secrets).into_iter().chain(state.private_paths());
        // Where it may write, Codex puts an empty file in the place of an absent path, and a kill leaves it there.
        let writable = [directory, &std::env::temp_dir(), "/tmp".as_ref()].map(resolved);
        let is_writable = |path: &Path| {
            self.sandbox == Some(Sandbox::WorkspaceWrite) && writable.iter().any(|root| path.starts_with(root))
        };
        let private = private.map(|path| resolved(&path)).filter(|path| path.exists() || !is_writable(path));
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

/// Profiles, backups and databases such as `state_5.sqlite`. Not all that is unknown: people install servers there.
fn holds_secrets(name: &str) -> bool {
    let is_database =
        name.split_once(".sqlite").is_some_and(|(stem, _)| stem.ends_with(|last: char| last.is_ascii_digit()));
    name == ".env" || name.contains("config.toml") || is_database
}
