//! One JSON-RPC message as the guard reads it, and those that it writes itself.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::{Value, json};
use tokio_util::bytes::Bytes;

use super::json::{self, Object};

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;

/// The `_meta` keys with which each request of the new generation says who is asking.
pub const REVISION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub const CLIENT_KEY: &str = "io.modelcontextprotocol/clientInfo";

pub struct Message<'a> {
    pub members: Object<'a>,
    pub id: Option<Id>,
    pub method: Option<Cow<'a, str>>,
}

impl<'a> Message<'a> {
    /// `None` for anything but one JSON object that can be read in only one way.
    pub fn parse(frame: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(frame).ok()?.trim_start_matches('\u{feff}');
        let members = json::is_valid(text).then(|| Object::parse_strictly(text))??;
        let (id, method) = (members.get("id").map(Id::parse), members.text("method"));
        let sound = !matches!(id, Some(None)) && method.is_some() == members.get("method").is_some();
        sound.then(|| Self { members, id: id.flatten(), method })
    }

    /// Empty where there are none, and `None` where they cannot be read.
    pub fn params(&self) -> Option<Object<'a>> {
        self.members.get("params").map_or(Some(Object::default()), Object::parse_strictly)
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

/// A request's id as JSON in one fixed spelling, since the answer may spell it another way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Id(String);

impl Id {
    fn parse(raw: &str) -> Option<Self> {
        Some(Self(match raw.bytes().next()? {
            b'"' => json::encode(&json::decode(raw)),
            _ if raw.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => raw.to_owned(),
            _ => raw.parse::<f64>().ok()?.to_string(),
        }))
    }

    pub fn of(value: &Value) -> Option<Self> {
        Self::parse(&value.to_string())
    }

    /// One that neither side would choose, or can guess.
    pub fn fresh() -> Self {
        Self(format!("\"codex-link-{}\"", uuid::Uuid::new_v4().simple()))
    }

    /// The id of a message that cannot be read whole, if it comes before the body or ends the message.
    pub fn salvage(frame: &[u8]) -> Option<Self> {
        static ID: LazyLock<Regex> = LazyLock::new(|| {
            let id = r#""id"\s*:\s*(-?\d+|"[^"\\]*")\s*"#;
            let pattern =
                format!(r#"(?-u)^[^{{\[]*\{{[^{{\[]*?{id}[,}}]|[\]}}][^{{}}\[\]]*{id}(?:,[^{{}}\[\]]*)?\}}\s*$"#);
            Regex::new(&pattern).expect("the pattern is fixed")
        });
        let found = ID.captures(frame)?;
        Self::parse(str::from_utf8(found.get(1).or(found.get(2))?.as_bytes()).ok()?)
    }

    pub fn as_json(&self) -> &str {
        &self.0
    }
}

pub fn request(id: &Id, method: &str, params: impl Display) -> Bytes {
    format!(r#"{{"jsonrpc":"2.0","id":{},"method":"{method}","params":{params}}}"#, id.0).into()
}

pub fn notification(method: &str) -> Bytes {
    format!(r#"{{"jsonrpc":"2.0","method":"{method}"}}"#).into()
}

pub fn cancellation(id: &Id, reason: &str) -> Bytes {
    let params = format!(r#"{{"requestId":{},"reason":{}}}"#, id.0, json::encode(reason));
    format!(r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{params}}}"#).into()
}

pub fn result(id: &Id, result: impl Display) -> Bytes {
    format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, id.0).into()
}

pub fn error(id: Option<&Id>, code: i64, message: &str) -> Bytes {
    let error = json!({"code": code, "message": message});
    format!(r#"{{"jsonrpc":"2.0","id":{},"error":{error}}}"#, id.map_or("null", Id::as_json)).into()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_id_of_the_message_itself_is_salvaged() {
        let found = [
            r#"{"jsonrpc": "2.0", "id": 7, "result": {"id": 8, "te"#,
            r#"ready!{"result":{"id":8},"jsonrpc":"2.0","id":"a"}"#,
            r#"{"result":{"id":8,"rows":[{"id":9}"#,
        ]
        .map(|frame| Id::salvage(frame.as_bytes()).map(|id| id.0));
        assert_eq!(found, [Some("7".to_owned()), Some("\"a\"".to_owned()), None]);
    }
}
