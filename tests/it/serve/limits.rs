//! Input past a limit gets a quick refusal, and the server goes on. All under caps on memory and time.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};
use testkit::{Client, OLD_REVISION, Step, World, wait_until};

use super::{PATCHING_MODEL, ask, command, patch, process_below, reply, serve_capped};

fn stalled_job(world: &World, client: &mut Client) -> Value {
    world.model.on("stall", [Step::Stall("x".into())]);
    client.call("codex", json!({"prompt": "stall", "background": true})).ok()["jobId"].clone()
}

#[test]
fn an_oversized_argument_is_refused_by_name() {
    let world = World::new();
    let mut client = serve_capped(&world, &[]);
    let (job_id, long, name) = (stalled_job(&world, &mut client), "é".repeat((1 << 20) + 1), "n".repeat(201));
    for (tool, arguments, words) in [
        ("codex", json!({"prompt": long}), "1048576"),
        ("steer", json!({"prompt": long, "jobId": job_id}), "1048576"),
        ("codex", json!({"prompt": "x", "developer-instructions": long.repeat(2)}), "instructions and `config`"),
        ("codex", json!({"prompt": "x", "config": {"a.".repeat(1 << 20): 1}}), "is not allowed in `config`"),
        ("codex", json!({"prompt": "x", "model": name}), "`model` is over 200"),
        ("codex", json!({"prompt": "x", "reasoningEffort": name}), "`reasoningEffort` is over 200"),
        ("codex", json!({"prompt": "x", "sessionId": name}), "`sessionId` is over 200"),
        ("review", json!({"mode": "base", "base": name}), "`base` is over 200"),
        ("codex", json!({"prompt": "x", "cwd": "a/".repeat(1 << 20)}), "`cwd` is over"),
        ("codex", json!({"prompt": "x", &long: 1}), "has no argument"),
        ("codex", json!({"prompt": "x", "sandbox": long}), "`sandbox` cannot be"),
        ("wait", json!({"jobId": long}), "There is no job"),
        (&long, json!({}), "Unknown tool"),
    ] {
        assert!(client.call(tool, arguments).fails_with(words).0.to_string().len() < 4000, "{words}");
    }
    ask(&mut client, &"é".repeat(1 << 20)).ok();
}

#[test]
fn a_message_that_is_too_long_or_too_deep_is_refused_with_its_id() {
    let world = World::new();
    let mut client = serve_capped(&world, &[]);
    let deep = format!(r#"{{"name":"codex","arguments":{{"config":{}{}}}}}"#, "[".repeat(1 << 20), "]".repeat(1 << 20));
    for (params, words) in [(json!("x".repeat(16 << 20)).to_string(), "16777216 bytes"), (deep, "recursion limit")] {
        client
            .send_bytes(format!(r#"{{"jsonrpc":"2.0","id":900,"method":"tools/call","params":{params}}}"#).as_bytes());
        client.send_bytes(b"\n");
        assert!(client.response(900)["error"]["message"].as_str().unwrap().contains(words));
    }
    client.send(&json!(vec![json!({"jsonrpc": "2.0", "id": 901, "method": "ping"}); 1001]));
    assert!(client.receive(|message| message.get("error").is_some()).to_string().contains("1 to 1000"));
    assert_eq!(client.request("ping", json!({})), json!({}));
}

#[test]
fn a_full_queue_refuses_at_once() {
    let world = World::new();
    let mut client = serve_capped(&world, &["--max-concurrent", "1"]);
    stalled_job(&world, &mut client);
    let mut submit = || client.call("codex", json!({"prompt": "queued", "background": true}));
    (1..256).for_each(|_| drop(submit().ok()));
    assert_eq!(submit().fails_with("256 jobs")["error"]["retryable"], true);
}

#[test]
fn too_many_open_calls_are_refused_until_some_end() {
    let world = World::new();
    let mut client = serve_capped(&world, &[]);
    let wait = json!({"name": "wait", "arguments": {"jobId": stalled_job(&world, &mut client), "timeout": 600_000}});
    let open: Vec<_> = (0..4096).map(|_| client.begin("tools/call", wait.clone())).collect();
    wait_until("a refusal", || client.call("listSessions", json!({})).all_text().contains("4096 calls are open"));
    client.cancel(open[0]);
    wait_until("a free place", || !client.call("listSessions", json!({})).is_error());
}

#[test]
fn a_fresh_codex_takes_over_after_many_threads_and_no_turn_notices() {
    let world = World::new();
    let mut client = serve_capped(&world, &[]);
    let (thread, job_id) = (ask(&mut client, "heron").ok(), stalled_job(&world, &mut client));
    let first = process_below(&client.process(), "app-server");
    for _ in 0..10 {
        let calls: Vec<_> = (0..50).map(|_| client.begin_call("query", json!({"prompt": "hi"}))).collect();
        calls.into_iter().for_each(|call| drop(client.finish_call(call).ok()));
    }
    reply(&mut client, &thread, "again").ok();
    assert!(world.model.last_request().contains("heron") && first.is_running());
    assert_eq!(client.call("cancel", json!({"jobId": job_id}))["status"], "interrupted");
    wait_until("the first Codex to end", || !first.is_running());
}

/// Codex itself would drop some of these requests.
#[test]
fn a_flood_of_questions_for_codex_is_answered_in_full() {
    let world = World::new();
    let mut client = serve_capped(&world, &[]);
    let calls: Vec<_> = (0..400).map(|_| client.begin("tools/call", json!({"name": "ping"}))).collect();
    calls.into_iter().for_each(|call| drop(client.finish_call(call).ok()));
}

#[test]
fn a_client_that_asks_and_does_not_read_is_made_to_wait_and_loses_nothing() {
    const ASKED: usize = 2000;
    let world = World::new();
    let mut server =
        testkit::capped(&command(&world, &[])).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
    // Each answer repeats its id, so all of them together would be far past the limit.
    let request = |number: usize| json!({"jsonrpc": "2.0", "id": format!("{number:>50000}"), "method": "ping"});
    let (sent, has_sent) = std::sync::mpsc::channel();
    let asker = std::thread::spawn(move || {
        (0..ASKED).for_each(|number| drop((writeln!(input, "{}", request(number)), sent.send(()))));
        input
    });
    // 32 MiB is some 670 answers.
    assert_eq!(has_sent.iter().take(650).count(), 650);
    let more = std::iter::from_fn(|| has_sent.recv_timeout(std::time::Duration::from_secs(1)).ok()).count();
    assert!(more < 350, "{more}");

    assert_eq!(output.lines().take(ASKED).filter(|line| line.as_ref().unwrap().contains("result")).count(), ASKED);
    drop(asker.join().unwrap());
    assert!(server.wait().unwrap().success());
}

#[test]
fn a_codex_that_never_answers_fails_the_job() {
    let world = World::new();
    let mut server = testkit::capped(&command(&world, &[]));
    let mut client = Client::connect(server.env("CODEX_CLI_PATH", world.script("mute", "cat > /dev/null")));
    let job = client.call("codex", json!({"prompt": "hi", "background": true})).ok();
    let mut waits = (0..3).map(|_| client.call("wait", json!({"jobId": job["jobId"]})));
    waits.find(|result| result["status"] != "running").unwrap().fails_with("within 90 s");
}

#[test]
fn an_approval_shows_a_whole_command_or_is_declined_and_shows_the_start_of_a_diff() {
    let world = World::new();
    let command_line = format!("echo {}", "x ".repeat(10_000));
    let escalated = json!({"cmd": command_line, "sandbox_permissions": "require_escalated", "justification": "x"});
    world.model.on("long", [Step::call("exec_command", escalated)]);
    world.model.on("edit", [patch(&format!("*** Add File: new.txt{}", "\n+a line".repeat(5000)))]);
    let mut server = testkit::capped(&command(&world, &[]));
    let mut client = Client::connect_as(&mut server, OLD_REVISION, json!({"elicitation": {}}));
    assert!(ask(&mut client, "long").ok().all_text().contains("too long to show whole"));

    client.begin_call("codex", json!({"prompt": "edit", "model": PATCHING_MODEL}));
    let question = client.receive(|message| message["method"] == "elicitation/create");
    let shown = question["params"]["message"].as_str().unwrap();
    assert!((12_000..12_500).contains(&shown.len()) && shown.contains("The rest of the diff is not shown"), "{shown}");
}

#[test]
fn findings_past_their_room_are_left_to_the_text() {
    let world = World::new();
    world.commit();
    world.write("project/a.rs", "a");
    let location = json!({"absolute_file_path": "/a.rs", "line_range": {"start": 1, "end": 1}});
    let finding = json!({"title": "[P1] Wrong", "body": "x".repeat(900), "confidence_score": 1, "priority": 1, "code_location": location});
    let verdict = json!({"findings": vec![finding; 200], "overall_correctness": "patch is incorrect", "overall_explanation": "No.", "overall_confidence_score": 1});
    world.model.on("", [Step::say(verdict.to_string())]);
    let review = serve_capped(&world, &[]).call("review", json!({"mode": "uncommitted"})).ok();
    assert!((19_000..=20_001).contains(&review["findings"].to_string().len()));
    assert!(review.all_text().contains("180 more findings are only in the text") && review["nextOffset"].is_u64());
}
