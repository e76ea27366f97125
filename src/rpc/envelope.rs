//! The outside of a JSON-RPC message. What is inside stays raw until someone needs it.

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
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

/// The id of a message that is cut off or broken further on, if it comes before that.
pub fn leading_id(start: &[u8]) -> Option<Value> {
    struct Seek<'a>(&'a mut Option<Value>);

    impl<'de> Visitor<'de> for Seek<'_> {
        type Value = ();

        fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
            out.write_str("an object")
        }

        fn visit_map<M: MapAccess<'de>>(self, mut members: M) -> Result<(), M::Error> {
            while members.next_key::<String>()?.is_some_and(|key| key != "id") {
                members.next_value::<IgnoredAny>()?;
            }
            let id = members.next_value()?;
            // A number at the very end may have lost digits.
            members.next_key::<IgnoredAny>()?;
            *self.0 = Some(id);
            Ok(())
        }
    }

    let mut id = None;
    let _ = serde_json::Deserializer::from_slice(start).deserialize_map(Seek(&mut id));
    id
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_messages_own_whole_id_is_salvaged() {
        assert_eq!(leading_id(br#"{"params":{"id":1},"id":"a","method":"cut of"#), Some("a".into()));
        assert_eq!(leading_id(br#"{"params":"\ud800","id":7}"#), Some(7.into()));
        assert_eq!(leading_id(br#"{"id":12"#), None);
        assert_eq!(leading_id(br#"{"params":{"id":1}}"#), None);
    }
}
