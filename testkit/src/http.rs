//! `codex-link serve --http` on a free loopback port, and a plain HTTP client for it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};

use serde_json::{Value, json};

use crate::{NEW_REVISION, PATIENCE, Process, Reply, wait_for};

pub struct HttpServe {
    /// `http://127.0.0.1:PORT/mcp`
    pub url: String,
    child: Child,
    agent: ureq::Agent,
}

pub struct HttpAnswer {
    pub status: u16,
    pub session: Option<String>,
    pub body: String,
}

impl HttpServe {
    /// `command` is `serve` with its other options.
    pub fn start(command: &mut Command) -> Self {
        let mut child =
            command.args(["--http", "127.0.0.1:0"]).stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let url = lines
            .find_map(|line| Some(line.strip_prefix("listening on ")?.to_owned()))
            .expect("the server did not start");
        std::thread::spawn(move || lines.count());
        let config =
            ureq::Agent::config_builder().proxy(None).http_status_as_error(false).timeout_global(Some(PATIENCE));
        Self { url, child, agent: config.build().into() }
    }

    pub fn process(&self) -> Process {
        Process::find(self.child.id()).expect("the server has exited")
    }

    pub fn health(&self) -> u16 {
        self.agent.get(self.url.replace("/mcp", "/health")).call().unwrap().status().as_u16()
    }

    pub fn post(&self, token: &str, headers: &[(&str, &str)], message: &Value) -> HttpAnswer {
        let mut request = self.agent.post(&self.url).content_type("application/json");
        for (name, value) in
            [("accept", "application/json, text/event-stream"), ("authorization", &format!("Bearer {token}"))]
                .iter()
                .chain(headers)
        {
            request = request.header(*name, *value);
        }
        let mut response = request.send(message.to_string()).unwrap();
        let session = response.headers().get("mcp-session-id").map(|id| id.to_str().unwrap().to_owned());
        HttpAnswer { status: response.status().as_u16(), session, body: response.body_mut().read_to_string().unwrap() }
    }

    /// A tool call in the revision that needs no session.
    #[track_caller]
    pub fn call(&self, token: &str, tool: &str, arguments: Value) -> Reply {
        let meta = json!({"io.modelcontextprotocol/protocolVersion": NEW_REVISION, "io.modelcontextprotocol/clientCapabilities": {}});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments, "_meta": meta}});
        self.post(
            token,
            &[("mcp-protocol-version", NEW_REVISION), ("mcp-method", "tools/call"), ("mcp-name", tool)],
            &call,
        )
        .reply()
    }

    #[track_caller]
    pub fn exit_status(&mut self) -> ExitStatus {
        wait_for("the server to exit", || self.child.try_wait().unwrap())
    }
}

impl Drop for HttpServe {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl HttpAnswer {
    /// The result, whether it came as JSON or as the last event of a stream.
    #[track_caller]
    pub fn reply(&self) -> Reply {
        let json = self.body.lines().rev().find_map(|line| line.strip_prefix("data: ")).unwrap_or(&self.body);
        let message: Value = serde_json::from_str(json).unwrap_or_default();
        Reply(message.get("result").unwrap_or_else(|| panic!("{}: {}", self.status, self.body)).clone())
    }
}
