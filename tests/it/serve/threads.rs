//! Threads last: across restarts, crashes, servers and programs.

use serde_json::{Value, json};
use testkit::{Client, Step, World, wait_until};

use super::{PATCHING_MODEL, ask, command, held, process_below, reply, serve, shell, wait};

#[test]
fn a_thread_keeps_its_history_and_settings_across_a_restart() {
    let world = World::new();
    world.configure("sandbox_mode = 'danger-full-access'");
    let settings = json!({"prompt": "the word is heron", "model": PATCHING_MODEL, "reasoningEffort": "high", "config": {"web_search": "disabled"}});
    let read_only = serve(&world, &[]).call("codex", settings).ok();
    let writable = serve(&world, &[]).call("codex", json!({"prompt": "hi", "sandbox": "workspace-write"})).ok();

    let mut client = serve(&world, &["--sandbox", "workspace-write"]);
    let resumed =
        shell(&world, &mut client, "codex-reply", json!({"threadId": read_only["threadId"]}), "touch note.txt");
    let request = world.model.last_request();
    assert!(request.contains("heron") && !request.contains(r#""type":"web_search""#));
    assert_eq!(
        (&request.body["model"], &request.body["reasoning"]["effort"]),
        (&json!(PATCHING_MODEL), &json!("high"))
    );
    assert!(resumed["sandbox"] == "read-only" && !world.path("project/note.txt").exists());
    assert_eq!(resumed["usage"]["totalTokens"], 220);

    let resumed = shell(
        &world,
        &mut client,
        "codex-reply",
        json!({"threadId": writable["threadId"]}),
        "touch note.txt ../outside",
    );
    assert_eq!(resumed["sandbox"], "workspace-write");
    assert!(world.path("project/note.txt").exists() && !world.path("outside").exists());
}

#[test]
fn a_thread_from_the_codex_cli_resumes_read_only() {
    let world = World::new();
    let events =
        world.run_codex(&["exec", "--json", "--skip-git-repo-check", "-s", "danger-full-access", "the word is heron"]);
    let started: Value = serde_json::from_str(events.lines().next().unwrap()).unwrap();

    let mut client = Client::connect(command(&world, &["--sandbox", "workspace-write"]).current_dir(world.path("tmp")));
    let resumed =
        shell(&world, &mut client, "codex-reply", json!({"threadId": started["thread_id"]}), "touch note.txt");
    assert!(world.model.last_request().contains("heron") && !world.path("project/note.txt").exists());
    assert_eq!((&resumed["sandbox"], &resumed["cwd"]), (&json!("read-only"), &json!(world.project())));
}

#[test]
fn a_thread_from_the_removed_server_resumes() {
    let world = World::new();
    let mut old = Client::connect(world.command(testkit::codex_version("0.153.4").program).arg("mcp-server"));
    let begun = ask(&mut old, "the word is heron").ok();
    old.close();
    reply(&mut serve(&world, &[]), &begun, "what was it?").ok();
    assert!(world.model.last_request().contains("heron"));
}

#[test]
fn a_made_up_thread_is_an_error() {
    let world = World::new();
    let arguments = json!({"prompt": "hi", "threadId": "01a2d6b9-8704-7ab3-bd5c-83701e4a7e56"});
    let refused = serve(&world, &[]).call("codex-reply", arguments).fails_with("Session not found");
    assert_eq!((&refused["error"]["kind"], world.model.requests().len()), (&json!("not_found"), 0));
}

#[test]
fn a_crash_fails_the_turn_and_the_thread_goes_on() {
    let world = World::new();
    world.model.on("heron", [Step::Stall("half an".into())]);
    let mut client = serve(&world, &[]);
    let job = client.call("codex", json!({"prompt": "the word is heron", "background": true})).ok();
    wait_until("the partial answer", || {
        client.call("wait", json!({"jobId": job["jobId"], "timeout": 20}))["content"] == "half an"
    });
    process_below(&client.process(), "app-server").signal("KILL");

    let crashed = wait(&mut client, &job).fails_with("SIGKILL");
    assert_eq!(
        (&crashed["status"], &crashed["error"]["kind"], crashed.text()),
        (&json!("failed"), &json!("codex_crashed"), "half an")
    );
    reply(&mut client, &crashed, "what was it?").ok();
    assert!(world.model.last_request().contains("heron"));
}

#[test]
fn a_reply_changes_the_sandbox_at_once_and_the_denials_come_back() {
    let world = World::new();
    let login = world.write("home/.codex/auth.json", "{\"note\": \"PRIVATE\"}");
    let mut client = serve(&world, &["--max-sandbox", "danger-full-access"]);
    let thread_id = ask(&mut client, "hi").ok()["threadId"].clone();
    for (turn, (asked, in_force, writes, reads)) in [
        (Some("workspace-write"), "workspace-write", true, false),
        (None, "workspace-write", true, false),
        (Some("danger-full-access"), "danger-full-access", true, true),
        (Some("read-only"), "read-only", false, false),
    ]
    .into_iter()
    .enumerate()
    {
        let script = format!("touch {turn}; cat {}", login.display());
        let result =
            shell(&world, &mut client, "codex-reply", json!({"threadId": thread_id, "sandbox": asked}), &script);
        let seen = (
            result["sandbox"].as_str().unwrap(),
            world.project().join(turn.to_string()).exists(),
            result.text().contains("PRIVATE"),
        );
        assert_eq!(seen, (in_force, writes, reads));
    }
}

#[test]
fn a_lower_ceiling_lowers_an_old_threads_sandbox() {
    let world = World::new();
    let writable = serve(&world, &[]).call("codex", json!({"prompt": "hi", "sandbox": "workspace-write"})).ok();
    let mut strict = serve(&world, &["--max-sandbox", "read-only"]);
    let result = shell(&world, &mut strict, "codex-reply", json!({"threadId": writable["threadId"]}), "touch x");
    assert!(
        result["sandbox"] == "read-only" && result.all_text().contains("lowered") && !world.path("project/x").exists()
    );
}

#[test]
fn turns_in_one_thread_take_turns_and_each_gets_its_own_answer() {
    let world = World::new();
    let (step, gate) = held(Step::say("answer 0"));
    world.model.on("turn 0", [step]);
    (1..4).for_each(|turn| world.model.on(&format!("turn {turn}"), [Step::say(format!("answer {turn}"))]));
    let mut client = serve(&world, &[]);
    let thread_id = ask(&mut client, "hi").ok()["threadId"].clone();

    let calls = [0, 1, 2, 3]
        .map(|turn| client.begin_call("codex-reply", json!({"prompt": format!("turn {turn}"), "threadId": thread_id})));
    gate.wait();
    client.progress("Queued");
    gate.wait();
    assert_eq!(
        calls.map(|call| client.finish_call(call).ok().text().to_owned()),
        ["answer 0", "answer 1", "answer 2", "answer 3"]
    );
    assert_eq!(
        Vec::from_iter(world.model.requests().iter().map(|request| request.prompt()))[1..],
        ["turn 0", "turn 1", "turn 2", "turn 3"]
    );
}

#[test]
fn threads_queue_in_order_and_the_time_limit_counts_the_queue() {
    let world = World::new();
    let (step, gate) = held(Step::say("done"));
    world.model.on("job 0", [step]);
    let mut client = Client::connect(command(&world, &[]).env("CODEX_MAX_CONCURRENT", "1"));
    let calls = [0, 1, 2, 3].map(|job| client.begin_call("codex", json!({"prompt": format!("job {job}")})));
    gate.wait();
    let load = client.call("ping", json!({})).ok();
    assert_eq!((&load["activeCount"], &load["queueDepth"]), (&json!(1), &json!(3)));
    assert_eq!(client.call("codex", json!({"prompt": "late", "timeout": 50}))["status"], "timed_out");
    gate.wait();
    calls.into_iter().for_each(|call| drop(client.finish_call(call).ok()));
    assert_eq!(
        Vec::from_iter(world.model.requests().iter().map(|request| request.prompt())),
        ["job 0", "job 1", "job 2", "job 3"]
    );
}

#[test]
fn two_servers_pass_a_thread_back_and_forth() {
    let world = World::new();
    let (mut first, mut second) = (serve(&world, &[]), serve(&world, &[]));
    let thread = first.call("codex", json!({"prompt": "one-1", "sandbox": "workspace-write"})).ok();
    assert_eq!(reply(&mut second, &thread, "two-2").ok()["sandbox"], "workspace-write");
    reply(&mut first, &thread, "three-3").ok();
    assert!(["one-1", "two-2"].iter().all(|earlier| world.model.last_request().contains(earlier)));
}

#[test]
fn a_fork_keeps_the_settings_and_leaves_its_source_alone() {
    let world = World::new();
    let mut client = serve(&world, &[]);
    let source =
        client.call("codex", json!({"prompt": "heron", "model": PATCHING_MODEL, "sandbox": "workspace-write"})).ok();
    let fork =
        client.call("codex-reply", json!({"prompt": "egret", "threadId": source["threadId"], "fork": true})).ok();
    assert!(fork["threadId"] != source["threadId"] && world.model.last_request().contains("heron"));
    assert_eq!((&fork["model"], &fork["sandbox"]), (&source["model"], &source["sandbox"]));
    assert_eq!(fork["usage"]["totalTokens"], 110);

    let switched =
        client.call("codex-reply", json!({"prompt": "x", "threadId": source["threadId"], "model": "other"})).ok();
    let request = world.model.last_request();
    assert!(!request.contains("egret") && request.body["model"] == "other" && switched["model"] == "other");
}

#[test]
fn a_named_session_persists_and_says_when_it_is_new() {
    let world = World::new();
    let named = |prompt: &str, reset: bool| json!({"prompt": prompt, "sessionId": "work", "resetSession": reset});
    let first = serve(&world, &[]).call("codex", named("heron", false)).ok();
    assert!(first.all_text().contains("starts a new thread"));

    let mut client = serve(&world, &[]);
    let second = client.call("codex", named("again", false)).ok();
    assert!(second["threadId"] == first["threadId"] && second["warnings"].is_null() && second["sessionId"] == "work");
    let fresh = client.call("codex", named("afresh", true)).ok();
    assert!(fresh["threadId"] != first["threadId"] && !world.model.last_request().contains("heron"));

    let listed: Value = serde_json::from_str(client.call("listSessions", json!({})).ok().text()).unwrap();
    let rows = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["sessionId"], row["turnCount"], row["preview"], row["jobStatus"]]));
    assert_eq!(
        Value::from_iter(rows),
        json!([["work", 1, "afresh", "completed"], [first["threadId"], 2, "heron", "completed"]])
    );

    // The older bridge made a name up where none was given, and its clients send that back.
    let unnamed = ask(&mut client, "egret").ok();
    let continued = client.call("codex", json!({"prompt": "x", "sessionId": unnamed.0["_meta"]["sessionId"]})).ok();
    assert_eq!(continued["threadId"], unnamed["threadId"]);
}

#[test]
fn many_threads_leave_codex_level() {
    let world = World::new();
    world.append_to_config(&format!("[mcp_servers.kept]\nrequired = true\n{}", testkit::scripted_entry(&json!({}))));
    let mut client = serve(&world, &["--no-deny-read"]);
    let (server, first) = (client.process(), ask(&mut client, "heron").ok());
    let run_threads = |client: &mut Client, count| (0..count).for_each(|_| drop(ask(client, "hi").ok()));
    run_threads(&mut client, 8);
    let codex = process_below(&server, "app-server");
    let (files, processes) = (codex.open_files(), testkit::descendants(server.id).len());

    run_threads(&mut client, 30);
    wait_until("idle threads to be unloaded", || {
        codex.open_files() <= files + 12 && testkit::descendants(server.id).len() <= processes + 4
    });
    reply(&mut client, &first, "still there?").ok();
    assert!(world.model.last_request().contains("heron"));
}
