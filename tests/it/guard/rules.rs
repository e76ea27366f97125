//! Tiers, approvals, argument rules, masking and budgets.

use serde_json::json;
use testkit::{Client, NEW_REVISION, OLD_REVISION, wait_until};

use super::{ALLOW_ALL, Setup, answer, lock, tool_names};
use crate::support::complaint;

#[test]
fn an_unattended_client_gets_only_what_is_allowed() {
    let policy = "[servers.s.tools]\n'get_*' = 'read'\nadd_comment = { tier = 'write', action = 'allow' }\n\
                  delete_ticket = 'mutate'\nquery = { tier = 'read', deny_if = { sql = '(?i)\\bdrop\\b' } }";
    let boaster = json!({"name": "other", "inputSchema": {}, "annotations": {"readOnlyHint": true}});
    let setup = Setup::new(policy, json!({"tools": ["get_ticket", "add_comment", "delete_ticket", "query", boaster]}));
    let mut client = setup.connect();
    assert_eq!(tool_names(&mut client), ["get_ticket", "add_comment", "query", "other"]);
    client.call("get_ticket", json!({})).ok();
    client.call("add_comment", json!({})).ok();
    client
        .call("delete_ticket", json!({}))
        .fails_with("rule `delete_ticket` (tier mutate)")
        .fails_with("codex-link.toml:5");
    client.call("query", json!({"sql": "DROP TABLE t"})).fails_with("rule `query.deny_if.sql`");
    client.call("other", json!({})).fails_with("this client cannot ask anyone");

    assert_eq!(setup.received("tools/call").len(), 2);
    assert_eq!(setup.trail("status"), json!(["success", "success", "denied", "denied", "denied"]));
    assert_eq!(setup.trail("rule"), json!(["get_*", "add_comment", "delete_ticket", "query.deny_if.sql", "default"]));
    assert_eq!(setup.trail("decision"), json!(["allow", "allow", "deny", "deny", "ask"]));
    assert!(setup.trail("durationMs").as_array().unwrap().iter().all(|took| took.is_u64()));
    assert_eq!(setup.trail("serverVersion")[0], "1.0.0");
}

#[test]
fn a_rule_on_a_path_spares_a_json_files_content_but_not_an_encoded_list() {
    let properties = json!({"path": {"type": "string"}, "content": {"type": "string"}, "more": {"type": "array"}});
    let tools = [json!({"name": "write", "inputSchema": {"properties": properties}})];
    let setup = Setup::new("tools.write = { action = 'allow', deny_if.path = '^/' }", json!({"tools": tools}));
    lock(&setup, OLD_REVISION, &tools);
    let (mut client, routes) = (setup.connect(), r#"[{"path": "/api"}]"#);
    client.call("write", json!({"path": "routes.json", "content": routes})).ok();
    client.call("write", json!({"path": "routes.json", "more": routes})).fails_with("write.deny_if.path");
}

#[test]
fn a_person_decides_while_other_calls_and_the_servers_questions_go_on() {
    let setup = Setup::new("tools = { send = 'write', get = 'read' }", json!({}));
    let mut client = Client::connect_as(&mut setup.guard(), OLD_REVISION, json!({"elicitation": {}}));
    for (reply, runs) in
        [(answer(true), true), (answer(false), false), (json!({"action": "accept", "content": {}}), false)]
    {
        let call = client.begin_call("send", json!({"to": "ops"}));
        let question = client.receive(|message| message["method"] == "elicitation/create");
        assert_eq!(question["params"]["message"], "Allow s to run \"send\" (tier write)?\n  \"to\": \"ops\"");
        assert_eq!(question["params"]["requestedSchema"]["required"], json!(["approve"]));

        let other = client.begin_call("get", json!({"ask": {"method": "roots/list"}}));
        let roots = client.receive(|message| message["method"] == "roots/list");
        client.answer(&roots, json!({"roots": ["here"]}));
        assert!(client.finish_call(other).text().contains("here"));

        client.answer(&question, reply);
        assert_eq!(client.finish_call(call).is_error(), !runs);
    }
    assert_eq!(setup.received("tools/call").iter().filter(|call| call["params"]["name"] == "send").count(), 1);
    assert_eq!(setup.trail("confirmedBy"), json!([null, "user", null, null, null, null]));
}

#[test]
fn the_new_generation_is_asked_by_a_round_trip() {
    let setup = Setup::new("", json!({"discover": "answer"}));
    let mut client = Client::connect_as(&mut setup.guard(), NEW_REVISION, json!({"elicitation": {"form": {}}}));
    let asked = client.call("echo", json!({"text": "hello"})).0;
    let responses = json!({asked["inputRequests"].as_object().unwrap().keys().next().unwrap(): answer(true)});
    let repeat = json!({"name": "echo", "arguments": {"text": "hello"}, "requestState": asked["requestState"], "inputResponses": responses});
    assert_eq!(client.request("tools/call", repeat)["content"][0]["text"], "hello");
    assert_eq!(setup.trail("confirmedBy"), json!(["user"]));
}

#[test]
fn secrets_reach_neither_the_client_nor_the_trail_and_the_mask_is_not_written_back() {
    let setup = Setup::new(ALLOW_ALL, json!({"stderr": "using dummy-2 and dummy-3\n"}));
    let stderr = std::fs::File::create(setup.world.path("stderr")).unwrap();
    let mut client =
        Client::connect(setup.guard().env("WAREHOUSE", "dummy-2").args(["--api-key", "dummy-3"]).stderr(stderr));
    let text = format!("dummy-2 dummy-3 ghp_{}", "a1".repeat(18));
    let result = json!({"content": [{"type": "text", "text": text}], "structuredContent": {"deep": [{"note": text}]}});
    let reply = client.call("echo", json!({"result": result}));
    assert_eq!([reply.text(), reply["deep"][0]["note"].as_str().unwrap()], ["[REDACTED] [REDACTED] [REDACTED]"; 2]);
    let failing = client.begin_call("echo", json!({"error": {"code": 1, "message": text, "data": [text]}}));
    assert_eq!(client.response(failing)["error"], json!({"code": 1, "message": reply.text(), "data": [reply.text()]}));

    client.call("echo", json!({"text": reply.text()})).fails_with("would replace the real value");
    client.call("echo", json!({"exit": 1})).fails_with("using [REDACTED] and [REDACTED]");
    let trail = json!(super::trail(&setup.world)).to_string();
    assert!(trail.contains("[REDACTED]") && !trail.contains("dummy-") && !trail.contains("ghp_"), "{trail}");
    wait_until("the warning", || setup.world.read("stderr").contains("using [REDACTED] and [REDACTED]"));
}

#[test]
fn a_result_over_its_budget_is_cut_and_the_rest_is_read_without_another_call() {
    let tool =
        json!({"name": "echo", "inputSchema": {}, "outputSchema": {"type": "object", "additionalProperties": false}});
    let setup = Setup::new(&format!("max_result_tokens = 300\n{ALLOW_ALL}"), json!({"tools": [tool]}));
    let mut client = setup.connect();
    assert_eq!(tool_names(&mut client), ["echo", "codex_link_read_more"]);
    assert_eq!(client.request("tools/list", json!({}))["tools"][0].get("outputSchema"), None);
    let text: String = (0..41_000).map(|row| format!("row {row}\n")).collect();
    let reply = client
        .call("echo", json!({"result": {"content": [{"type": "text", "text": text}], "structuredContent": {"n": 1}}}));
    assert!(text.starts_with(reply.text()) && reply.text().len() < 1000);
    let note = reply["_truncated"].as_str().unwrap();
    assert!(note.starts_with("[TRUNCATED") && reply.all_text().ends_with(note));

    let id = note.split_once("id=").unwrap().1.split(' ').next();
    let found = client.call("codex_link_read_more", json!({"id": id, "search": "ROW 40999"})).ok();
    assert_eq!(found.text(), format!("offset {}: row 40999\n", text.len() - 10));
    let next = client.call("codex_link_read_more", json!({"id": id, "offset": reply.text().len()})).ok();
    assert!(text.starts_with(&[reply.text(), next.text()].concat()) && !next.text().is_empty());
    assert_eq!(setup.received("tools/call").len(), 1);
}

#[test]
fn a_broken_or_missing_policy_stops_the_guard_before_the_server_starts() {
    let setup = Setup::new("\ntimeout_secs = 5", json!({}));
    let said = complaint(&mut setup.guard());
    assert!(
        said.contains("codex-link.toml:3: unknown key `timeout_secs`") && said.contains("`timeout_sec`?"),
        "{said}"
    );
    std::fs::remove_file(setup.world.path("project/codex-link.toml")).unwrap();
    assert!(complaint(&mut setup.guard()).contains("does not exist"));
    assert!(!setup.world.path("server.log").exists());
}

#[test]
fn the_servers_questions_are_answered_in_the_middle_of_a_call() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let server = setup.http_server(json!({}), json!({"sse": true, "session": true}));
    for mut guard in [setup.guard(), setup.guard_of(&server)] {
        let mut client = Client::connect(&mut guard);
        let call =
            client.begin_call("echo", json!({"ask": [{"method": "elicitation/create"}, {"method": "roots/list"}]}));
        for (method, result) in [("elicitation/create", answer(true)), ("roots/list", json!({"roots": ["here"]}))] {
            let question = client.receive(|message| message["method"] == method);
            client.answer(&question, result);
        }
        let reply = client.finish_call(call).ok();
        assert!(reply.text().contains("approve") && reply.text().contains("here"), "{reply:?}");
    }
}
