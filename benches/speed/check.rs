//! `check` beside its floor: the servers' own start, side by side, with a client that does nothing else.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use testkit::{Client, World, scripted_server};

use crate::measure::{BINARY, compare, time};

pub fn run() {
    for (count, delay_ms) in [(1, 0), (1, 500), (50, 0), (50, 500)] {
        servers(count, delay_ms);
    }
    for count in [200, 2000, 20_000] {
        pricing(count);
    }
}

fn servers(count: usize, delay_ms: u64) {
    let world = World::new();
    let scripts: Vec<_> = (0..count)
        .map(|index| {
            let script = json!({"delayMs": delay_ms, "tools": tools(index * 10..index * 10 + 10)});
            world.write(&format!("server-{index}.json"), script.to_string())
        })
        .collect();
    let entry = |(index, script)| {
        format!("[mcp_servers.s{index}]\ncommand = {}\nargs = [{}]\n", json!(scripted_server()), json!(script))
    };
    world.configure(&scripts.iter().enumerate().map(entry).collect::<String>());
    let mut floor = || {
        time(|| {
            std::thread::scope(|scope| {
                let list = |script| {
                    Client::connect(Command::new(scripted_server()).arg(script)).request("tools/list", json!({}))
                };
                scripts.iter().for_each(|script| drop(scope.spawn(move || list(script))));
            });
        })
    };
    let launcher = &testkit::codex().launcher;
    compare(
        &format!("{count} server(s) of 10 tools that take {delay_ms} ms to start"),
        7,
        &mut [
            ("the servers alone", &mut floor),
            ("check --no-cost", &mut || finish(world.command(BINARY).args(["check", "--no-cost"]))),
            ("check", &mut || finish(world.command(BINARY).arg("check"))),
            ("check, Codex behind npm's launcher", &mut || {
                finish(world.command(BINARY).arg("check").env("CODEX_CLI_PATH", launcher))
            }),
        ],
    );
}

fn pricing(count: usize) {
    let world = World::new();
    let file =
        world.write("tools.json", json!({"instructions": "Keeps the records.", "tools": tools(0..count)}).to_string());
    let check = |flag: &str| finish(world.command(BINARY).args(["check", "--json", flag, "--catalog"]).arg(&file));
    compare(
        &format!("{count} saved tools"),
        5,
        &mut [("check --no-cost", &mut || check("--no-cost")), ("check", &mut || check("--model=gpt-5.6-sol"))],
    );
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
