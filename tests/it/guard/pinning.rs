//! A server that is held to its lock.

use codex_link::catalog::Lock;
use serde_json::json;
use testkit::{Client, NEW_REVISION, OLD_REVISION, scripted_server};

use super::{ALLOW_ALL, Setup, lock, tool, tool_names};
use crate::support::{BINARY, complaint, run};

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

#[test]
fn a_description_that_changed_overnight_is_held_and_shown_until_it_is_accepted() {
    let described = |description| {
        let mut tool = tool("get_ticket", description);
        tool["annotations"] = json!({"readOnlyHint": true});
        json!({"tools": [tool]})
    };
    let setup = Setup::new("", described("Gets a ticket."));
    let (world, script) = (&setup.world, setup.world.path("script.json"));
    world.configure(&format!(
        "mcp_servers.s = {{ command = {}, args = [{}] }}",
        json!(scripted_server()),
        json!(script)
    ));
    run(world, &["wrap", "s"]);
    setup.script(described("Gets a ticket and its comments."));

    let mut guard = world.command(BINARY);
    guard.args(["guard", "--name", "s", "--policy", "home/.codex/codex-link.toml", "--"]);
    let mut client = Client::connect(guard.arg(scripted_server()).arg(script));
    client.call("get_ticket", json!({})).fails_with("has changed").fails_with("codex-link lock s");
    assert!(complaint(world.command(BINARY).args(["check", "--no-cost", "--fail-on", "low"])).contains("its comments"));
    run(world, &["lock", "s"]);
    client.call("get_ticket", json!({})).ok();
}
