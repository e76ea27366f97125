//! What a tool's result holds, and what the audit trail says of it.

use std::borrow::Cow;

use super::message::INVALID_PARAMS;
use crate::audit::{ErrorType, Status};
use crate::rpc::METHOD_NOT_FOUND;
use crate::rpc::json::{Object, decode, is_valid, items, start_of};
use crate::text::{estimate_tokens, head};

/// How much of an error is searched for its cause.
const CAUSE_CHARS: usize = 400;
/// A longer text says more than that nothing was found.
const EMPTY_ANSWER_BYTES: usize = 120;
/// Holds the trail's summary, with room to recognise a secret that starts within it.
const SAMPLE_BYTES: usize = 1024;
/// A list inside a longer text is not worth a parse of its own.
const COUNTED_TEXT_BYTES: usize = 16 * 1024;

pub struct ToolResult<'a> {
    pub members: Object<'a>,
    /// All of `content` that a model reads as text: the literal of each text block, and other blocks as they are.
    texts: Vec<&'a str>,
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
                Some("text") => texts.push(block.get("text").filter(|text| text.starts_with('"'))?),
                Some("image" | "audio") => media.push(raw),
                _ if is_file() => media.push(raw),
                _ => texts.push(raw),
            }
        }
        Some(Self { structured: members.get("structuredContent"), members, texts, media })
    }

    pub fn text(&self) -> String {
        self.texts.iter().map(|raw| text_of(raw)).collect::<Vec<_>>().join("\n")
    }

    /// As JSON, which is never shorter than the text, nor the text than its count of tokens.
    pub fn text_bytes(&self) -> usize {
        self.texts.iter().map(|raw| raw.len()).sum()
    }

    pub fn is_error(&self) -> bool {
        self.members.get("isError") == Some("true")
    }

    /// Its start.
    pub fn summary(&self) -> String {
        match self.texts.first().filter(|raw| **raw != "\"\"") {
            Some(literal) if literal.starts_with('"') => decode(&start_of(literal, SAMPLE_BYTES)).into_owned(),
            other => head(other.copied().or(self.structured).unwrap_or_default(), SAMPLE_BYTES).to_owned(),
        }
    }

    /// Of the larger half, since Codex shows its model one or the other. A long text is judged by its start.
    pub fn tokens(&self) -> u64 {
        let tokens = |raw: &&str| {
            let raw = raw.trim_matches('"');
            let sample = &raw[..raw.floor_char_boundary(SAMPLE_BYTES)];
            estimate_tokens(sample) as u64 * raw.len() as u64 / sample.len().max(1) as u64
        };
        self.texts.iter().map(tokens).sum::<u64>().max(self.structured.iter().map(tokens).sum())
    }

    /// Known only where the result is a list, holds one, or is plainly empty.
    pub fn item_count(&self) -> Option<u64> {
        if self.text_bytes() > COUNTED_TEXT_BYTES {
            return self.structured.and_then(listed);
        }
        let text = self.text();
        let text = text.trim();
        let says_nothing = || {
            let text = text.to_ascii_lowercase();
            let found_none =
                text.starts_with("no ") && ["found", "result", "match"].iter().any(|word| text.contains(word));
            found_none || ["", "{}", "null"].contains(&text.as_str())
        };
        // A result without `content` stands for a task that has only begun.
        let is_bare = self.members.get("content").is_some()
            && self.media.is_empty()
            && (!text.is_empty() || self.structured.is_none_or(|json| json == "{}"));
        let empty = || (is_bare && text.len() <= EMPTY_ANSWER_BYTES && says_nothing()).then_some(0);
        self.structured
            .and_then(listed)
            .or_else(|| (text.starts_with(['[', '{']) && is_valid(text)).then(|| listed(text))?)
            .or_else(empty)
    }
}

fn text_of(raw: &str) -> Cow<'_, str> {
    if raw.starts_with('"') { decode(raw) } else { raw.into() }
}

/// The length of an array, or of the longest one in an object that is little more than an envelope for lists.
fn listed(json: &str) -> Option<u64> {
    const MAX_ENVELOPE_MEMBERS: usize = 4;
    let length = |json: &str| items(json).map(|items| items.len() as u64);
    let envelope = || Object::parse(json);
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
