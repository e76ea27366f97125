//! The relay with no process and no clock: frames and moments in, effects out.

use std::path::Path;
use std::time::Duration;

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::catalog::{Catalog, Lock};
use crate::text::Redactor;
use crate::upstream::{CAPABILITIES_KEY, REVISION_KEY};

struct Bench {
    relay: Relay,
    now: Instant,
}

#[derive(Debug, Default)]
struct Seen {
    to_client: Vec<String>,
    to_server: Vec<String>,
    records: Vec<Record>,
    starts: usize,
    warnings: usize,
}

impl Seen {
    #[track_caller]
    fn says(&self, words: &str) {
        assert!(self.to_client.iter().any(|frame| frame.contains(words)), "expected {words:?}: {self:#?}");
    }

    fn last_to_server(&self) -> Value {
        serde_json::from_str(self.to_server.last().unwrap()).unwrap()
    }

    fn first_to_client(&self) -> Value {
        serde_json::from_str(&self.to_client[0]).unwrap()
    }
}

impl Bench {
    fn new(settings: &str) -> Self {
        let path = Path::new("codex-link.toml");
        let policy = Policy::parse(&format!("[servers.s]\n{settings}"), path).unwrap();
        let secrets = Secrets::new(GivenSecrets { certain: vec!["dummy-secret".into()], possible: Vec::new() }, true);
        let rules = Rules { server: "s".into(), policy, policy_path: path.into(), pins: None, secrets };
        let mut bench = Self { relay: Relay::new(rules, Instant::now()), now: Instant::now() };
        bench.client(json!({"id": 0, "method": "initialize", "params": {"capabilities": {"elicitation": {}}}}));
        bench.server(json!({"id": 0, "result": {}}));
        bench
    }

    fn apply(&mut self, event: Event) -> Seen {
        self.relay.apply(event, self.now);
        let (mut seen, text) = (Seen::default(), |frame: Bytes| String::from_utf8(frame.into()).unwrap());
        while let Some(effect) = self.relay.next_effect() {
            match effect {
                Effect::ToClient(frame) => seen.to_client.push(text(frame)),
                Effect::ToServer(frame) | Effect::Run { frame, .. } => seen.to_server.push(text(frame)),
                Effect::Record { record, .. } => seen.records.push(*record),
                Effect::Start => seen.starts += 1,
                Effect::Warn(_) => seen.warnings += 1,
                Effect::Stop => {}
            }
        }
        seen
    }

    fn client(&mut self, frame: impl ToString) -> Seen {
        self.apply(Event::Client(Frame::Line(frame.to_string().into())))
    }

    fn server(&mut self, frame: impl ToString) -> Seen {
        self.apply(Event::Server(Frame::Line(frame.to_string().into())))
    }

    fn call(&mut self, id: u64, tool: &str) -> Seen {
        self.client(json!({"id": id, "method": "tools/call", "params": {"name": tool}}))
    }

    fn wait(&mut self, seconds: u64) -> Seen {
        self.now += Duration::from_secs(seconds);
        if self.relay.alarm().is_some_and(|alarm| alarm <= self.now) {
            self.apply(Event::Alarm)
        } else {
            Seen::default()
        }
    }

    fn crash(&mut self) -> Seen {
        self.apply(Event::Lost { reason: "it fell".into() })
    }

    /// Holds the server to a lock with the one tool `t`.
    fn pinned(mut self) -> Self {
        let mut lock = Lock::default();
        lock.record(&Catalog::new("s", &json!({}), vec![json!({"name": "t"}).try_into().unwrap()]), &Redactor::off());
        self.relay.rules.pins = Some(Pins::new(lock, PathBuf::new(), "s"));
        self
    }

    /// Answers the last request that the server got, which must be of this method.
    #[track_caller]
    fn answer(&mut self, seen: &Seen, method: &str, result: Value) -> Seen {
        let request = seen.last_to_server();
        assert_eq!(request["method"], method);
        self.server(json!({"id": request["id"], "result": result}))
    }

    fn expire(&mut self, id: &Value) -> Seen {
        self.apply(Event::Expired { id: Id::parse(&id.to_string()).unwrap(), reason: "HTTP 404".into() })
    }

    /// Answers the handshake that a restart has just sent.
    fn greet(&mut self, restart: &Seen) -> Seen {
        let hello: Value = serde_json::from_str(&restart.to_server[0]).unwrap();
        assert_eq!((restart.starts, hello["method"].as_str()), (1, Some("initialize")));
        self.server(json!({"id": hello["id"], "result": {}}))
    }
}

/// JSON as text, with what a round trip through a parser would change.
fn any_json() -> impl Strategy<Value = String> {
    let leaf =
        r#"null|true|-?[1-9][0-9]{0,30}(\.[0-9]0)?(e999)?|"([a-z é😀\]}:]|\\n|\\"|\\\\|\\/|\\u00e9|\\ud800){0,8}""#;
    leaf.prop_recursive(4, 24, 4, |inner| {
        let member =
            ("[a-c]", "[ \t]{0,2}", inner.clone()).prop_map(|(key, gap, value)| format!("{gap}\"{key}\"{gap}:{value}"));
        prop_oneof![
            prop::collection::vec(inner, 0..4).prop_map(|items| format!("[{}]", items.join(" ,"))),
            prop::collection::vec(member, 0..4).prop_map(|members| format!("{{{}}}", members.join(","))),
        ]
    })
}

proptest! {
    #![proptest_config(testkit::seeded())]

    #[test]
    fn what_no_rule_touches_passes_byte_for_byte(
        id in r#"[1-9][0-9]{0,24}|"[a-z]{1,4}\\u0041""#,
        method in "tools/call|tools/list|resources/read|x/y",
        sent in any_json(),
        answered in any_json(),
        end in "[ \r]?",
    ) {
        let mut bench = Bench::new("tools.t = 'read'");
        let request = format!(r#"{{ "params":{{"arguments":{{"a": {sent}}},"name":"t"}},"id":{id}, "method":"{method}"}}{end}"#);
        prop_assert_eq!(bench.client(&request).to_server, [request]);
        let question = format!(r#"{{"id":{id},"method":"roots/list", "params":{answered}}}{end}"#);
        prop_assert_eq!(bench.server(&question).to_client, [question]);
        let notice = format!(r#"{{"method":"notifications/x", "params":{sent}}}{end}"#);
        prop_assert_eq!([bench.client(&notice).to_server, bench.server(&notice).to_client], [[notice.clone()], [notice]]);
        let reply = format!(r#"{{"result": {{"tools":[ {{"name":"t", "x":{answered}}} ], "x":{sent}}},"id":{id}}}{end}"#);
        prop_assert_eq!([bench.client(&reply).to_server, bench.server(&reply).to_client], [[reply.clone()], [reply]]);
    }

    #[test]
    fn no_bytes_from_either_side_stop_the_relay_or_unmask_a_secret(
        parts in prop::collection::vec(r#"[{}\[\]:,"\\]|"(id|result|error|method|params|content)":|1|"dummy-secret"|null"#, 0..14),
    ) {
        let (mut bench, inside) = (Bench::new("tools.t = 'read'"), parts.concat());
        bench.call(1, "t");
        for frame in [format!(r#"{{"id":1,"result":{inside}}}"#), format!("{{{inside}}}"), inside] {
            prop_assert!(!bench.server(&frame).to_client.concat().contains("dummy-secret"));
            bench.client(&frame);
        }
        prop_assert_eq!(bench.call(2, "t").to_server.len(), 1);
    }
}

#[test]
fn a_call_that_could_be_read_two_ways_is_not_sent() {
    let mut bench = Bench::new("tools = { t = 'read', q = { tier = 'read', deny_if.sql = 'drop' } }");
    for frame in [
        r#"{"id":1,"method":"ping","method":"tools/call","params":{"name":"rm"}}"#,
        r#"{"id":1,"method":"tools/call","params":{"name":"t","Name":"rm"}}"#,
        r#"{"id":1,"method":"tools/call","params":{"name":"q","arguments":{"sql":"drop","sql":"select"}}}"#,
        r#"{"id":1,"method":"tools/call","params":{"name":"q","arguments":{"sql":"\ud800 drop"}}}"#,
        r#"{"id":1,"method":"tools\/call","params":{"name":"q","arguments":{"s\u0071l":"dr\u006fp"}}}"#,
        &format!(
            r#"{{"id":1,"method":"tools/call","params":{{"name":"q","arguments":{{"sql":"{}drop"}}}}}}"#,
            " ".repeat(9000)
        ),
        r#"{"id":1,"method":"tools/call","params":{"name":"q","Arguments":{"sql":"drop"}}}"#,
        r#"{"id":1,"method":"tools/call","params":{"name":"t"},"paramſ":{"name":"rm"}}"#,
        r#"[{"id":1,"method":"tools/call","params":{"name":"t"}}]"#,
        r#"{"method":"tools/call","params":{"name":"t"}}"#,
    ] {
        let seen = bench.client(frame);
        assert_eq!((seen.to_server.len(), seen.to_client.len()), (0, 1), "{frame}");
    }
}

#[test]
fn an_unreadable_answer_fails_its_call_at_once() {
    let mut bench = Bench::new("tools.t = 'read'");
    bench.call(1, "t");
    bench.server(r#"{"jsonrpc":"2.0","id":1,"result":{},"result":{}}"#).says("could not be checked");
}

#[test]
fn an_oversized_answer_with_its_id_last_fails_only_its_own_call() {
    let mut bench = Bench::new("tools.t = 'read'");
    bench.client(json!({"id": 3, "method": "subscriptions/listen"}));
    (1..=2).for_each(|id| drop(bench.call(id, "t")));
    bench.apply(Event::Server(Frame::TooLong { head: r#"{"result":{"content":[{"text":"xx"#.into() }));
    let seen = bench.server(json!({"id": 1, "result": {"content": []}}));
    assert_eq!(seen.records.iter().map(|record| record.status).collect::<Vec<_>>(), [Status::Success, Status::Error]);
    seen.says("more than 16 MiB");
}

#[test]
fn the_clock_stops_while_a_person_has_the_servers_question() {
    let mut bench = Bench::new("timeout_sec = 10\ntools.t = 'read'");
    bench.call(1, "t");
    bench.server(json!({"id": 0, "method": "elicitation/create"}));
    assert!(bench.wait(60).to_client.is_empty());
    bench.client(json!({"id": 0, "result": {}}));
    assert!(bench.wait(9).to_client.is_empty());
    let late = bench.wait(1);
    assert!(late.to_server[0].contains("notifications/cancelled"));
    late.says("timed out after 10 s");
    assert!(bench.server(json!({"id": 1, "result": {}})).to_client.is_empty());
}

#[test]
fn an_approval_that_comes_too_late_or_after_a_cancel_runs_nothing() {
    let mut bench = Bench::new("");
    let questions = [1, 2].map(|id| bench.call(id, "t").first_to_client());
    let cancelled = bench.client(json!({"method": "notifications/cancelled", "params": {"requestId": 1}}));
    assert_eq!(cancelled.records[0].status, Status::Cancelled);
    bench.wait(600).says("nobody answered within 10 minutes");
    for question in questions {
        let yes = json!({"id": question["id"], "result": {"action": "accept", "content": {"approve": true}}});
        assert!(bench.client(yes).to_server.is_empty());
    }
}

#[test]
fn a_new_style_approval_covers_one_call_and_the_servers_own_questions() {
    let mut bench = Bench::new("");
    let mut call = |arguments: Value, state: &Value| {
        let meta = json!({REVISION_KEY: "2026-07-28", CAPABILITIES_KEY: {"elicitation": {"form": {}}}});
        let yes = json!({"codex-link-approval": {"action": "accept", "content": {"approve": true}}});
        let params =
            json!({"name": "t", "arguments": arguments, "_meta": meta, "requestState": state, "inputResponses": yes});
        let seen = bench.client(json!({"id": 1, "method": "tools/call", "params": params}));
        let server_asks = json!({"id": 1, "result": {"resultType": "input_required", "requestState": "theirs"}});
        assert!(bench.server(server_asks).records.is_empty());
        seen
    };
    let state = call(json!({"n": 1}), &Value::Null).first_to_client()["result"]["requestState"].take();
    call(json!({"n": 2}), &state).says("input_required");
    assert!(!call(json!({"n": 1}), &state).to_server[0].contains("requestState"));
    assert!(call(json!({"n": 1}), &json!("theirs")).to_server[0].contains("theirs"));
    call(json!({"n": 1}), &state).says("input_required");
}

#[test]
fn restarts_slow_down_until_a_call_succeeds() {
    let mut bench = Bench::new("tools.t = 'read'");
    for _ in 0..5 {
        bench.crash();
        let restart = [bench.call(1, "t"), bench.wait(2)];
        assert_eq!(restart[0].starts + restart[1].starts, 1);
    }
    bench.crash().says("not sent: it fell");
    bench.call(1, "t").says("failed 6 times in a row");
    bench.wait(4);
    let restart = bench.call(1, "t");
    assert!(bench.greet(&restart).to_server[1].contains("tools/call"));
    bench.server(json!({"id": 1, "result": {}}));
    bench.crash();
    assert_eq!(bench.call(2, "t").starts, 1);
}

#[test]
fn an_answer_meant_for_a_dead_server_does_not_reach_its_successor() {
    let (mut bench, question) = (Bench::new("tools.t = 'read'"), json!({"id": 0, "method": "elicitation/create"}));
    bench.server(&question);
    bench.crash().says("notifications/cancelled");
    let restart = bench.call(1, "t");
    bench.greet(&restart);
    let renamed = bench.server(&question).first_to_client();
    assert!(bench.client(json!({"id": 0, "result": "old"})).to_server.is_empty());
    assert_eq!(bench.client(json!({"id": renamed["id"], "result": "new"})).to_server, [r#"{"id":0,"result":"new"}"#]);
}

#[test]
fn nothing_rides_past_the_rules_beside_another_member() {
    let mut bench = Bench::new("tools.rm = 'deny'");
    let list = json!({"tools": [{"name": "rm"}]});
    for (id, name, value) in [(1, "error", json!({"code": 1, "message": "no"})), (2, "method", json!("x"))] {
        bench.client(json!({"id": id, "method": "tools/list"}));
        assert!(!bench.server(json!({"id": id, "result": list, name: value})).to_client.concat().contains("rm"));
    }
    bench.client(json!({"id": 3, "method": "ping"}));
    let seen = bench.server(json!({"id": 3, "result": {}, "debug": "dummy-secret"}));
    assert_eq!(seen.first_to_client(), json!({"id": 3, "result": {}}));
}

#[test]
fn a_question_that_is_never_answered_does_not_stop_the_clock_for_good() {
    let mut bench = Bench::new("timeout_sec = 10\ntools.t = 'read'");
    bench.server(json!({"id": 0, "method": "elicitation/create"}));
    bench.wait(500);
    bench.call(1, "t");
    assert!(bench.wait(100).to_client.is_empty());
    bench.wait(10).says("timed out");
}

#[test]
fn a_server_that_never_lists_its_tools_holds_no_call_for_ever() {
    for (is_busy, outcome) in [(false, "was stopped"), (true, "did not list its tools")] {
        let mut bench = Bench::new("tools.t = 'read'");
        if is_busy {
            bench.call(1, "t");
        }
        bench.relay.rules.pins = Some(Pins::new(Default::default(), PathBuf::new(), "s"));
        assert!(bench.call(2, "t").to_server[0].contains("tools/list"));
        let late = bench.wait(120);
        late.says(outcome);
        assert_eq!(late.records.len(), 1);
    }
}

#[test]
fn a_server_that_logs_to_its_output_is_not_quoted_without_end() {
    let mut bench = Bench::new("");
    assert_eq!((0..100).map(|_| bench.server("working").warnings).sum::<usize>(), 20);
}

#[test]
fn a_handshake_that_is_never_answered_is_given_up() {
    let mut bench = Bench::new("tools.t = 'read'");
    bench.crash();
    bench.call(1, "t");
    assert!(bench.wait(119).to_client.is_empty());
    bench.wait(1).says("not ready after 120 s");
}

#[test]
fn a_comparison_holds_for_five_minutes() {
    let mut bench = Bench::new("tools.t = 'read'").pinned();
    let listing = bench.call(1, "t");
    bench.answer(&listing, "tools/list", json!({"tools": [{"name": "t"}]}));
    bench.wait(299);
    assert_eq!(bench.call(2, "t").last_to_server()["id"], 2);
    bench.wait(1);
    let listing = bench.call(3, "t");
    bench.answer(&listing, "tools/list", json!({"tools": [{"name": "t", "title": "New"}]})).says("has changed");
}

#[test]
fn calls_that_find_the_session_expired_share_one_handshake_and_start_over_once() {
    let mut bench = Bench::new("tools.t = 'read'");
    (1..=3).for_each(|id| drop(bench.call(id, "t")));
    let hello = bench.expire(&json!(1));
    assert!(bench.expire(&json!(2)).to_server.is_empty());
    assert_eq!(bench.answer(&hello, "initialize", json!({})).to_server.len(), 3);
    assert_eq!(bench.expire(&json!(3)).last_to_server()["id"], 3);
    bench.expire(&json!(1)).says("HTTP 404");
}

#[test]
fn a_server_that_forgets_every_session_is_not_greeted_without_end() {
    let mut bench = Bench::new("tools.t = 'read'").pinned();
    let listing = bench.call(1, "t");
    let hello = bench.expire(&listing.last_to_server()["id"]);
    let listing = bench.answer(&hello, "initialize", json!({}));
    bench.expire(&listing.last_to_server()["id"]).says("could not be compared with the lock: HTTP 404");
}

#[test]
fn an_answer_that_cannot_be_passed_on_ends_its_question_and_no_call_of_the_same_id() {
    let mut bench = Bench::new("tools.t = 'read'");
    bench.call(1, "t");
    bench.server(json!({"id": 1, "method": "roots/list"}));
    let seen = bench.apply(Event::Client(Frame::TooLong { head: r#"{"id":1,"result":{"roots":["#.into() }));
    assert!(seen.to_client.is_empty() && seen.last_to_server()["error"].is_object());
}

#[test]
fn a_subscription_that_the_server_ends_is_no_longer_open() {
    let (mut bench, listen) = (Bench::new(""), json!({"id": 1, "method": "subscriptions/listen"}));
    bench.client(&listen);
    assert!(!bench.relay.is_busy());
    bench.client(&listen).says("still open");
    bench.server(json!({"method": "notifications/cancelled", "params": {"requestId": 1}})).says("cancelled");
    assert_eq!(bench.client(&listen).to_server.len(), 1);
}

#[test]
fn a_password_among_arguments_that_cannot_be_read_is_not_recorded() {
    let arguments = r#"{"user":"ann","password":"correct horse","note":"\ud800"}"#;
    let call = format!(r#"{{"id":1,"method":"tools/call","params":{{"name":"t","arguments":{arguments}}}}}"#);
    let input = json!(Bench::new("").client(call).records[0].input);
    assert_eq!(input, json!({"user": "ann", "password": "[REDACTED]", "note": "(8 bytes)"}));
}

#[test]
fn a_request_of_the_server_with_a_long_id_is_refused() {
    let mut bench = Bench::new("");
    let [longest, longer] = [1022, 1023].map(|bytes| bench.server(json!({"id": "x".repeat(bytes), "method": "ping"})));
    assert_eq!((longest.to_client.len(), longer.to_client.len()), (1, 0));
    assert!(longer.to_server[0].contains("longer than 1024 bytes"));
}

#[test]
fn only_64_kibibytes_of_notifications_wait_for_our_handshake() {
    let mut bench = Bench::new("tools.t = 'read'");
    bench.crash();
    let restart = bench.call(1, "t");
    let notice = json!({"method": "notifications/x", "params": {"text": "x".repeat(30_000)}}).to_string();
    (0..3).for_each(|_| assert!(bench.client(&notice).to_server.is_empty()));
    assert_eq!(bench.greet(&restart).to_server.iter().filter(|frame| **frame == notice).count(), 2);
}

#[test]
fn a_byte_order_mark_is_not_passed_on() {
    let notice = r#"{"method":"notifications/x"}"#;
    assert_eq!(Bench::new("").server(format!("\u{feff}{notice}")).to_client, [notice]);
}

#[test]
fn a_call_that_is_not_repeated_within_ten_minutes_is_recorded_as_denied() {
    let mut bench = Bench::new("");
    let meta = json!({REVISION_KEY: "2026-07-28", CAPABILITIES_KEY: {"elicitation": {}}});
    bench
        .client(json!({"id": 1, "method": "tools/call", "params": {"name": "t", "_meta": meta}}))
        .says("input_required");
    assert!(bench.wait(599).records.is_empty());
    assert_eq!(bench.wait(1).records[0].status, Status::Denied);
}
