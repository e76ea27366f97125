//! The commented lines that `wrap` adds to a policy. It never changes a line that is there.

use std::collections::BTreeMap;

use super::Line;
use super::tiers::{Proposed, propose};
use crate::catalog::Catalog;
use crate::codex::config::Server;
use crate::policy::{FORMAT_VERSION, Policy, ServerPolicy};
use crate::setup::toml_file::TomlFile;
use crate::text::{toml_key, toml_string};

const TIERS: &str = r#"
# What becomes of a call to a tool of each tier: "allow", "ask" or "deny".
[tiers]
read = "allow"     # search documents, look up issues
observe = "allow"  # screenshots, logs
write = "ask"      # send a message, change an issue
mutate = "deny"    # change data, delete, deploy
execute = "ask"    # run code
"#;
const SETTINGS: &str = r#"# max_result_tokens = 4000  # cut larger results; the model can read the rest in pages
# timeout_sec = 120         # cancel slower calls
"#;
const SANDBOX: &str = "# sandbox = \"read-only\"     # start the server inside Codex's sandbox\n";
const TOOLS: &str =
    "# These tiers are guesses from the server's own words, so review them. A tool with no line is \"ask\".\n";

/// The whole new text, and what it says of each tool.
pub(super) fn extend(file: &TomlFile, server: &Server, catalog: &Catalog) -> anyhow::Result<(String, Vec<Line>)> {
    let policy = Policy::parse(&file.text, &file.path)?;
    let mut proposals: BTreeMap<&str, Proposed> = BTreeMap::new();
    for tool in &catalog.tools {
        let proposed = propose(tool, &server.settings, &policy);
        if proposals.get(tool.name()).is_none_or(|namesake| namesake.tier < proposed.tier) {
            proposals.insert(tool.name(), proposed);
        }
    }
    let section = policy.server(&server.name);
    if section.is_some_and(ServerPolicy::has_tools_table) {
        let line = |proposed: Proposed| {
            let verdict = policy.verdict(&server.name, &proposed.tool);
            let stricter =
                Some(proposed.action.unwrap_or(policy.action(proposed.tier))).filter(|ours| *ours > verdict.action);
            let why = stricter.map_or_default(|action| format!("; a new one would say {action} ({})", proposed.why));
            Line { tier: verdict.tier, action: verdict.action, why: format!("your policy{why}"), tool: proposed.tool }
        };
        return Ok((file.text.clone(), proposals.into_values().map(line).collect()));
    }

    let (name, mut text) = (toml_key(&server.name), file.text.clone());
    if text.is_empty() {
        text = format!(
            "# The policy of `codex-link guard`. A guard reads it when it starts.\nversion = {FORMAT_VERSION}\n{TIERS}"
        );
    } else if !text.ends_with('\n') {
        text.push('\n');
    }
    if section.is_none() {
        text += &format!("\n[servers.{name}]\n{SETTINGS}{}", if server.settings.is_http() { "" } else { SANDBOX });
    }
    text += &format!("\n{TOOLS}[servers.{name}.tools]\n");
    text.extend(proposals.values().map(|proposed| {
        let tier = toml_string(proposed.tier.as_str());
        let value =
            proposed.action.map_or(tier.clone(), |action| format!("{{ tier = {tier}, action = \"{action}\" }}"));
        // A tool that is called `*` must not become a pattern.
        format!("{} = {value}  # {}\n", toml_key(&globset::escape(&proposed.tool)), proposed.why)
    }));
    let line = |Proposed { tool, tier, action, why }| Line {
        tool,
        tier: Some(tier),
        action: action.unwrap_or(policy.action(tier)),
        why,
    };
    Ok((file.restyled(&text), proposals.into_values().map(line).collect()))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use super::*;
    use crate::policy::Action;

    #[test]
    fn a_tools_name_cannot_write_rules_for_other_tools() {
        let names = ["*", "get\" = \"read\"\n\"other", "get_[a]", "files.get"];
        let tools =
            names.map(|name| json!({"name": name, "description": "Gets", "annotations": {"readOnlyHint": true}}));
        let catalog = Catalog::parse("s", &json!(tools).to_string()).unwrap();
        let file = TomlFile { path: "codex-link.toml".into(), text: "[servers.s]\r\ntimeout_sec = 5".to_owned() };
        let (text, _) = extend(&file, &Server::named("s", Path::new("")), &catalog).unwrap();
        assert!(text.starts_with(&file.text));

        let policy = Policy::parse(&text, &file.path).unwrap();
        assert_eq!(names.map(|name| policy.verdict("s", name).action), [Action::Allow; 4]);
        assert_eq!(["other", "get_a"].map(|name| policy.verdict("s", name).action), [Action::Ask; 2]);
    }
}
