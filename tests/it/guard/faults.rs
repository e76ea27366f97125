//! Servers that crash, hang or say too much, and clients that go away.

use serde_json::json;
use testkit::{Client, NEW_REVISION, descendants, wait_until};

use super::Setup;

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
