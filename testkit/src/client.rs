//! A blocking JSON-RPC client over a child's stdio that hides nothing, with shorthands for MCP.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Instant;

use serde_json::{Value, json};

use crate::{PATIENCE, Process, wait_for};

/// The last MCP revision with `initialize`.
pub const OLD_REVISION: &str = "2025-11-25";
/// The first in which each request says who is asking.
pub const NEW_REVISION: &str = "2026-07-28";

pub struct Client {
    child: Child,
    stdin: Option<ChildStdin>,
    lines: Receiver<String>,
    /// Messages that arrived and that nobody has asked for yet.
    pub unread: VecDeque<Value>,
    /// The answer to `initialize` or `server/discover`.
    pub greeting: Value,
    meta: Value,
    last_id: u64,
}

impl Client {
    /// Starts the program and says nothing yet.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let stdin = child.stdin.take();
        Self { child, stdin, lines, unread: VecDeque::new(), greeting: Value::Null, meta: json!({}), last_id: 0 }
    }

    /// An MCP client with no capabilities.
    pub fn connect(command: &mut Command) -> Self {
        Self::connect_as(command, OLD_REVISION, json!({}))
    }

    pub fn connect_as(command: &mut Command, revision: &str, capabilities: Value) -> Self {
        let (mut client, info) = (Self::spawn(command), json!({"name": "testkit", "version": "1"}));
        if revision >= NEW_REVISION {
            client.meta = json!({
                "io.modelcontextprotocol/protocolVersion": revision,
                "io.modelcontextprotocol/clientInfo": info,
                "io.modelcontextprotocol/clientCapabilities": capabilities,
            });
            client.greeting = client.request("server/discover", json!({}));
        } else {
            let hello = json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": info});
            client.greeting = client.request("initialize", hello);
            client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        }
        client
    }

    pub fn process(&self) -> Process {
        Process::find(self.child.id()).expect("the server has exited")
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn send(&mut self, message: &Value) {
        self.send_bytes(format!("{message}\n").as_bytes());
    }

    /// Sends a request and returns its id.
    pub fn begin(&mut self, method: &str, mut params: Value) -> u64 {
        self.last_id += 1;
        for (key, value) in self.meta.as_object().unwrap() {
            params["_meta"][key] = value.clone();
        }
        self.send(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// Takes the first message that is `wanted`, waiting for it if need be.
    #[track_caller]
    pub fn receive(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        let Some(message) = self.try_receive(wanted) else { self.report_end() };
        message
    }

    #[track_caller]
    fn try_receive(&mut self, wanted: impl Fn(&Value) -> bool) -> Option<Value> {
        if let Some(at) = self.unread.iter().position(&wanted) {
            return self.unread.remove(at);
        }
        let deadline = Instant::now() + PATIENCE;
        loop {
            let line = match self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(line) => line,
                Err(RecvTimeoutError::Disconnected) => return None,
                Err(error) => panic!("{error}; unread: {:#?}", self.unread),
            };
            let message = serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}"));
            if wanted(&message) {
                return Some(message);
            }
            self.unread.push_back(message);
        }
    }

    /// The response to a request, unless the server's output ends first.
    #[track_caller]
    pub fn response_unless_dead(&mut self, id: u64) -> Option<Value> {
        self.try_receive(|message| message["id"] == id && message.get("method").is_none())
    }

    /// The whole response to a request, error or not.
    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        let Some(response) = self.response_unless_dead(id) else { self.report_end() };
        response
    }

    #[track_caller]
    fn report_end(&self) -> ! {
        panic!("the server's output ended; unread: {:#?}", self.unread)
    }

    #[track_caller]
    pub fn result(&mut self, id: u64) -> Value {
        let mut response = self.response(id);
        assert!(response.get("error").is_none(), "{response}");
        response["result"].take()
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.result(id)
    }

    /// Answers a request from the server.
    pub fn answer(&mut self, request: &Value, result: Value) {
        self.send(&json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
    }

    /// Starts a tool call that asks for progress.
    pub fn begin_call(&mut self, tool: &str, arguments: Value) -> u64 {
        let meta = json!({"progressToken": self.last_id + 1});
        self.begin("tools/call", json!({"name": tool, "arguments": arguments, "_meta": meta}))
    }

    #[track_caller]
    pub fn finish_call(&mut self, id: u64) -> Reply {
        Reply(self.result(id))
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Reply {
        Reply(self.request("tools/call", json!({"name": tool, "arguments": arguments})))
    }

    /// Waits for a progress message that contains `text`.
    #[track_caller]
    pub fn progress(&mut self, text: &str) -> Value {
        let says = |message: &Value| message["params"]["message"].as_str().is_some_and(|said| said.contains(text));
        self.receive(|message| message["method"] == "notifications/progress" && says(message))
    }

    pub fn cancel(&mut self, id: u64) {
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}));
    }

    /// Closes the server's input and waits for it to exit.
    #[track_caller]
    pub fn close(&mut self) -> ExitStatus {
        self.stdin = None;
        wait_for("the server to exit", || self.child.try_wait().unwrap())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.child.kill();
        } else {
            self.close();
        }
    }
}

/// The result of a tool call. Indexing reads its structured content.
#[derive(Debug)]
pub struct Reply(pub Value);

impl Reply {
    pub fn is_error(&self) -> bool {
        self.0["isError"] == true
    }

    /// The first text block.
    pub fn text(&self) -> &str {
        self.0["content"][0]["text"].as_str().unwrap_or_default()
    }

    /// Every text block.
    pub fn all_text(&self) -> String {
        let blocks = self.0["content"].as_array().into_iter().flatten();
        blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(!self.is_error(), "{:#}", self.0);
        self
    }

    /// Asserts an error whose text contains `words`.
    #[track_caller]
    pub fn fails_with(self, words: &str) -> Self {
        assert!(self.is_error() && self.all_text().contains(words), "expected an error with {words:?}: {:#}", self.0);
        self
    }
}

impl std::ops::Index<&str> for Reply {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.0["structuredContent"][field]
    }
}
