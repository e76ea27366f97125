//! A policy is refused at one of its lines, or gives verdicts that do not depend on the order of those lines.

use std::path::Path;

use codex_link::policy::{Accepted, Action, Policy};
use codex_link::text::printable;
use serde_json::json;
use toml_edit::DocumentMut;

pub const SEEDS: &[&str] = &[
    include_str!("../../../tests/fixtures/formats/policy-1.toml"),
    "[servers.s.tools]\n'*' = 'deny'\n'get_*' = 'read'\n'*_k?y' = 'ask'\n'{get,set}_[a-z]*' = 'allow'\nget_key.timeout_sec = 1",
    "[servers.s.tools]\n'*a*' = 'deny'\n'{a,b}*' = 'deny'\nq.deny_if = { '*' = ['a+', '\\d{2}'], a.b = '(?i)é' }\n# \u{3164}",
];

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    entry_reads_back(&text);
    match parse(&text) {
        Ok(policy) => verdicts(&policy, &text),
        Err(error) => {
            let line: usize = error.split(':').nth(1).unwrap().parse().unwrap();
            assert!((1..=text.split('\n').count()).contains(&line));
            assert_eq!(printable(&error), error);
        }
    }
}

fn parse(text: &str) -> Result<Policy, String> {
    Policy::parse(text, Path::new("policy")).map_err(|error| error.to_string())
}

/// As it does when someone copies it from a terminal.
fn entry_reads_back(text: &str) {
    let [server, rule, fingerprint, reason] = ["s", "r", "f", text].map(str::to_owned);
    let entry = Accepted { server, tool: None, rule, fingerprint, reason };
    assert_eq!(parse(&printable(&entry.to_toml())).unwrap().accepted, [entry]);
}

fn verdicts(policy: &Policy, text: &str) {
    let mut document: DocumentMut = text.trim_start_matches('\u{feff}').parse().unwrap();
    let Some(tools) = document.get_mut("servers").and_then(|servers| servers["s"]["tools"].as_table_mut()) else {
        return;
    };
    let denies_all = tools.iter().all(|(_, value)| value.as_str() == Some("deny"));
    let keys: Vec<_> = tools.iter().map(|(key, _)| key.to_owned()).collect();
    tools.sort_values_by(|a, _, b, _| b.cmp(a));
    let reordered = parse(&document.to_string()).unwrap();
    for tool in keys.iter().map(String::as_str).chain(["get_key", "ba", "q", ""]) {
        let (verdict, other) = (policy.verdict("s", tool), reordered.verdict("s", tool));
        assert_eq!((verdict.action, verdict.tier, verdict.limits), (other.action, other.tier, other.limits));
        assert!(!denies_all || !keys.iter().any(|key| key == tool) || verdict.action == Action::Deny);

        let arguments = json!({"a": {"b": [tool, text]}, "sql": text});
        let is_broken = verdict.broken_by(&arguments, &json!(null)).is_some();
        assert!(!is_broken || verdict.reads(&arguments, &arguments.to_string()));
        for nested in [json!({"batch": [arguments]}), json!({"params": arguments.to_string()})] {
            assert!(
                !is_broken
                    || (verdict.reads(&nested, &nested.to_string())
                        && verdict.broken_by(&nested, &json!(null)).is_some())
            );
        }
    }
}
