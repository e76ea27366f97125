//! Keeps a result within its token budget. The text and the structured half each get the whole budget.

mod shelf;
mod shrink;
#[cfg(test)]
mod tests;

use serde_json::json;

pub use self::shelf::{Shelf, pager_definition};
use self::shrink::{prefix, shrink};
use super::outcome::ToolResult;
use crate::policy::PAGER_TOOL;
use crate::rpc::json::{self, Object};
use crate::text::count_tokens;

/// Set aside for the note that marks a cut.
const NOTE_TOKENS: usize = 70;
/// The member of structured content that carries the note.
const NOTE_KEY: &str = "_truncated";
/// Ordinary text has about four, so only long runs of padding are cut sooner than they need be.
const MAX_BYTES_A_TOKEN: usize = 16;
/// Enough to tell how dense a text is. A count in such slices is high by about one token in a thousand.
const SLICE_BYTES: usize = 4096;

/// The result to send in place of one that is over `budget`, whose whole goes on the shelf.
pub fn cut(result: &ToolResult, budget: usize, shelf: &mut Shelf) -> Option<String> {
    let structured_fits = result.structured.is_none_or(|json| fits(json, budget));
    if structured_fits && result.text_bytes() <= budget {
        return None;
    }
    let text = result.text();
    if structured_fits && fits(&text, budget) {
        return None;
    }
    let room = budget.saturating_sub(NOTE_TOKENS);
    let shown = page(&text, room).to_owned();
    let structured = result.structured.map(|json| fitted(room, json.len(), |bytes| shrink(json, bytes)));

    let text_note = (shown.len() < text.len()).then(|| {
        let place = format!("bytes 0-{} of {}", shown.len(), text.len());
        note(&place, &shelf.store(text, budget), shown.len())
    });
    let whole = result.structured.filter(|whole| structured.as_deref() != Some(whole));
    let structured_note = whole.map(|whole| {
        note(&format!("part of {} bytes of JSON", whole.len()), &shelf.store(whole.to_owned(), budget), 0)
    });

    let block = |text: &String| json!({"type": "text", "text": text}).to_string();
    let texts = [&shown, text_note.as_ref().or(structured_note.as_ref())?].into_iter().filter(|text| !text.is_empty());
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

/// Counts a slice at a time, until the rest cannot change the answer: no token is shorter than a byte.
fn fits(text: &str, tokens: usize) -> bool {
    if text.len() > tokens.saturating_mul(MAX_BYTES_A_TOKEN) {
        return false;
    }
    let (mut rest, mut counted) = (text, 0);
    while counted <= tokens && counted + rest.len() > tokens {
        let slice = prefix(rest, SLICE_BYTES);
        counted += count_tokens(slice);
        rest = &rest[slice.len()..];
    }
    counted <= tokens
}

/// As much of the text's start as fits, ending on a line or a word.
fn page(text: &str, tokens: usize) -> &str {
    fitted(tokens, text.len(), |bytes| prefix(text, bytes))
}

/// What `shorten` gives for about the most bytes that stay within `tokens`.
fn fitted<T: AsRef<str>>(tokens: usize, whole_bytes: usize, shorten: impl Fn(usize) -> T) -> T {
    /// Even for text that is mostly indentation.
    const FIRST_GUESS_BYTES_A_TOKEN: usize = 6;
    // A little under, so that the next round is usually the last.
    let in_proportion = |bytes: usize, count: usize| (bytes as f64 * tokens as f64 / count as f64 * 0.97) as usize;
    let mut bytes = whole_bytes.min(tokens.saturating_mul(FIRST_GUESS_BYTES_A_TOKEN));
    if bytes > 4 * SLICE_BYTES {
        let sample = shorten(SLICE_BYTES);
        if sample.as_ref().len() > SLICE_BYTES / 2 {
            bytes = bytes.min(in_proportion(sample.as_ref().len(), count_tokens(sample.as_ref())));
        }
    }
    loop {
        let text = shorten(bytes);
        let count = if text.as_ref().len() <= tokens { 0 } else { count_tokens(text.as_ref()) };
        if count <= tokens || bytes == 0 {
            return text;
        }
        bytes = in_proportion(bytes.min(text.as_ref().len()), count);
    }
}
