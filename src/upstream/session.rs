//! Our own requests over a connection: the handshake of either protocol generation, and every page of tools.
//!
//! Nothing here has a time limit, and every wait is safe to cancel: the caller sets the deadline.

use std::collections::HashSet;

use serde_json::{Value, json};
use tokio_util::bytes::Bytes;

use super::{Connection, Event, Exit, HttpError, MAX_FRAME_BYTES};
use crate::rpc::{Envelope, ErrorObject, METHOD_NOT_FOUND};

/// The revision that Codex asks for in `initialize`.
pub const OLD_REVISION: &str = "2025-06-18";
/// The first revision with `server/discover`, in which each request says who is asking.
pub const NEW_REVISION: &str = "2026-07-28";

/// Codex gives up on a server past either of these.
const MAX_PAGES: usize = 100;
const MAX_TOOLS: usize = 2048;
/// Enough lines to show what a server prints; the latest are kept, since one of them may be a spoiled answer.
const MAX_STRAY_LINES: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("the server {0}")]
    Closed(Exit),
    #[error(transparent)]
    Http(HttpError),
    #[error("the server answered with error {}: {}", .0.code, .0.message)]
    Refused(ErrorObject),
    #[error("the server sent a message of more than {} MiB", MAX_FRAME_BYTES >> 20)]
    TooLong,
    #[error("{0}")]
    BadAnswer(String),
}

pub struct Session<'a> {
    connection: &'a mut Connection,
    /// Lines of output that were no JSON-RPC message.
    pub stray: Vec<Bytes>,
    capabilities: Value,
    /// Whether requests say who is asking, as they must once `server/discover` has succeeded.
    discovered: bool,
    next_id: u64,
}

impl<'a> Session<'a> {
    /// Claims the capabilities that Codex does, since a server may choose its tools by them.
    pub fn new(connection: &'a mut Connection) -> Self {
        let capabilities = json!({"elicitation": {"form": {}, "url": {}}});
        Self { connection, stray: Vec::new(), capabilities, discovered: false, next_id: 0 }
    }

    pub fn connection(&self) -> &Connection {
        self.connection
    }

    /// The old handshake. Returns its result.
    pub async fn initialize(&mut self) -> Result<Value, SessionError> {
        let id = self.begin_initialize();
        let greeting = self.answer(id).await?;
        self.finish_initialize();
        Ok(greeting)
    }

    pub fn begin_initialize(&mut self) -> u64 {
        self.discovered = false;
        let hello = json!({"protocolVersion": OLD_REVISION, "capabilities": self.capabilities, "clientInfo": client()});
        self.begin("initialize", hello)
    }

    pub fn finish_initialize(&mut self) {
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    }

    /// The new handshake. An old server refuses it or stays silent, and may then be asked to `initialize`.
    pub fn begin_discover(&mut self) -> u64 {
        self.speak_new_revision();
        self.begin("server/discover", json!({}))
    }

    /// Makes later requests new-style ones, which need no handshake.
    pub fn speak_new_revision(&mut self) {
        self.discovered = true;
    }

    /// Every tool, as the server wrote it.
    pub async fn list_tools(&mut self) -> Result<Vec<Value>, SessionError> {
        let (mut tools, mut cursors, mut params) = (Vec::new(), HashSet::new(), json!({}));
        let bad = |why: String| Err(SessionError::BadAnswer(why));
        for _ in 0..MAX_PAGES {
            let id = self.begin("tools/list", params);
            let mut page = self.answer(id).await?;
            let Some(Value::Array(listed)) = page.get_mut("tools").map(Value::take) else {
                return bad("the answer to `tools/list` has no `tools` array".to_owned());
            };
            tools.extend(listed);
            if tools.len() > MAX_TOOLS {
                return bad(format!("the server lists more than {MAX_TOOLS} tools"));
            }
            let Some(cursor) = page["nextCursor"].as_str() else { return Ok(tools) };
            if !cursors.insert(cursor.to_owned()) {
                return bad("the tool list never ends: `nextCursor` repeats".to_owned());
            }
            params = json!({"cursor": cursor});
        }
        bad(format!("the tool list has more than {MAX_PAGES} pages"))
    }

    /// Sends a request and returns its id.
    pub fn begin(&mut self, method: &str, mut params: Value) -> u64 {
        if self.discovered {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": NEW_REVISION,
                "io.modelcontextprotocol/clientInfo": client(),
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
            });
        }
        let id = self.next_id;
        self.next_id += 1;
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        id
    }

    /// Waits for the result of request `id`. Meanwhile the server's own requests are answered or declined.
    pub async fn answer(&mut self, id: u64) -> Result<Value, SessionError> {
        loop {
            match self.connection.receive().await {
                Event::Frame(frame) => {
                    if let Some(outcome) = self.read(frame, id) {
                        return outcome;
                    }
                    // A server that never stops printing must not starve a deadline, or the sessions beside it.
                    tokio::task::yield_now().await;
                }
                Event::Failed { id: Some(failed), .. } if failed != id => {}
                Event::Failed { error, .. } => return Err(SessionError::Http(error)),
                Event::TooLong { .. } => return Err(SessionError::TooLong),
                Event::Closed(exit) => return Err(SessionError::Closed(exit)),
            }
        }
    }

    fn read(&mut self, frame: Bytes, awaited: u64) -> Option<Result<Value, SessionError>> {
        let is_awaited = |id: &serde_json::value::RawValue| id.get().trim_matches('"').parse() == Ok(awaited);
        // Codex reads past a byte order mark, but only in the old generation.
        let json = frame.strip_prefix("\u{feff}".as_bytes()).filter(|_| !self.discovered).unwrap_or(&frame);
        match Envelope::parse(json).ok().filter(|_| declares_json_rpc(json)) {
            Some(Envelope { method: Some(method), id: Some(id), .. }) => self.send(&match method.as_str() {
                "ping" => json!({"jsonrpc": "2.0", "id": id, "result": {}}),
                "roots/list" => json!({"jsonrpc": "2.0", "id": id, "result": {"roots": []}}),
                "elicitation/create" => json!({"jsonrpc": "2.0", "id": id, "result": {"action": "cancel"}}),
                _ => json!({"jsonrpc": "2.0", "id": id, "error": {"code": METHOD_NOT_FOUND, "message": method}}),
            }),
            Some(Envelope { id: Some(id), error: Some(error), .. }) if is_awaited(id) => {
                return Some(Err(SessionError::Refused(error)));
            }
            Some(Envelope { id: Some(id), result, .. }) if is_awaited(id) => {
                let unreadable = |error| SessionError::BadAnswer(format!("the answer cannot be read: {error}"));
                return Some(serde_json::from_str(result.map_or("null", |result| result.get())).map_err(unreadable));
            }
            Some(_) => {}
            None if frame.trim_ascii().is_empty() => {}
            None => {
                if self.stray.len() == MAX_STRAY_LINES {
                    self.stray.remove(MAX_STRAY_LINES / 2);
                }
                self.stray.push(frame);
            }
        }
        None
    }

    fn send(&self, message: &Value) {
        self.connection.send(message.to_string());
    }
}

/// Tells a message from a log line that happens to be JSON.
fn declares_json_rpc(frame: &[u8]) -> bool {
    #[derive(serde::Deserialize)]
    struct Marked<'a> {
        jsonrpc: &'a str,
    }
    serde_json::from_slice(frame).is_ok_and(|marked: Marked| marked.jsonrpc == "2.0")
}

/// Codex's name, since a server may choose its tools by it; the title says who is really asking.
fn client() -> Value {
    json!({"name": "codex-mcp-client", "title": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")})
}
