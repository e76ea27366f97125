//! `log`, on a trail with known contents and on one that is still growing.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};
use testkit::World;

use crate::guard::Setup;
use crate::support::{BINARY, complaint};

fn world_with_trail() -> World {
    let world = World::new();
    let call = |second: u32, thread: &str, tool: &str, status: &str, extra: Value| {
        let mut record = json!({"v": 1, "timestamp": format!("2027-01-02T09:30:{second:02}.000Z"), "threadId": thread,
            "server": "tracker", "tool": tool, "decision": "allow", "rule": "*", "status": status, "durationMs": second * 100});
        record.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        format!("{record}\n")
    };
    let lines = [
        call(5, "t-1", "search", "success", json!({"itemCount": 0, "tokens": 3, "input": {"q": "x"}, "later": true})),
        call(
            1,
            "t-1",
            "search",
            "success",
            json!({"tokens": 30_000, "summary": "\u{1b}[2Jtwo\nlines", "turnId": "u-1"}),
        ),
        "{\"v\":1,\"time\n".to_owned(),
        call(9, "t-2", "get", "timeout", json!({})),
        call(12, "t-2", "delete", "denied", json!({"decision": "deny"})),
        "{\"v\":1,\"time".to_owned(),
    ];
    world.write("home/.codex-link/audit/2027-01-02.000.jsonl", lines.concat());
    world
}

fn log(world: &World, arguments: &[&str]) -> String {
    let output = world.command(BINARY).env("TZ", "UTC0").arg("log").args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn filters_choose_records_and_json_gives_them_whole() {
    let world = world_with_trail();
    for (filter, count) in [
        (&[][..], 4),
        (&["--server", "other"], 0),
        (&["--tool", "search", "--last", "1"], 1),
        (&["--thread", "t-2"], 2),
        (&["--status", "timeout,denied"], 2),
        (&["--since", "2027-01-02T09:30:05", "--until", "2027-01-02T10:30:10+01:00"], 2),
        (&["--since", "2027-01-03"], 0),
        (&["--since", "9000d"], 4),
    ] {
        assert_eq!(log(&world, filter).lines().count(), count, "{filter:?}");
    }
    assert!(log(&world, &["--json"]).lines().next().unwrap().ends_with(r#""later":true}"#));
    assert!(complaint(world.command(BINARY).args(["log", "--since", "soon"])).contains("such as 2h"));
}

#[test]
fn replay_and_stats_read_well() {
    let world = world_with_trail();
    let views = [&[][..], &["replay", "t-1"], &["stats"]].map(|view| log(&world, view)).join("\n");
    insta::assert_snapshot!(views);
    assert!(complaint(world.command(BINARY).args(["log", "replay", "t-"])).contains("2 threads start with"));
    let stats: Value = serde_json::from_str(&log(&world, &["stats", "--json"])).unwrap();
    assert_eq!(stats["servers"][0]["maxResultTokens"], 10_000);
}

#[test]
fn follow_prints_a_call_that_ends_later() {
    let setup = Setup::new("tools.'*' = 'read'", json!({}));
    let mut client = setup.connect();
    client.call("first", json!({})).ok();
    let mut follower = setup.world.command(BINARY).args(["log", "--follow"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = lines.next();
    client.call("second", json!({})).ok();
    let second = lines.next();
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert!(first.unwrap().contains("s.first") && second.unwrap().contains("s.second"));
}
