//! `check` and `lock` beside their floor: the servers' own start, side by side, with a client that does nothing else.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use testkit::{Client, HttpServer, OLD_REVISION, World, scripted_server};

use crate::measure::{BINARY, compare, time};

const TOOLS_PER_SERVER: usize = 20;
/// A usual setup, and ten times that.
const SERVER_COUNTS: [usize; 2] = [5, 50];

pub fn run() {
    for count in SERVER_COUNTS {
        over_stdio(count, 0);
        over_stdio(count, 500);
        over_http(count);
    }
    for count in [200, 2000, 20_000] {
        pricing(count);
    }
}

/// `lock` for the first time and with nothing to change, and what a lock costs `check`.
pub fn lock() {
    for count in SERVER_COUNTS {
        let world = World::new();
        let scripts = configure_stdio(&world, count, 0);
        let mut first = || {
            let _ = std::fs::remove_file(world.path("home/.codex/codex-link.lock"));
            finish(&mut ours(&world, &["lock"]))
        };
        first();
        compare(
            &format!("Locking {count} servers of {TOOLS_PER_SERVER} tools"),
            7,
            &mut [
                ("the servers alone", &mut || side_by_side(&scripts, list_over_stdio)),
                ("lock, the first time", &mut first),
                ("lock, unchanged", &mut || finish(&mut ours(&world, &["lock"]))),
                ("check --no-cost, against the lock", &mut || finish(&mut ours(&world, &["check", "--no-cost"]))),
            ],
        );
    }
}

fn over_stdio(count: usize, delay_ms: u64) {
    let world = World::new();
    let scripts = configure_stdio(&world, count, delay_ms);
    let title = format!("{count} stdio servers of {TOOLS_PER_SERVER} tools that take {delay_ms} ms to start");
    compare_checks(&title, &world, &mut || side_by_side(&scripts, list_over_stdio));
}

fn over_http(count: usize) {
    let world = World::new();
    let servers: Vec<_> = (0..count).map(|index| HttpServer::start(script(index, 0))).collect();
    let entry = |(index, server): (usize, &HttpServer)| format!("[mcp_servers.s{index}]\nurl = '{}'\n", server.url);
    world.configure(&servers.iter().enumerate().map(entry).collect::<String>());
    let title = format!("{count} HTTP servers of {TOOLS_PER_SERVER} tools");
    compare_checks(&title, &world, &mut || side_by_side(&servers, list_over_http));
}

fn compare_checks(title: &str, world: &World, floor: &mut dyn FnMut() -> Duration) {
    let launcher = &testkit::codex().launcher;
    compare(
        title,
        5,
        &mut [
            ("the servers alone", floor),
            ("check --no-cost", &mut || finish(&mut ours(world, &["check", "--no-cost"]))),
            ("check", &mut || finish(&mut ours(world, &["check"]))),
            ("check --json", &mut || finish(&mut ours(world, &["check", "--json"]))),
            ("check, Codex behind npm's launcher", &mut || {
                finish(ours(world, &["check"]).env("CODEX_CLI_PATH", launcher))
            }),
        ],
    );
}

fn pricing(count: usize) {
    let world = World::new();
    let file =
        world.write("tools.json", json!({"instructions": "Keeps the records.", "tools": tools(0..count)}).to_string());
    let check = |flag: &str| finish(ours(&world, &["check", "--json", flag, "--catalog"]).arg(&file));
    compare(
        &format!("{count} saved tools"),
        3,
        &mut [("check --no-cost", &mut || check("--no-cost")), ("check", &mut || check("--model=gpt-5.6-sol"))],
    );
}

fn configure_stdio(world: &World, count: usize, delay_ms: u64) -> Vec<PathBuf> {
    let write = |index| world.write(&format!("server-{index}.json"), script(index, delay_ms).to_string());
    let scripts: Vec<_> = (0..count).map(write).collect();
    let entry = |(index, script)| {
        format!("[mcp_servers.s{index}]\ncommand = {}\nargs = [{}]\n", json!(scripted_server()), json!(script))
    };
    world.configure(&scripts.iter().enumerate().map(entry).collect::<String>());
    scripts
}

fn side_by_side<T: Sync>(servers: &[T], list: impl Fn(&T) + Sync) -> Duration {
    time(|| std::thread::scope(|scope| servers.iter().for_each(|server| drop(scope.spawn(|| list(server))))))
}

fn list_over_stdio(script: &PathBuf) {
    Client::connect(Command::new(scripted_server()).arg(script)).request("tools/list", json!({}));
}

fn list_over_http(server: &HttpServer) {
    for message in [
        json!({"id": 0, "method": "initialize", "params": {"protocolVersion": OLD_REVISION}}),
        json!({"method": "notifications/initialized"}),
        json!({"id": 1, "method": "tools/list"}),
    ] {
        let mut stream = TcpStream::connect(server.at("").trim_start_matches("http://")).expect("the server listens");
        let (body, mut reply) = (message.to_string(), String::new());
        let request =
            format!("POST /mcp HTTP/1.1\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut reply)).expect("it answers");
        assert!(reply.starts_with("HTTP/1.1 2"));
    }
}

fn script(index: usize, delay_ms: u64) -> Value {
    json!({"delayMs": delay_ms, "tools": tools(index * TOOLS_PER_SERVER..(index + 1) * TOOLS_PER_SERVER)})
}

fn ours(world: &World, arguments: &[&str]) -> Command {
    let mut command = world.command(BINARY);
    command.args(arguments);
    command
}

/// About 200 tokens each, as real tools are.
fn tools(numbers: std::ops::Range<usize>) -> Vec<Value> {
    let tool = |number| {
        let property = |field: &str| {
            (
                field.to_owned(),
                json!({"type": "string", "description": format!("The {field} to record for entry {number}, as the ledger spells it")}),
            )
        };
        json!({
            "name": format!("record_{number}"),
            "description": format!("Records entry {number} in ledger {}, and returns its new state with the time of the change.", number % 97),
            "inputSchema": {"type": "object", "properties": Value::from_iter(["owner", "title", "amount", "currency", "note"].map(property))},
        })
    };
    numbers.map(tool).collect()
}

fn finish(command: &mut Command) -> Duration {
    time(|| assert!(command.output().expect("codex-link runs").status.success()))
}
