//! `schema/`: tools that Codex drops, renames or simplifies on their way to the model, without a word.

use crate::check::finding::{Finding, Severity, rules};
use crate::check::view::{Flaw, HASH_SUFFIX, Reason, Shortening, ToolView, View};

rules! {
    DROPPED = "schema/dropped": "Codex drops a tool whose schema it cannot read, or the server if a tool has none",
    SHORTENED = "schema/descriptions-stripped":
        "A schema is over Codex's size limit, and loses its descriptions or more",
    UNTYPED = "schema/untyped-parameter": "A parameter has no type that Codex knows, and loses its description",
    RENAMED = "schema/renamed": "The model sees a tool or a server under another name",
}

pub fn review(view: &View) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (tool, Flaw { path, reason }) in &view.dropped {
        let (severity, hint) = match reason {
            // `design/duplicate-name` reports it.
            Reason::Duplicate => continue,
            Reason::NoSchema => (Severity::High, "the server's author has to give every tool one"),
            _ if view.tools.is_empty() => (Severity::High, "no tool is left; the server's author has to change this"),
            Reason::NotForTheModel => (Severity::Low, "the server means this tool for its own interface only"),
            Reason::NullType | Reason::Tuple | Reason::IsNot(_) => {
                (Severity::Medium, "the model never sees it; the server's author has to change this")
            }
        };
        let lost = if *reason == Reason::NoSchema { "the whole server" } else { "this tool" };
        let finding = DROPPED.finding(severity, format!("Codex drops {lost}: `{path}` {reason}"));
        findings.push(finding.tool(tool.name()).hint(hint));
    }
    for tool in &view.tools {
        let untyped = tool.schema.blanked.iter().map(|path| {
            let finding = UNTYPED.low(format!("`{path}` reaches the model as `{{}}`, without its description"));
            finding.hint("the server's author should give it a `type`")
        });
        findings.extend(
            shortened(tool)
                .into_iter()
                .chain(renamed(tool))
                .chain(untyped)
                .map(|finding| finding.tool(tool.tool.name())),
        );
    }
    if let Some(stem) = view.namespace.strip_suffix(HASH_SUFFIX) {
        findings.push(if view.name_is_too_long() {
            RENAMED.medium("the server's name is too long, so Codex cuts it and adds a hash").hint("shorten it")
        } else {
            let message = format!("another server's name also becomes `{stem}`, so Codex adds a hash to both");
            RENAMED.medium(message).hint("rename one of the two")
        });
    }
    findings.into_iter().map(|finding| finding.server(view.server)).collect()
}

fn shortened(tool: &ToolView) -> Option<Finding> {
    let more = match tool.schema.shortening? {
        Shortening::Descriptions => "",
        Shortening::Definitions => ", and its definitions",
        Shortening::DeepLevels => ", its definitions, and all structure below the third level",
        Shortening::Alternatives => ", its definitions, its deep levels, and every `anyOf`, `oneOf` and `allOf`",
    };
    let bytes = tool.schema.bytes;
    let message = format!("`inputSchema` has {bytes} bytes, so Codex removes every parameter's description{more}");
    let hint =
        format!("to keep it whole, set `tool_input_schema_max_bytes = {}` on the server", bytes.next_multiple_of(1000));
    Some(SHORTENED.medium(message).hint(hint))
}

fn renamed(tool: &ToolView) -> Option<Finding> {
    let finding = match tool.name.strip_suffix(HASH_SUFFIX) {
        Some(stem) => {
            RENAMED.medium(format!("the name clashes or is too long, so the model sees `{stem}_` and a hash"))
        }
        None if tool.name != tool.tool.name() => RENAMED.low(format!("the model sees this tool as `{}`", tool.name)),
        None => return None,
    };
    Some(finding.hint("prompts and hooks need the new name; `enabled_tools` and `tools` need the original"))
}
