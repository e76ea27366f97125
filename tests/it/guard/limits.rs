//! Each limit of size, nesting and number, with the guard under a cap on memory and CPU time.
//!
//! Waits of more than two minutes are tried on the relay's own clock, in `src/guard/relay/tests.rs`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use testkit::{Client, NEW_REVISION, OLD_REVISION, capped, descendants, wait_until};

use super::{ALLOW_ALL, Setup, answer, lock, tool};

fn over_each_transport(try_it: impl Fn(Client)) {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    try_it(Client::connect(&mut capped(&setup.guard())));
    for sse in [false, true] {
        let server = setup.http_server(json!({}), json!({"sse": sse}));
        try_it(Client::connect(&mut capped(&setup.guard_of(&server))));
    }
}

/// A guard whose server reads everything and answers nothing.
fn before_a_sink(setup: &Setup) -> Command {
    capped(setup.bare().args(["--", "sh", "-c", "cat > /dev/null"]))
}

/// White space is quick to read, also for an unoptimised build.
fn padded(message: &Value, bytes: usize) -> Vec<u8> {
    format!("{message}{}\n", " ".repeat(bytes)).into_bytes()
}

fn call_with(client: &mut Client, id: u64, tool: &str, arguments: &str) -> Value {
    let params = format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#);
    client.send_bytes(format!("{{\"id\":{id},\"method\":\"tools/call\",\"params\":{params}}}\n").as_bytes());
    client.response(id)
}

#[track_caller]
fn assert_says(message: &Value, words: &str) {
    assert!(message.to_string().contains(words), "expected {words:?} in {message}");
}

#[test]
fn an_oversized_message_is_an_error_in_either_direction() {
    over_each_transport(|mut client| {
        client.call("echo", json!({"padding": 17 << 20})).fails_with("more than 16 MiB");
        client.send_bytes(&padded(&json!({"id": 99, "method": "ping"}), 17 << 20));
        assert_says(&client.response(99), "larger than 16 MiB");
        client.call("echo", json!({})).ok();
    });
}

#[test]
fn a_message_nested_too_deeply_is_an_error_in_either_direction() {
    let nested = |levels: usize| format!("{{\"a\":{}{}}}", "[".repeat(levels - 1), "]".repeat(levels - 1));
    over_each_transport(|mut client| {
        assert!(client.call("echo", json!({"raw": nested(126)})).0["a"].is_array());
        assert!(call_with(&mut client, 90, "echo", &nested(125))["result"].is_object());
        for levels in [127, 50_000] {
            client.call("echo", json!({"raw": nested(levels)})).fails_with("128 levels deep");
            assert_says(&call_with(&mut client, 91, "echo", &nested(levels - 1)), "128 levels deep");
        }
    });
}

#[test]
fn open_requests_are_limited_in_number_and_in_size() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let mut client = Client::spawn(&mut before_a_sink(&setup));
    for id in 1..=3 {
        client.send_bytes(&padded(&json!({"id": -id, "method": "ping"}), 11 << 20));
    }
    assert_says(&client.receive(|message| message["id"] == -3), "more than 32 MiB");
    (2..4096).for_each(|_| _ = client.begin("ping", json!({})));
    let one_more = client.begin("ping", json!({}));
    assert_says(&client.response(one_more), "4096 requests are already open");
    assert_eq!(client.unread.len(), 0);
    client.process().signal("TERM");
}

#[test]
fn the_servers_open_requests_are_limited_too() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let server = r#"seq 4097 | sed 's/.*/{"id":&,"method":"ping"}/'; cat > heard"#;
    let _client = Client::spawn(&mut capped(setup.bare().args(["--", "sh", "-c", server])));
    let heard = || std::fs::read_to_string(setup.world.path("project/heard")).unwrap_or_default();
    wait_until("the refusal", || heard().ends_with('\n'));
    assert!(heard().contains(r#""id":4097"#) && heard().contains("4096 requests are already open"));
}

#[test]
fn a_server_that_stops_reading_is_replaced() {
    let notice = json!({"method": "notifications/roots/list_changed"});
    for flood in [padded(&notice, 0).repeat(19_000), padded(&notice, 12 << 20).repeat(7)] {
        let setup = Setup::new(ALLOW_ALL, json!({}));
        let mut client = Client::connect(&mut capped(&setup.guard()));
        let started = descendants(client.process().id);
        started
            .iter()
            .filter(|process| process.command.contains("script.json"))
            .for_each(|server| server.signal("STOP"));
        let call = client.begin_call("echo", json!({}));
        client.send_bytes(&flood);
        client.finish_call(call).fails_with("the server has stopped reading, and 64 MiB");
        wait_until("the server to end", || started.iter().all(|process| !process.is_running()));
        client.call("echo", json!({})).ok();
    }
}

#[test]
fn a_server_that_never_comes_back_fails_the_call_after_two_minutes() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let mut client = Client::connect(&mut capped(&setup.guard()));
    setup.script(json!({"mute": true}));
    client.call("echo", json!({"exit": 1})).fails_with("exited");
    let call = client.begin_call("echo", json!({}));
    // Longer than a client's patience.
    std::thread::sleep(std::time::Duration::from_secs(100));
    client.finish_call(call).fails_with("not ready after 120 s");
}

#[test]
fn a_server_waits_while_its_client_does_not_read_and_nothing_is_lost() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let mut guard = capped(&setup.guard()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (guard.stdin.take().unwrap(), BufReader::new(guard.stdout.take().unwrap()));
    // Together they are more than the guard would hold.
    let params = json!({"name": "echo", "arguments": {"padding": 2 << 20}});
    (0..20).for_each(|id| writeln!(input, "{}", json!({"id": id, "method": "tools/call", "params": params})).unwrap());
    wait_until("the first answer", || setup.trail("status") != json!([]));
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(setup.trail("status"), json!(["success"]));
    assert_eq!(output.lines().take(20).filter(|line| line.as_ref().unwrap().contains("result")).count(), 20);
    drop(input);
    assert!(guard.wait().unwrap().success());
}

#[test]
fn an_http_server_gets_128_requests_at_once_and_the_rest_in_turn() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let server = setup.http_server(json!({}), json!({"sse": true}));
    let mut client = Client::connect(&mut capped(&setup.guard_of(&server)));
    let calls: Vec<_> = (0..300).map(|_| client.begin_call("echo", json!({"ask": {"method": "roots/list"}}))).collect();
    let is_question = |message: &Value| message["method"] == "roots/list";
    let first: Vec<_> = (0..128).map(|_| client.receive(is_question)).collect();
    assert!(client.process().open_files() < 160 && setup.received("tools/call").len() == 128);
    first.iter().for_each(|question| client.answer(question, json!({})));
    for _ in 128..300 {
        let question = client.receive(is_question);
        client.answer(&question, json!({}));
    }
    calls.into_iter().for_each(|call| drop(client.finish_call(call).ok()));
}

#[test]
fn a_client_that_stops_reading_leaves_nothing_running_and_nothing_growing() {
    for keeps_asking in [false, true] {
        let setup = Setup::new(ALLOW_ALL, json!({}));
        let mut guard = capped(&setup.guard());
        let mut guard = guard.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut input = guard.stdin.take().unwrap();
        let params = json!({"name": "echo", "arguments": {"padding": 2 << 20}});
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
fn the_oldest_approval_makes_way_for_the_257th() {
    let setup = Setup::new("", json!({"discover": "answer"}));
    let mut client = Client::connect_as(&mut capped(&setup.guard()), NEW_REVISION, json!({"elicitation": {}}));
    let states: Vec<_> = (0..257).map(|_| client.call("echo", json!({})).0["requestState"].take()).collect();
    assert_eq!(setup.trail("status"), json!(["cancelled"]));
    let outcomes = [&states[1], &states[0]].map(|state| {
        let yes = json!({"codex-link-approval": answer(true)});
        let repeat = json!({"name": "echo", "arguments": {}, "requestState": state, "inputResponses": yes});
        client.request("tools/call", repeat)["resultType"].take()
    });
    assert_eq!(outcomes, ["complete", "input_required"]);
}

#[test]
fn a_question_shows_the_start_of_every_argument_or_is_not_asked() {
    let setup = Setup::new("", json!({}));
    let mut client = Client::connect_as(&mut capped(&setup.guard()), OLD_REVISION, json!({"elicitation": {}}));
    client.begin_call("echo", json!({"body": "x ".repeat(50_000), "to": "ops"}));
    let question = client.receive(|message| message["method"] == "elicitation/create");
    let shown = question["params"]["message"].as_str().unwrap();
    assert!(shown.len() < 16_000 && shown.ends_with("MORE BYTES ARE NOT SHOWN)\n  \"to\": \"ops\""));
    let crowd: Value = (0..81).map(|number| (number.to_string(), "x ".repeat(100))).collect();
    client.call("echo", crowd).fails_with("cannot all be shown");
}

#[test]
fn arguments_too_many_to_parse_pass_only_where_no_rule_reads_them() {
    let setup = Setup::new("tools = { any = 'read', judged = { tier = 'read', deny_if.sql = 'drop' } }", json!({}));
    let mut client = Client::spawn(&mut before_a_sink(&setup));
    let arguments = format!(r#"{{"table":"t","ids":[{}1]}}"#, "1,".repeat(600_000));
    assert_says(&call_with(&mut client, 1, "judged", &arguments), "over 1 MiB of small values");
    assert_says(&call_with(&mut client, 2, &"x".repeat(1025), "{}"), "at most 1024 bytes");
    client.send_bytes(
        format!("{{\"id\":3,\"method\":\"tools/call\",\"params\":{{\"name\":\"any\",\"arguments\":{arguments}}}}}\n")
            .as_bytes(),
    );
    client.cancel(3);
    client.close();
    assert_eq!(setup.trail("status"), json!(["denied", "cancelled"]));
    assert_eq!(setup.trail("input")[1], json!({"table": "t", "ids": "(1200003 bytes)"}));
}

#[test]
fn a_tool_list_without_end_fails_the_call_that_waits_for_it() {
    let setup = Setup::new(ALLOW_ALL, json!({"answers": {"tools/list": {"result": {"tools": [], "nextCursor": "a"}}}}));
    lock(&setup, OLD_REVISION, &[tool("get", "Gets")]);
    Client::connect(&mut capped(&setup.guard())).call("get", json!({})).fails_with("its tool list never ends");
}

#[test]
fn the_oldest_cut_result_makes_way_for_the_257th_or_past_32_mebibytes() {
    for (count, bytes) in [(257, 2000), (3, 11 << 20)] {
        let setup = Setup::new(&format!("max_result_tokens = 100\nredact = false\n{ALLOW_ALL}"), json!({}));
        let mut client = Client::connect(&mut capped(&setup.guard()));
        let mut cut = |_| {
            let reply = client.call("echo", json!({"text": "gull ", "repeat": bytes / 5}));
            reply.all_text().split_once("id=").unwrap().1.split(' ').next().unwrap().to_owned()
        };
        let ids: Vec<_> = (0..count).map(&mut cut).collect();
        client.call("codex_link_read_more", json!({"id": ids[0]})).fails_with("call the original tool again");
        client.call("codex_link_read_more", json!({"id": ids[1]})).ok();
    }
}

#[test]
fn the_trail_keeps_to_its_sizes_and_its_age() {
    let setup = Setup::new(ALLOW_ALL, json!({}));
    let day = |ago: i64| (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * ago)).strftime("%F");
    let file = |ago: i64, bytes: u64| {
        let path = setup.world.write(&format!("home/.codex-link/audit/{}.000.jsonl", day(ago)), "");
        std::fs::File::options().write(true).open(&path).unwrap().set_len(bytes).unwrap();
        path
    };
    let [full, kept, beyond_a_gibibyte] = [file(0, 32 << 20), file(1, 900 << 20), file(2, 100 << 20)];
    let mut client = Client::connect(&mut capped(&setup.guard()));
    client.call("echo", json!({"text": "word ".repeat(20_000)})).ok();
    assert_eq!((full.metadata().unwrap().len(), kept.exists(), beyond_a_gibibyte.exists()), (32 << 20, true, false));

    [full, kept].into_iter().for_each(|path| std::fs::remove_file(path).unwrap());
    let record = super::trail(&setup.world).remove(0);
    assert!(record["input"].to_string().len() < 2048 && record["summary"].as_str().unwrap().chars().count() == 160);

    std::fs::remove_dir_all(setup.world.path("home/.codex-link/audit")).unwrap();
    let [recent, expired] = [file(89, 1), file(91, 1)];
    client.call("echo", json!({})).ok();
    assert_eq!((recent.exists(), expired.exists()), (true, false));
}
