//! The command line that starts a server inside Codex's sandbox.

use std::ffi::OsString;

use super::{Sandbox, ServerPolicy, quoted};
use crate::codex::{find_codex, home};
use crate::disk::StateFolder;

const PROFILE: &str = "codex-link-guard";
/// The user's rules for the variables of Codex's own commands would take away those that the entry gives its server.
const WHOLE_ENVIRONMENT: &str =
    r#"shell_environment_policy={inherit="all",ignore_default_excludes=true,exclude=[],include_only=[]}"#;

impl ServerPolicy {
    /// `command` itself, unless the policy asks for a sandbox. Inside one, stored logins and the trail cannot be read.
    pub fn command_line(&self, command: &[String]) -> anyhow::Result<Vec<OsString>> {
        let command = command.iter().map(OsString::from);
        let base = match self.sandbox {
            None => return Ok(command.collect()),
            Some(Sandbox::ReadOnly) => ":read-only",
            Some(Sandbox::WorkspaceWrite) => ":workspace",
        };
        let (codex, state) = (home()?, StateFolder::locate()?);
        let private = [
            codex.join("auth.json"),
            codex.join(".credentials.json"),
            state.path().join(crate::audit::FOLDER),
            state.path().join(crate::upstream::LOGINS_FOLDER),
            state.path().join(super::RECEIPTS_FOLDER),
        ];
        let denied = private.map(|path| format!(r#"{}="deny""#, quoted(&path.to_string_lossy()))).join(",");
        let network = self.network;
        let profile = format!(
            r#"permissions.{PROFILE}={{extends="{base}",network={{enabled={network}}},filesystem={{{denied}}}}}"#
        );
        let flags = ["sandbox", "-c", WHOLE_ENVIRONMENT, "-c", &profile, "-P", PROFILE, "--"].map(OsString::from);
        Ok(std::iter::once(find_codex(None)?.into()).chain(flags).chain(command).collect())
    }
}
