//! `design/`: honest tools that a model will choose wrongly or use badly.

mod overlap;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

pub use overlap::overlaps;
use serde_json::Value;

use super::words::{is_among, is_ideograph, name_key, name_words};
use crate::catalog::{Catalog, Tool};
use crate::check::finding::{Finding, Severity, rules};
use crate::check::view::is_untyped;

rules! {
    OVERLAP = "design/overlap": "Tools on different servers with the same name or purpose",
    DUPLICATE = "design/duplicate-name": "One server lists two tools under one name",
    NO_DESCRIPTION = "design/no-description": "A tool without a description",
    VAGUE = "design/vague-description": "A description that adds nothing to the name",
    MANY_PARAMETERS = "design/many-parameters": "A tool with more than 15 parameters",
    UNTYPED = "design/untyped-parameter": "A parameter with neither a type nor a description",
    CATCH_ALL = "design/catch-all": "One tool that does whatever a free-form argument says",
    UNBOUNDED = "design/unbounded-search": "A search with no limit or paging",
    ANNOTATION = "design/wrong-annotation": "An annotation that contradicts the tool",
    NO_VERSION = "design/no-version": "A server that reports no version",
    APPROVAL = "design/blanket-approval": "A tool that changes data and is approved in advance",
}

/// About one real tool in fifty has more.
const MAX_PARAMETERS: usize = 15;

/// What keeps a message readable: the longest name or description in it, and the most names.
const MAX_QUOTED_CHARACTERS: usize = 200;
const MAX_NAMES: usize = 10;

const READING_VERBS: &str = "get list read search find fetch query describe show view check count preview validate";
const DESTROYING_VERBS: &str = "delete remove drop destroy purge erase wipe truncate kill terminate revoke uninstall";
const WRITING_VERBS: &str =
    "create update write edit modify insert send move rename deploy publish merge push upload transfer pay";
const EMPTY_WORDS: &str = "a an the this it to for of and with that is does do tool function helper utility stuff thing \
    things something data various misc general handle handles process processes perform performs operation operations \
    action actions run runs useful todo tbd description no none n test";
const BOUNDING_WORDS: &str =
    "limit max maximum page pagesize perpage cursor offset count top topk size num n k first take rows results";

/// `approved` says whether Codex is configured to run the named tool without asking.
pub fn review(catalog: &Catalog, approved: &dyn Fn(&str) -> bool) -> Vec<Finding> {
    let mut findings = Vec::new();
    if catalog.server_info.is_some() && catalog.version().is_none() {
        let finding = NO_VERSION.low("the server reports no version");
        findings.push(
            finding.hint("its author should set `serverInfo.version`, so that a change can be traced to a release"),
        );
    }
    let mut names = HashSet::new();
    for tool in &catalog.tools {
        let found = [
            (!names.insert(tool.name())).then(duplicate),
            description(tool),
            many_parameters(tool),
            untyped(tool),
            catch_all(tool),
            unbounded(tool),
            annotation(tool),
            approved(tool.name()).then(|| blanket_approval(tool)).flatten(),
        ];
        findings.extend(found.into_iter().flatten().map(|finding| finding.tool(tool.name())));
    }
    findings.into_iter().map(|finding| finding.server(&catalog.name)).collect()
}

fn duplicate() -> Finding {
    let finding =
        DUPLICATE.medium("the server lists more than one tool under this name, and Codex keeps only the first");
    finding.hint("a call names only the tool, so nobody can tell which definition it follows")
}

fn description(tool: &Tool) -> Option<Finding> {
    let text = tool.description().trim();
    let hint =
        "a model chooses by the description: it should say what the tool does, when to use it and what it returns";
    if text.is_empty() {
        return Some(NO_DESCRIPTION.medium("the tool has no description").hint(hint));
    }
    let vague = !text.contains(is_ideograph)
        && (name_words(text).all(|word| is_among(word, EMPTY_WORDS))
            || (!text.contains(' ') && name_key(tool.name()).contains(&name_key(text))));
    let message = || format!("the description adds nothing to the name: \"{}\"", whole(text));
    vague.then(|| VAGUE.low(message()).hint(hint))
}

fn many_parameters(tool: &Tool) -> Option<Finding> {
    let count = Some(tool.parameters().count()).filter(|&count| count > MAX_PARAMETERS)?;
    let finding = MANY_PARAMETERS.low(format!("the tool has {count} parameters"));
    Some(finding.hint("each costs tokens and invites a wrong guess; narrower tools serve a model better"))
}

fn untyped(tool: &Tool) -> Option<Finding> {
    // One with a description loses it, which `schema/untyped-parameter` reports.
    let mut untyped = tool.parameters().filter(|(_, schema)| is_untyped(schema) && schema["description"].is_null());
    let names: Vec<_> = untyped.by_ref().take(MAX_NAMES).map(|(name, _)| format!("`{}`", whole(name))).collect();
    let more = if untyped.next().is_some() { " and more" } else { "" };
    (!names.is_empty()).then(|| {
        let message = format!("no type is given for {}{more}", names.join(", "));
        UNTYPED.low(message).hint("the model has to guess; the schema should give a `type`")
    })
}

/// All of `text` or none. Findings are masked later, when half of a secret would no longer be recognised.
fn whole(text: &str) -> &str {
    if text.chars().nth(MAX_QUOTED_CHARACTERS).is_none() { text } else { "…" }
}

fn catch_all(tool: &Tool) -> Option<Finding> {
    let is_free = |schema: &Value| {
        ["enum", "const", "properties", "anyOf", "oneOf", "$ref"].iter().all(|key| schema.get(key).is_none())
    };
    let free = |names| tool.parameters().find(|(name, schema)| is_among(name, names) && is_free(schema));
    let (selector, _) = free("action operation op method endpoint tool tool_name toolName function command")?;
    let generic_name = || {
        name_words(tool.name()).all(|word| {
            is_among(word, "do run execute call invoke manage api request action operation tool anything everything")
        })
    };
    let has_payload = free("params parameters args arguments payload data body options input").is_some();
    (has_payload || generic_name()).then(|| {
        let finding = CATCH_ALL.low(format!("the free-form `{selector}` decides what the tool does"));
        finding.hint("approvals and filters go by tool, so they cannot tell its harmless uses from the rest")
    })
}

fn unbounded(tool: &Tool) -> Option<Finding> {
    let searches = name_words(tool.name()).any(|word| word.eq_ignore_ascii_case("search"))
        && !name_words(tool.name()).any(|word| is_among(word, "replace stop cancel create delete update"));
    (searches && tool.parameters().next().is_some() && !has_bound(tool.input_schema())).then(|| {
        let finding = UNBOUNDED.low("the search has no parameter for a limit or a page");
        finding.hint("one broad query can fill the context; cap it with `output_token_limit`, or `max_result_tokens` under guard")
    })
}

fn has_bound(schema: &Value) -> bool {
    let mut properties = schema["properties"].as_object().into_iter().flatten();
    properties.any(|(name, schema)| name_words(name).any(|word| is_among(word, BOUNDING_WORDS)) || has_bound(schema))
}

/// The verb of the tool's name, if it is one that changes data. The first verb counts: `get_merge_request` reads.
fn changing_verb(tool: &Tool) -> Option<&str> {
    let verbs = [READING_VERBS, DESTROYING_VERBS, WRITING_VERBS];
    let verb = name_words(tool.name()).find(|word| verbs.iter().any(|list| is_among(word, list)))?;
    // In `merge_request_list` and `deploy_status` the word is a noun.
    let last = name_words(tool.name()).last()?;
    let reads =
        is_among(verb, READING_VERBS) || is_among(last, "get list read search status info history logs plan preview");
    (!reads).then_some(verb)
}

fn annotation(tool: &Tool) -> Option<Finding> {
    let read_only = tool.hint("readOnlyHint") == Some(true);
    let harmless = tool.hint("destructiveHint") == Some(false);
    let (severity, message) = match (read_only || harmless).then(|| changing_verb(tool)).flatten() {
        Some(verb) if read_only => (Severity::Medium, format!("`readOnlyHint` is true, but the name says \"{verb}\"")),
        Some(verb) if is_among(verb, DESTROYING_VERBS) => {
            (Severity::Medium, format!("`destructiveHint` is false, but the name says \"{verb}\""))
        }
        _ if read_only && tool.hint("destructiveHint") == Some(true) => {
            (Severity::Low, "`readOnlyHint` and `destructiveHint` are both true".to_owned())
        }
        _ => return None,
    };
    let hint = "Codex goes by annotations when it decides whether to ask; set the tool's `approval_mode` to \"prompt\"";
    Some(ANNOTATION.finding(severity, message).hint(hint))
}

fn blanket_approval(tool: &Tool) -> Option<Finding> {
    let declared = tool.hint("destructiveHint") == Some(true) || tool.hint("readOnlyHint") == Some(false);
    (declared || changing_verb(tool).is_some()).then(|| {
        let finding = APPROVAL.medium("the tool changes data, and Codex is set to run it without asking");
        finding.hint(
            "use the approval mode \"writes\" or \"prompt\" in place of \"approve\", or `codex-link wrap` the server",
        )
    })
}
