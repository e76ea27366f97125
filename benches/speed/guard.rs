//! What `guard` adds to a call, with a policy, a lock, masking and the audit trail on, beside a proxy that guards nothing.
//!
//! The peer is installed from PyPI under `target/`, so this section needs `python3`.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use testkit::{World, descendants, scripted_server, target_folder};

use crate::measure::{BINARY, compare, median, time};

const PEER: &str = "mcp-compressor==0.38.2";
const POLICY: &str = "[servers.s]\nmax_result_tokens = 250000\ntimeout_sec = 120\n[servers.s.tools]\n'get_*' = 'read'\n\
                      echo = { tier = 'read', deny_if = { sql = '(?i)\\b(drop|delete)\\b' } }";
/// Calls in a row to one contender, since an agent's calls do not alternate between proxies.
const BURST: usize = 20;

/// A client that parses nothing, so that its own time hides nothing.
struct Wire {
    child: Child,
    output: BufReader<ChildStdout>,
    sent: u64,
}

impl Wire {
    fn open(command: &mut Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("it starts");
        let output = BufReader::with_capacity(1 << 16, child.stdout.take().expect("it is piped"));
        let mut wire = Self { child, output, sent: 0 };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
        wire.request("initialize", &hello.to_string());
        wire.write("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
        assert!(wire.request("tools/list", "{}").0.contains("echo"));
        wire
    }

    fn write(&mut self, line: &str) {
        self.child.stdin.as_mut().expect("it is piped").write_all(line.as_bytes()).expect("it reads");
    }

    fn request(&mut self, method: &str, params: &str) -> (String, Duration) {
        self.sent += 1;
        let line =
            format!("{{\"jsonrpc\":\"2.0\",\"id\":{},\"method\":\"{method}\",\"params\":{params}}}\n", self.sent);
        let mut answer = String::with_capacity(line.len() * 2);
        let took = time(|| {
            self.write(&line);
            self.output.read_line(&mut answer).expect("it answers")
        });
        (answer, took)
    }

    /// Each answer must hold `expected`, so a refusal cannot pass for speed.
    fn burst(&mut self, params: &str, expected: &str) -> Duration {
        let call = |_| {
            let (answer, took) = self.request("tools/call", params);
            assert!(answer.contains(expected), "{answer:.400}");
            took
        };
        median((0..BURST).map(call).collect())
    }

    /// A field of Linux's `/proc/ID/status`, summed over the proxy and its helpers, without the server.
    fn megabytes(&self, field: &str) -> f64 {
        let helpers = descendants(self.child.id()).into_iter();
        let helpers = helpers.filter(|process| !process.command.starts_with(&*scripted_server().to_string_lossy()));
        let kib = |id: u32| {
            let status = std::fs::read_to_string(format!("/proc/{id}/status")).ok()?;
            status.split_once(field)?.1.split_whitespace().next()?.parse::<f64>().ok()
        };
        helpers.map(|process| process.id).chain([self.child.id()]).filter_map(kib).sum::<f64>() / 1024.0
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}

pub fn run() {
    let world = World::new();
    let tools: Vec<_> = (1..50).map(|number| format!("get_{number}")).chain(["echo".to_owned()]).collect();
    let script = world.write("script.json", json!({"tools": tools}).to_string());
    world.configure(&format!(
        "mcp_servers.s = {{ command = {}, args = [{}] }}",
        json!(scripted_server()),
        json!(script)
    ));
    assert!(world.command(BINARY).args(["lock", "s"]).output().expect("it starts").status.success());
    let policy = world.write("home/.codex/codex-link.toml", POLICY);

    let mut commands = [world.command(scripted_server()), world.command(BINARY), world.command(install_peer())];
    commands[1].env("SERVICE_TOKEN", "dummy-token").args(["guard", "--name", "s", "--policy"]).arg(policy);
    commands[1..].iter_mut().for_each(|proxy| _ = proxy.arg("--").arg(scripted_server()));
    commands.iter_mut().for_each(|command| _ = command.arg(&script));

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

    let [mut direct, mut guard, mut peer] = commands.each_mut().map(Wire::open);
    let row =
        |id| json!({"id": id, "title": "Fix the token refresh on the login page", "url": "https://example.com/t"});
    let rows = (0..4000).map(row).collect::<Value>().to_string();
    let prose = include_str!("../../LICENSE").repeat(3);
    for (title, text, rounds) in [
        ("A short call", "hello", 100),
        ("32 KiB of prose, there and back", &prose[..32 << 10], 40),
        ("32 KiB of JSON as text, there and back", &rows[..32 << 10], 40),
        ("320 KiB of JSON as text, there and back", &rows[..320 << 10], 8),
    ] {
        let arguments = json!({"text": format!("{text} the end")});
        let plain = json!({"name": "echo", "arguments": arguments}).to_string();
        let wrapped =
            json!({"name": "server_invoke_tool", "arguments": {"tool_name": "echo", "tool_input": arguments}})
                .to_string();
        let times = compare(
            title,
            rounds,
            &mut [
                ("the server alone", &mut || direct.burst(&plain, "the end")),
                ("through guard", &mut || guard.burst(&plain, "the end")),
                (PEER, &mut || peer.burst(&wrapped, "the end")),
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
