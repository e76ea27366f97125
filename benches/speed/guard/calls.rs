//! What `guard` adds to a call, beside a proxy that guards nothing.
//!
//! The peer is installed from PyPI under `target/`, so these sections need `python3`.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use testkit::target_folder;

use super::Guarded;
use super::wire::{Direct, Wire};
use crate::measure::{compare, time};

const PEER: &str = "mcp-compressor==0.38.2";
const LAST_WORDS: &str = "the end";

pub fn stdio() {
    let guarded = Guarded::new("", None);
    let mut commands = [guarded.server(), guarded.guard(), peer(&guarded)];
    let [direct, guard, peer] = &mut commands;
    let start = |command: &mut Command| {
        let mut wire = None;
        time(|| wire = Some(Wire::open(command)))
    };
    compare(
        "From spawn to a list of 50 tools",
        20,
        &mut [
            ("the server alone", &mut || start(direct)),
            ("guard, from its lock", &mut || start(guard)),
            (PEER, &mut || start(peer)),
        ],
    );
    let mut direct = Wire::open(direct);
    beside_the_peer(&guarded, &mut |params| direct.burst(params, LAST_WORDS));
}

pub fn http() {
    for (title, sse) in [("Answers as JSON", false), ("Answers in event streams", true)] {
        println!("\n## {title}");
        let guarded = Guarded::new("", Some(json!({"sse": sse})));
        let direct = Direct::open(&guarded.http.as_ref().expect("it was asked for").url);
        beside_the_peer(&guarded, &mut |params| direct.burst(params, LAST_WORDS));
    }
}

/// Results that are well within a budget, near it, and over it.
pub fn budget() {
    let [free, budgeted] = ["", "max_result_tokens = 10000"].map(|settings| Guarded::new(settings, None));
    let [mut direct, mut unlimited, mut limited] =
        [free.server(), free.guard(), budgeted.guard()].each_mut().map(Wire::open);
    for (title, text, repeat, expected) in [
        ("8 KiB of prose, under 10,000 tokens by its length", &prose()[..8 << 10], 1, "Apache"),
        ("32 KiB of prose, under it by count", &prose()[..32 << 10], 1, "Apache"),
        ("96 KiB of JSON as text, cut", &rows()[..32 << 10], 3, "TRUNCATED"),
        ("960 KiB of JSON as text, cut", &rows()[..32 << 10], 30, "TRUNCATED"),
    ] {
        let params = json!({"name": "echo", "arguments": {"text": text, "repeat": repeat}}).to_string();
        let (first, size) = (limited.call(&params, expected).1, limited.megabytes("VmRSS:"));
        compare(
            title,
            5,
            &mut [
                ("the server alone", &mut || direct.burst(&params, "content")),
                ("through guard", &mut || unlimited.burst(&params, "content")),
                ("through guard, with the budget", &mut || limited.burst(&params, expected)),
            ],
        );
        println!("  the first such call: {first:.1?}, and {size:.1} MB resident after it");
    }
}

fn beside_the_peer(guarded: &Guarded, direct: &mut dyn FnMut(&str) -> Duration) {
    let [mut guard, mut peer] = [guarded.guard(), peer(guarded)].each_mut().map(Wire::open);
    for (title, text, rounds) in [
        ("A short call", "hello", 60),
        ("32 KiB of prose, there and back", &prose()[..32 << 10], 20),
        ("32 KiB of JSON as text, there and back", &rows()[..32 << 10], 20),
        ("320 KiB of JSON as text, there and back", &rows()[..320 << 10], 5),
    ] {
        let arguments = json!({"text": format!("{text} {LAST_WORDS}")});
        let plain = json!({"name": "echo", "arguments": arguments}).to_string();
        let wrapped =
            json!({"name": "server_invoke_tool", "arguments": {"tool_name": "echo", "tool_input": arguments}});
        let wrapped = wrapped.to_string();
        let times = compare(
            title,
            rounds,
            &mut [
                ("the server alone", &mut || direct(&plain)),
                ("through guard", &mut || guard.burst(&plain, LAST_WORDS)),
                (PEER, &mut || peer.burst(&wrapped, LAST_WORDS)),
            ],
        );
        let [ours, theirs] = [1, 2].map(|proxy| times[proxy].saturating_sub(times[0]).as_secs_f64() * 1e6);
        println!("  added: {ours:.0} µs against {theirs:.0} µs, {:.2} of the peer's", ours / theirs);
        for (kind, field) in [("resident", "VmRSS:"), ("of that, not shared", "RssAnon:")] {
            let (ours, theirs) = (guard.megabytes(field), peer.megabytes(field));
            println!("  {kind}: {ours:.1} MB against {theirs:.1} MB, {:.2} of the peer's", ours / theirs);
        }
    }
}

fn prose() -> String {
    include_str!("../../../LICENSE").repeat(3)
}

fn rows() -> String {
    let row =
        |id| json!({"id": id, "title": "Fix the token refresh on the login page", "url": "https://example.com/t"});
    (0..4000).map(row).collect::<Value>().to_string()
}

fn peer(guarded: &Guarded) -> Command {
    let mut command = guarded.world.command(install_peer());
    match &guarded.http {
        // Given a header, it does not look for an OAuth login.
        Some(server) => command.args(["--", &server.url, "-H", "Authorization=Bearer dummy"]),
        None => command.arg("--").args(&guarded.program),
    };
    command
}

fn install_peer() -> PathBuf {
    let folder = target_folder().join("python").join(PEER.replace("==", "-"));
    let program = folder.join("bin/mcp-compressor");
    if !program.exists() {
        assert!(
            Command::new("python3").args(["-m", "venv"]).arg(&folder).status().expect("python3 is installed").success()
        );
        assert!(
            Command::new(folder.join("bin/pip"))
                .args(["install", "--quiet", PEER])
                .status()
                .expect("pip runs")
                .success()
        );
    }
    program
}
