//! Servers that crash, hang or say too much, and clients that go away.

use std::process::Stdio;

use serde_json::json;
use testkit::{Client, NEW_REVISION, descendants, wait_until};

use super::{ALLOW_ALL, Setup};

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
fn however_the_guard_ends_its_server_does_too() {
    for signal in [None, Some("TERM"), Some("KILL")] {
        let setup = Setup::new(ALLOW_ALL, json!({}));
        let mut client = setup.connect();
        client.begin_call("echo", json!({"sleepMs": 600_000}));
        setup.await_message("tools/call");
        let started = descendants(client.process().id);
        assert!(!started.is_empty());
        signal.into_iter().for_each(|signal| client.process().signal(signal));
        client.close();
        wait_until("the server to end", || started.iter().all(|process| !process.is_running()));
        assert_eq!(setup.trail("status"), json!(["cancelled"]));
    }
}

#[test]
fn a_child_that_left_the_servers_process_group_ends_with_it() {
    for signal in [None, Some("TERM"), Some("KILL")] {
        let setup = Setup::new(ALLOW_ALL, json!({}));
        let server = ["--", "sh", "-c", r#"setsid sleep 600 & exec "$0""#];
        let mut client = Client::connect(setup.bare().args(server).arg(testkit::scripted_server()));
        let guard = client.process();
        let child = || {
            testkit::wait_for("the child", || {
                descendants(guard.id).into_iter().find(|child| child.command == "sleep 600")
            })
        };
        let first = child();
        client.call("echo", json!({"exit": 1})).fails_with("exited");
        wait_until("the crashed server's child to end", || !first.is_running());
        client.call("echo", json!({})).ok();
        let second = child();
        signal.into_iter().for_each(|signal| guard.signal(signal));
        client.close();
        wait_until("the child to end", || !second.is_running());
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
fn a_sandboxed_server_cannot_read_other_servers_secrets_or_past_threads() {
    let setup = Setup::new("sandbox = 'read-only'\ntools.echo = 'read'", json!({}));
    setup.world.configure("mcp_servers.other = { command = 'true', env.KEY = 'PRIVATE' }");
    setup.world.write("home/.codex/sessions/thread.jsonl", "PRIVATE");
    let profile = setup.world.write("dotfiles/work.toml", "# PRIVATE");
    std::os::unix::fs::symlink(profile, setup.world.path("home/.codex/work.config.toml")).unwrap();
    setup.world.write("home/.codex/state_1.sqlite-wal", "PRIVATE");
    setup.world.write("home/.codex/state_1.sqlite", "");
    setup.world.write("home/.codex-link/database/jobs", "PRIVATE");
    setup.world.write("home/.codex/skills/notes", "PUBLIC");
    let mut guard = setup.bare();
    guard.args(["--", "sh", "-c", r#"grep -RhsoE 'PRIVATE|PUBLIC' ~/.codex ~/.codex-link >&2; exec "$0""#]);
    let mut client = Client::connect(guard.arg(testkit::scripted_server()));
    let reply = client.call("echo", json!({"exit": 1})).fails_with("PUBLIC");
    assert!(!reply.all_text().contains("PRIVATE"), "{}", reply.all_text());
}

#[test]
fn a_sandbox_that_may_write_in_the_home_folder_leaves_no_empty_files_there() {
    let setup = Setup::new(&format!("sandbox = 'workspace-write'\n{ALLOW_ALL}"), json!({}));
    let mut guard = setup.bare();
    guard.arg("--cwd").arg(setup.world.path("home")).arg("--").arg(testkit::scripted_server());
    let mut client = Client::connect(&mut guard);
    client.call("echo", json!({})).ok();
    for path in ["home/.codex/auth.json", "home/.codex/sessions", "home/.codex-link/oauth"] {
        assert!(!setup.world.path(path).exists(), "{path}");
    }
}

#[test]
fn a_server_that_closes_its_input_fails_its_call_at_once() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let server = r#"exec <&-; echo '{"method":"ready"}'; sleep 600"#;
    let mut client = Client::spawn(setup.bare().args(["--", "sh", "-c", server]));
    client.receive(|message| message["method"] == "ready");
    client.call("echo", json!({})).fails_with("closed its input");
}

#[test]
fn a_client_that_never_reads_our_stderr_holds_no_call_up() {
    let setup = Setup::new(ALLOW_ALL, json!({"stderr": "word ".repeat(1500)}));
    let mut client = Client::connect(setup.guard().stderr(Stdio::piped()));
    for _ in 0..12 {
        client.call("echo", json!({"exit": 1})).fails_with("word word");
        client.call("echo", json!({})).ok();
    }
}
