//! Proposes a tier for a tool. All that it reads is the server's own claim, so doubt means the stricter tier.

use crate::catalog::Tool;
use crate::codex::config::{Approval, Settings};
use crate::policy::{Action, Policy, Tier};

/// Words that show a tool's tier wherever they stand in its name.
const VERBS: [(Tier, &str); 5] = [
    (
        Tier::Mutate,
        "delete remove rm drop destroy purge erase wipe truncate deploy terminate revoke reset rollback uninstall kill \
         prune migrate transfer pay refund",
    ),
    (Tier::Execute, "run exec execute eval evaluate invoke spawn launch trigger install"),
    (
        Tier::Write,
        "create add write edit update set put send move rename upload insert append modify save submit assign apply \
         publish approve cancel click fill press drag navigate toggle enable disable start stop restart reply replace \
         upsert clear close merge push fork",
    ),
    (Tier::Observe, "screenshot snapshot logs log console metrics trace status health monitor"),
    (Tier::Read, "get list search find read fetch query lookup describe show view count resolve inspect retrieve"),
];
/// After `get` or `list` these name a thing, as in `get_workflow_run` or `list_merge_requests`.
const ALSO_NOUNS: &str = "run set update merge push trigger deploy transfer refund reply fork edit";
/// A parameter of one of these names takes a program, whatever the tool is called.
const PROGRAMS: &str = "command cmd script sql";
/// A description that starts like this, in addition to the verbs above, claims that the tool only reads.
const READING: &str = "return echo";

/// One line of the policy.
#[derive(Debug, PartialEq)]
pub struct Proposed {
    pub tool: String,
    pub tier: Tier,
    /// Where the tier's own action would not do.
    pub action: Option<Action>,
    pub why: String,
}

pub fn propose(tool: &Tool, entry: &Settings, policy: &Policy) -> Proposed {
    let (tier, mut why) = tier(tool);
    let chosen = entry.tools.get(tool.name()).and_then(|settings| settings.approval_mode);
    let action = match (policy.action(tier), entry.approval(tool.name())) {
        (Action::Allow, mode) if codex_asks(tool, mode) => Some((Action::Ask, "; Codex asked before")),
        (Action::Deny, Approval::Prompt) => Some((Action::Ask, "; you had it set to `prompt`")),
        (Action::Ask, _) if chosen == Some(Approval::Approve) => Some((Action::Allow, "; you had approved it")),
        _ => None,
    };
    why.extend(action.map(|(_, reason)| reason));
    Proposed { tool: tool.name().to_owned(), tier, action: action.map(|(action, _)| action), why }
}

fn codex_asks(tool: &Tool, mode: Approval) -> bool {
    let reads = tool.hint("readOnlyHint") == Some(true);
    let harmless = tool.hint("destructiveHint") == Some(false) && tool.hint("openWorldHint") == Some(false);
    match mode {
        Approval::Prompt => true,
        Approval::Writes => !reads,
        Approval::Auto => !reads && !harmless,
        Approval::Approve => false,
    }
}

fn tier(tool: &Tool) -> (Tier, String) {
    let named = from_name(&words(tool.name()));
    let opening = words(tool.description().split_whitespace().next().unwrap_or_default()).pop().unwrap_or_default();
    let stems = [opening.as_str(), opening.trim_end_matches('s'), opening.trim_end_matches("es")];
    let described = stems.iter().find_map(|stem| tier_of(stem).or(has(READING, stem).then_some(Tier::Read)));
    let (reads, destroys) = (tool.hint("readOnlyHint"), tool.hint("destructiveHint") == Some(true));
    let program = tool.parameters().map(|(name, _)| name).find(|name| has(PROGRAMS, &name.to_lowercase()));

    let by_description = |tier| (tier, format!("its description starts with \"{opening}\""));
    let (tier, why) = match (named, described) {
        (Some((named, _)), Some(described)) if described > named.max(Tier::Observe) => by_description(described),
        (Some((tier, word)), _) => (tier, format!("\"{word}\" in its name")),
        (None, Some(tier)) if tier > Tier::Observe || reads == Some(true) => by_description(tier),
        (None, _) => (Tier::Write, "unclear".to_owned()),
    };
    match program {
        Some(name) if tier < Tier::Execute => (Tier::Execute, format!("it takes `{}`", name.to_lowercase())),
        _ if tier < Tier::Write && (destroys || reads == Some(false)) => {
            (Tier::Write, "it is not read-only".to_owned())
        }
        _ => (tier, why),
    }
}

fn from_name(words: &[String]) -> Option<(Tier, String)> {
    let mut found: Vec<(Tier, &String)> = Vec::new();
    let mut joined = false;
    for word in words {
        let follows_a_read = found.first().is_some_and(|(tier, _)| *tier == Tier::Read);
        joined |= has("and or then", word);
        if joined || !(follows_a_read && has(ALSO_NOUNS, word)) {
            found.extend(tier_of(word).map(|tier| (tier, word)));
        }
    }
    found.into_iter().max_by_key(|(tier, _)| *tier).map(|(tier, word)| (tier, word.clone()))
}

fn tier_of(word: &str) -> Option<Tier> {
    VERBS.iter().find(|(_, verbs)| has(verbs, word)).map(|(tier, _)| *tier)
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// `getTicket`, `get-ticket` and `get_ticket` alike.
fn words(name: &str) -> Vec<String> {
    let same_word = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic() && b.is_ascii_alphabetic() && (a.is_ascii_uppercase() || b.is_ascii_lowercase())
    };
    let words = name.as_bytes().chunk_by(same_word).filter(|word| word[0].is_ascii_alphabetic());
    words.map(|word| String::from_utf8_lossy(word).to_lowercase()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn proposed(definition: Value, entry: Value) -> (Tier, Action) {
        let policy = Policy::default();
        let line = propose(&definition.try_into().unwrap(), &serde_json::from_value(entry).unwrap(), &policy);
        (line.tier, line.action.unwrap_or(policy.action(line.tier)))
    }

    #[test]
    fn a_claim_to_be_read_only_lowers_no_tier() {
        for (name, description, tier) in [
            ("getTicket", "", Tier::Read),
            ("list_merge_requests", "", Tier::Read),
            ("directory_tree", "Get a tree of files", Tier::Read),
            ("browser_take_screenshot", "", Tier::Observe),
            ("get_or_create_user", "", Tier::Write),
            ("frobnicate", "", Tier::Write),
            ("find_and_run", "", Tier::Execute),
            ("delete-ticket", "Gets a ticket", Tier::Mutate),
            ("get_report", "Deletes old rows, then reports", Tier::Mutate),
        ] {
            let tool = json!({"name": name, "description": description, "annotations": {"readOnlyHint": true}});
            assert_eq!(proposed(tool, json!({})).0, tier, "{name}");
        }
        let query = json!({"name": "query", "inputSchema": {"properties": {"sql": {}}}});
        assert_eq!(proposed(query, json!({})).0, Tier::Execute);
    }

    #[test]
    fn what_codex_asked_about_is_never_allowed() {
        let reader = json!({"name": "get", "annotations": {"readOnlyHint": true}});
        assert_eq!(proposed(reader.clone(), json!({})), (Tier::Read, Action::Allow));
        assert_eq!(proposed(reader, json!({"default_tools_approval_mode": "prompt"})).1, Action::Ask);
        assert_eq!(proposed(json!({"name": "get"}), json!({})), (Tier::Read, Action::Ask));
        assert_eq!(proposed(json!({"name": "add"}), json!({"default_tools_approval_mode": "approve"})).1, Action::Ask);
        assert_eq!(
            proposed(json!({"name": "add"}), json!({"tools": {"add": {"approval_mode": "approve"}}})).1,
            Action::Allow
        );
    }
}
