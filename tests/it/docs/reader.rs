//! A reader of the manual, who has the servers and files that its examples name. All of them are on this machine.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use regex::Regex;
use serde_json::{Value, json};
use testkit::{Client, HttpServe, HttpServer, Step, World, scripted_entry, scripted_server};

use crate::support::BINARY;

pub struct Reader {
    world: World,
    /// Stands in for every URL.
    remote: HttpServer,
}

impl Reader {
    pub fn new() -> Self {
        let (world, remote) = (World::new(), HttpServer::start(json!({})));
        let local =
            ["docs", "files", "notes"].map(|name| format!("[mcp_servers.{name}]\n{}", scripted_entry(&json!({}))));
        let hosted = ["tracker", "wiki"].map(|name| format!("[mcp_servers.{name}]\nurl = {:?}\n", remote.url));
        world.configure(&(local.concat() + &hosted.concat()));
        world.write("home/.codex/work.config.toml", "");
        world.write("home/.codex-work/config.toml", world.base_config());
        world.write("project/tools.json", r#"[{"name": "search", "inputSchema": {"type": "object"}}]"#);
        world.write("project/codex-link.toml", "");

        let mut record: Value = serde_json::from_str(include_str!("../../fixtures/formats/audit-1.jsonl")).unwrap();
        let now = jiff::Timestamp::now();
        (record["timestamp"], record["threadId"]) = (json!(now), json!("01a2d6eb-8168-7000-8000-000000000000"));
        world.write(&format!("home/.codex-link/audit/{}.000.jsonl", now.strftime("%F")), format!("{record}\n"));

        for folder in ["bin", "home/src", "srv/work/alice"] {
            std::fs::create_dir_all(world.path(folder)).unwrap();
        }
        symlink(BINARY, world.path("bin/codex-link")).unwrap();
        // Whichever package an example names, the scripted server starts.
        let launchers =
            r#"for name in npx uvx docker; do printf '#!/bin/sh\nexec "%s"\n' "$0" > $name; chmod +x $name; done"#;
        let mut install = world.command("sh");
        assert!(
            install
                .args(["-c", launchers])
                .arg(scripted_server())
                .current_dir(world.path("bin"))
                .status()
                .unwrap()
                .success()
        );
        Self { world, remote }
    }

    /// Runs a command line, which must succeed. One that does not end must come to serve, or to print.
    pub fn types(&self, line: &str) {
        assert!(Regex::new(r"^(\w+=\S+ +)*codex-link ").unwrap().is_match(line), "only `codex-link` is run here");
        let address = Regex::new(r" --http \S+").unwrap();
        let mut command = self.shell(&address.replace(&self.localised(line), ""));
        if address.is_match(line) {
            assert_eq!(HttpServe::start(&mut command).health(), 200);
        } else if Regex::new(r"codex-link (serve|mcp-server|guard)\b").unwrap().is_match(line) {
            assert_serves(&mut command);
        } else if line.contains(" --follow") {
            let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
            let first = BufReader::new(child.stdout.take().unwrap()).lines().next();
            child.kill().and_then(|()| child.wait()).unwrap();
            assert!(first.is_some(), "it printed nothing");
        } else {
            let output = command.output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
        }
    }

    /// Starts each entry of an MCP client's settings.
    pub fn configures_client(&self, settings: &Value) {
        let entries = settings["mcpServers"].as_object().or(settings["servers"].as_object());
        for entry in entries.expect("this is neither a client's settings nor a report of `check`").values() {
            let text = |value: &Value| self.localised(value.as_str().unwrap());
            let mut command = self.command(&text(&entry["command"]));
            command.args(entry["args"].as_array().into_iter().flatten().map(text));
            command.envs(entry["env"].as_object().into_iter().flatten().map(|(name, value)| (name, text(value))));
            assert_serves(&mut command);
        }
    }

    /// `check` must find no mistake in this part of a config.toml.
    pub fn configures_codex(&self, text: &str) {
        let report = self.report_on(&self.localised(text));
        let is_mistake =
            |found: &&Value| found["rule"].as_str().unwrap().starts_with("config/") && found["severity"] != "low";
        assert_eq!(report["findings"].as_array().unwrap().iter().find(is_mistake), None);
    }

    /// Of one server that works, and has a finding.
    pub fn report(&self) -> Value {
        self.report_on("[mcp_servers.docs]\ncommand = 'npx'\nargs = ['-y', 'docs-mcp']")
    }

    /// Each line is `tool {arguments}`, and `→ jobId A` after it names the job for later lines.
    pub fn calls_tools(&self, lines: &str) {
        let call = Regex::new(r"^([\w-]+) +(\{.*\}) *(?:→ (?:jobId (\w+))?.*)?$").unwrap();
        let (go, mut jobs) = (self.world.path("go"), HashMap::new());
        // A job runs until a line needs its end, so that it can be steered.
        let work = format!("until [ -e {go:?} ]; do sleep 0.1; done; echo done > \"$(mktemp ./XXXXXX)\"");
        self.world.model.on(
            "",
            [Step::with(move |request| match request.contains("function_call_output") {
                true => Step::say("Done."),
                false => Step::call("exec_command", json!({"cmd": work, "login": false, "yield_time_ms": 30_000})),
            })]
            .into_iter()
            .cycle()
            .take(20),
        );
        self.world.commit();
        let mut client = Client::connect(self.command("codex-link").arg("serve"));
        for line in lines.lines() {
            let parts = call.captures(line).unwrap_or_else(|| panic!("not `tool {{arguments}}`: {line}"));
            let mut arguments: Value = serde_json::from_str(&parts[2]).unwrap();
            if let Some(name) = arguments.get_mut("jobId") {
                *name = jobs.get(name.as_str().unwrap()).cloned().expect("no earlier line names this job");
            }
            if arguments["background"] != true && !["steer", "cancel"].contains(&&parts[1]) {
                std::fs::write(&go, "").unwrap();
            }
            if &parts[1] == "apply" {
                client.call("wait", json!({"jobId": arguments["jobId"]})).ok();
            }
            let reply = client.call(&parts[1], arguments);
            assert!(!reply.is_error() || reply["status"] == "interrupted", "{line}: {}", reply.all_text());
            jobs.extend(parts.get(3).map(|name| (name.as_str(), reply["jobId"].clone())));
        }
    }

    fn report_on(&self, servers: &str) -> Value {
        let before = self.world.read("home/.codex/config.toml");
        self.world.configure(servers);
        let output = self.command("codex-link").args(["check", "--json"]).output().unwrap();
        self.world.write("home/.codex/config.toml", before);
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
    }

    fn localised(&self, text: &str) -> String {
        let text = Regex::new(r#"https?://[^\s"']+"#).unwrap().replace_all(text, self.remote.url.as_str());
        text.replace("/srv/", &format!("{}/", self.world.path("srv").display()))
    }

    /// The shell becomes the command, and passes further arguments on to it.
    fn shell(&self, line: &str) -> Command {
        let mut shell = self.command("sh");
        shell.args(["-c", &format!(r#"exec env {line} "$@""#), "sh"]);
        shell
    }

    fn command(&self, program: &str) -> Command {
        let mut command = self.world.command(program);
        let path = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path).unwrap();
        let path = format!("{}:{}", self.world.path("bin").display(), path.display());
        command.env("PATH", path).env("WIKI_TOKEN", "dummy-token");
        command
    }
}

fn assert_serves(command: &mut Command) {
    assert_ne!(Client::connect(command).request("tools/list", json!({}))["tools"], json!([]));
}
