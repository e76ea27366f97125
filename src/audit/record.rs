//! One call, as the trail stores it. A field that cannot be known is left out.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::text::{MASK, Redactor, excerpt, head};

const FORMAT_VERSION: u32 = 1;
/// Shows what was asked without copying whole documents into the trail.
pub const MAX_INPUT_BYTES: usize = 2048;
/// Of each string in an input that is too long as a whole.
const SHORTENED_CHARS: usize = 256;
/// How far such a string is searched for a secret that begins in the part that is kept.
const MASKED_CHARS: usize = 2048;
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

    /// Masks the arguments, then shortens them: long strings first, so that every name still shows.
    pub fn set_input(&mut self, mut arguments: Value, redactor: &Redactor) {
        hide_passwords(&mut arguments);
        if least_bytes(&arguments) > MAX_INPUT_BYTES {
            shorten_strings("", &mut arguments, redactor);
        }
        redactor.mask_json(&mut arguments);
        if least_bytes(&arguments) > MAX_INPUT_BYTES {
            let text = arguments.to_string();
            arguments = format!("{}…", &text[..text.floor_char_boundary(MAX_INPUT_BYTES)]).into();
        }
        self.input = to_raw_value(&arguments).ok();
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

/// The length as JSON, escapes aside, without writing it out.
fn least_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => items.iter().map(|item| least_bytes(item) + 1).sum::<usize>() + 1,
        Value::Object(members) => {
            members.iter().map(|(key, item)| key.len() + least_bytes(item) + 4).sum::<usize>() + 1
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => 4,
    }
}

/// A password has no shape. In a result its name is not enough to mask it; here masking too much does no harm.
fn hide_passwords(value: &mut Value) {
    const ENDINGS: [&str; 10] = [
        "password",
        "passwd",
        "passphrase",
        "secret",
        "apikey",
        "privatekey",
        "accesstoken",
        "refreshtoken",
        "authorization",
        "cookie",
    ];
    match value {
        Value::Array(items) => items.iter_mut().for_each(hide_passwords),
        Value::Object(members) => {
            for (name, member) in members {
                let mut name = name.to_ascii_lowercase();
                name.retain(|letter| letter.is_ascii_alphanumeric());
                if (member.is_string() || member.is_number()) && ENDINGS.iter().any(|ending| name.ends_with(ending)) {
                    *member = MASK.into();
                }
                hide_passwords(member);
            }
        }
        _ => {}
    }
}

fn shorten_strings(name: &str, value: &mut Value, redactor: &Redactor) {
    match value {
        Value::String(text) if head(text, SHORTENED_CHARS).len() < text.len() => {
            let start = redactor.mask_unfinished(&redactor.mask_named(name, head(text, MASKED_CHARS)));
            *text = format!("{}…", head(&start, SHORTENED_CHARS));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| shorten_strings(name, item, redactor)),
        Value::Object(members) => members.iter_mut().for_each(|(name, member)| shorten_strings(name, member, redactor)),
        _ => {}
    }
}
