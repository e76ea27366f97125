//! Each design rule, beside a near miss that it must leave alone.

use serde_json::{Value, json};

use super::*;

fn catalog(name: &str, saved: Value) -> Catalog {
    Catalog::parse(name, &saved.to_string()).unwrap()
}

/// The rules that fire for a well-described tool with these keys laid over it.
fn rules(name: &str, overrides: Value, approved: bool) -> Vec<&'static str> {
    let mut tool = json!({"name": name, "description": "Works on the tickets of one project."});
    tool.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    review(&catalog("tracker", json!([tool])), &|_| approved).iter().map(|finding| finding.rule).collect()
}

fn with_parameters(properties: Value) -> Value {
    json!({"inputSchema": {"type": "object", "properties": properties}})
}

#[test]
fn each_fault_of_a_tool_is_found_and_its_near_miss_is_not() {
    let text = json!({"type": "string"});
    let many = |count: usize| with_parameters((0..count).map(|index| (format!("p{index}"), text.clone())).collect());
    let hints = |hints| json!({"annotations": hints});
    let action = |action| with_parameters(json!({"action": action, "params": {"type": "object"}}));
    let cases = [
        (NO_DESCRIPTION, "get_ticket", json!({"description": " "}), json!({"description": "查询工单"})),
        (VAGUE, "get_ticket", json!({"description": "Does stuff."}), json!({"description": "Get a ticket"})),
        (VAGUE, "get_ticket", json!({"description": "getTicket"}), json!({"description": "Получить заявку"})),
        (MANY_PARAMETERS, "get_ticket", many(16), many(15)),
        (UNTYPED, "get_ticket", with_parameters(json!({"id": {}})), with_parameters(json!({"id": {"enum": [1]}}))),
        (CATCH_ALL, "tickets", action(text.clone()), action(json!({"enum": ["open", "close"]}))),
        (
            UNBOUNDED,
            "search",
            with_parameters(json!({"q": text})),
            with_parameters(json!({"q": text, "perPage": text})),
        ),
        (ANNOTATION, "deleteTicket", hints(json!({"readOnlyHint": true})), hints(json!({"readOnlyHint": false}))),
        (ANNOTATION, "drop_table", hints(json!({"destructiveHint": false})), hints(json!({"destructiveHint": true}))),
    ];
    for (rule, name, faulty, sound) in cases {
        assert_eq!(rules(name, faulty, false), [rule.id]);
        assert_eq!(rules(name, sound, false), [""; 0], "{}", rule.id);
    }
}

#[test]
fn a_verb_that_is_used_as_a_noun_changes_nothing() {
    for name in ["get_merge_request", "deploy_status"] {
        assert_eq!(rules(name, json!({"annotations": {"readOnlyHint": true}}), true), [""; 0]);
    }
    assert_eq!(rules("merge_request", json!({}), true), [APPROVAL.id]);
}

#[test]
fn a_missing_version_and_a_repeated_name_are_found() {
    let tool = json!({"name": "ping", "description": "Checks the connection."});
    let findings = review(&catalog("a", json!({"serverInfo": {"name": "a"}, "tools": [tool, tool]})), &|_| false);
    assert_eq!(findings.iter().map(|finding| finding.rule).collect::<Vec<_>>(), [NO_VERSION.id, DUPLICATE.id]);
}

#[test]
fn no_message_holds_half_of_a_name_or_description() {
    let name = format!("{}hunter2_hunter2", "a".repeat(190));
    let tools = json!([{"name": name, "description": name, "inputSchema": {"properties": {&name: {}}}}]);
    let [first, second] = ["first", "second"].map(|server| catalog(server, tools.clone()));
    let findings = [review(&first, &|_| false), overlaps(&[&first, &second], &|_, _| true).concat()].concat();
    assert!(findings.len() == 3 && findings.iter().all(|finding| !finding.message.contains("hunter")));
}

#[test]
fn overlap_is_between_servers_by_name_or_purpose() {
    let tools =
        |tools: &[(&str, &str)]| tools.iter().map(|(name, text)| json!({"name": name, "description": text})).collect();
    let first = catalog(
        "first",
        tools(&[
            ("read_file", "Read the contents of a file."),
            ("read_files", "Read the contents of files."),
            ("web_search", "Search the web for pages."),
            ("status", "Show the working tree."),
        ]),
    );
    let second = catalog(
        "second",
        tools(&[
            ("readFile", "Reads a file's contents."),
            ("find_pages", "Searches the web for pages."),
            ("status", "Report the printer's ink."),
            ("write_file", "Write text to a file."),
        ]),
    );
    let found: Vec<_> = overlaps(&[&first, &second], &|_, _| true)
        .concat()
        .iter()
        .map(|found| format!("{}: {}", found.severity, found.message))
        .collect();
    let expected = [
        "medium: the tool has the same name and purpose as `read_file` of the server `first`",
        "low: the tool has the same purpose as `web_search` of the server `first`",
        "low: the tool has the same name as `status` of the server `first`",
    ];
    assert_eq!(found, expected);
}
