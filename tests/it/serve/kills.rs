//! Codex and the server die at each stage of a call, and the next call just works.

use rusqlite::Connection;
use serde_json::{Value, json};
use testkit::faults::Tripwire;
use testkit::{Client, Process, Reply, World, descendants, wait_until};

use super::{ask, command, process_below, serve};
use crate::support::BINARY;

/// Quicker, and the denial has no part in these faults.
const OPTIONS: &[&str] = &["--no-deny-read"];

fn in_session(name: &str, prompt: &str) -> Value {
    json!({"prompt": prompt, "sessionId": name})
}

/// The session goes on. It has the first prompt if the model ever saw that, and else says that it starts anew.
fn assert_goes_on(world: &World, client: &mut Client, name: &str) {
    let was_heard = world.model.take_requests().iter().any(|request| request.contains("heron"));
    let next = client.call("codex", in_session(name, "and then?")).ok();
    let remembers = world.model.last_request().contains("heron");
    assert!(remembers || !was_heard || next.all_text().contains("no earlier history"), "{name}: {next:?}");
    world.model.take_requests();
}

#[test]
fn codex_is_killed_after_each_of_its_messages() {
    let world = World::new();
    let (lines, real) = (world.path("lines"), &testkit::codex().program);
    let script = format!(
        r#"n=$(cat {lines:?} 2>/dev/null) && rm {lines:?} || exec {real:?} "$@"
        {real:?} "$@" | {{ sed -u "${{n}}q"; kill -KILL 0; }}"#
    );
    let mut server = command(&world, OPTIONS);
    let mut client = Client::connect(server.env("CODEX_CLI_PATH", world.script("mortal", &script)));
    ask(&mut client, "hi").ok();

    let mut crashes = 0;
    for nth in 1.. {
        assert!(nth < 200, "Codex is not being killed");
        world.write("lines", nth.to_string());
        // A change of login has the next call start a new Codex.
        world.write("home/.codex/auth.json", json!({"round": nth}).to_string());
        let name = format!("line-{nth}");
        let result = client.call("codex", in_session(&name, "heron"));
        if result.is_error() {
            assert_eq!(
                (&result["error"]["kind"], &result["error"]["retryable"]),
                (&json!("codex_crashed"), &json!(true))
            );
            crashes += 1;
        } else if crashes > 3 {
            break;
        }
        assert_goes_on(&world, &mut client, &name);
    }
    let started = descendants(client.process().id);
    client.close();
    wait_until("everything to end", || !started.iter().any(Process::is_running));
}

#[test]
fn the_server_is_killed_at_each_step_of_a_call() {
    let world = World::new();
    let mut client = serve(&world, OPTIONS);
    ask(&mut client, "hi").ok();
    // SQLite writes a page in two steps, and a transaction in several pages.
    for nth in (1..).step_by(3) {
        let (server, name) = (client.process(), format!("step-{nth}"));
        let (started, wire) = (descendants(server.id), Tripwire::arm(server.id, nth));
        let call = client.begin("tools/call", json!({"name": "codex", "arguments": in_session(&name, "heron")}));
        let response = client.response_unless_dead(call);
        if !wire.disarm() {
            assert!(nth > 10 && !Reply(response.unwrap()["result"].take()).is_error());
            break;
        }
        wait_until("everything to end", || !started.iter().any(Process::is_running));

        client = serve(&world, OPTIONS);
        let sessions = client.call("listSessions", json!({})).ok();
        assert!(!sessions.text().contains("running"), "{}", sessions.text());
        assert_goes_on(&world, &mut client, &name);
    }
    let database = Connection::open(world.path("home/.codex-link/database/state.sqlite")).unwrap();
    assert_eq!(database.pragma_query_value(None, "integrity_check", |row| row.get::<_, String>(0)).unwrap(), "ok");
    let log = world.command(BINARY).args(["log", "--json", "--status", "cancelled"]).output().unwrap();
    assert!(log.status.success() && log.stderr.is_empty(), "{log:?}");
    assert!(String::from_utf8_lossy(&log.stdout).contains("stopped while this call was open"), "{log:?}");
}

#[test]
fn a_codex_that_froze_while_idle_is_replaced_within_the_call() {
    let world = World::new();
    let mut client = super::serve_capped(&world, OPTIONS);
    ask(&mut client, "hi").ok();
    let frozen = process_below(&client.process(), "app-server");
    frozen.signal("STOP");
    ask(&mut client, "again").ok();
    assert!(!frozen.is_running());
}
