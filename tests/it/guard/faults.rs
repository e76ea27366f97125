//! Servers that crash, hang or say too much, and clients that go away.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;
use testkit::{Client, NEW_REVISION, descendants, wait_until};

use super::{Setup, complaint};

const ALLOW_ALL: &str = "tools.'*' = 'allow'";

#[test]
fn a_crash_fails_its_call_once_and_the_next_call_gets_a_new_server() {
    let setup = Setup::new(ALLOW_ALL, json!({"banner": "ready!\n"}));
    let mut client = setup.connect();
    client.call("echo", json!({})).ok();
    client.call("echo", json!({"exit": 3})).fails_with("exited with status 3").fails_with("fatal: told to exit");
    assert_eq!(client.call("echo", json!({"text": "again"})).text(), "again");
    let counts = ["initialize", "notifications/initialized", "tools/call"].map(|method| setup.received(method).len());
    assert_eq!(counts, [2, 2, 3]);
    assert_eq!(setup.trail("status"), json!(["success", "error", "success"]));
}

#[test]
fn a_server_of_the_new_generation_is_restarted_too() {
    let setup = Setup::new(ALLOW_ALL, json!({"discover": "answer"}));
    let mut client = Client::connect_as(&mut setup.guard(), NEW_REVISION, json!({}));
    assert_eq!(client.call("echo", json!({"exit": 3})).fails_with("status 3").0["resultType"], "complete");
    client.call("echo", json!({})).ok();
}

#[test]
fn a_server_that_dies_of_discovery_is_still_initialized() {
    let setup = Setup::new(ALLOW_ALL, json!({"discover": "exit"}));
    let mut client = Client::spawn(&mut setup.guard());
    let discover = client.begin("server/discover", json!({}));
    assert!(client.response(discover)["error"].is_object());
    client.request("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}}));
    client.call("echo", json!({})).ok();
}

#[test]
fn a_timeout_and_a_cancellation_both_reach_the_server() {
    let setup = Setup::new("tools = { slow = { action = 'allow', timeout_sec = 0.2 }, echo = 'read' }", json!({}));
    let mut client = setup.connect();
    client.call("slow", json!({"sleepMs": 600_000})).fails_with("timed out after 0.2 s");
    let call = client.begin_call("echo", json!({"sleepMs": 600_000}));
    client.cancel(call);
    wait_until("both cancellations", || setup.received("notifications/cancelled").len() == 2);
    client.call("echo", json!({})).ok();
    assert_eq!(setup.trail("status"), json!(["timeout", "cancelled", "success"]));
}

#[test]
fn an_oversized_message_is_an_error_in_either_direction() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let mut client = setup.connect();
    client.call("echo", json!({"text": "x".repeat(1024), "repeat": 17 << 10})).fails_with("more than 16 MiB");
    client.send_bytes(
        format!("{{\"id\":99,\"method\":\"ping\",\"params\":{{\"x\":\"{}\"}}}}\n", "x".repeat(17 << 20)).as_bytes(),
    );
    assert!(client.response(99)["error"]["message"].as_str().unwrap().contains("larger than 16 MiB"));
    client.call("echo", json!({})).ok();
}

#[test]
fn however_the_guard_ends_its_server_does_too() {
    for signal in [None, Some("TERM"), Some("KILL")] {
        let setup = Setup::new(ALLOW_ALL, json!({}));
        let mut client = setup.connect();
        client.begin_call("echo", json!({"sleepMs": 600_000}));
        wait_until("the call", || !setup.received("tools/call").is_empty());
        let started = descendants(client.process().id);
        assert!(!started.is_empty());
        signal.into_iter().for_each(|signal| client.process().signal(signal));
        client.close();
        wait_until("the server to end", || started.iter().all(|process| !process.is_running()));
        assert_eq!(setup.trail("status"), if signal == Some("KILL") { json!([]) } else { json!(["cancelled"]) });
    }
}

#[test]
fn a_sandboxed_server_keeps_its_variables_and_cannot_write() {
    let setup = Setup::new(&format!("sandbox = 'read-only'\n{ALLOW_ALL}"), json!({}));
    setup.world.configure("shell_environment_policy.inherit = 'none'");
    let mut guard = setup.bare();
    guard.env("WANTED", "1").args(["--", "sh", "-c", r#"touch marker; exec "$0" "$1""#]);
    let mut client = Client::connect(guard.arg(testkit::scripted_server()).arg(r#"{"needsEnv": "WANTED"}"#));
    client.call("echo", json!({})).ok();
    client.call("echo", json!({"exit": 1})).fails_with("touch: ");
    assert!(!setup.world.path("project/marker").exists());
}

#[test]
fn a_client_that_stops_reading_leaves_nothing_running_and_nothing_growing() {
    for keeps_asking in [false, true] {
        let setup = Setup::new(ALLOW_ALL, json!({}));
        let mut guard = setup.guard();
        let mut guard = guard.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut input = guard.stdin.take().unwrap();
        let params = json!({"name": "echo", "arguments": {"text": "x", "repeat": 2 << 20}});
        writeln!(input, "{}", json!({"id": 1, "method": "tools/call", "params": params})).unwrap();
        wait_until("the answer", || setup.trail("status") == json!(["success"]));
        let started = descendants(guard.id());
        // It has no name, and its refusal repeats its id.
        let refused = json!({"id": "x".repeat(1 << 20), "method": "tools/call"}).to_string();
        assert!(!keeps_asking || (0..64).any(|_| writeln!(input, "{refused}").is_err()));
        drop(input);
        assert_eq!(guard.wait().unwrap().success(), !keeps_asking);
        let said = std::io::read_to_string(guard.stderr.unwrap()).unwrap();
        assert_eq!(said.contains("the client has stopped reading"), keeps_asking, "{said}");
        wait_until("the server to end", || started.iter().all(|process| !process.is_running()));
    }
}

#[test]
fn without_a_trail_the_guard_does_not_start_and_a_running_one_refuses_until_it_is_back() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let obstacle = setup.world.write("home/.codex-link/audit", "");
    assert!(complaint(&mut setup.guard()).contains("set CODEX_LINK_HOME to a writable folder"));
    assert!(!setup.world.path("server.log").exists());

    std::fs::remove_file(&obstacle).unwrap();
    let mut client = setup.connect();
    std::fs::remove_dir_all(&obstacle).unwrap();
    std::fs::write(&obstacle, "").unwrap();
    client.call("echo", json!({})).ok();
    client.call("echo", json!({})).fails_with("cannot be recorded");
    std::fs::remove_file(&obstacle).unwrap();
    client.call("echo", json!({})).fails_with("cannot be recorded");
    client.call("echo", json!({})).ok();
    assert_eq!(setup.received("tools/call").len(), 2);
}
