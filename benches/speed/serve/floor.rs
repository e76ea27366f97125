//! The least that any client of `codex app-server` must do.

use std::process::Stdio;

use serde_json::{Value, json};
use testkit::{Client, World};

pub struct Floor {
    client: Client,
    thread: Value,
}

impl Floor {
    /// `denying` hides the same entries of Codex's home as `serve` does, and its state folder, and takes no snapshot
    /// of the shell, which would be hidden too.
    pub fn start(world: &World, denying: bool) -> Self {
        let mut client =
            Client::spawn(world.command(&testkit::codex().program).arg("app-server").stderr(Stdio::null()));
        client.request(
            "initialize",
            json!({"clientInfo": {"name": "floor", "version": "1"}, "capabilities": {"experimentalApi": true}}),
        );
        client.send(&json!({"method": "initialized"}));
        let mut thread =
            json!({"cwd": world.project(), "approvalPolicy": "never", "config": {"default_permissions": ":read-only"}});
        if denying {
            let profile = json!({"extends": ":read-only", "filesystem": denied_by_serve(world)});
            thread["config"] = json!({"default_permissions": "floor", "permissions": {"floor": profile}, "features": {"shell_snapshot": false}});
        }
        Self { client, thread }
    }

    pub fn leave_off(&mut self, servers: &[&str]) {
        self.thread["config"]["mcp_servers"] = servers.iter().map(|name| (*name, json!({"enabled": false}))).collect();
    }

    pub fn new_thread(&mut self, prompt: &str) -> Value {
        let id = self.open();
        self.reply(&id, prompt);
        id
    }

    pub fn reply(&mut self, thread_id: &Value, prompt: &str) {
        self.run("turn/start", json!({"threadId": thread_id, "input": [{"type": "text", "text": prompt}]}));
    }

    pub fn review(&mut self) {
        let id = self.open();
        self.run("review/start", json!({"threadId": id, "target": {"type": "uncommittedChanges"}}));
    }

    fn open(&mut self) -> Value {
        self.client.request("thread/start", self.thread.clone())["thread"]["id"].take()
    }

    fn run(&mut self, method: &str, params: Value) {
        self.client.request(method, params);
        let ended = self.client.receive(|message| message["method"] == "turn/completed");
        assert_eq!(ended["params"]["turn"]["status"], "completed");
        self.client.unread.clear();
    }
}

/// Codex lists the denied paths in what it sends to the model.
fn denied_by_serve(world: &World) -> Value {
    super::serve(world, &[]).call("codex", json!({"prompt": "hi"})).ok();
    let request = world.model.last_request().body.to_string();
    let paths: Value =
        request.split("- path `").skip(1).map(|rest| (rest.split('`').next().unwrap().to_owned(), "deny")).collect();
    assert!(paths.as_object().unwrap().len() > 10);
    paths
}
