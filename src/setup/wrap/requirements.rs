//! An administrator's requirements allow a server by its command, and the guard's is another.

use anyhow::{Context, bail};
use toml_edit::{Array, DocumentMut, value};

use super::Wrapping;
use crate::codex::config::CodexCli;
use crate::disk::Scratch;

/// Shows Codex the new entries in a scratch home, so that its own reading of the requirements decides.
pub async fn ensure_allowed(plans: &[Wrapping], codex: &CodexCli) -> anyhow::Result<()> {
    let (home, mut config) = (Scratch::new(&std::env::temp_dir())?, DocumentMut::new());
    for Wrapping { name, rewrite, .. } in plans {
        config["mcp_servers"][name]["command"] = value(&rewrite.program);
        config["mcp_servers"][name]["args"] = value(rewrite.guarded.to_args().iter().collect::<Array>());
    }
    fs_err::write(home.path().join("config.toml"), config.to_string())?;
    let listed =
        codex.in_home(home.path()).servers().await.context("Codex could not be asked about the new entries")?;
    for server in listed {
        if let (Some(why), Some(plan)) = (server.disabled_reason, plans.iter().find(|plan| plan.name == server.name)) {
            bail!(
                "cannot wrap `{}`: Codex would disable the wrapped server: {why}. An administrator can allow the command `{}` for it",
                plan.name,
                plan.rewrite.program
            );
        }
    }
    Ok(())
}
