//! `serve --http`: who may call, and what each token can reach.

use serde_json::{Value, json};
use testkit::{HttpServe, OLD_REVISION, Step, World, capped, wait_until};

use super::{command, held};
use crate::support::BINARY;

const TOKEN: &str = "a-fixed-token-for-tests";

fn start(world: &World, options: &[&str]) -> HttpServe {
    HttpServe::start(command(world, &["--root", "."]).args(options).env("CODEX_LINK_TOKEN", TOKEN))
}

fn token(world: &World, arguments: &[&str]) -> String {
    let output = world.command(BINARY).arg("token").args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn hello() -> Value {
    let params =
        json!({"protocolVersion": OLD_REVISION, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
}

#[test]
fn it_does_not_start_without_a_root_and_a_token() {
    let world = World::new();
    for (options, words) in
        [(&["--http", "127.0.0.1:0"][..], "--root"), (&["--http", "127.0.0.1:0", "--root", "."], "token add")]
    {
        let refused = command(&world, options).output().unwrap();
        assert!(refused.status.code() == Some(2) && String::from_utf8_lossy(&refused.stderr).contains(words));
    }
}

#[test]
fn a_token_that_can_be_guessed_is_refused_on_a_server_that_others_reach() {
    let world = World::new();
    let mut server = command(&world, &["--http", "127.0.0.1:0", "--root", ".", "--allow-host", "codex.example"]);
    let refused = server.env("CODEX_LINK_TOKEN", "short").output().unwrap();
    assert!(refused.status.code() == Some(2) && String::from_utf8_lossy(&refused.stderr).contains("at least 16"));
}

#[test]
fn bodies_and_sessions_have_limits() {
    let world = World::new();
    let server = HttpServe::start(&mut capped(command(&world, &["--root", "."]).env("CODEX_LINK_TOKEN", TOKEN)));
    let other = token(&world, &["add", "other"]);
    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    for (params, status) in [(json!("x".repeat(16 << 20)), 413), (deep, 400)] {
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        assert_eq!(server.post(TOKEN, &[], &message).status, status);
    }

    let open = |token: &str| server.post(token, &[], &hello()).session.unwrap();
    let send = |token: &str, session: &str, method: &str, params: Value| {
        let headers = [("mcp-session-id", session), ("mcp-protocol-version", OLD_REVISION)];
        server.post(token, &headers, &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
    };
    let (busy, idle, anothers) = (open(TOKEN), open(TOKEN), open(&other));
    let (step, gate) = held(Step::say("done"));
    world.model.on("slow", [step]);
    std::thread::scope(|scope| {
        let call = json!({"name": "query", "arguments": {"prompt": "slow"}});
        let call = scope.spawn(|| send(TOKEN, &busy, "tools/call", call));
        gate.wait();
        (0..1030).for_each(|_| drop(open(TOKEN)));
        gate.wait();
        assert_eq!(call.join().unwrap().reply().ok().text(), "done");
    });
    let status = |(token, session): (&str, &str)| send(token, session, "ping", json!({})).status;
    assert_eq!([(TOKEN, &*busy), (TOKEN, &idle), (&other, &anothers)].map(status), [200, 404, 200]);
}

#[test]
fn one_tokens_full_queue_leaves_room_for_another() {
    let world = World::new();
    let other = token(&world, &["add", "other"]);
    world.model.on("stall", [Step::Stall("x".into())]);
    let mut server = capped(&command(&world, &["--root", ".", "--max-concurrent", "1"]));
    let server = HttpServe::start(server.env("CODEX_LINK_TOKEN", TOKEN));
    let submit = |token: &str| server.call(token, "codex", json!({"prompt": "stall", "background": true}));
    (0..256).for_each(|_| drop(submit(TOKEN).ok()));
    submit(TOKEN).fails_with("256 jobs");
    submit(&other).ok();
}

#[test]
fn tokens_origins_and_hosts_are_checked() {
    let world = World::new();
    let server = start(&world, &["--allow-host", "codex.example", "--allow-origin", "https://app.example:443"]);
    let named = token(&world, &["add", "ci"]);
    for (token, header, status) in [
        ("", None, 401),
        ("wrong", None, 401),
        (TOKEN, None, 200),
        (&named, None, 200),
        (TOKEN, Some(("origin", "https://other.example")), 403),
        (TOKEN, Some(("origin", "https://app.example")), 200),
        (TOKEN, Some(("origin", server.url.trim_end_matches("/mcp"))), 200),
        (TOKEN, Some(("origin", "http://localhost:1")), 403),
        (TOKEN, Some(("host", "other.example")), 403),
        (TOKEN, Some(("host", "codex.example")), 200),
    ] {
        assert_eq!(server.post(token, header.as_slice(), &hello()).status, status, "{token} {header:?}");
    }
    assert!(!world.holds("home", &named));
    token(&world, &["remove", "ci"]);
    assert_eq!((server.post(&named, &[], &hello()).status, server.health()), (401, 200));
}

#[test]
fn an_older_clients_session_works_only_with_its_own_token() {
    let world = World::new();
    world.model.on("hi", [Step::say("one\u{2028}two")]);
    let (server, other) = (start(&world, &[]), token(&world, &["add", "other"]));
    let session = server.post(TOKEN, &[], &hello()).session.unwrap();
    let headers = [("mcp-session-id", session.as_str()), ("mcp-protocol-version", OLD_REVISION)];
    server.post(TOKEN, &headers, &json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));

    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "codex", "arguments": {"prompt": "hi"}}});
    assert_eq!(server.post(&other, &headers, &call).status, 404);
    let answer = server.post(TOKEN, &headers, &call);
    assert!(answer.reply().ok().text() == "one\u{2028}two" && !answer.body.contains('\u{2028}'));

    let ping = |id: &str| json!({"jsonrpc": "2.0", "id": id, "method": "ping"});
    let batch = server.post(TOKEN, &headers, &json!([ping("first"), {"id": "bad"}, ping("second")]));
    assert!(batch.body.contains(r#""id":"bad","error""#), "{}", batch.body);
    assert!(["first", "second"].iter().all(|id| batch.body.contains(&format!(r#""id":"{id}","result""#))));
}

#[test]
fn a_token_reaches_only_what_is_its_own() {
    let world = World::new();
    world.write("project/a/file", "OF-ALICE");
    world.write("project/b/file", "OF-BOB");
    world.write("project/loose", "OF-NOBODY");
    world.git(&["-C", "a", "init", "--quiet"]);
    world.git(&["-C", "a", "commit", "--quiet", "--allow-empty", "--message", "first"]);
    let (alice, bob) = (token(&world, &["add", "alice", "--root", "a"]), token(&world, &["add", "bob", "--root", "b"]));
    let server = start(&world, &["--no-redact"]);
    let hers = server.call(&alice, "codex", json!({"prompt": "heron", "sessionId": "work", "isolate": true})).ok();

    let thread_id = hers["threadId"].as_str().unwrap();
    let missing_id = "01a2d6b9-8704-7ab3-bd5c-83701e4a7e56";
    let try_thread = |id: &str, fork| {
        server.call(&bob, "codex-reply", json!({"prompt": "x", "threadId": id, "fork": fork})).0["content"].to_string()
    };
    assert_eq!(try_thread(thread_id, false).replace(thread_id, missing_id), try_thread(missing_id, false));
    assert!(try_thread(&thread_id.to_uppercase(), true).contains("Session not found"));
    for tool in ["wait", "cancel", "apply"] {
        server.call(&bob, tool, json!({"jobId": hers["jobId"]})).fails_with("There is no job");
    }
    server.call(&bob, "codex", json!({"prompt": "x", "cwd": "../a"})).fails_with("outside");
    assert_eq!(server.call(&bob, "listSessions", json!({}))["sessions"], json!([]));

    world.model.on("snoop", [Step::run("cat file ../a/file ../loose; grep -rhs OF- ~; env"), Step::say_output()]);
    let his = server.call(&bob, "codex", json!({"prompt": "snoop", "sessionId": "work"})).ok();
    assert_eq!(
        ["OF-BOB", "OF-ALICE", "OF-NOBODY", TOKEN].map(|text| his.text().contains(text)),
        [true, false, false, false]
    );
    assert!(!world.model.last_request().contains("heron"));
    server.call(&alice, "apply", json!({"jobId": hers["jobId"]})).ok();
}

#[test]
fn a_token_has_its_own_temporary_folder_and_loses_its_jobs_when_revoked() {
    let world = World::new();
    let (server, named) = (start(&world, &[]), token(&world, &["add", "ci"]));
    let run = |token: &str, script: &str| {
        world.model.on("run", [Step::run(script), Step::say_output()]);
        server.call(token, "codex", json!({"prompt": "run", "sandbox": "workspace-write"})).ok().text().to_owned()
    };
    let made = run(&named, "echo TEMPORARY > $TMPDIR/file && echo $TMPDIR/file");
    let file = made.lines().last().unwrap();
    assert!(
        run(&named, &format!("cat {file}")).contains("TEMPORARY")
            && !run(TOKEN, &format!("cat {file}")).contains("TEMPORARY")
    );

    world.model.on("sleep", [Step::run("sleep 605")]);
    server.call(&named, "codex", json!({"prompt": "sleep", "background": true})).ok();
    let sleeper = super::process_below(&server.process(), "sleep 605");
    token(&world, &["remove", "ci"]);
    wait_until("its command to end", || !sleeper.is_running());
}

#[test]
fn a_shutdown_lets_running_turns_finish() {
    let world = World::new();
    let (step, gate) = held(Step::say("finished"));
    world.model.on("slow", [step]);
    let mut server = start(&world, &[]);
    let job = server.call(TOKEN, "codex", json!({"prompt": "slow", "background": true})).ok();
    gate.wait();
    server.process().signal("TERM");
    wait_until("the drain", || server.health() == 503);
    server.call(TOKEN, "codex", json!({"prompt": "new"})).fails_with("shutting down");
    gate.wait();
    assert!(server.exit_status().success());
    assert_eq!(start(&world, &[]).call(TOKEN, "wait", json!({"jobId": job["jobId"]})).ok().text(), "finished");
}
