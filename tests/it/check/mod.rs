//! `codex-link check`, held against real Codex and against what a user must be told.

mod agreement;
mod causes;
mod cost;
mod faults;
mod layers;
mod limits;
mod logins;
mod output;
mod real_servers;
mod rule_list;

use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};
use testkit::{World, scripted_server};

use crate::support::BINARY;

/// Makes Codex wait for every server, so that a loaded machine changes no verdict.
const WAIT_FOR_ALL: &str = "mcp_optional_startup_grace_ms = 0\n";

fn configure(world: &World, servers: &str) {
    world.write("home/.codex/config.toml", format!("{WAIT_FOR_ALL}{}\n{servers}", world.base_config()));
}

/// An entry for the scripted server. The script is in a file, so that its secrets are not in the config.
fn entry(world: &World, name: &str, script: &Value) -> String {
    let file = world.write(&format!("scripts/{name}.json"), script.to_string());
    format!("[mcp_servers.{}]\ncommand = {}\nargs = [{}]\n", json!(name), json!(scripted_server()), json!(file))
}

/// An entry that runs `script` in a shell, with the scripted server as `$0`.
fn shell_entry(name: &str, script: &str) -> String {
    format!("[mcp_servers.{name}]\ncommand = \"sh\"\nargs = {}\n", json!(["-c", script, scripted_server()]))
}

/// Real Codex, but for the command that has `word` among its arguments, which runs `instead`.
fn codex_but(world: &World, word: &str, instead: &str) -> PathBuf {
    let real = json!(testkit::codex().program);
    let text = format!("case \" $* \" in *' {word} '*) {instead};; esac\nexec {real} \"$@\"");
    world.script("stand-in", &text)
}

fn check(world: &World) -> Command {
    let mut command = world.command(BINARY);
    command.arg("check");
    command
}

/// Runs one turn of real Codex on the scripted model.
fn codex_turn(world: &World) -> Command {
    let mut command = world.command(&testkit::codex().program);
    command.args(["exec", "--skip-git-repo-check", "go"]);
    command
}

/// The MCP namespaces that the last request declared in full.
fn namespaces(world: &World) -> Vec<Value> {
    let tools = world.model.requests().pop().and_then(|request| request.body["tools"].as_array().cloned());
    tools
        .into_iter()
        .flatten()
        .filter(|tool| tool["name"].as_str().is_some_and(|name| name.starts_with("mcp__")))
        .collect()
}

struct Report {
    json: Value,
    status: i32,
}

impl Report {
    #[track_caller]
    fn of(command: &mut Command) -> Self {
        let output = command.arg("--json").output().unwrap();
        let json = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
        Self { json, status: output.status.code().unwrap() }
    }

    fn servers(&self) -> &[Value] {
        self.json["servers"].as_array().unwrap()
    }

    #[track_caller]
    fn server(&self, name: &str) -> &Value {
        self.servers()
            .iter()
            .find(|server| server["name"] == name)
            .unwrap_or_else(|| panic!("no `{name}`: {:#}", self.json))
    }

    fn tools(&self, server: &str) -> Vec<&str> {
        self.server(server)["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
    }

    fn findings(&self) -> &[Value] {
        self.json["findings"].as_array().unwrap()
    }

    fn has(&self, rule: &str, words: &str) -> bool {
        self.findings()
            .iter()
            .any(|finding| finding["rule"] == rule && finding.to_string().replace("\\\"", "\"").contains(words))
    }

    #[track_caller]
    fn finding(&self, server: &str, rule: &str) -> &Value {
        let found = self.findings().iter().find(|finding| finding["server"] == server && finding["rule"] == rule);
        found.unwrap_or_else(|| panic!("no {rule} for `{server}`: {:#}", self.json))
    }

    /// One finding about `server` must hold all of `words`.
    #[track_caller]
    fn says(&self, server: &str, rule: &str, words: &[&str]) {
        let text = self.finding(server, rule).to_string().replace("\\\"", "\"");
        assert!(words.iter().all(|word| text.contains(word)), "not all of {words:?} in {text}");
    }

    #[track_caller]
    fn expect(&self, rule: &str, words: &str) {
        assert!(self.has(rule, words), "no {rule} with {words:?}: {:#}", self.json);
    }
}

/// Codex spends most of a run asleep, so several cases share the wait. Each returns its complaint, if it has one.
fn side_by_side<T: Send>(cases: Vec<T>, run: impl Fn(T) -> Option<String> + Sync) {
    let (cases, complaints) = (Mutex::new(cases.into_iter()), Mutex::new(Vec::new()));
    let next = || cases.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                std::iter::from_fn(next)
                    .filter_map(&run)
                    .for_each(|complaint| complaints.lock().unwrap().push(complaint))
            });
        }
    });
    let complaints = complaints.into_inner().unwrap();
    assert!(complaints.is_empty(), "{}", complaints.join("\n\n"));
}
