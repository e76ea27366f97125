//! The wire: revisions, the tool list, arguments, results and bad input.

use serde_json::{Value, json};
use testkit::{Client, Step, World};

use super::{ask, command, serve};
use crate::support::BINARY;

fn tools(client: &mut Client) -> Vec<Value> {
    client.request("tools/list", json!({}))["tools"].as_array().unwrap().clone()
}

#[test]
fn every_revision_can_call_and_reply() {
    let world = World::new();
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"] {
        let mut client = Client::connect_as(&mut command(&world, &[]), revision, json!({}));
        assert!(client.greeting.to_string().contains(revision), "{}", client.greeting);
        let first = ask(&mut client, "hello").ok();
        let second = client.call("codex-reply", json!({"prompt": "again", "conversationId": first["threadId"]})).ok();
        assert_eq!((second.text(), &second["threadId"]), ("ok", &first["threadId"]));
    }
}

#[test]
fn an_entry_for_the_removed_server_works_with_only_its_command_changed() {
    let world = World::new();
    let old_arguments =
        ["-c", "sandbox_mode=danger-full-access", "-s", "workspace-write", "mcp-server", "-c", "model=named"];
    let mut client =
        Client::spawn(world.command(BINARY).args(old_arguments).args(["--disable", "memories", "--strict-config"]));
    let arguments = json!({
        "prompt": "hi", "cwd": ".", "model": null, "approval-policy": "never",
        "base-instructions": "BASE-TEXT", "developer-instructions": "DEVELOPER-TEXT", "compact-prompt": "be brief",
        "config": {"model_reasoning_effort": "low"}, "reasoningEffort": "high",
    });
    let result = client.call("codex", arguments).ok();

    let request = world.model.last_request();
    assert!(request.contains("BASE-TEXT") && request.contains("DEVELOPER-TEXT"));
    assert_eq!((&request.body["model"], &result["sandbox"]), (&json!("named"), &json!("read-only")));
}

#[test]
fn each_half_of_a_result_stands_alone() {
    let world = World::new();
    world.model.on("hi", [Step::say("one\u{2028}two")]);
    let mut client = serve(&world, &[]);
    let result = ask(&mut client, "hi").ok();

    let thread_id = result["threadId"].as_str().unwrap();
    let usage = json!({"inputTokens": 100, "cachedInputTokens": 0, "outputTokens": 10, "reasoningTokens": 0, "totalTokens": 110});
    let expected = json!({
        "threadId": thread_id, "content": "one\u{2028}two", "status": "completed", "jobId": result["jobId"],
        "model": "scripted", "sandbox": "read-only", "cwd": world.project(), "usage": usage,
    });
    assert_eq!(result.0["structuredContent"], expected);
    assert_eq!(result.text(), "one\u{2028}two");
    assert!(result.0["content"][1]["text"].as_str().unwrap().contains(thread_id));
    assert_eq!(
        (&result.0["_meta"]["conversationId"], &result.0["_meta"]["fallbackUsed"]),
        (&json!(thread_id), &json!(false))
    );
    assert!(client.unread.is_empty(), "nothing is sent unasked: {:?}", client.unread);
}

#[test]
fn the_tool_list_is_small_and_plain() {
    let tools = tools(&mut serve(&World::new(), &[]));
    let seen_by_the_model = tools.iter().map(
        |tool| json!({"name": tool["name"], "description": tool["description"], "inputSchema": tool["inputSchema"]}),
    );
    let tokens = codex_link::text::count_tokens(&Value::from_iter(seen_by_the_model).to_string());
    assert!(tokens < 3000, "{tokens}");
    for property in tools.iter().flat_map(|tool| tool["inputSchema"]["properties"].as_object().unwrap().values()) {
        assert!(property["type"].is_string() && property["description"].is_string(), "{property}");
        assert_eq!(property["type"] == "array", property["items"]["type"].is_string());
    }
    insta::assert_json_snapshot!("tools", tools);
}

#[test]
fn the_tool_reference_is_made_from_the_tool_list() {
    let mut page = "# Tools\n\nThe tools of `codex-link serve`, as a client sees them. [Results](results.md) describes what they return.\n\
        `workingDirectory` is accepted wherever `cwd` is, and null is the same as absent.\n"
        .to_owned();
    for tool in tools(&mut serve(&World::new(), &[])) {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let effect = if tool["annotations"]["readOnlyHint"] == true { " Read-only." } else { "" };
        page += &format!("\n## `{}`\n\n{}{effect}\n", text(&tool["name"]), text(&tool["description"]));
        for (row, (name, property)) in tool["inputSchema"]["properties"].as_object().unwrap().iter().enumerate() {
            page += if row == 0 { "\n| Argument | Type | Meaning |\n|---|---|---|\n" } else { "" };
            let is_required =
                tool["inputSchema"]["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            let choices = property["enum"]
                .as_array()
                .map(|choices| Vec::from_iter(choices.iter().map(|choice| format!("`{}`", text(choice)))));
            let kind = choices.map_or_else(|| text(&property["type"]), |choices| choices.join(", "));
            page += &format!(
                "| `{name}`{} | {kind} | {} |\n",
                if is_required { " (required)" } else { "" },
                text(&property["description"])
            );
        }
    }
    testkit::assert_generated("docs/tools.md", &page);
}

#[test]
fn fewer_tools_can_be_offered() {
    let world = World::new();
    let mut client = serve(&world, &["--tools", "codex,ping"]);
    assert_eq!(Vec::from_iter(tools(&mut client).iter().map(|tool| tool["name"].clone())), ["codex", "ping"]);
    assert!(!client.greeting["instructions"].as_str().unwrap().contains("`wait`"));
    client.call("query", json!({"prompt": "x"})).fails_with("Unknown tool 'query'");
    client.call("codex", json!({"prompt": "x", "background": true})).fails_with("`wait`");

    let refused = command(&world, &["--tools", "reveiw"]).output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("Did you mean `review`?"));
}

#[test]
fn a_bad_argument_is_named() {
    let world = World::new();
    let mut client = serve(&world, &[]);
    for (tool, arguments, words) in [
        ("codex", json!({}), "needs the argument `prompt`"),
        ("codex", json!({"promt": "x"}), "no argument `promt`. Did you mean `prompt`?"),
        ("codex", json!({"prompt": 3}), "`prompt` must be of type \"string\""),
        ("codex", json!({"prompt": "x", "files": [1]}), "`files[0]`"),
        ("codex", json!({"prompt": "x", "timeout": 0}), "`timeout` must be a positive integer"),
        ("codex", json!({"prompt": "x", "sandbox": "readonly"}), "Did you mean `read-only`?"),
        ("codex", json!({"prompt": "x", "cwd": "a", "workingDirectory": "b"}), "the two differ"),
        ("codex", json!({"prompt": "x", "sandbox": "full-auto", "approval-policy": "on-request"}), "full-auto"),
        ("codex", json!({"prompt": "x", "sandbox": "read-only", "isolate": true}), "`isolate`"),
        ("codex-reply", json!({"prompt": "x"}), "`threadId`"),
        ("codex-reply", json!({"prompt": "x", "threadId": "seven"}), "not a UUID"),
        ("review", json!({"mode": "base"}), "needs the argument `base`"),
        ("review", json!({"mode": "uncommitted", "commit": "x"}), "`commit` goes only"),
        ("codx", json!({}), "Did you mean `codex`?"),
    ] {
        let refused = client.call(tool, arguments).fails_with(words);
        assert_eq!((&refused["status"], &refused["error"]["layer"]), (&json!("failed"), &json!("request")));
    }
    assert_eq!(world.model.requests().len(), 0);
}

#[test]
fn unreadable_input_is_answered_and_the_connection_survives() {
    let world = World::new();
    let mut client = serve(&world, &[]);
    for (line, id, code) in [
        (&b"not json \xff"[..], json!(null), -32700),
        (br#"{"jsonrpc":"2.0","id":901,"method":"tools/call","params":{"name":"\ud800"}}"#, json!(901), -32700),
        (br#"{"id":902,"method":"ping"}"#, json!(902), -32600),
        (b"[]", json!(null), -32600),
    ] {
        client.send_bytes(&[line, b"\r\n\n"].concat());
        let answer = client.receive(|message| message.get("error").is_some());
        assert_eq!((&answer["id"], &answer["error"]["code"]), (&id, &json!(code)));
    }
    assert_eq!(client.request("ping", json!({})), json!({}));
}

#[test]
fn each_request_in_a_batch_is_answered() {
    let world = World::new();
    let mut client = Client::connect_as(&mut command(&world, &[]), "2025-03-26", json!({}));
    client.send(&json!([
        {"jsonrpc": "2.0", "id": 901, "method": "tools/call", "params": {"name": "query", "arguments": {"prompt": "hi"}}},
        {"jsonrpc": "2.0", "method": "notifications/roots/list_changed"},
        {"id": 902, "method": "ping"},
        {"jsonrpc": "2.0", "id": 903, "method": "ping"},
    ]));
    assert_eq!(client.finish_call(901).ok().text(), "ok");
    assert_eq!((&client.response(902)["error"]["code"], client.result(903)), (&json!(-32600), json!({})));
}

#[test]
fn a_long_answer_is_paged_and_nothing_is_lost() {
    let (world, answer) = (World::new(), "línea \"400\" 😀\n".repeat(25_000));
    world.model.on("long", [Step::say(&answer)]);
    let mut client = super::serve_capped(&world, &[]);
    let mut page = ask(&mut client, "long").ok();
    assert!(page.all_text().contains("The answer is cut here"));
    let mut joined = page.text().to_owned();
    while !page["nextOffset"].is_null() {
        assert!(
            page.all_text().chars().count() <= 40_000
                && page.0["structuredContent"].to_string().chars().count() <= 40_000
        );
        page = client.call("wait", json!({"jobId": page["jobId"], "offset": page["nextOffset"]})).ok();
        joined += page["content"].as_str().unwrap();
    }
    assert!(joined == answer);
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn every_call_is_in_the_audit_trail_before_its_reply() {
    let world = World::new();
    let mut client = serve(&world, &[]);
    let meta = json!({"traceparent": "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "phase": "plan"});
    let result = client.request("tools/call", json!({"name": "codex", "arguments": {"prompt": "hi"}, "_meta": meta}));
    client.call("codex", json!({"prompt": "x", "sandbox": "danger-full-access"})).fails_with("ceiling");

    let log = world.command(BINARY).args(["log", "--json"]).output().unwrap().stdout;
    let records: Vec<Value> = serde_json::Deserializer::from_slice(&log).into_iter().map(Result::unwrap).collect();
    let fields =
        ["tool", "status", "threadId", "traceId", "phase", "tokens", "summary"].map(|field| records[0][field].clone());
    let thread_id = &result["structuredContent"]["threadId"];
    assert_eq!(
        json!(fields),
        json!(["codex", "success", thread_id, "4bf92f3577b34da6a3ce929d0e0e4736", "plan", 110, "ok"])
    );
    assert!(records[0]["remainingCapacity"].is_u64() && records[0]["turnId"].is_string());
    assert_eq!((&records[1]["status"], &records[1]["errorType"]), (&json!("denied"), &json!("client")));
}
