//! Progress, stopping, and leaving nothing behind.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;
use testkit::{Client, Process, Step, World, descendants, wait_until};

use super::{CODE_MODE_MODEL, PATCHING_MODEL, command, held, patch, process_below, reply, serve};

#[test]
fn progress_says_what_codex_is_doing_and_beats_when_it_is_quiet() {
    let world = World::new();
    let plan = json!({"plan": [{"step": "look", "status": "completed"}, {"step": "mend", "status": "in_progress"}]});
    let (quiet, gate) = held(Step::say("done"));
    world
        .model
        .on("work", [Step::call("update_plan", plan), Step::run("echo hi"), patch("*** Add File: new.txt\n+x"), quiet]);
    let mut client = serve(&world, &[]);
    let config = json!({"tools.update_plan.enabled": true});
    let call = client.begin_call(
        "codex",
        json!({"prompt": "work", "model": PATCHING_MODEL, "sandbox": "workspace-write", "config": config}),
    );

    let counts = ["Working in thread", "Plan step 2 of 2: mend", "Running: echo hi", "new.txt", "Still working"]
        .map(|words| client.progress(words)["params"]["progress"].as_f64().unwrap());
    assert!(counts.is_sorted_by(|earlier, later| earlier < later));
    gate.wait();
    gate.wait();
    client.finish_call(call).ok();
}

#[test]
fn cancelling_stops_one_turn_and_its_commands_and_keeps_the_thread() {
    let world = World::new();
    let (other_step, gate) = held(Step::say("untouched"));
    world.model.on("other", [other_step]);
    world.model.on("wrong", [Step::run("sleep 601")]);
    let mut client = serve(&world, &[]);
    let other = client.begin_call("codex", json!({"prompt": "other"}));
    gate.wait();
    client.progress("Working in thread");

    let call = client.begin_call("codex", json!({"prompt": "wrong"}));
    let announced = client.progress("Working in thread");
    let sleeper = process_below(&client.process(), "sleep 601");
    client.cancel(call);
    wait_until("the command to end", || !sleeper.is_running());

    let thread_id = announced["params"]["message"].as_str().unwrap().rsplit(' ').next();
    client.call("codex-reply", json!({"prompt": "corrected", "threadId": thread_id})).ok();
    assert!(world.model.last_request().contains("wrong"));
    gate.wait();
    assert_eq!(client.finish_call(other).ok().text(), "untouched");
}

#[test]
fn a_timeout_keeps_the_partial_answer() {
    let world = World::new();
    world.model.on("slow", [Step::Stall("the first half".into())]);
    let mut client = serve(&world, &["--no-deny-read"]);
    let thread = super::ask(&mut client, "hi").ok();
    let late = client
        .call("codex-reply", json!({"prompt": "slow", "threadId": thread["threadId"], "timeout": 4000}))
        .fails_with("timed out");
    assert_eq!(
        (late.text(), &late["status"], &late["threadId"]),
        ("the first half", &json!("timed_out"), &thread["threadId"])
    );
    reply(&mut client, &late, "go on").ok();
}

#[test]
fn a_stop_at_any_moment_leaves_the_thread_usable() {
    let world = World::new();
    let mut client = serve(&world, &["--no-deny-read"]);
    let thread = super::ask(&mut client, "hi").ok();
    for timeout in [1, 2, 4, 8, 16, 32, 64] {
        world.model.on(&format!("stall {timeout}."), [Step::Stall("x".into())]);
        let arguments =
            json!({"prompt": format!("stall {timeout}."), "threadId": thread["threadId"], "timeout": timeout});
        assert_eq!(client.call("codex-reply", arguments)["status"], "timed_out");
        assert_eq!(reply(&mut client, &thread, "fine").ok().text(), "ok");
    }
}

#[test]
fn cancelling_stops_sub_agents_too() {
    let world = World::new();
    let spawn = Step::call(
        "collaboration.spawn_agent",
        json!({"task_name": "kid", "message": "child job", "fork_turns": "none"}),
    );
    world.model.on("parent job", [spawn, Step::Stall("waiting".into())]);
    world.model.on("child job", [Step::freeform("exec", "await tools.exec_command({cmd: 'sleep 602', login: false})")]);
    let mut client = serve(&world, &[]);
    let job = client.call("codex", json!({"prompt": "parent job", "model": CODE_MODE_MODEL, "background": true})).ok();
    let sleeper = process_below(&client.process(), "sleep 602");

    assert_eq!(client.call("cancel", json!({"jobId": job["jobId"]}))["status"], "interrupted");
    wait_until("the sub-agent's command to end", || !sleeper.is_running());
}

/// Through npm's launcher and with full access, which is when most can be left behind.
fn busy_server(world: &World) -> (Client, Vec<Process>) {
    world.model.on("sleep", [Step::run("sleep 600")]);
    let mut client = Client::connect(
        command(world, &["--sandbox", "danger-full-access"]).env("CODEX_CLI_PATH", &testkit::codex().launcher),
    );
    client.begin_call("codex", json!({"prompt": "sleep"}));
    let server = client.process();
    process_below(&server, "sleep 600");
    (client, descendants(server.id))
}

#[test]
fn nothing_outlives_the_client_however_it_goes() {
    for signal in [None, Some("TERM"), Some("INT"), Some("KILL")] {
        let world = World::new();
        let (mut client, started) = busy_server(&world);
        let server = client.process();
        match signal {
            None => assert!(client.close().success()),
            Some(signal) => server.signal(signal),
        }
        wait_until("everything to end", || !started.iter().chain([&server]).any(Process::is_running));
    }
}

#[test]
fn the_commands_of_a_codex_that_was_killed_are_ended() {
    let world = World::new();
    world.model.on("sleep", [Step::run("setsid sleep 603 & sleep 604")]);
    let mut client = serve(&world, &["--sandbox", "danger-full-access"]);
    let (server, call) = (client.process(), client.begin_call("codex", json!({"prompt": "sleep"})));
    let escaped = process_below(&server, "sleep 603");
    process_below(&server, "app-server").signal("KILL");
    client.finish_call(call).fails_with("Codex exited");
    wait_until("the command to end", || !escaped.is_running());
}

#[test]
fn a_frozen_codex_is_replaced_when_its_turn_is_cancelled() {
    let world = World::new();
    let (step, gate) = held(Step::say("late"));
    world.model.on("heron", [step]);
    let mut client = serve(&world, &[]);
    let job = client.call("codex", json!({"prompt": "heron", "background": true})).ok();
    gate.wait();
    let codex = process_below(&client.process(), "app-server");
    codex.signal("STOP");

    let cancelled = client.call("cancel", json!({"jobId": job["jobId"]}));
    assert_eq!(cancelled["status"], "interrupted");
    reply(&mut client, &cancelled, "again").ok();
    assert!(!codex.is_running());
    gate.wait();
}

#[test]
fn a_client_that_stops_reading_holds_up_neither_the_job_nor_the_exit() {
    let world = World::new();
    world.model.on("long", [Step::say("x".repeat(39_000))]);
    let mut server = command(&world, &[]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let lists = (1..100).map(|id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/list"}));
    let params = json!({"name": "codex", "arguments": {"prompt": "long"}, "_meta": {"progressToken": 0}});
    for request in lists.chain([json!({"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params})]) {
        writeln!(server.stdin.as_mut().unwrap(), "{request}").unwrap();
    }
    let mut other = serve(&world, &[]);
    wait_until("the job", || other.call("listSessions", json!({}))["sessions"][0]["jobStatus"] == "completed");

    let started = descendants(server.id());
    Process::find(server.id()).unwrap().signal("TERM");
    wait_until("the exit", || server.try_wait().unwrap().is_some() && !started.iter().any(Process::is_running));
}

#[test]
fn no_command_can_read_the_clients_stream() {
    let world = World::new();
    let mut client = serve(&world, &["--sandbox", "danger-full-access"]);
    let seen = super::shell(&world, &mut client, "codex", json!({}), "cat; echo reached the end");
    assert!(seen.text().contains("reached the end"));
}
