//! Tool filters, held against the tools that the server really has.

use super::{ALL_HIDDEN, UNMATCHED_FILTER};
use crate::catalog::{Catalog, Tool};
use crate::check::finding::Finding;
use crate::check::rules::place::{about, at_key, at_value};
use crate::check::rules::quote::toml_string;
use crate::codex::config::{Node, Server};
use crate::policy::PAGER_TOOL;
use crate::text::nearest;

/// `is_whole` is false for a catalog that Codex has filtered already. `is_hidden` is the work of `omit_tools_from`.
pub fn filter_mistakes(server: &Server, catalog: &Catalog, is_whole: bool, is_hidden: bool) -> Vec<Finding> {
    let names = || catalog.tools.iter().map(Tool::name);
    let listed = |key: &'static str| {
        let items = server.key(key).map_or_default(Node::items).iter();
        items.filter_map(move |item| Some((key, item.as_str()?, at_value(item))))
    };
    let configured =
        server.key("tools").into_iter().flat_map(Node::entries).map(|(name, node)| ("tools", name, at_key(node)));
    let named = listed("enabled_tools").chain(listed("disabled_tools").chain(configured).filter(|_| is_whole));
    let mut findings = Vec::new();
    for (key, name, source) in named.filter(|(_, name, _)| catalog.tool(name).is_none() && *name != PAGER_TOOL) {
        let message = format!("`{key}` names `{name}`, but the server has no such tool, so Codex ignores it");
        let finding = UNMATCHED_FILTER.medium(message).source(source);
        findings.push(match nearest(name, names()) {
            _ if name.contains(['*', '?']) => finding.hint("Codex takes exact names, not patterns"),
            Some(meant) => finding
                .hint(format!("did you mean `{meant}`? Use the server's own spelling"))
                .replacement(toml_string(meant)),
            None => finding.hint("remove it; `codex-link check --json` lists the tools"),
        });
    }
    let filter = if server.settings.enabled_tools.is_some() { "enabled_tools" } else { "disabled_tools" };
    let is_filtered = !names().any(|name| server.settings.offers(name));
    if let Some(key) =
        is_filtered.then_some(filter).or(is_hidden.then_some("omit_tools_from")).filter(|_| !catalog.tools.is_empty())
    {
        let finding = ALL_HIDDEN.high(format!("the server works, but `{key}` hides all of its tools from this model"));
        findings.push(about(
            server,
            key,
            finding.hint(format!("correct `{key}`, or write `enabled = false` if that is what you want")),
        ));
    }
    findings.into_iter().map(|finding| about(server, "", finding)).collect()
}
