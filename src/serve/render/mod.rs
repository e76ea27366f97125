//! Words a report as a tool result. Some clients show only the text and others only the structure, so each stands alone.

mod fit;
mod note;

use rmcp::model::{CallToolResult, ContentBlock, JsonObject, MetaObject, object};
use serde_json::{Value, json};

use self::fit::MAX_CHARS;
pub(super) use self::fit::{ROOM, keep_within, wire_length};
use crate::jobs::{Report, Status};

/// Loose on purpose: clients check every result against it, errors included.
pub(super) fn output_schema() -> JsonObject {
    let text = json!({"type": "string"});
    let status = json!({"type": "string", "enum": ["completed", "running", "failed", "interrupted", "timed_out"]});
    let properties = json!({"threadId": text, "content": text, "status": status, "jobId": text});
    object(json!({"type": "object", "properties": properties, "required": ["content", "status"]}))
}

/// The result with as much of the answer from `offset` on as fits. `None` is for a caller that could not get the rest.
pub(super) fn page(mut report: Report, offset: Option<usize>) -> CallToolResult {
    let (is_whole, offset) = (offset.is_none() || report.details.structured, offset.unwrap_or(0));
    let (meta, answer) = (meta(&report), std::mem::take(&mut report.content));
    fit::shorten_extras(&mut report, offset > 0);
    let mut fields = fields(&report);
    let diff = report.changes.as_ref().map(|changes| changes.diff.as_str()).filter(|diff| !diff.is_empty());
    let taken = wire_length(&fields).max(wire_length(&(note::note(&report, None), diff)));
    let page = fit::page(&answer, offset, if is_whole { usize::MAX } else { fit::room_beside(taken) });

    fields["content"] = page.text.into();
    if let Some(next) = page.next {
        fields["nextOffset"] = next.into();
    }
    let note = note::note(&report, page.next);
    // An unfinished job may have said nothing, and then the note is all that there is to read.
    let answer = Some(page.text).filter(|text| !text.is_empty() || report.status == Status::Completed);
    let blocks = answer.into_iter().chain(Some(note.as_str()).filter(|note| !note.is_empty())).chain(diff);
    let blocks = blocks.map(ContentBlock::text).collect();
    let mut result =
        if report.error.is_some() { CallToolResult::error(blocks) } else { CallToolResult::success(blocks) };
    (result.structured_content, result.meta) = (Some(fields), Some(MetaObject(object(meta))));
    result
}

/// For a tool that has fields of its own. Older clients look for them in `_meta`.
pub(super) fn with_facts(report: Report, facts: Value) -> CallToolResult {
    let mut result = page(report, None);
    let Value::Object(facts) = facts else { return result };
    if let Some(Value::Object(fields)) = &mut result.structured_content {
        fields.extend(facts.clone());
        // The facts say all that the text does.
        if wire_length(fields) > MAX_CHARS {
            fields["content"] = "".into();
        }
    }
    result.meta.get_or_insert_default().0.extend(facts);
    result
}

fn fields(report: &Report) -> Value {
    let mut fields = object(json!(report));
    fields.retain(|name, value| name != "details" && !value.is_null());
    fields.into()
}

fn meta(report: &Report) -> Value {
    let mut meta = object(json!({
        "durationMs": report.details.duration_ms,
        "model": report.model,
        "fallbackUsed": report.details.fallback_used,
        "threadId": report.thread_id,
        "conversationId": report.thread_id,
        "sessionId": report.session_id.as_ref().or(report.thread_id.as_ref()),
        "usage": report.usage,
    }));
    meta.retain(|_, value| !value.is_null());
    if let Some(review) = &report.details.review {
        meta.extend(object(json!(review)));
        // Events arrive typed, so the count of unreadable lines that older clients expect is always zero.
        meta.insert("parseFailures".into(), 0.into());
    }
    meta.into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::workspace::{ChangeKind, ChangedFile, Changes};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, ..testkit::seeded() })]

        #[test]
        fn pages_fit_and_join_to_the_whole_answer(piece in "[a\"\n\u{1}é😀\u{2028}]{1,9}", repeats in 0..20_000usize, files in 0..3000usize) {
            let file = ChangedFile { path: piece.clone(), kind: ChangeKind::Added };
            let changes = Changes { files: vec![file; files], diff: piece.repeat(files * 9), ..Changes::default() };
            let warnings = vec![piece.repeat(files); files / 100];
            let report = Report { changes: Some(changes), warnings, ..Report::answer(piece.repeat(repeats)) };
            let (mut joined, mut offset) = (String::new(), Some(0));
            while let Some(start) = offset {
                let result = json!(page(report.clone(), Some(start)));
                let (fields, blocks) = (&result["structuredContent"], result["content"].as_array().unwrap());
                prop_assert!(wire_length(fields) <= MAX_CHARS);
                prop_assert!(blocks.iter().map(|block| block["text"].as_str().unwrap().encode_utf16().count()).sum::<usize>() <= MAX_CHARS);
                prop_assert_eq!(&blocks[0]["text"], &fields["content"]);
                joined += fields["content"].as_str().unwrap();
                offset = fields["nextOffset"].as_u64().map(|next| next as usize);
            }
            prop_assert_eq!(joined, report.content);
        }
    }
}
