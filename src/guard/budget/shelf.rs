//! The results that were cut, and the tool that pages and searches them.

use std::collections::VecDeque;

use regex::RegexBuilder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{NOTE_TOKENS, fitted, note, page};
use crate::policy::PAGER_TOOL;

/// Both halves of the largest message. The oldest results make way.
const MAX_BYTES: usize = 32 << 20;
const MAX_RESULTS: usize = 256;
/// Of text on either side of a match, within its line.
const CONTEXT_BYTES: usize = 120;
const MAX_SEARCH_BYTES: usize = 1000;

#[derive(Default)]
pub struct Shelf(VecDeque<Stored>);

struct Stored {
    id: String,
    text: String,
    budget: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    id: String,
    offset: Option<usize>,
    search: Option<String>,
}

pub fn pager_definition() -> Value {
    json!({
        "name": PAGER_TOOL,
        "description": "Reads more of a result of this server that was marked TRUNCATED, or searches it. Runs nothing again.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "id": {"type": "string", "description": "The id in the TRUNCATED note"},
                "offset": {"type": "integer", "description": "The byte at which to start"},
                "search": {"type": "string", "description": "Return only the places that hold this text, in any case"},
            },
            "required": ["id"],
        },
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
    })
}

impl Shelf {
    /// Ids are random, so one from before a restart cannot name another result.
    pub(super) fn store(&mut self, text: String, budget: usize) -> String {
        let id = format!("r{:08x}", uuid::Uuid::new_v4().as_fields().0);
        let bytes = |shelf: &Self| shelf.0.iter().map(|stored| stored.text.len()).sum::<usize>();
        while !self.0.is_empty() && (self.0.len() >= MAX_RESULTS || bytes(self) + text.len() > MAX_BYTES) {
            self.0.pop_front();
        }
        self.0.push_back(Stored { id: id.clone(), text, budget });
        id
    }

    /// A page or a list of matches, and a note on what follows it.
    pub fn read(&self, arguments: &Value) -> Result<[String; 2], String> {
        let query: Query =
            serde_path_to_error::deserialize(arguments).map_err(|error| format!("invalid arguments: {error}"))?;
        let Some(Stored { id, text, budget }) = self.0.iter().find(|stored| stored.id == query.id) else {
            return Err("no result with that id is kept any longer; call the original tool again".to_owned());
        };
        let offset = query.offset.unwrap_or(0);
        if offset > text.len() {
            return Err(format!("`offset` is past the end, which is at {}", text.len()));
        }
        let (start, room) = (text.floor_char_boundary(offset), budget.saturating_sub(NOTE_TOKENS));
        if let Some(words) = query.search.filter(|words| !words.is_empty()) {
            return search(text, start, &words, room);
        }
        let shown = page(&text[start..], room);
        let end = start + shown.len();
        let place = format!("bytes {start}-{end} of {}", text.len());
        Ok([shown.to_owned(), if end < text.len() { note(&place, id, end) } else { format!("[The end: {place}.]") }])
    }
}

fn search(text: &str, start: usize, words: &str, room: usize) -> Result<[String; 2], String> {
    if words.len() > MAX_SEARCH_BYTES {
        return Err(format!("`search` is longer than {MAX_SEARCH_BYTES} bytes"));
    }
    let pattern =
        RegexBuilder::new(&regex::escape(words)).case_insensitive(true).build().map_err(|error| error.to_string())?;
    let (mut places, mut next) = (Vec::new(), start);
    // Each line costs a token at least, so this many are more than can be shown.
    while let Some(found) = pattern.find_at(text, next).filter(|_| places.len() <= room) {
        let from = text.ceil_char_boundary(found.start().saturating_sub(CONTEXT_BYTES).max(next));
        let from = text[from..found.start()].rfind('\n').map_or(from, |at| from + at + 1);
        let to = text.floor_char_boundary(found.end() + CONTEXT_BYTES);
        let to = text[found.end()..to].find('\n').map_or(to, |at| found.end() + at);
        places.push((from, format!("offset {from}: {}\n", &text[from..to])));
        // A match that only starts inside this place gets one of its own.
        next = text.ceil_char_boundary((to + 1).saturating_sub(words.len()).max(found.end()));
    }
    let listing: String = places.iter().map(|(_, line)| line.as_str()).collect();
    let ends = || places.iter().scan(0, |end, (_, line)| Some(std::mem::replace(end, *end + line.len()) + line.len()));
    let whole_lines = |bytes| ends().take_while(|end| *end <= bytes).last();
    let shown = fitted(room, listing.len(), |bytes| {
        &listing[..whole_lines(bytes).unwrap_or_else(|| listing.floor_char_boundary(bytes))]
    });
    let count = ends().take_while(|end| *end <= shown.len()).count().max(1);
    let note = match places.get(count) {
        Some((offset, _)) => format!("[TRUNCATED: there are more matches. Search again with offset={offset}.]"),
        None if places.is_empty() => "[No match.]".to_owned(),
        None => "[No further match.]".to_owned(),
    };
    Ok([shown.to_owned(), note])
}
