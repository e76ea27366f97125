//! `log` on a month's trail and on ten times that, beside `cat` of the same files.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;
use testkit::World;

use crate::measure::{BINARY, compare, time};

const DAYS: usize = 25;
const CALLS_A_THREAD: usize = 40;

pub fn run() {
    for (calls, rounds) in [(20_000, 7), (200_000, 3)] {
        let world = World::new();
        let files: Vec<_> = (0..DAYS).map(|day| write_day(&world, day, calls / DAYS)).collect();
        let megabytes = files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum::<u64>() >> 20;
        let thread = thread_id(calls / 2);
        let views: [&[&str]; 8] = [
            &[],
            &["--last", "100000"],
            &["--server", "server-3", "--status", "denied"],
            &["--tool", "never_called"],
            &["--since", "2027-01-25", "--json"],
            &["--json"],
            &["stats"],
            &["replay", &thread],
        ];
        let names = views.map(|view| format!("log {:.39}", view.join(" ")));
        let world = &world;
        let mut runs = views.map(|view| move || finish(world.command(BINARY).arg("log").args(view)));
        let mut cat = || finish(world.command("cat").args(&files));
        let mut contenders: Vec<(&str, &mut dyn FnMut() -> Duration)> = vec![("cat", &mut cat)];
        contenders.extend(names.iter().zip(&mut runs).map(|(name, run)| (name.as_str(), run as _)));
        compare(&format!("{calls} calls, {megabytes} MB"), rounds, &mut contenders);
    }
}

/// Reads the output through a pipe, as `jq` or a pager would.
fn finish(command: &mut Command) -> Duration {
    time(|| {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("it starts");
        std::io::copy(&mut child.stdout.take().expect("it is piped"), &mut std::io::sink()).expect("it writes");
        assert!(child.wait().expect("it ends").success());
    })
}

fn thread_id(call: usize) -> String {
    format!("01a2d6eb-{:04x}-7000-8000-5f2c9e41b7d3", call / CALLS_A_THREAD)
}

fn write_day(world: &World, day: usize, calls: usize) -> std::path::PathBuf {
    let date = format!("2027-01-{:02}", day + 1);
    let path = world.write(&format!("home/.codex-link/audit/{date}.000.jsonl"), "");
    let mut file = BufWriter::new(File::create(&path).expect("it can be written"));
    for call in day * calls..(day + 1) * calls {
        let status = ["denied", "error"].get(call % 23).copied().unwrap_or("success");
        let record = json!({
            "v": 1, "timestamp": format!("{date}T09:{:02}:{:02}.000Z", call / 60 % 60, call % 60),
            "threadId": thread_id(call), "turnId": thread_id(call * 8),
            "server": format!("server-{}", call % 7), "serverVersion": "1.4.0", "tool": format!("get_{}", call % 31),
            "tier": "read", "decision": "allow", "rule": "get_*",
            "input": {"query": format!("project = OPS and text ~ \"login {call}\""), "fields": ["title", "state"], "limit": 20},
            "summary": "Fix the token refresh on the login page. ".repeat(3), "status": status,
            "itemCount": call % 20, "tokens": call * 37 % 9000, "durationMs": call * 13 % 2000,
        });
        writeln!(file, "{record}").expect("there is room");
    }
    path
}
