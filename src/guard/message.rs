//! One JSON-RPC message as the guard reads it, and those that it writes itself.

use std::borrow::Cow;
use std::fmt::Display;

use serde_json::{Value, json};
use tokio_util::bytes::Bytes;

use crate::rpc::Id;
use crate::rpc::json::{self, Object};

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;

/// The depth at which Codex's parser gives up. It then drops the message without a word, and the call hangs.
pub const MAX_DEPTH: usize = 128;
/// Of JSON that becomes a `Value`, long strings aside. A list of small numbers takes forty times its length as one.
pub const MAX_PARSED_BYTES: usize = 1 << 20;
/// What a string counts for against that.
const PARSED_STRING_BYTES: usize = 64;

/// All the members that JSON-RPC defines.
pub const ENVELOPE: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];

pub struct Message<'a> {
    pub members: Object<'a>,
    pub id: Option<Id>,
    pub method: Option<Cow<'a, str>>,
}

impl<'a> Message<'a> {
    /// `None` for anything but one JSON object that can be read in only one way.
    pub fn parse(frame: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(frame).ok()?;
        let members = (json::is_valid(text) && !nests_too_deeply(text)).then(|| Object::parse_strictly(text))??;
        let (id, method) = (members.get("id").map(Id::parse), members.text("method"));
        let is_answer = members.get("result").or(members.get("error")).is_some();
        let sound = !matches!(id, Some(None))
            && members.get("method").is_none_or(|_| method.is_some() && !is_answer)
            && !members.misspells(&ENVELOPE);
        sound.then(|| Self { members, id: id.flatten(), method })
    }

    /// Empty where there are none, and `None` where they cannot be read.
    pub fn params(&self) -> Option<Object<'a>> {
        let params = self.members.get("params").map_or(Some(Object::default()), Object::parse_strictly);
        params.filter(|params| !params.misspells(&["name", "arguments"]))
    }

    /// The request that a `notifications/cancelled` names.
    pub fn cancelled(&self) -> Option<Id> {
        self.method.as_deref().filter(|method| *method == "notifications/cancelled")?;
        Id::parse(self.params()?.get("requestId")?)
    }

    pub fn with(&self, name: &str, json: &str) -> Bytes {
        self.members.clone().with(name, json).to_string().into()
    }
}

/// A line as the other side should get it, and `None` for a blank one. Codex cannot read past a byte order mark.
pub fn cleaned(line: Bytes) -> Option<Bytes> {
    let text = line.trim_prefix("\u{feff}".as_bytes());
    (!text.trim_ascii().is_empty()).then(|| line.slice_ref(text))
}

pub fn nests_too_deeply(json: &str) -> bool {
    if memchr::memchr2_iter(b'[', b'{', json.as_bytes()).nth(MAX_DEPTH - 1).is_none() {
        return false;
    }
    let (mut depth, mut done) = (0_usize, 0);
    let strings = json::literals(json).map(|literal| literal.range).chain(std::iter::once(json.len()..json.len()));
    strings.flat_map(|string| json[std::mem::replace(&mut done, string.end)..string.start].bytes()).any(|byte| {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == MAX_DEPTH
    })
}

/// The value, if it can be read in only one way and within [`MAX_PARSED_BYTES`].
pub fn bounded_value(json: &str) -> Option<Value> {
    let fits = json.len() <= MAX_PARSED_BYTES || json::abridge(json, PARSED_STRING_BYTES).len() <= MAX_PARSED_BYTES;
    fits.then(|| json::unambiguous(json))?
}

pub fn request(id: &Id, method: &str, params: impl Display) -> Bytes {
    format!(r#"{{"jsonrpc":"2.0","id":{},"method":"{method}","params":{params}}}"#, id.as_json()).into()
}

pub fn notification(method: &str) -> Bytes {
    format!(r#"{{"jsonrpc":"2.0","method":"{method}"}}"#).into()
}

pub fn cancellation(id: &Id, reason: &str) -> Bytes {
    let params = format!(r#"{{"requestId":{},"reason":{}}}"#, id.as_json(), json::encode(reason));
    format!(r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{params}}}"#).into()
}

pub fn result(id: &Id, result: impl Display) -> Bytes {
    format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, id.as_json()).into()
}

/// MCP leaves out an id that is not known, where JSON-RPC has null.
pub fn error(id: Option<&Id>, code: i64, why: &str) -> Bytes {
    let error = json!({"code": code, "message": signed(why)});
    let id = id.map_or_default(|id| format!(r#""id":{},"#, id.as_json()));
    format!(r#"{{"jsonrpc":"2.0",{id}"error":{error}}}"#).into()
}

/// So that nobody takes our words for the other side's.
pub fn signed(text: &str) -> String {
    format!("codex-link guard: {text}")
}

/// A tool result of text blocks.
pub fn tool_result(texts: &[&str], is_error: bool, new_style: bool) -> Value {
    let content: Vec<_> = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
    let mut result = json!({"content": content, "isError": is_error});
    if new_style {
        result["resultType"] = "complete".into();
    }
    result
}
