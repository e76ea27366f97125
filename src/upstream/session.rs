//! Our own requests over a connection: the handshake of either protocol generation, and every page of tools.
//!
//! Nothing here has a time limit, and every wait is safe to cancel: the caller sets the deadline.

use std::collections::HashSet;

use serde_json::{Value, json};
use tokio_util::bytes::Bytes;

use super::{
    CAPABILITIES_KEY, CLIENT_KEY, Connection, Event, Exit, HttpError, MAX_FRAME_BYTES, MAX_PAGES, MAX_VALUES,
    NEW_REVISION, OLD_REVISION, REVISION_KEY,
};
use crate::rpc::json::count_values;
use crate::rpc::{Envelope, ErrorObject, METHOD_NOT_FOUND};

/// Codex gives up on a server with more.
const MAX_TOOLS: usize = 2048;
/// Enough lines to show what a server prints; the latest are kept, since one of them may be a spoiled answer.
const MAX_STRAY_LINES: usize = 200;
/// Of all but the newest.
const MAX_STRAY_BYTES: usize = 1 << 20;
/// Of one session's answers together: 16 KiB for each of the most tools that Codex takes.
const MAX_ANSWER_BYTES: usize = 2 * MAX_FRAME_BYTES;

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
    /// Whether requests say who is asking, as they must once `server/discover` has succeeded.
    discovered: bool,
    next_id: u64,
    answer_bytes: usize,
    answer_values: usize,
}

impl<'a> Session<'a> {
    pub fn new(connection: &'a mut Connection) -> Self {
        Self { connection, stray: Vec::new(), discovered: false, next_id: 0, answer_bytes: 0, answer_values: 0 }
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
        let hello = json!({"protocolVersion": OLD_REVISION, "capabilities": capabilities(), "clientInfo": client()});
        self.begin("initialize", hello)
    }

    pub fn finish_initialize(&mut self) {
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    }

    /// The new handshake. An old server refuses it or stays silent, and may then be asked to `initialize`.
    pub fn begin_discover(&mut self) -> u64 {
        self.discovered = true;
        self.begin("server/discover", json!({}))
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
            // Codex reads the rest of a page with this type, and gives the server up if that fails.
            page["tools"] = json!([]);
            if let Err(error) = serde_path_to_error::deserialize::<_, rmcp::model::ListToolsResult>(&page) {
                return bad(format!("the answer to `tools/list` is malformed: {error}"));
            }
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
            params["_meta"] =
                json!({REVISION_KEY: NEW_REVISION, CLIENT_KEY: client(), CAPABILITIES_KEY: capabilities()});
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
                Event::Failed { id: Some(other), .. } | Event::Expired { id: other, .. }
                    if other.as_json().parse() != Ok(id) => {}
                Event::Credentials(_) => {}
                Event::Failed { error, .. } | Event::Expired { error, .. } => return Err(SessionError::Http(error)),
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
                return Some(self.parse_result(result.map_or("null", |result| result.get())));
            }
            Some(_) => {}
            None if frame.trim_ascii().is_empty() => {}
            None => self.keep_stray(&frame),
        }
        None
    }

    fn parse_result(&mut self, json: &str) -> Result<Value, SessionError> {
        self.answer_bytes += json.len();
        self.answer_values += count_values(json.as_bytes());
        if self.answer_bytes > MAX_ANSWER_BYTES || self.answer_values > MAX_VALUES {
            let limits = format!("{} MiB or {MAX_VALUES} values", MAX_ANSWER_BYTES >> 20);
            return Err(SessionError::BadAnswer(format!("the server's answers come to more than {limits}")));
        }
        serde_json::from_str(json)
            .map_err(|error| SessionError::BadAnswer(format!("the answer cannot be read: {error}")))
    }

    fn keep_stray(&mut self, line: &[u8]) {
        while self.stray.len() >= MAX_STRAY_LINES || self.stray.iter().map(Bytes::len).sum::<usize>() > MAX_STRAY_BYTES
        {
            self.stray.remove(self.stray.len() / 2);
        }
        // A slice would keep the whole buffer that it was read into.
        self.stray.push(Bytes::copy_from_slice(line));
    }

    /// A server that reads nothing answers nothing either, and so runs into the caller's deadline.
    fn send(&self, message: &Value) {
        let _ = self.connection.send(message.to_string());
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

/// Those that Codex claims, since a server may choose its tools by them.
fn capabilities() -> Value {
    json!({"elicitation": {"form": {}, "url": {}}})
}

/// Codex's name, since a server may choose its tools by it; the title says who is really asking.
fn client() -> Value {
    json!({"name": "codex-mcp-client", "title": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")})
}
