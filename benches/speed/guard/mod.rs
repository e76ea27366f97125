//! `guard`, always with a policy, a lock, masking and the audit trail on.

mod calls;
mod soak;
mod wire;

use std::process::Command;

pub use calls::{budget, http, stdio};
use serde_json::{Value, json};
pub use soak::soak;
use testkit::{HttpServer, World, scripted_server};

use crate::measure::BINARY;

/// A locked server `s` of 50 tools, and its policy.
struct Guarded {
    world: World,
    /// The command line of a stdio server.
    program: Vec<String>,
    http: Option<HttpServer>,
}

impl Guarded {
    /// `http` is that of the server's script, for one that is reached that way.
    fn new(settings: &str, http: Option<Value>) -> Self {
        let world = World::new();
        let tools: Vec<_> = (1..50).map(|number| format!("get_{number}")).chain(["echo".to_owned()]).collect();
        let script = world.write("script.json", json!({"tools": tools}).to_string());
        let program = [scripted_server(), &script].map(|path| path.display().to_string()).to_vec();
        let http = http.map(|http| HttpServer::start(json!({"tools": tools, "http": http})));
        world.configure(&match &http {
            Some(server) => format!("mcp_servers.s.url = '{}'", server.url),
            None => format!("mcp_servers.s = {{ command = {}, args = [{}] }}", json!(program[0]), json!(program[1])),
        });
        assert!(world.command(BINARY).args(["lock", "s"]).output().expect("it starts").status.success());
        let tools = "'get_*' = 'read'\necho = { tier = 'read', deny_if = { sql = '(?i)\\b(drop|delete)\\b' } }";
        let policy = format!("[servers.s]\ntimeout_sec = 120\n{settings}\n[servers.s.tools]\n{tools}");
        world.write("home/.codex/codex-link.toml", policy);
        Self { world, program, http }
    }

    fn server(&self) -> Command {
        let mut command = self.world.command(&self.program[0]);
        command.args(&self.program[1..]);
        command
    }

    fn guard(&self) -> Command {
        let mut command = self.world.command(BINARY);
        command.env("SERVICE_TOKEN", "dummy-token");
        command.args(["guard", "--name", "s", "--policy", "home/.codex/codex-link.toml"]);
        match &self.http {
            Some(server) => command.args(["--url", &server.url]),
            None => command.arg("--").args(&self.program),
        };
        command
    }
}
