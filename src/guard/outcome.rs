//! What a tool's result holds, and what the audit trail says of it.

use std::borrow::Cow;

use super::json::{Object, items};
use super::message::INVALID_PARAMS;
use crate::audit::{ErrorType, Status};
use crate::rpc::METHOD_NOT_FOUND;
use crate::text::{estimate_tokens, head};

/// How much of an error is searched for its cause.
const CAUSE_CHARS: usize = 400;
/// A longer text says more than that nothing was found.
const EMPTY_ANSWER_BYTES: usize = 120;

pub struct ToolResult<'a> {
    pub members: Object<'a>,
    /// All of `content` that a model reads as text.
    pub text: Cow<'a, str>,
    /// The other blocks: images, sound and files.
    pub media: Vec<&'a str>,
    pub structured: Option<&'a str>,
}

impl<'a> ToolResult<'a> {
    pub fn parse(json: &'a str) -> Option<Self> {
        let members = Object::parse_strictly(json)?;
        let (mut texts, mut media) = (Vec::new(), Vec::new());
        for raw in members.get("content").map_or(Some(Vec::new()), items)? {
            let block = Object::parse_strictly(raw)?;
            let is_file =
                || block.get("resource").and_then(Object::parse).is_some_and(|file| file.get("blob").is_some());
            match block.text("type").as_deref() {
                Some("text") => texts.push(block.text("text")?),
                Some("image" | "audio") => media.push(raw),
                _ if is_file() => media.push(raw),
                _ => texts.push(raw.into()),
            }
        }
        let text = if texts.len() == 1 { texts.remove(0) } else { texts.join("\n").into() };
        Some(Self { structured: members.get("structuredContent"), members, text, media })
    }

    pub fn is_error(&self) -> bool {
        self.members.get("isError") == Some("true")
    }

    pub fn summary(&self) -> &str {
        if self.text.is_empty() { self.structured.unwrap_or_default() } else { &self.text }
    }

    /// Of the larger half, since Codex shows its model one or the other.
    pub fn tokens(&self) -> u64 {
        estimate_tokens(&self.text).max(self.structured.map_or(0, estimate_tokens)) as u64
    }

    /// Known only where the result is a list, holds one, or is plainly empty.
    pub fn item_count(&self) -> Option<u64> {
        let text = self.text.trim();
        let says_nothing = || {
            let text = text.to_ascii_lowercase();
            let found_none =
                text.starts_with("no ") && ["found", "result", "match"].iter().any(|word| text.contains(word));
            found_none || ["", "{}", "null"].contains(&text.as_str())
        };
        let is_bare = self.media.is_empty() && (!text.is_empty() || self.structured.is_none_or(|json| json == "{}"));
        let empty = || (is_bare && text.len() <= EMPTY_ANSWER_BYTES && says_nothing()).then_some(0);
        self.structured.and_then(listed).or_else(|| listed(text)).or_else(empty)
    }
}

/// The length of an array, or of the longest one in an object that is little more than an envelope for lists.
fn listed(json: &str) -> Option<u64> {
    const MAX_ENVELOPE_MEMBERS: usize = 4;
    let length = |json: &str| json.starts_with('[').then(|| items(json)).flatten().map(|items| items.len() as u64);
    let envelope = || json.starts_with('{').then(|| Object::parse(json)).flatten();
    let longest = |envelope: Object| envelope.0.iter().filter_map(|(_, value)| length(value)).max();
    length(json).or_else(|| envelope().filter(|envelope| envelope.0.len() <= MAX_ENVELOPE_MEMBERS).and_then(longest))
}

/// A guess at whose fault an error is, from its JSON-RPC code and its words.
pub fn classify(code: Option<i64>, message: &str) -> (Status, ErrorType) {
    let message = head(message, CAUSE_CHARS).to_ascii_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    if says(&["rate limit", "rate-limit", "rate_limit", "ratelimit", "too many requests", "http 429", "status 429"]) {
        (Status::RateLimited, ErrorType::External)
    } else if matches!(code, Some(INVALID_PARAMS | METHOD_NOT_FOUND))
        || says(&["-32602", "invalid argument", "invalid param", "validation error", "unknown tool"])
    {
        (Status::Error, ErrorType::Client)
    } else if says(&[
        "econnre",
        "etimedout",
        "connection refused",
        "bad gateway",
        "service unavailable",
        "fetch failed",
    ]) {
        (Status::Error, ErrorType::External)
    } else {
        (Status::Error, ErrorType::Server)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn items_are_counted_only_where_that_is_plain() {
        let text = |text| json!({"content": [{"type": "text", "text": text}]});
        for (result, count) in [
            (json!({"content": [], "structuredContent": {"total": 2, "rows": [1, 2]}}), Some(2)),
            (json!({"content": [], "structuredContent": {"ok": true}}), None),
            (json!({"content": [{"type": "image", "data": ""}]}), None),
            (json!({"content": []}), Some(0)),
            (text(r#"{"issues": []}"#), Some(0)),
            (text("No matches found."), Some(0)),
            (text("No problem, it is done."), None),
        ] {
            assert_eq!(ToolResult::parse(&result.to_string()).unwrap().item_count(), count, "{result}");
        }
    }

    #[test]
    fn errors_are_put_down_to_their_likely_cause() {
        assert_eq!(classify(None, "API rate limit exceeded"), (Status::RateLimited, ErrorType::External));
        assert_eq!(classify(Some(INVALID_PARAMS), "id"), (Status::Error, ErrorType::Client));
        assert_eq!(classify(None, "ticket 429 is locked"), (Status::Error, ErrorType::Server));
    }
}
