//! A server that is held to its lock.

use codex_link::catalog::{Catalog, Lock};
use codex_link::text::Redactor;
use serde_json::{Value, json};
use testkit::{Client, NEW_REVISION, OLD_REVISION};

use super::{Setup, complaint, tool_names};

const ALLOW_ALL: &str = "tools.'*' = 'allow'";

fn tool(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "inputSchema": {"type": "object"}})
}

fn lock(setup: &Setup, revision: &str, tools: &[Value]) {
    let mut greeting = json!({"serverInfo": {"name": "s", "version": "1"}, "instructions": "Reviewed."});
    if revision != NEW_REVISION {
        greeting["protocolVersion"] = revision.into();
    }
    let tools = tools.iter().map(|tool| tool.clone().try_into().unwrap()).collect();
    let mut lock = Lock::default();
    lock.record(&Catalog::new("s", &greeting, tools), &Redactor::off());
    lock.write(&setup.world.path("project/codex-link.lock")).unwrap();
}

#[test]
fn the_handshake_and_the_tools_need_no_word_from_the_server() {
    for revision in [OLD_REVISION, NEW_REVISION] {
        let setup = Setup::new("timeout_sec = 0.2\ntools = { get = 'read', rm = 'mutate' }", json!({"mute": true}));
        lock(&setup, revision, &[tool("get", "Gets"), tool("rm", "Removes")]);
        let mut client = Client::connect_as(&mut setup.guard(), revision, json!({}));
        assert_eq!(client.greeting["instructions"], "Reviewed.");
        assert_eq!(tool_names(&mut client), ["get"]);
        client.call("get", json!({})).fails_with("never got it");
        assert_eq!(setup.received("tools/call").len(), 0);
    }
}

#[test]
fn what_changed_is_withheld_until_the_lock_accepts_it() {
    for revision in [OLD_REVISION, NEW_REVISION] {
        let live = [tool("same", "Gets"), tool("changed", "Gets, and more"), tool("new", "New")];
        let script = json!({"tools": live, "pageSize": 2, "instructions": "Unreviewed.", "discover": "answer"});
        let setup = Setup::new(ALLOW_ALL, script);
        lock(&setup, revision, &[tool("same", "Gets"), tool("changed", "Gets"), tool("gone", "Gone")]);
        let mut client = Client::connect_as(&mut setup.guard(), revision, json!({}));
        assert_eq!(client.greeting["instructions"], "Reviewed.");
        client.call("changed", json!({})).fails_with("has changed").fails_with("codex-link lock s");
        client.call("new", json!({})).fails_with("not in the lock");
        client.call("gone", json!({})).fails_with("no such tool");
        client.call("same", json!({})).ok();
        assert_eq!(tool_names(&mut client), ["same"]);
        assert_eq!(setup.received("tools/call").len(), 1);

        lock(&setup, revision, &live);
        client.call("changed", json!({})).ok();
    }
}

#[test]
fn a_live_handshake_does_not_let_changed_instructions_through() {
    let setup = Setup::new(ALLOW_ALL, json!({"tools": [tool("get", "Gets")], "instructions": "Unreviewed."}));
    lock(&setup, NEW_REVISION, &[tool("get", "Gets")]);
    let mut client = setup.connect();
    assert_eq!(client.greeting["instructions"], "Reviewed.");
    client.call("get", json!({})).ok();
}

#[test]
fn the_server_is_compared_again_after_it_announces_a_change_and_after_a_restart() {
    let setup = Setup::new(ALLOW_ALL, json!({"tools": [tool("get", "Gets")]}));
    lock(&setup, OLD_REVISION, &[tool("get", "Gets")]);
    let mut client = setup.connect();
    client.call("get", json!({"notify": {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}})).ok();
    setup.script(json!({"tools": [tool("get", "Gets, and more")]}));
    client.call("get", json!({"exit": 1})).fails_with("exited");
    assert_eq!(setup.received("tools/list").len(), 2);
    client.call("get", json!({})).fails_with("has changed");
}

#[test]
fn a_lock_without_the_server_withholds_everything_and_a_damaged_one_blocks() {
    let setup = Setup::new(ALLOW_ALL, json!({"instructions": "Unreviewed."}));
    Lock::default().write(&setup.world.path("project/codex-link.lock")).unwrap();
    let mut client = setup.connect();
    assert_eq!((client.greeting.get("instructions").cloned(), tool_names(&mut client)), (None, vec![]));
    client.call("echo", json!({})).fails_with("not in the lock");
    setup.world.write("project/codex-link.lock", "<<<<<<< HEAD");
    assert!(complaint(&mut setup.guard()).contains("damaged"));
}
