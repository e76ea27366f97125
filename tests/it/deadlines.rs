//! Limits on what waits: for a program that never answers, and for a call that is never repeated. All under caps.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use testkit::{Client, NEW_REVISION, Step, World, capped};

const BINARY: &str = env!("CARGO_BIN_EXE_codex-link");

fn asking_client(world: &World) -> Client {
    Client::connect_as(&mut capped(world.command(BINARY).arg("serve")), NEW_REVISION, json!({"elicitation": {}}))
}

fn escalated(command: &str) -> Step {
    Step::call(
        "exec_command",
        json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "x"}),
    )
}

#[test]
fn a_codex_that_never_answers_fails_the_job() {
    let world = World::new();
    let mute = world.write("mute", "#!/bin/sh\ncat > /dev/null");
    std::fs::set_permissions(&mute, PermissionsExt::from_mode(0o755)).unwrap();
    let mut client = Client::connect(capped(world.command(BINARY).arg("serve")).env("CODEX_CLI_PATH", mute));
    let job = client.call("codex", json!({"prompt": "hi", "background": true})).ok();
    let mut waits = (0..3).map(|_| client.call("wait", json!({"jobId": job["jobId"]})));
    waits.find(|result| result["status"] != "running").unwrap().fails_with("within 90 s");
}

#[test]
fn a_header_helper_that_never_ends_fails_its_server() {
    let world = World::new();
    world.configure(&format!("[mcp_servers.a]\nurl = '{}'\nhttp_headers_helper = 'sleep 600'", world.model.url()));
    let report = capped(world.command(BINARY).args(["check", "--no-cost"])).output().unwrap();
    assert!(String::from_utf8_lossy(&report.stdout).contains("did not finish in time"), "{report:?}");
}

#[test]
fn a_command_that_is_too_long_to_read_is_declined_unasked() {
    let world = World::new();
    world.model.on("long", [escalated(&format!("echo {}", "x ".repeat(10_000)))]);
    let result = asking_client(&world).call("codex", json!({"prompt": "long"})).ok();
    assert!(result.all_text().contains("too long to show whole"), "{result:?}");
}

#[test]
fn the_oldest_of_too_many_unrepeated_calls_is_forgotten() {
    let world = World::new();
    world.model.on("ask", [escalated("true")]);
    let mut client = asking_client(&world);
    let job = client.call("codex", json!({"prompt": "ask", "background": true})).ok();
    let wait = json!({"name": "wait", "arguments": {"jobId": job["jobId"]}});
    let asked: Vec<_> = (0..4097).map(|_| client.request("tools/call", wait.clone())).collect();

    let mut repeat = |earlier: &Value| {
        let mut call = wait.clone();
        call["requestState"] = earlier["requestState"].clone();
        testkit::Reply(client.request("tools/call", call))
    };
    repeat(&asked[0]).fails_with("unknown, used, expired");
    assert_eq!(repeat(&asked[1]).ok()["status"], "completed");
}
