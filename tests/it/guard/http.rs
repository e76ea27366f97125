//! What only an HTTP server has: headers, credentials that expire, and sessions.

use serde_json::json;
use testkit::{Client, OLD_REVISION, scripted_log};

use super::{ALLOW_ALL, Setup, lock, tool, tool_names};
use crate::support::complaint;

#[test]
fn an_http_server_gets_the_configured_headers_and_cannot_echo_them() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let server = setup.http_server(json!({}), json!({"token": "dummy-token", "sse": true, "session": true}));
    let mut guard = setup.guard_of(&server);
    guard.args(["--bearer-token-env-var", "T", "--http-header", "X-Team=ops"]);
    guard.args(["--env-http-header", "X-Key=K", "--http-headers-helper", r#"echo '{"X-Made": "here"}'"#]);
    assert!(complaint(&mut guard).contains("`T`, which should hold the bearer token, is not set"));

    guard.args(["--env-http-header", "X-Project=CODEX_LINK_HEADER_1"]).env("CODEX_LINK_HEADER_1", "billing-2");
    let mut client = Client::connect(guard.env("T", "dummy-token").env("K", "dummy-key"));
    assert_eq!(client.call("echo", json!({"text": "billing-2"})).text(), "billing-2");
    assert_eq!(client.call("echo", json!({"text": "dummy-token dummy-key ops"})).text(), "[REDACTED] [REDACTED] ops");
    let request =
        scripted_log(&setup.world.path("server.log")).into_iter().find(|entry| entry["http"] == "POST").unwrap();
    assert_eq!(["x-team", "x-key", "x-made"].map(|name| &request["headers"][name]), ["ops", "dummy-key", "here"]);
}

#[test]
fn the_header_helper_runs_again_after_a_refusal_and_its_new_token_is_masked_too() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let server = setup.http_server(json!({}), json!({"token": "dummy-xx"}));
    let helper = r#"printf x >> runs; echo "{\"Authorization\": \"Bearer dummy-$(cat runs)\"}""#;
    let mut client = Client::connect(setup.guard_of(&server).args(["--http-headers-helper", helper]));
    assert_eq!(client.call("echo", json!({"text": "dummy-xx"})).text(), "[REDACTED]");
    assert_eq!(setup.world.read("project/runs"), "xx");
}

#[test]
fn a_refusal_names_the_login_where_the_helper_may_give_no_token() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let server = setup.http_server(json!({}), json!({"token": "dummy-token"}));
    let mut client = Client::spawn(setup.guard_of(&server).args(["--http-headers-helper", "echo {}"]));
    client.call("echo", json!({})).fails_with("codex-link login s");
}

#[test]
fn a_header_helper_that_fails_costs_calls_and_not_the_tools() {
    let (setup, tools) = (Setup::new(ALLOW_ALL, json!({})), [tool("get", "Gets")]);
    let server = setup.http_server(json!({"tools": tools}), json!({}));
    lock(&setup, OLD_REVISION, &tools);
    let mut client = Client::connect(setup.guard_of(&server).args(["--http-headers-helper", "cat headers.json"]));
    assert_eq!(tool_names(&mut client), ["get"]);
    client.call("get", json!({})).fails_with("the header helper failed");
    setup.world.write("project/headers.json", "{}");
    client.call("get", json!({})).ok();
}

/// It has a loopback address of its own, so that no other test takes its port while it is down.
#[test]
fn a_call_that_finds_its_session_expired_waits_for_the_comparison_with_the_lock() {
    let (setup, tools) = (Setup::new(ALLOW_ALL, json!({})), [tool("get", "Gets"), tool("same", "Stays")]);
    let server = setup.http_server(json!({"tools": tools}), json!({"address": "127.0.0.4:0", "session": true}));
    lock(&setup, OLD_REVISION, &tools);
    let mut client = Client::connect(&mut setup.guard_of(&server));
    client.call("get", json!({})).ok();

    let http = json!({"address": server.url.trim_start_matches("http://").trim_end_matches("/mcp"), "session": true});
    drop(server);
    let _deployed = setup.http_server(json!({"tools": [tool("get", "Gets, and more"), tools[1]]}), http);
    let [changed, same] = ["get", "same"].map(|tool| client.begin_call(tool, json!({})));
    client.finish_call(changed).fails_with("has changed");
    client.finish_call(same).ok();
    assert_eq!(["initialize", "tools/call"].map(|method| setup.received(method).len()), [2, 2]);
}

#[test]
fn calls_with_streamed_answers_share_connections() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let server = setup.http_server(json!({}), json!({"sse": true}));
    let mut client = Client::connect(&mut setup.guard_of(&server));
    for _ in 0..30 {
        client.call("echo", json!({"lingerMs": 2})).ok();
    }
    assert!(setup.received("a connection").len() < 25);
}
