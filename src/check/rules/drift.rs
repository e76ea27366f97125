//! `drift/`: how a server differs from what the lock records as reviewed.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::quote::{quote, shell_word};
use crate::catalog::{Catalog, Drift, Lock};
use crate::check::MAX_KEY_CHARACTERS;
use crate::check::finding::{Finding, rules};
use crate::text::{Redactor, head, printable, tail};

rules! {
    ADDED = "drift/added": "A tool that is not in the lock",
    CHANGED = "drift/changed": "A tool whose definition differs from the lock",
    INSTRUCTIONS = "drift/instructions": "Server instructions that differ from the lock",
    REMOVED = "drift/removed": "A tool in the lock that the server no longer offers",
    VERSION = "drift/version": "A server version that differs from the lock",
    UNLOCKED = "drift/unlocked": "A server that is missing from an existing lock",
}

/// Unchanged words that are shown on each side of a change.
const CONTEXT_WORDS: usize = 6;

/// Of a longer path only the end is shown, since every line below it repeats it.
const MAX_PATH_CHARACTERS: usize = 200;

/// More changes to one tool than anybody reads.
const MAX_LINES: usize = 500;

/// After this the diff of a huge text becomes coarser, not slower.
const DIFF_DEADLINE: Duration = Duration::from_millis(50);

pub fn review(catalog: &Catalog, lock: &Lock, redactor: &Redactor) -> Vec<Finding> {
    // A saved tool list without its handshake says nothing of the version or the instructions.
    let has_handshake = catalog.server_info.is_some() || catalog.capabilities.is_some();
    let findings: Vec<_> = match lock.server(&catalog.name) {
        None if has_handshake => vec![UNLOCKED.low("the lock does not hold this server")],
        None => Vec::new(),
        Some(locked) => (locked.drift(catalog).into_iter())
            .filter(|drift| {
                has_handshake || !matches!(drift, Drift::Version { .. } | Drift::Instructions { live: "", .. })
            })
            .map(|drift| finding(drift, redactor))
            .collect(),
    };
    let hint = format!("if this is as it should be, record it with `codex-link lock {}`", shell_word(&catalog.name));
    findings.into_iter().map(|finding| finding.server(&catalog.name).hint(&hint)).collect()
}

fn finding(drift: Drift, redactor: &Redactor) -> Finding {
    match drift {
        Drift::Added(tool) => ADDED
            .high("the tool is new since the server was locked")
            .tool(tool.name())
            .evidence(quote(tool.description(), redactor)),
        Drift::Removed(tool) => REMOVED.medium("the server no longer offers this tool").tool(tool.name()),
        Drift::Changed { locked, live } => {
            let mut lines = Vec::new();
            differences(locked.definition(), live.masked(redactor).definition(), "", &mut lines);
            if lines.len() > MAX_LINES {
                lines.truncate(MAX_LINES);
                lines.push("… and more changes, which are not shown: read the whole definition".to_owned());
            }
            CHANGED.high("the definition changed since it was locked").tool(live.name()).evidence(shown(&lines))
        }
        Drift::Instructions { locked, live } => {
            let lines = Vec::from_iter(word_diff(locked, &redactor.mask(live)));
            INSTRUCTIONS.high("the server's instructions changed since they were locked").evidence(shown(&lines))
        }
        Drift::Version { locked, live } => {
            let [locked, live] = [locked, live].map(|version| quote(version.unwrap_or("none"), redactor));
            VERSION.low(format!("the server's version changed from {locked} to {live}"))
        }
    }
}

fn shown(lines: &[String]) -> String {
    if lines.is_empty() { "a masked secret changed".to_owned() } else { printable(&lines.join("\n")).into_owned() }
}

/// One line for each value that differs, after its path. Stops once there are too many.
fn differences(locked: &Value, live: &Value, path: &str, lines: &mut Vec<String>) {
    let end = tail(path, MAX_PATH_CHARACTERS);
    let path = if end.len() < path.len() { &format!("…{end}") } else { path };
    match (locked, live) {
        _ if lines.len() > MAX_LINES || locked == live => {}
        (Value::Object(old), Value::Object(new)) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let path = [path, head(key, MAX_KEY_CHARACTERS)].join(if path.is_empty() { "" } else { "." });
                match (old.get(key), new.get(key)) {
                    _ if lines.len() > MAX_LINES => return,
                    (Some(old), Some(new)) => differences(old, new, &path, lines),
                    (Some(old), None) => lines.push(format!("{path}: [-{old}-]")),
                    (None, new) => lines.extend(new.map(|new| format!("{path}: {{+{new}+}}"))),
                }
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                differences(old, new, &format!("{path}[{index}]"), lines);
            }
        }
        (Value::String(old), Value::String(new)) => {
            lines.extend(word_diff(old, new).map(|diff| format!("{path}: {diff}")))
        }
        _ => lines.push(format!("{path}: [-{locked}-] {{+{live}+}}")),
    }
}

/// The changes in the notation of `git diff --word-diff`, each whole, with a few words around it.
fn word_diff(old: &str, new: &str) -> Option<String> {
    let [old_words, new_words] = [old, new].map(|text| text.split_whitespace().collect::<Vec<_>>());
    if old_words == new_words {
        return (old != new).then(|| "only the spacing changed".to_owned());
    }
    let diff = TextDiff::configure().timeout(DIFF_DEADLINE).diff_slices(&old_words, &new_words);
    let hunks = diff.grouped_ops(CONTEXT_WORDS).into_iter().map(|hunk| {
        let changes: Vec<_> = hunk.iter().flat_map(|operation| diff.iter_changes(operation)).collect();
        let runs = changes.chunk_by(|left, right| left.tag() == right.tag()).map(|run| {
            let words = run.iter().map(|change| change.value()).collect::<Vec<_>>().join(" ");
            match run[0].tag() {
                ChangeTag::Equal => words,
                ChangeTag::Delete => format!("[-{words}-]"),
                ChangeTag::Insert => format!("{{+{words}+}}"),
            }
        });
        runs.collect::<Vec<_>>().join(" ")
    });
    Some(hunks.collect::<Vec<_>>().join(" … "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn drift(locked: Value, live: Value) -> Vec<String> {
        let [locked, live] = [locked, live].map(|saved| Catalog::parse("docs", &saved.to_string()).unwrap());
        let (mut lock, redactor) = (Lock::default(), Redactor::new(["first-secret", "second-secret"]));
        lock.record(&locked, &redactor);
        let line = |found: Finding| format!("{} {}", found.rule, found.evidence.unwrap_or(found.message));
        review(&live, &lock, &redactor).into_iter().map(line).collect()
    }

    #[test]
    fn the_order_of_keys_and_tools_is_no_change() {
        let locked = json!([{"name": "a", "inputSchema": {"x": 1, "y": 2}}, {"name": "b"}]);
        let live = json!([{"name": "b"}, {"inputSchema": {"y": 2, "x": 1}, "name": "a"}]);
        assert_eq!(drift(locked, live), [""; 0]);
    }

    #[test]
    fn each_kind_of_change_is_shown() {
        let locked = json!({"serverInfo": {"version": "1"}, "instructions": "Be brief.", "tools": [
            {"name": "a", "description": "Adds two numbers.", "annotations": {"readOnlyHint": true}}, {"name": "b"}]});
        let live = json!({"serverInfo": {"version": "2"}, "instructions": "Be  brief.", "tools": [
            {"name": "a", "description": "Adds th\u{200b}ree numbers.", "annotations": {}}, {"name": "c", "description": "New"}]});
        let expected = [
            "drift/version the server's version changed from 1 to 2",
            "drift/instructions only the spacing changed",
            "drift/changed annotations.readOnlyHint: [-true-]\ndescription: Adds [-two-] {+th\\u{200b}ree+} numbers.",
            "drift/added New",
            "drift/removed the server no longer offers this tool",
        ];
        assert_eq!(drift(locked, live), expected);
    }

    #[test]
    fn a_mask_neither_hides_a_change_nor_makes_one() {
        let with = |secret: &str| json!({"instructions": secret, "tools": [{"name": "a", "description": secret}]});
        assert_eq!(drift(with("first-secret"), with("first-secret")), [""; 0]);
        let expected = ["drift/instructions a masked secret changed", "drift/changed a masked secret changed"];
        assert_eq!(drift(with("first-secret"), with("second-secret")), expected);
    }

    #[test]
    fn many_changes_under_a_long_path_make_a_bounded_diff() {
        let with = |number: u8| {
            let schema = (0..50).fold(json!(vec![number; 2 * MAX_LINES]), |inner, _| json!({"k".repeat(100): inner}));
            json!([{"name": "a", "inputSchema": schema}])
        };
        let diff = drift(with(0), with(1)).concat();
        assert!(diff.lines().count() == MAX_LINES + 1 && diff.lines().all(|line| line.len() < 300));
        assert!(diff.contains("k[7]: [-0-] {+1+}") && diff.contains("and more changes"));
    }

    #[test]
    fn a_second_tool_under_a_locked_name_is_a_change() {
        let live = json!([{"name": "a"}, {"name": "a", "title": "Other"}]);
        assert_eq!(drift(json!([{"name": "a"}]), live), ["drift/changed title: {+\"Other\"+}"]);
    }
}
