//! Only the client's user approves, and nothing hangs.

use serde_json::{Value, json};
use testkit::{Client, NEW_REVISION, OLD_REVISION, Reply, Step, World, capped, scripted_entry};

use super::{CODE_MODE_MODEL, PATCHING_MODEL, command, patch, serve};
use crate::support::BINARY;

pub(super) fn write_with_approval(world: &World) -> Step {
    Step::call("exec_command", asking_to_write(world))
}

fn asking_to_write(world: &World) -> Value {
    json!({
        "cmd": "touch approved", "login": false, "justification": "it must write",
        "sandbox_permissions": "with_additional_permissions",
        "additional_permissions": {"file_system": {"write": [world.project()]}},
    })
}

fn asking_client(world: &World, revision: &str, options: &[&str]) -> Client {
    Client::connect_as(&mut command(world, options), revision, json!({"elicitation": {}}))
}

/// Makes a call as a client of either generation would, and returns its result and the forms that the user saw.
fn call_answering(client: &mut Client, tool: &str, arguments: Value, answer: &Value) -> (Reply, Vec<Value>) {
    let (mut params, mut forms) = (json!({"name": tool, "arguments": arguments}), Vec::new());
    let mut call = client.begin("tools/call", params.clone());
    loop {
        let message = client.receive(|message| message["method"] == "elicitation/create" || message["id"] == call);
        if message["method"].is_string() {
            forms.push(message["params"].clone());
            client.answer(&message, answer.clone());
        } else if let Some(requests) = message["result"]["inputRequests"].as_object() {
            forms.extend(requests.values().map(|request| request["params"].clone()));
            params["inputResponses"] = requests.keys().map(|key| (key.clone(), answer.clone())).collect();
            params["requestState"] = message["result"]["requestState"].clone();
            call = client.begin("tools/call", params.clone());
        } else {
            return (Reply(message["result"].clone()).ok(), forms);
        }
    }
}

fn shown(forms: &[Value]) -> &str {
    assert_eq!(forms.len(), 1, "{forms:?}");
    forms[0]["message"].as_str().unwrap()
}

#[test]
fn a_plain_accept_allows_once_and_anything_else_declines() {
    for revision in [OLD_REVISION, NEW_REVISION] {
        let world = World::new();
        world.commit();
        let mut client = asking_client(&world, revision, &[]);
        for (answer, runs) in [
            (json!({"action": "decline"}), false),
            (json!({"decision": "approved"}), false),
            (json!({"action": "accept"}), true),
        ] {
            world.model.on("write", [write_with_approval(&world), Step::say("done")]);
            let (result, forms) = call_answering(&mut client, "codex", json!({"prompt": "write"}), &answer);
            assert!(
                ["touch approved", "it must write", "fileSystem"].iter().all(|words| shown(&forms).contains(words)),
                "{forms:?}"
            );
            assert_eq!(
                (world.path("project/approved").exists(), result["declined"].is_null()),
                (runs, runs),
                "{answer}"
            );
            assert_eq!(result["changes"]["files"][0]["path"] == "approved", runs);
        }
    }
}

#[test]
fn a_client_that_cannot_ask_is_not_asked() {
    let world = World::new();
    world.model.on("write", [write_with_approval(&world), Step::say("done")]);
    let mut client = serve(&world, &[]);
    let result = client.call("codex", json!({"prompt": "write", "approval-policy": "on-request"})).ok();
    assert!(
        result["declined"][0].as_str().unwrap().contains("touch approved") && result.all_text().contains("cannot ask")
    );
    assert!(client.unread.is_empty() && !world.path("project/approved").exists());
}

#[test]
fn an_error_from_the_client_declines() {
    let world = World::new();
    world.model.on("write", [write_with_approval(&world), Step::say("done")]);
    let mut client = asking_client(&world, OLD_REVISION, &[]);
    let call = client.begin_call("codex", json!({"prompt": "write"}));
    let asked = client.receive(|message| message["method"] == "elicitation/create");
    client.send(&json!({"jsonrpc": "2.0", "id": asked["id"], "error": {"code": -32603, "message": "no screen"}}));
    assert!(
        client.finish_call(call).ok().all_text().contains("no usable answer")
            && !world.path("project/approved").exists()
    );
}

#[test]
fn no_answer_in_time_declines_and_takes_the_question_down() {
    let world = World::new();
    world.configure("approvals_reviewer = 'auto_review'");
    world.model.on("write", [write_with_approval(&world), Step::say("done")]);
    let mut client = asking_client(&world, OLD_REVISION, &["--approval-timeout", "0.3"]);
    assert!(client.call("codex", json!({"prompt": "write"})).ok().all_text().contains("nobody answered in time"));
    client.receive(|message| message["method"] == "notifications/cancelled");
    assert!(!world.path("project/approved").exists());
}

#[test]
fn a_request_state_works_once_and_only_for_its_call() {
    let world = World::new();
    world.model.on("write", [write_with_approval(&world), Step::say("done")]);
    let mut client = asking_client(&world, NEW_REVISION, &[]);
    let asked = client.call("codex", json!({"prompt": "write"})).0;
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let mut repeat = |prompt: &str, state: &Value| {
        let answers = json!({key: {"action": "accept"}});
        Reply(client.request(
            "tools/call",
            json!({"name": "codex", "arguments": {"prompt": prompt}, "requestState": state, "inputResponses": answers}),
        ))
    };
    repeat("write", &json!("forged")).fails_with("nothing was approved");
    repeat("another", &asked["requestState"]).fails_with("nothing was approved");
    assert!(!world.path("project/approved").exists());
    assert_eq!(repeat("write", &asked["requestState"]).ok().text(), "done");
    repeat("write", &asked["requestState"]).fails_with("nothing was approved");
    assert_eq!(world.model.requests().len(), 2);
}

#[test]
fn the_oldest_call_that_is_never_repeated_is_recorded_and_makes_way_for_the_4097th() {
    let world = World::new();
    world.model.on("write", [write_with_approval(&world)]);
    let mut client = Client::connect_as(&mut capped(&command(&world, &[])), NEW_REVISION, json!({"elicitation": {}}));
    let job = client.call("codex", json!({"prompt": "write", "background": true})).ok();
    let wait = json!({"jobId": job["jobId"]});
    let states: Vec<_> = (0..4097).map(|_| client.call("wait", wait.clone()).0["requestState"].clone()).collect();

    let log = world.command(BINARY).args(["log", "--json", "--tool", "wait"]).output().unwrap().stdout;
    assert_eq!(serde_json::from_slice::<Value>(&log).unwrap()["input"], wait);
    let mut repeat =
        |state| Reply(client.request("tools/call", json!({"name": "wait", "arguments": wait, "requestState": state})));
    repeat(&states[0]).fails_with("nothing was approved").fails_with("unknown, used, expired");
    assert_eq!(repeat(&states[1]).ok()["status"], "completed");
}

#[test]
fn a_background_jobs_patch_is_shown_during_wait() {
    for revision in [OLD_REVISION, NEW_REVISION] {
        let world = World::new();
        let (step, gate) = super::held(patch("*** Add File: new.txt\n+the new line"));
        world.model.on("edit", [step, Step::say("done")]);
        let mut client = asking_client(&world, revision, &[]);
        let job = client.call("codex", json!({"prompt": "edit", "model": PATCHING_MODEL, "background": true})).ok();
        gate.wait();
        gate.wait();
        let (result, forms) = call_answering(
            &mut client,
            "wait",
            json!({"jobId": job["jobId"]}),
            &json!({"action": "accept", "content": {}}),
        );
        assert!(shown(&forms).contains("new.txt") && shown(&forms).contains("the new line"));
        assert_eq!(world.read("project/new.txt"), "the new line\n");
        assert_eq!(result["changes"]["files"], json!([{"path": "new.txt", "kind": "added"}]));
    }
}

#[test]
fn an_approved_command_reaches_the_network_but_not_the_credentials() {
    let world = World::new();
    world.write("home/.codex/auth.json", r#"{"note": "HIDDEN"}"#);
    let script = format!("git ls-remote {}/repository.git; cat ~/.codex/auth.json", world.model.url());
    let asking = json!({
        "cmd": script, "login": false, "justification": "fetch",
        "sandbox_permissions": "with_additional_permissions", "additional_permissions": {"network": {"enabled": true}},
    });
    world.model.on("fetch", [Step::call("exec_command", asking), Step::say_output()]);
    let arguments = json!({"prompt": "fetch", "sandbox": "workspace-write"});
    let (result, forms) =
        call_answering(&mut asking_client(&world, OLD_REVISION, &[]), "codex", arguments, &json!({"action": "accept"}));
    // Only a server that was reached can say that it has no such repository.
    assert!(
        shown(&forms).contains("network") && result.text().contains("not found") && !result.text().contains("HIDDEN"),
        "{}",
        result.text()
    );
    assert!(world.model.last_request().contains("does not give a command network access"));
}

#[test]
fn mcp_tool_calls_permissions_and_questions_are_put_to_the_user() {
    let world = World::new();
    world.append_to_config(&format!(
        "[mcp_servers.tracker]\nrequired = true\n{}",
        scripted_entry(&json!({"tools": ["close_ticket"]}))
    ));
    let features = ["request_permissions_tool", "default_mode_request_user_input"].map(|feature| ["--enable", feature]);
    let mut client = asking_client(
        &world,
        OLD_REVISION,
        &[features.as_flattened(), &["-c", "tools.experimental_request_user_input.enabled=true"]].concat(),
    );
    let options = json!([{"label": "Red", "description": "r"}, {"label": "Blue", "description": "b"}]);
    let question =
        json!({"questions": [{"id": "colour", "header": "Colour", "question": "Which colour?", "options": options}]});
    for (step, form, asked, told) in [
        (Step::call("mcp__tracker.close_ticket", json!({"id": "T-7"})), json!({}), "T-7", "T-7"),
        (
            Step::call("request_permissions", json!({"permissions": {"network": {"enabled": true}}})),
            json!({}),
            "network",
            r#""enabled":true"#,
        ),
        (Step::call("request_user_input", question), json!({"colour": "Blue"}), "Which colour?", "Blue"),
    ] {
        world.model.on("go", [step, Step::say_output()]);
        let (result, forms) = call_answering(
            &mut client,
            "codex",
            json!({"prompt": "go"}),
            &json!({"action": "accept", "content": form}),
        );
        assert!(shown(&forms).contains(asked) && result.text().contains(told), "{forms:?} {}", result.text());
    }
}

#[test]
fn a_sub_agents_approval_counts() {
    let world = World::new();
    let spawn = Step::call(
        "collaboration.spawn_agent",
        json!({"task_name": "kid", "message": "child job", "fork_turns": "none"}),
    );
    world.model.on("parent job", [spawn, Step::call("collaboration.wait_agent", json!({"timeout_ms": 60_000}))]);
    world
        .model
        .on("child job", [Step::freeform("exec", format!("await tools.exec_command({})", asking_to_write(&world)))]);
    let arguments = json!({"prompt": "parent job", "model": CODE_MODE_MODEL});
    let (_, forms) =
        call_answering(&mut asking_client(&world, OLD_REVISION, &[]), "codex", arguments, &json!({"action": "accept"}));
    assert!(shown(&forms).contains("touch approved") && world.path("project/approved").exists());
}
