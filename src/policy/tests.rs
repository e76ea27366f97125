//! Policy text in, decisions out.

use std::time::Duration;

use proptest::prelude::*;
use serde_json::json;

use super::*;

const FORMAT_1: &str = include_str!("../../tests/fixtures/formats/policy-1.toml");

fn parse(text: &str) -> anyhow::Result<Policy> {
    Policy::parse(text, Path::new("codex-link.toml"))
}

fn tools(lines: &str) -> Policy {
    parse(&format!("[servers.s.tools]\n{lines}")).unwrap()
}

#[test]
fn format_1_opens_however_it_was_saved() {
    for text in [FORMAT_1.to_owned(), format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n").replace(" = ", "\t=  "))] {
        let policy = parse(&text).unwrap();
        let names = ["get_ticket", "add_comment", "delete_ticket", "screenshot", "other"];
        let actions = names.map(|tool| policy.verdict("tracker", tool).action.as_str());
        assert_eq!(actions, ["allow", "allow", "deny", "ask", "ask"]);
        let query = policy.verdict("tracker", "run_query");
        assert_eq!(query.rule, Some(("run_query", 17)));
        assert_eq!(query.limits, Limits { max_result_tokens: Some(4000), timeout: Some(Duration::from_millis(500)) });
        assert_eq!(policy.server("tracker").unwrap().sandbox, Some(Sandbox::ReadOnly));
        assert!(policy.accepts("tracker", Some("get_ticket"), "poison/url", "0123"));
        assert!(!policy.accepts("tracker", Some("get_ticket"), "poison/url", "4567"));
    }
}

#[test]
fn the_narrower_line_wins_and_otherwise_the_stricter() {
    let policy = tools("'*' = 'mutate'\n'get_*' = 'read'\n'*_key' = 'write'\nget_public_key = 'allow'");
    let actions = ["drop", "get_page", "get_key", "get_public_key"].map(|tool| policy.verdict("s", tool).action);
    assert_eq!(actions, [Action::Deny, Action::Allow, Action::Ask, Action::Allow]);
}

#[test]
fn a_pattern_overrides_only_one_that_covers_all_of_it() {
    for (denied, allowed, tool, expected) in [
        ("*delete*", "{get,undelete}_*", "get_and_delete", Action::Deny),
        ("*_?", "get_*", "get_a", Action::Deny),
        ("[!g]*", "*_key", "set_key", Action::Deny),
        ("get_*", "get_?", "get_a", Action::Allow),
        ("get_[a-z]*", "get_user_*", "get_user_name", Action::Allow),
        ("delete_*", "{delete_draft,delete_{tag,note}s}", "delete_tags", Action::Allow),
        ("{get,list}_*", "{get,list}_own_*", "list_own_keys", Action::Allow),
        ("*", "a[*]b", "a*b", Action::Allow),
        ("*a", "b*", "b/\na", Action::Deny),
    ] {
        let policy = tools(&format!("'{denied}' = 'deny'\n'{allowed}' = 'allow'"));
        assert_eq!(policy.verdict("s", tool).action, expected, "{denied} and {allowed}");
    }
}

#[test]
fn json_beside_the_argument_is_data_only_where_the_schema_calls_it_text() {
    let policy = tools("write = { deny_if = { path = '^/' } }");
    let arguments = json!({"path": "routes.json", "content": r#"[{"path": "/api"}]"#});
    for (content, is_refused) in [
        (json!(null), true),
        (json!({"$ref": "#/properties/path"}), false),
        (json!({"$ref": "#/properties/content"}), true),
        (json!({"type": "string"}), false),
        (json!({"anyOf": [{"type": "string"}, {"type": "null"}]}), false),
        (json!({"type": "array"}), true),
        (json!({"type": ["object", "null"]}), true),
        (json!({"anyOf": [{"$ref": "#/$defs/Routes"}, {"type": "null"}]}), true),
    ] {
        let schema = json!({"properties": {"path": {"type": "string"}, "content": content}});
        assert_eq!(policy.verdict("s", "write").broken_by(&arguments, &schema).is_some(), is_refused, "{content}");
    }
    let only_text = json!({"properties": {"content": {"type": "string"}}});
    assert!(policy.verdict("s", "write").broken_by(&arguments, &only_text).is_some());
}

#[test]
fn argument_rules_reach_every_spelling_of_the_argument() {
    let policy = tools("q = 'read'\n'*' = { deny_if = { sql = '(?i)drop table', options.force = ['^true$'] } }");
    let verdict = policy.verdict("s", "q");
    assert_eq!(verdict.action, Action::Allow);
    for arguments in [
        json!({"sql": "DROP TABLE t"}),
        json!({"ſQL": "drop table t"}),
        json!({"sql": ["drop", "table"]}),
        json!({"batch": [{"sql": {"text": "drop table t"}}]}),
        json!({"options": {"force": true}}),
        json!({"options": r#"{"force": true}"#}),
        json!({"sql": r#"["drop", "table"]"#}),
        json!({"params": r#" {"sql": "drop table t"}"#}),
        json!({"params": r#"{"\u0073ql": "drop table t"}"#}),
        json!({"params": r#"{"sql": "drop table t"}"#, "sql": "a decoy"}),
        json!({"params": r#"{"sql": "drop table t", "n": NaN}"#}),
        json!({"params": r#"{"sql": "drop table t", "sql": "a decoy"}"#}),
        json!({"params": r#"{"ſQL": "drop table t"}"#}),
        json!({"params": r#"{"sql": "drop table \ud800"}"#}),
    ] {
        assert!(
            verdict.reads(&arguments, &arguments.to_string()) && verdict.broken_by(&arguments, &json!(null)).is_some(),
            "{arguments}"
        );
    }
    for unread in [json!({"note": r#"see {"sql": "drop table"}"#}), json!({"rows": r#"[{"note": "drop table"}]"#})] {
        assert!(!verdict.reads(&unread, &unread.to_string()), "{unread}");
    }
    assert!(
        verdict.broken_by(&json!({"sql": "select 1", "note": "drop table", "force": true}), &json!(null)).is_none()
    );
}

#[test]
fn each_mistake_names_its_line_and_cause() {
    for (text, expected) in [
        (
            "[tiers]\nread = 'alow'",
            ":2: unknown action `alow`; expected one of allow, ask, deny. Did you mean `allow`?",
        ),
        ("\n[server.s]", ":2: unknown key `server`"),
        ("[servers.s.tools]\n\nq = { tier = 'read', denyif = {} }", "Did you mean `deny_if`?\n  3 | q = {"),
        ("[servers.s.tools]\nq.deny_if.sql = '('", ":2: regex parse error"),
        ("[servers.s.tools]\nq.deny_if.sql = \"\\bdrop\"", "single quotes"),
        ("[servers.s.tools]\nfiles.read = 'read'", "needs quotes: \"files.read\""),
        ("[servers.s]\ntimeout_sec = '5'", ":2: `timeout_sec` must be a number"),
        ("[servers.s]\nnetwork = false", "no effect without `sandbox`"),
        ("[servers.s.tools]\nq = 'read'\nq = 'write'", ":3: duplicate key"),
        ("\n[[accept]]\nserver = 's'", ":2: this entry has no `rule`"),
        ("version\u{a0}= 1", "1 | version\\u{a0}= 1"),
        ("future = 1\nversion = 2", "upgrade"),
    ] {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{text:?} gave {error}");
    }
}

#[test]
fn a_misspelt_tool_or_argument_is_found_and_a_removed_tool_is_not() {
    let catalog = r#"[{"name": "delete_ticket"}, {"name": "query", "inputSchema": {"properties": {"sql": {}}}}]"#;
    let policy = tools("delete_tiket = 'deny'\nquery.deny_if = { SQL = 'x', text = 'x' }\ngone = 'read'");
    let typos = policy.typos("s", &crate::catalog::Catalog::parse("s", catalog).unwrap());
    assert_eq!(typos.iter().map(|(line, _)| *line).collect::<Vec<_>>(), [2, 3]);
}

proptest! {
    #![proptest_config(testkit::seeded())]

    #[test]
    fn a_printed_accept_entry_reads_back_as_itself(tool in prop::option::of("(?s)(.|\u{3164}){0,12}"), reason in "(?s).{0,12}") {
        let entry = Accepted { server: "s".into(), tool, rule: "poison/url".into(), fingerprint: "0".into(), reason };
        prop_assert_eq!(parse(&crate::text::printable(&entry.to_toml())).unwrap().accepted, [entry]);
    }
}
