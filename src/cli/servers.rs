//! Finds named servers from the files alone, which needs neither Codex nor a server that works.

use anyhow::Context;

use crate::codex::config::{Config, Server};
use crate::text::did_you_mean;

pub(super) fn load_config(profile: Option<&str>) -> anyhow::Result<Config> {
    Ok(Config::load(&crate::codex::home()?, &std::env::current_dir()?, profile))
}

pub(super) fn configured<'a>(config: &Config, names: impl IntoIterator<Item = &'a str>) -> anyhow::Result<Vec<Server>> {
    let servers = config.servers();
    let why_missing = |name: &str| match config.layers.iter().find(|layer| !layer.damage.is_empty()) {
        Some(layer) => {
            format!(" {} cannot be read as TOML; `codex-link check` shows why.", layer.root.file.path.display())
        }
        None => did_you_mean(name, servers.iter().map(|server| server.name.as_str())),
    };
    let find = |name: &str| {
        let server = servers.iter().find(|server| server.name == name).cloned();
        server.with_context(|| format!("Codex has no MCP server called `{name}`.{}", why_missing(name)))
    };
    names.into_iter().map(find).collect()
}
