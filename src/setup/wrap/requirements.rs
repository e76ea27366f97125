//! An administrator's requirements allow a server by its command, and the guard's is another.

use anyhow::{Context, bail};
use toml_edit::{Array, DocumentMut, value};

use super::entry::Rewrite;
use crate::codex::config::CodexCli;
use crate::disk::write_atomically;

/// Shows Codex the new entry in a scratch home, so that its own reading of the requirements decides.
pub(super) async fn ensure_allowed(name: &str, rewrite: &Rewrite, codex: &CodexCli) -> anyhow::Result<()> {
    let home = tempfile::tempdir()?;
    let mut config = DocumentMut::new();
    config["mcp_servers"][name]["command"] = value(&rewrite.program);
    config["mcp_servers"][name]["args"] = value(rewrite.guarded.to_args().iter().collect::<Array>());
    write_atomically(&home.path().join("config.toml"), config.to_string().as_bytes())?;
    let listed = codex.in_home(home.path()).servers().await.context("Codex could not be asked about the new entry")?;
    match listed.into_iter().find(|server| server.name == name).and_then(|server| server.disabled_reason) {
        Some(why) => bail!(
            "Codex would disable the wrapped server: {why}. An administrator can allow the command `{}` for it",
            rewrite.program
        ),
        None => Ok(()),
    }
}
