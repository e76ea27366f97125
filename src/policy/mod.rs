//! `codex-link.toml`: what each tool may do, and which findings were reviewed. Decides, and enforces nothing.

mod accept;
mod arguments;
mod guarded;
mod parse;
mod pattern;
mod rules;
mod sandbox;
mod schema;
#[cfg(test)]
mod tests;
mod tier;
mod typos;

use std::collections::BTreeMap;
use std::path::Path;

use crate::disk::read_text;

pub use accept::Accepted;
pub use guarded::{CLIENT_SECRET_VARIABLE, FOR_GUARD, FOR_HTTP, Guarded, HEADER_VARIABLE_PREFIX};
pub use rules::{Limits, Verdict};
pub use sandbox::CODEX_PRIVATE;
pub use tier::{Action, Sandbox, Tier};

/// The policy's name; it sits beside the config.toml that defines its servers.
pub const POLICY_FILE: &str = "codex-link.toml";

/// The one tool that `guard` adds to a server that has a budget.
pub const PAGER_TOOL: &str = "codex_link_read_more";

/// A file without a `version` key has format 1.
pub const FORMAT_VERSION: i64 = 1;

/// Room for some fifty thousand tools.
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, Default)]
pub struct Policy {
    tiers: BTreeMap<Tier, Action>,
    servers: BTreeMap<String, ServerPolicy>,
    pub accepted: Vec<Accepted>,
}

/// One `[servers.NAME]` table.
#[derive(Clone, Debug, Default)]
pub struct ServerPolicy {
    pub sandbox: Option<Sandbox>,
    /// Whether a server in the sandbox may use the network.
    network: bool,
    /// `redact = false`, for a server whose job is to hand out credentials.
    pub shows_secrets: bool,
    limits: Limits,
    tools: Option<Vec<rules::ToolRule>>,
}

impl Policy {
    /// `None` only when there is no such file. Any mistake is an error that shows the line at fault.
    pub fn read(path: &Path) -> anyhow::Result<Option<Self>> {
        read_text(path, MAX_FILE_BYTES)?.map(|text| Self::parse(&text, path)).transpose()
    }

    /// `path` is only named in errors.
    pub fn parse(text: &str, path: &Path) -> anyhow::Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        parse::policy(text).map_err(|mistake| anyhow::anyhow!(mistake.render(text, path)))
    }

    pub fn server(&self, name: &str) -> Option<&ServerPolicy> {
        self.servers.get(name)
    }

    pub fn action(&self, tier: Tier) -> Action {
        self.tiers.get(&tier).copied().unwrap_or(tier.default_action())
    }
}

impl ServerPolicy {
    /// Whether any result of this server can be cut.
    pub fn has_budget(&self) -> bool {
        self.all_limits().any(|limits| limits.max_result_tokens.is_some())
    }

    pub fn has_tools_table(&self) -> bool {
        self.tools.is_some()
    }

    fn all_limits(&self) -> impl Iterator<Item = &Limits> {
        self.tools.iter().flatten().map(|rule| &rule.limits).chain([&self.limits])
    }
}
