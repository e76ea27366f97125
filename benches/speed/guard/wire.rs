//! Clients that parse nothing, so that their own time hides nothing.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;
use testkit::{Process, descendants, scripted_server};

use crate::measure::median;

/// Calls in a row to one contender, since an agent's calls do not alternate between proxies.
const BURST: usize = 20;

pub struct Wire {
    child: Child,
    output: BufReader<ChildStdout>,
    sent: u64,
}

impl Wire {
    pub fn open(command: &mut Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("it starts");
        let output = BufReader::with_capacity(1 << 16, child.stdout.take().expect("it is piped"));
        let mut wire = Self { child, output, sent: 0 };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
        wire.request("initialize", &hello.to_string());
        wire.write("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
        assert!(wire.request("tools/list", "{}").0.contains("echo"));
        wire
    }

    pub fn process(&self) -> Process {
        Process::find(self.child.id()).expect("it runs")
    }

    pub fn begin(&mut self, method: &str, params: &str) -> u64 {
        self.sent += 1;
        self.write(&request(self.sent, method, params));
        self.sent
    }

    pub fn cancel(&mut self, id: u64) {
        self.write(&format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
        ));
    }

    /// The answer must hold `expected`, so a refusal cannot pass for speed.
    pub fn call(&mut self, params: &str, expected: &str) -> (String, Duration) {
        let (answer, took) = self.request("tools/call", params);
        assert!(answer.contains(expected), "{answer:.400}");
        (answer, took)
    }

    pub fn burst(&mut self, params: &str, expected: &str) -> Duration {
        median((0..BURST).map(|_| self.call(params, expected).1).collect())
    }

    /// A field of Linux's `/proc/ID/status`, summed over the proxy and its helpers, without the server.
    pub fn megabytes(&self, field: &str) -> f64 {
        let helpers = descendants(self.child.id()).into_iter();
        let helpers = helpers.filter(|process| !process.command.starts_with(&*scripted_server().to_string_lossy()));
        helpers.chain(Process::find(self.child.id())).map(|process| process.megabytes(field)).sum()
    }

    fn write(&mut self, line: &str) {
        self.child.stdin.as_mut().expect("it is piped").write_all(line.as_bytes()).expect("it reads");
    }

    fn request(&mut self, method: &str, params: &str) -> (String, Duration) {
        self.sent += 1;
        let (line, id) = (request(self.sent, method, params), format!("\"id\":{},", self.sent));
        let (mut answer, start) = (String::with_capacity(line.len() * 2), Instant::now());
        self.write(&line);
        while !answer[..answer.floor_char_boundary(64)].contains(&id) {
            answer.clear();
            assert!(self.output.read_line(&mut answer).expect("it answers") > 0);
        }
        (answer, start.elapsed())
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}

/// Calls an HTTP server with no proxy, over a connection that it keeps.
pub struct Direct {
    runtime: tokio::runtime::Runtime,
    client: reqwest::Client,
    url: String,
}

impl Direct {
    pub fn open(url: &str) -> Self {
        codex_link::upstream::install_tls();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("it starts");
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().expect("it needs nothing");
        Self { runtime, client, url: url.to_owned() }
    }

    pub fn burst(&self, params: &str, expected: &str) -> Duration {
        let call = |_| {
            let (post, start) = (self.client.post(&self.url).body(request(1, "tools/call", params)), Instant::now());
            let answer = self.runtime.block_on(async { post.send().await?.bytes().await }).expect("it answers");
            let took = start.elapsed();
            assert!(String::from_utf8_lossy(&answer).contains(expected));
            took
        };
        median((0..BURST).map(call).collect())
    }
}

fn request(id: u64, method: &str, params: &str) -> String {
    format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"{method}\",\"params\":{params}}}\n")
}
