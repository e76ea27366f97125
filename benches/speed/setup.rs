//! The commands that edit a config or print a script, beside the least that each has to do.
#![expect(clippy::unwrap_used, reason = "a broken fixture should stop the benchmark at once")]

use std::time::Duration;

use serde_json::json;
use testkit::{Client, World, scripted_entry};

use crate::measure::{BINARY, compare, time};

pub fn run() {
    for scale in [1, 10] {
        wrapping(4 * scale);
        installing(50 * scale);
        small_commands(5 * scale);
    }
}

fn command(world: &World, line: &str) -> Duration {
    time(|| {
        let output = world.command(BINARY).args(line.split(' ')).output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
    })
}

/// Times one of a command and its reverse.
fn either(world: &World, lines: [&str; 2], which: usize) -> Duration {
    lines.map(|line| command(world, line))[which]
}

fn wrapping(count: usize) {
    let world = World::new();
    let tools = json!({"tools": Vec::from_iter((0..15).map(|number| format!("get_item_{number}")))});
    let names = Vec::from_iter((0..count).map(|number| format!("server{number}")));
    let entries = names.iter().map(|name| format!("[mcp_servers.{name}]\n{}", scripted_entry(&tools)));
    world.append_to_config(&String::from_iter(entries));
    let [wrap, unwrap] = ["wrap", "unwrap"].map(|verb| format!("{verb} {}", names.join(" ")));
    let afresh = |which| {
        for file in ["toml", "lock"] {
            let _ = std::fs::remove_file(world.path(&format!("home/.codex/codex-link.{file}")));
        }
        either(&world, [&wrap, &unwrap], which)
    };
    compare(
        &format!("{count} servers of 15 tools"),
        3,
        &mut [
            ("check --no-cost, which also starts them", &mut || command(&world, "check --no-cost")),
            ("wrap", &mut || afresh(0)),
            ("unwrap", &mut || afresh(1)),
        ],
    );
}

fn installing(projects: usize) {
    let world = World::new();
    let history =
        vec![json!({"display": "Explain why the second test fails after the rename", "pastedContents": {}}); 40];
    let project = |number| (format!("/src/project{number}"), json!({"allowedTools": [], "history": history}));
    let config = format!("{:#}", json!({"projects": serde_json::Map::from_iter((0..projects).map(project))}));
    world.write("home/.claude.json", &config);
    let lines = ["install claude-code", "uninstall claude-code"];
    let ping = || drop(Client::connect(world.command(BINARY).arg("serve")).call("ping", json!({})).ok());
    compare(
        &format!("A client's config of {} KB", config.len() / 1000),
        5,
        &mut [
            ("start `serve`, ping and stop it", &mut || time(ping)),
            ("install", &mut || either(&world, lines, 0)),
            ("uninstall", &mut || either(&world, lines, 1)),
        ],
    );
}

fn small_commands(tokens: usize) {
    let world = World::new();
    (0..tokens).for_each(|number| _ = command(&world, &format!("token add token{number}")));
    let lines = ["token add new", "token remove new"];
    compare(
        &format!("With {tokens} tokens"),
        15,
        &mut [
            ("--version", &mut || command(&world, "--version")),
            ("completions bash", &mut || command(&world, "completions bash")),
            ("token list", &mut || command(&world, "token list")),
            ("token add", &mut || either(&world, lines, 0)),
            ("token remove", &mut || either(&world, lines, 1)),
        ],
    );
}
