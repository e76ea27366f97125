//! The outside of a JSON-RPC message. What is inside stays raw until someone needs it.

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
