//! One call, as the trail stores it. A field that cannot be known is left out.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::input;
use crate::text::{Redactor, excerpt, head};

const FORMAT_VERSION: u32 = 1;
const SUMMARY_CHARS: usize = 160;
/// Of an id or a name that the caller chose.
const LABEL_CHARS: usize = 128;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    #[serde(rename = "v")]
    pub format: u32,
    /// When the call arrived.
    #[serde(serialize_with = "in_milliseconds")]
    pub timestamp: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    pub server: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_version: Option<String>,
    pub tool: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<String>,
    /// `allow`, `ask` or `deny`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmed_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_type: Option<ErrorType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remaining_capacity: Option<u64>,
    pub duration_ms: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Success,
    Error,
    Timeout,
    RateLimited,
    Denied,
    Cancelled,
}

/// Whose fault it was: the caller's, the server's, or that of something behind the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorType {
    Client,
    Server,
    External,
}

impl Record {
    /// A call that arrives now. `meta` is the request's `_meta`, or null.
    pub fn begin(server: &str, tool: &str, meta: &Value) -> Self {
        let label = |value: &Value| value.as_str().map(|text| head(text, LABEL_CHARS).to_owned());
        let turn = &meta["x-codex-turn-metadata"];
        Self {
            format: FORMAT_VERSION,
            timestamp: Timestamp::now(),
            trace_id: meta["traceparent"].as_str().and_then(trace_id),
            thread_id: label(&meta["threadId"]).or_else(|| label(&turn["thread_id"])),
            turn_id: label(&meta["turnId"]).or_else(|| label(&turn["turn_id"])),
            phase: label(&meta["phase"]),
            server: server.to_owned(),
            tool: head(tool, LABEL_CHARS).to_owned(),
            ..Self::default()
        }
    }

    pub fn set_input(&mut self, arguments: Value, redactor: &Redactor) {
        self.input = to_raw_value(&input::stored(arguments, redactor)).ok();
    }

    /// `outcome` is the answer or the error, already masked.
    pub fn finish(&mut self, status: Status, outcome: &str, took: Duration) {
        self.status = status;
        // Only the start is looked at, so one enormous word costs nothing.
        self.summary = Some(excerpt(head(outcome, 4 * SUMMARY_CHARS), SUMMARY_CHARS)).filter(|text| !text.is_empty());
        self.duration_ms = u64::try_from(took.as_millis()).unwrap_or(u64::MAX);
    }

    pub(super) fn to_line(&self) -> serde_json::Result<Vec<u8>> {
        let mut line = Vec::with_capacity(1024);
        serde_json::to_writer(&mut line, self)?;
        line.push(b'\n');
        Ok(line)
    }
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Error => "error",
            Self::Timeout => "timeout",
            Self::RateLimited => "rate_limited",
            Self::Denied => "denied",
            Self::Cancelled => "cancelled",
        }
    }
}

/// A fixed width, so that timestamps sort as text.
fn in_milliseconds<S: serde::Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.3}"))
}

/// The second field of a W3C `traceparent`.
fn trace_id(traceparent: &str) -> Option<String> {
    let id = traceparent.split('-').nth(1)?;
    (id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| id.to_owned())
}
