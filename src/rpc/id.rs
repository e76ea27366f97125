//! Request ids that can be compared.

use super::{json, salvage_id};

/// A request's id as JSON in one fixed spelling, since the answer may spell it another way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Id(String);

impl Id {
    pub fn parse(raw: &str) -> Option<Self> {
        Some(Self(match raw.bytes().next()? {
            b'"' => json::encode(&json::decode(raw)),
            _ if raw.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => raw.to_owned(),
            _ => raw.parse::<f64>().ok()?.to_string(),
        }))
    }

    /// One that neither side would choose, or can guess.
    pub fn fresh() -> Self {
        Self(format!("\"codex-link-{}\"", uuid::Uuid::new_v4().simple()))
    }

    pub fn salvage(frame: &[u8]) -> Option<Self> {
        Self::parse(&salvage_id(frame)?.to_string())
    }

    pub fn as_json(&self) -> &str {
        &self.0
    }
}
