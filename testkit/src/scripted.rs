//! Starts the scripted MCP server. Its script is described in `tests/fixtures/scripted_server/script.rs`.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};

pub fn scripted_server() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| crate::built("--example", "scripted-server"));
    &PROGRAM
}

/// The `command` and `args` lines of a config.toml entry that runs `script`.
pub fn scripted_entry(script: &Value) -> String {
    format!("command = {}\nargs = [{}]\n", json!(scripted_server()), json!(script.to_string()))
}

/// What the server has written to its `log` so far.
pub fn scripted_log(path: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// The scripted server on a loopback port, until this is dropped.
pub struct HttpServer {
    /// `http://127.0.0.1:PORT/mcp`
    pub url: String,
    child: Child,
}

impl HttpServer {
    pub fn start(mut script: Value) -> Self {
        script.as_object_mut().unwrap().entry("http").or_insert(json!({}));
        Self::from_argument(script.to_string())
    }

    /// A script, or the file of one that is too long for a command line.
    pub fn from_argument(script: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(scripted_server());
        let mut child = command.arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().expect("the script is invalid").unwrap();
        Self { url, child }
    }

    /// The URL of another path on this server.
    pub fn at(&self, path: &str) -> String {
        self.url.replace("/mcp", path)
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
