//! Masks the strings of a JSON text, and leaves every other byte alone.

use std::borrow::Cow;

use crate::rpc::json::{decode, encode, literals};
use crate::text::{MASK, Redactor};

/// The client must hand these back exactly.
const HANDLES: [&str; 4] = ["requestState", "nextCursor", "progressToken", "taskId"];
/// Longer than any key, so such a run of Base64 is an image or a file, which a chance match would corrupt.
const MIN_BINARY_BYTES: usize = 1024;

/// Borrows exactly when there was nothing to mask. Strings under the `spared` name stay as they are.
pub fn mask<'a>(json: &'a str, redactor: &Redactor, spared: Option<&str>) -> Cow<'a, str> {
    let (mut masked, mut done) = (String::new(), 0);
    let (mut name, mut previous_end) = (Cow::Borrowed(""), 0);
    for literal in literals(json) {
        // A name covers its value and the items of its array, up to the end of that array or of the object.
        if json[previous_end..literal.range.start].contains([']', '}']) {
            name = "".into();
        }
        previous_end = literal.range.end;
        let text = decode(&json[literal.range.clone()]);
        let outcome = match &*name {
            _ if literal.is_key => redactor.mask(&text),
            name if HANDLES.contains(&name) || spared == Some(name) => continue,
            "data" | "blob" if is_binary(&text) => continue,
            name => redactor.mask_named(name, &text),
        };
        if let Cow::Owned(outcome) = outcome {
            masked.extend([&json[done..literal.range.start], &encode(&outcome)]);
            done = literal.range.end;
        }
        if literal.is_key {
            name = text;
        }
    }
    if done == 0 { json.into() } else { (masked + &json[done..]).into() }
}

pub fn holds_mask(json: &str) -> bool {
    let holds = |text: &str| memchr::memmem::find(text.as_bytes(), MASK.as_bytes()).is_some();
    let may_be_escaped = || memchr::memmem::find(json.as_bytes(), br"\u00").is_some();
    holds(json) || (may_be_escaped() && literals(json).any(|literal| holds(&decode(&json[literal.range]))))
}

fn is_binary(text: &str) -> bool {
    text.len() >= MIN_BINARY_BYTES && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(json: &str) -> String {
        mask(json, &Redactor::new(["dummy-secret"]), None).into_owned()
    }

    #[test]
    fn secrets_are_found_behind_escapes_and_nothing_else_changes() {
        let json = r#"{"n": 1e400,  "a":["\ud800", "x dummy\u002dsecret"], "dummy-secret" : "\u00e9"}"#;
        assert_eq!(masked(json), r#"{"n": 1e400,  "a":["\ud800", "x [REDACTED]"], "[REDACTED]" : "\u00e9"}"#);
    }

    #[test]
    fn a_name_marks_its_own_value_only() {
        let json = r#"[{"apiKey": "q8Zr3LmX0vTb7YcK2nWd"}, "q8Zr3LmX0vTb7YcK2nWd"]"#;
        assert_eq!(masked(json), r#"[{"apiKey": "[REDACTED]"}, "q8Zr3LmX0vTb7YcK2nWd"]"#);
    }

    #[test]
    fn images_and_handles_are_spared() {
        let json = format!(r#"{{"data": "+AIza{}", "nextCursor": "dummy-secret"}}"#, "A".repeat(2000));
        assert_eq!(masked(&json), json);
    }
}
