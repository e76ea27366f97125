//! Cuts a result down to what every client accepts.

use serde::Serialize;

use crate::jobs::Report;
use crate::text::{excerpt, head};

/// Of the text, and of the structured half. Gemini CLI cuts here, and Claude Code not much later.
pub const MAX_CHARS: usize = 40_000;
/// Less a margin for the words that mark a cut, and for a client that prints the structure with spaces.
pub const ROOM: usize = MAX_CHARS - 1_500;

/// The most that each part beside the answer may take. Together they leave it a fifth of the room.
const DIFF_CHARS: usize = 12_000;
const FILES_CHARS: usize = 8_000;
const FINDINGS_CHARS: usize = 20_000;
const SOURCES_CHARS: usize = 8_000;
const NOTICES_CHARS: usize = 3_000;
const NOTICE_CHARS: usize = 450;
const ERROR_CHARS: usize = 4_000;

pub(super) struct Page<'a> {
    pub text: &'a str,
    /// In characters, as offsets are.
    pub next: Option<usize>,
}

/// The length as the strictest client counts it: JSON, in ASCII where we escape, in UTF-16 units elsewhere.
pub fn wire_length(value: &impl Serialize) -> usize {
    let json = serde_json::to_string(value).unwrap_or_default();
    json.chars().map(|character| if is_escaped_line_end(character) { 6 } else { character.len_utf16() }).sum()
}

fn is_escaped_line_end(character: char) -> bool {
    crate::serve::line_ends::LINE_ENDS.iter().any(|end| end.starts_with(character))
}

pub(super) fn room_beside(taken: usize) -> usize {
    // Never nothing, or paging would not end.
    ROOM.saturating_sub(taken).max(1_000)
}

pub(super) fn page(answer: &str, offset: usize, room: usize) -> Page<'_> {
    let rest = &answer[head(answer, offset).len()..];
    let text = start_within(rest, room);
    Page { text, next: (text.len() < rest.len()).then(|| offset + text.chars().count()) }
}

/// The longest start of `text` whose [`wire_length`] is within `room`.
fn start_within(text: &str, room: usize) -> &str {
    let mut used = 0usize;
    let overflows = |character: char| {
        used += match character {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            _ if character < ' ' || is_escaped_line_end(character) => 6,
            _ => character.len_utf16(),
        };
        used > room
    };
    text.find(overflows).map_or(text, |end| &text[..end])
}

/// Later pages carry only the answer: the caller has the rest already.
pub(super) fn shorten_extras(report: &mut Report, is_later_page: bool) {
    if is_later_page {
        (report.changes, report.findings, report.sources) = (None, None, None);
        (report.warnings, report.declined) = (Vec::new(), Vec::new());
    }
    if let Some(changes) = &mut report.changes {
        let shown = start_within(&changes.diff, DIFF_CHARS).len();
        changes.truncated |= keep_within(&mut changes.files, FILES_CHARS) > 0 || shown < changes.diff.len();
        if shown < changes.diff.len() {
            changes.diff.truncate(changes.diff[..shown].rfind('\n').map_or(shown, |end| end + 1));
        }
    }
    if let Some(dropped @ 1..) = report.findings.as_mut().map(|findings| keep_within(findings, FINDINGS_CHARS)) {
        report.warnings.insert(0, format!("{dropped} more findings are only in the text."));
    }
    if let Some(sources) = &mut report.sources {
        keep_within(sources, SOURCES_CHARS);
    }
    for notices in [&mut report.warnings, &mut report.declined] {
        notices.iter_mut().for_each(|notice| *notice = excerpt(notice, NOTICE_CHARS));
        if let dropped @ 1.. = keep_within(notices, NOTICES_CHARS) {
            notices.push(format!("… and {dropped} more"));
        }
    }
    if let Some(failure) = &mut report.error {
        failure.message.truncate(start_within(&failure.message, ERROR_CHARS).len());
    }
}

/// Returns how many items were dropped from the end.
pub fn keep_within<T: Serialize>(items: &mut Vec<T>, room: usize) -> usize {
    let mut used = 0;
    let fits = |item: &&T| {
        used += wire_length(item) + 1;
        used <= room
    };
    let kept = items.iter().take_while(fits).count();
    items.drain(kept..).count()
}
