//! No secret survives its surroundings, long and short text are masked alike, and cuts keep to their bounds.

use std::sync::LazyLock;

use codex_link::text::{MASK, Redactor, excerpt, head, is_invisible, printable, printable_json, tail};
use serde_json::{Value, json};

const KNOWN: &str = "hunter2-\"é\"";
const ISSUED_TAIL: &str = "q8Zr3LmX0vTb7YcK2nWd";

pub const SEEDS: &[&str] = &[
    "GITHUB_TOKEN=q8Zr3LmX0vTb7YcK2nWd password: 'the_name_of_something_long' nextPageToken=abcdef0123456789abcd",
    "Authorization: Bearer abcdefgh12345678 Basic dXNlcjpodW50ZXIy sk-fading-circle-container-box hunter2-\"é\"",
    "postgres://app:p@ss@db/app https://user:${PASSWORD}@host http://localhost:3000?to=a@b \x1b[2J\u{202e} é\u{fe0f} \u{9c}\u{fe0f}",
    "-----BEGIN PRIVATE KEY-----\nAAAAbbbbCCCCdddd0123\nab==\n-----END PRIVATE KEY-----",
    "api_key=name_of_the_variable_that_holds_the_production_value_for_this/",
];

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    masking(&text);
    cutting(&text, input.len() / 2);
}

fn masking(text: &str) {
    static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| Redactor::new([KNOWN]));
    let masked = REDACTOR.mask(text);
    assert!(masked == text || masked.contains(MASK));
    assert!(!masked.contains(KNOWN) && !REDACTOR.mask_unfinished(text).contains(KNOWN));

    let padding = " ".repeat(1024);
    assert_eq!(REDACTOR.mask(&format!("{padding}{text}")), format!("{padding}{masked}"));

    for joint in [" ", "_TOKEN="] {
        let masked = REDACTOR.mask(&format!("{text}{joint}ghp_{ISSUED_TAIL}")).into_owned();
        assert!(!masked.ends_with(ISSUED_TAIL), "{masked}");
    }

    let mut value = json!({text: [text], format!("{text}{KNOWN}"): 1, format!("{text}{KNOWN}{KNOWN}"): 2, KNOWN: 3});
    let members = value.as_object().unwrap().len();
    REDACTOR.mask_json(&mut value);
    assert_eq!(value.as_object().unwrap().len(), members);
}

fn cutting(text: &str, count: usize) {
    assert_eq!([head(text, count), tail(text, text.chars().count().saturating_sub(count))].concat(), text);
    let line = excerpt(text, count);
    assert!(line.chars().count() <= count && !line.contains(['\n', '\r']));
    assert_eq!(excerpt(&line, count), line);

    let shown = printable(text);
    // One U+FE0F stays behind a character that may be an emoji.
    assert!(
        !shown.contains(|c: char| (is_invisible(c) && c != '\u{fe0f}') || (c.is_control() && c != '\n' && c != '\t'))
    );
    assert_eq!(printable(&shown), shown);
    assert_eq!(serde_json::from_str::<Value>(&printable_json(&json!(text).to_string())).unwrap(), text);
}
