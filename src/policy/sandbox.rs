//! The command line that starts a server inside Codex's sandbox.

use std::ffi::OsString;

use super::{Sandbox, ServerPolicy, quoted};
use crate::codex::{find_codex, home};
use crate::disk::StateFolder;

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
        let ours = [crate::audit::FOLDER, crate::store::FOLDER, crate::upstream::LOGINS_FOLDER, super::RECEIPTS_FOLDER];
        let private = CODEX_PRIVATE.iter().map(|name| codex.join(name)).chain(ours.map(|name| state.path().join(name)));
        let denied: Vec<_> = private.map(|path| format!(r#"{}="deny""#, quoted(&path.to_string_lossy()))).collect();
        let (denied, network) = (denied.join(","), self.network);
        let profile = format!(
            r#"permissions.{PROFILE}={{extends="{base}",network={{enabled={network}}},filesystem={{{denied}}}}}"#
        );
        let flags = ["sandbox", "-c", WHOLE_ENVIRONMENT, "-c", &profile, "-P", PROFILE, "--"].map(OsString::from);
        Ok(std::iter::once(find_codex(None)?.into()).chain(flags).chain(command).collect())
    }
}
