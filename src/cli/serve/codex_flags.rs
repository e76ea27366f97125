//! The flags of `codex mcp-server`, so that changing the command is the whole migration.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::jobs::limits::{Table, dotted, merge, parse_toml};

/// Access has flags of its own. The old server ignored these keys, so honouring them would loosen an entry unnoticed.
const IGNORED_KEYS: [&str; 4] = ["sandbox_mode", "approval_policy", "approvals_reviewer", "profile"];

#[derive(clap::Args)]
#[command(next_help_heading = "Codex")]
pub struct ConfigFlags {
    /// Set a key of Codex's config for every thread; the value is TOML, or else plain text (repeatable)
    #[arg(short = 'c', long = "config", value_name = "KEY=VALUE")]
    settings: Vec<String>,
    /// The same as -c features.FEATURE=true
    #[arg(long, value_name = "FEATURE")]
    enable: Vec<String>,
    /// The same as -c features.FEATURE=false
    #[arg(long, value_name = "FEATURE")]
    disable: Vec<String>,
    /// Lay NAME.config.toml from Codex's home over the user's config
    #[arg(short, long, value_name = "NAME")]
    profile: Option<String>,
    /// Have Codex refuse a config with unknown keys
    #[arg(long)]
    pub strict_config: bool,
}

/// What `codex` took in front of `mcp-server`.
#[derive(clap::Args, Default, PartialEq)]
pub struct LeadingFlags {
    #[arg(short = 'c', long = "config", hide = true)]
    leading_settings: Vec<String>,
    #[arg(long = "enable", hide = true)]
    leading_enable: Vec<String>,
    #[arg(long = "disable", hide = true)]
    leading_disable: Vec<String>,
    #[arg(short, long, hide = true)]
    pub model: Option<String>,
    #[arg(short = 's', short_aliases = ['a', 'C'], long = "sandbox", aliases = ["ask-for-approval", "cd"], hide = true)]
    ignored_options: Vec<String>,
    #[arg(long = "search", aliases = ["yolo", "dangerously-bypass-approvals-and-sandbox"], hide = true, action = clap::ArgAction::Count)]
    ignored_switches: u8,
}

impl ConfigFlags {
    /// The settings as a table for each thread, and as arguments for the Codex process.
    pub fn resolve(&self, leading: LeadingFlags, codex_home: &Path) -> Result<(Table, Vec<String>)> {
        if !leading.ignored_options.is_empty() || leading.ignored_switches > 0 {
            eprintln!(
                "warning: -s, -a, -C, --search and --yolo before the command are ignored, as they were by `codex mcp-server`"
            );
        }
        let mut overlay = match &self.profile {
            Some(name) => read_profile(&codex_home.join(format!("{name}.config.toml")))?,
            None => Table::new(),
        };
        let enabled =
            leading.leading_enable.iter().chain(&self.enable).map(|feature| format!("features.{feature}=true"));
        let disabled =
            leading.leading_disable.iter().chain(&self.disable).map(|feature| format!("features.{feature}=false"));
        let mut arguments = Vec::new();
        for setting in leading.leading_settings.iter().chain(&self.settings).cloned().chain(enabled).chain(disabled) {
            let (key, text) =
                setting.split_once('=').with_context(|| format!("-c {setting}: write it as KEY=VALUE"))?;
            let value = parse_toml(&format!("value = {text}")).ok().and_then(|mut table| table.remove("value"));
            merge(&mut overlay, dotted(key.trim(), value.unwrap_or_else(|| Value::from(text.trim()))));
            if !IGNORED_KEYS.contains(&key.trim()) {
                arguments.extend(["-c".to_owned(), setting]);
            }
        }
        for key in IGNORED_KEYS.into_iter().filter(|key| overlay.remove(*key).is_some()) {
            eprintln!("warning: `{key}` from -c or --profile is ignored; see --sandbox, --max-sandbox and --profile");
        }
        Ok((overlay, arguments))
    }
}

fn read_profile(path: &Path) -> Result<Table> {
    let text = fs_err::read_to_string(path).context("--profile")?;
    parse_toml(&text).map_err(|error| {
        // Not the library's own message, which quotes the line: it may hold a secret.
        let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
        anyhow::anyhow!("--profile: {}:{line}: {}", path.display(), error.message())
    })
}
