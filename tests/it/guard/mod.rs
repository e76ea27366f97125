//! `guard` between a client and the scripted server.

mod codex;
mod faults;
mod http;
mod kills;
mod limits;
mod login;
mod pinning;
mod rules;
mod trail;

use std::process::Command;

use codex_link::catalog::{Catalog, Lock};
use codex_link::text::Redactor;
use serde_json::{Value, json};
use testkit::{Client, HttpServer, NEW_REVISION, World, scripted_log, scripted_server, wait_until};

use crate::support::BINARY;

const ALLOW_ALL: &str = "tools.'*' = 'allow'";

/// A user with a policy for the server `s`, whose script is a file that a test can change.
pub struct Setup {
    pub world: World,
}

impl Setup {
    pub fn new(settings: &str, script: Value) -> Self {
        let setup = Self { world: World::new() };
        setup.world.write("project/codex-link.toml", format!("[servers.s]\n{settings}"));
        setup.script(script);
        setup
    }

    pub fn script(&self, mut script: Value) {
        script["log"] = json!(self.world.path("server.log"));
        self.world.write("script.json", script.to_string());
    }

    /// `guard`, before the arguments that name its server.
    pub fn bare(&self) -> Command {
        let mut command = self.world.command(BINARY);
        command.args(["guard", "--name", "s", "--policy", "codex-link.toml"]);
        command
    }

    pub fn guard(&self) -> Command {
        let mut command = self.bare();
        command.arg("--").arg(scripted_server()).arg(self.world.path("script.json"));
        command
    }

    /// A server that writes to the same log.
    fn http_server(&self, mut script: Value, http: Value) -> HttpServer {
        (script["log"], script["http"]) = (json!(self.world.path("server.log")), http);
        HttpServer::start(script)
    }

    fn guard_of(&self, server: &HttpServer) -> Command {
        let mut command = self.bare();
        command.args(["--url", &server.url]);
        command
    }

    pub fn connect(&self) -> Client {
        Client::connect(&mut self.guard())
    }

    /// The messages of this method that have reached the server.
    pub fn received(&self, method: &str) -> Vec<Value> {
        scripted_log(&self.world.path("server.log")).into_iter().filter(|entry| entry["method"] == method).collect()
    }

    #[track_caller]
    fn await_message(&self, method: &str) {
        wait_until(method, || !self.received(method).is_empty());
    }

    pub fn trail(&self, field: &str) -> Value {
        trail(&self.world).iter().map(|record| record[field].clone()).collect()
    }
}

pub fn trail(world: &World) -> Vec<Value> {
    records(world.command(BINARY))
}

fn records(mut binary: Command) -> Vec<Value> {
    let output = binary.args(["log", "--json"]).output().unwrap();
    String::from_utf8(output.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn tool(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "inputSchema": {"type": "object"}})
}

fn lock(setup: &Setup, revision: &str, tools: &[Value]) {
    let mut greeting = json!({"serverInfo": {"name": "s", "version": "1"}, "instructions": "Reviewed."});
    if revision != NEW_REVISION {
        greeting["protocolVersion"] = revision.into();
    }
    let tools = tools.iter().map(|tool| tool.clone().try_into().unwrap()).collect();
    let mut lock = Lock::default();
    lock.record(&Catalog::new("s", &greeting, tools), &Redactor::off());
    lock.write(&setup.world.path("project/codex-link.lock")).unwrap();
}

fn answer(approve: bool) -> Value {
    json!({"action": "accept", "content": {"approve": approve}})
}

pub fn tool_names(client: &mut Client) -> Vec<String> {
    let list = client.request("tools/list", json!({}));
    list["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}
