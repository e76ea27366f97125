//! The outside of a JSON-RPC message. What is inside stays raw until someone needs it.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

pub const METHOD_NOT_FOUND: i64 = -32601;

/// Both sides number their own requests, so ids overlap: look at `method` first.
#[derive(Debug, Deserialize)]
pub struct Envelope<'a> {
    #[serde(borrow)]
    pub id: Option<&'a RawValue>,
    pub method: Option<String>,
    #[serde(borrow)]
    pub params: Option<&'a RawValue>,
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
    pub error: Option<ErrorObject>,
}

impl<'a> Envelope<'a> {
    /// Fails on a repeated key, so two readers cannot disagree about what a message says.
    pub fn parse(line: &'a [u8]) -> serde_json::Result<Self> {
        // Serde would fill the fields from an array too, in their order.
        if line.trim_ascii_start().starts_with(b"[") {
            return Err(serde::de::Error::custom("a message is an object, not an array"));
        }
        serde_json::from_slice(line)
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ErrorObject {
    pub code: i64,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

/// The id of a message that no parser would take: one that is cut off, broken, or glued to a banner. A batch has none.
pub fn salvage_id(frame: &[u8]) -> Option<Value> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let string = r#""(?:[^"\\]|\\.)*"?"#;
        Regex::new(&format!(r#"(?s-u)"id"\s*:\s*(-?\d+|{string})|{string}|[\[\]{{}}]"#)).expect("the pattern is fixed")
    });
    let (banner, message) = frame.split_at(memchr::memchr(b'{', frame)?);
    let mut depth = usize::from(banner.trim_ascii_end().ends_with(b"["));
    for token in TOKEN.captures_iter(message) {
        match (&token[0], token.get(1)) {
            (b"{" | b"[", _) => depth += 1,
            (b"}" | b"]", _) => depth = depth.checked_sub(1).filter(|depth| *depth > 0)?,
            // A number at the very end may have lost digits.
            (_, Some(id)) if depth == 1 => {
                message[id.end()..].trim_ascii_start().first().filter(|next| b",}".contains(next))?;
                return serde_json::from_slice(id.as_bytes()).ok();
            }
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_is_no_message() {
        assert!(Envelope::parse(br#" [1,"ping",{},null,null]"#).is_err());
    }

    #[test]
    fn only_the_messages_own_whole_id_is_salvaged() {
        for (frame, id) in [
            (r#"{"params":{"id":1},"id":"a","method":"cut of"#, Some("a".into())),
            (r#"{"params":"\ud800 \"id\":1,","id":7}"#, Some(7.into())),
            (r#"[info] ready!{"result":{"id":8,"n":NaN}, "id" : 7 }"#, Some(7.into())),
            (r#"{"id":12"#, None),
            (r#"{"params":{"id":1}}"#, None),
            (r#"{"result":{"rows":[],"id":9}"#, None),
            (r#"[{"id":1}]"#, None),
        ] {
            assert_eq!(salvage_id(frame.as_bytes()), id, "{frame}");
        }
    }
}
