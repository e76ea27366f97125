//! What the trail keeps of a call's arguments.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::text::{MASK, Redactor, head, is_bookmark, is_secret_name};

/// Shows what was asked without copying whole documents into the trail.
pub const MAX_INPUT_BYTES: usize = 2048;
/// Of each string in an input that is too long as a whole.
const SHORTENED_CHARS: usize = 256;
/// How far such a string is searched for a secret that begins in the part that is kept.
const MASKED_CHARS: usize = 2048;

/// Masked and shortened: long strings first, so that every name still shows.
pub(super) fn stored(mut arguments: Value, redactor: &Redactor) -> Value {
    if least_bytes(&arguments) > MAX_INPUT_BYTES {
        shorten_strings("", &mut arguments, redactor);
    }
    hide_passwords(&mut arguments);
    redactor.mask_json(&mut arguments);
    if least_bytes(&arguments) <= MAX_INPUT_BYTES {
        return arguments;
    }
    let text = arguments.to_string();
    format!("{}…", &text[..text.floor_char_boundary(MAX_INPUT_BYTES)]).into()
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
    // Not a parse, since the string may have been cut.
    static MEMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"("([^"\\]+)" *: *)(?:"(?:[^"\\]|\\.)*"?|[0-9]+)"#).expect("the pattern is fixed")
    });
    let hide = |found: &Captures| {
        if is_password(&found[2]) { format!("{}\"{MASK}\"", &found[1]) } else { found[0].to_owned() }
    };
    match value {
        Value::String(text) if text.trim_start().starts_with(['{', '[']) => {
            *text = MEMBER.replace_all(text, hide).into_owned();
        }
        Value::Array(items) => items.iter_mut().for_each(hide_passwords),
        Value::Object(members) => members.iter_mut().for_each(|(name, member)| match member {
            Value::Null | Value::Bool(_) => {}
            _ if is_password(name) => *member = MASK.into(),
            _ => hide_passwords(member),
        }),
        _ => {}
    }
}

/// Read as one word, since an argument such as `issue_key` or `token_limit` is what the trail is for.
fn is_password(name: &str) -> bool {
    let word = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "").to_ascii_lowercase();
    word != "key" && is_secret_name(&word) && !word.strip_suffix("token").is_some_and(|kind| is_bookmark(kind, "token"))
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
