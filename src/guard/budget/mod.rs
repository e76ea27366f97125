//! Keeps a result within its token budget. The text and the structured half each get the whole budget.

mod shelf;
mod shrink;
#[cfg(test)]
mod tests;

use serde_json::json;

pub use self::shelf::{Shelf, pager_definition};
use self::shrink::{prefix, shrink};
use super::json::{self, Object};
use super::outcome::ToolResult;
use crate::policy::PAGER_TOOL;
use crate::text::count_tokens;

/// Set aside for the note that marks a cut.
const NOTE_TOKENS: usize = 70;
/// The member of structured content that carries the note.
const NOTE_KEY: &str = "_truncated";
/// Ordinary text has about four, so only long runs of padding are cut sooner than they need be.
const MAX_BYTES_A_TOKEN: usize = 16;

/// The result to send in place of one that is over `budget`, whose whole goes on the shelf.
pub fn cut(result: &ToolResult, budget: usize, shelf: &mut Shelf) -> Option<String> {
    let structured_fits = result.structured.is_none_or(|json| fits(json, budget));
    if structured_fits && result.text_is_surely_within(budget) {
        return None;
    }
    let text = result.text();
    if structured_fits && fits(&text, budget) {
        return None;
    }
    let room = budget.saturating_sub(NOTE_TOKENS);
    let shown = page(&text, room);
    let structured = result.structured.map(|json| fitted(room, json.len(), |bytes| shrink(json, bytes)));

    let text_note = (shown.len() < text.len()).then(|| {
        let id = shelf.store(text.clone(), budget);
        note(&format!("bytes 0-{} of {}", shown.len(), text.len()), &id, shown.len())
    });
    let whole = result.structured.filter(|whole| structured.as_deref() != Some(whole));
    let structured_note = whole.map(|whole| {
        note(&format!("part of {} bytes of JSON", whole.len()), &shelf.store(whole.to_owned(), budget), 0)
    });

    let block = |text: &str| json!({"type": "text", "text": text}).to_string();
    let texts = [shown, text_note.as_ref().or(structured_note.as_ref())?].into_iter().filter(|text| !text.is_empty());
    let blocks: Vec<_> = texts.map(block).chain(result.media.iter().map(|block| (*block).to_owned())).collect();
    let (content, note) = (json::array(&blocks), json::encode(structured_note.as_ref().or(text_note.as_ref())?));
    let structured = structured.map(|json| {
        let mut members =
            Object::parse(&json).unwrap_or_else(|| Object::default().with("value", &json)).without(NOTE_KEY);
        members.0.insert(0, (NOTE_KEY.into(), &note));
        members.to_string()
    });
    let members = result.members.clone().with("content", &content);
    Some(structured.iter().fold(members, |members, json| members.with("structuredContent", json)).to_string())
}

fn note(shown: &str, id: &str, offset: usize) -> String {
    format!(
        "[TRUNCATED by codex-link: this is only {shown}. Call {PAGER_TOOL} with id={id} offset={offset} for more, or with search.]"
    )
}

/// No token is shorter than a byte, so short text is not counted, and never more text than could fit.
fn fits(text: &str, tokens: usize) -> bool {
    text.len() <= tokens.saturating_mul(MAX_BYTES_A_TOKEN) && (text.len() <= tokens || count_tokens(text) <= tokens)
}

/// As much of the text's start as fits, ending on a line or a word.
fn page(text: &str, tokens: usize) -> &str {
    fitted(tokens, text.len(), |bytes| prefix(text, bytes))
}

/// What `shorten` gives for about the most bytes that stay within `tokens`.
fn fitted<T: AsRef<str>>(tokens: usize, whole_bytes: usize, shorten: impl Fn(usize) -> T) -> T {
    /// Even for text that is mostly indentation.
    const FIRST_GUESS_BYTES_A_TOKEN: usize = 6;
    let mut bytes = whole_bytes.min(tokens.saturating_mul(FIRST_GUESS_BYTES_A_TOKEN));
    loop {
        let text = shorten(bytes);
        let count = if text.as_ref().len() <= tokens { 0 } else { count_tokens(text.as_ref()) };
        if count <= tokens || bytes == 0 {
            return text;
        }
        // A little under the proportion, so that one more round is usually the last.
        bytes = (bytes.min(text.as_ref().len()) as f64 * tokens as f64 / count as f64 * 0.97) as usize;
    }
}
