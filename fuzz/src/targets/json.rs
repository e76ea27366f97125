//! The guard's scanner agrees with `serde_json` on what is valid and on what it holds.

use codex_link::rpc::json::{self, Object};
use serde::de::IgnoredAny;
use serde_json::Value;

pub const SEEDS: &[&str] = &[
    r#"{"a": [1, -2.5e3, {"b\u0041": "~\n\"~\\"}, []], "c" : "\ud83d\ude00é", "d": null, "e": {}}"#,
    r#"["~~~~~\\\"~", "\ud800~", {"~~~~~": "~~~~~\u00e9\/", "k": true, "k": 1e400}]"#,
];

pub fn check(input: &[u8]) {
    // The fast paths start at some hundred bytes, which one byte of input then reaches.
    let text = String::from_utf8_lossy(input).replace('~', &"x".repeat(61));
    let is_valid = serde_json::from_str::<IgnoredAny>(&text).is_ok();
    assert_eq!(json::is_valid(&text), is_valid);
    if !is_valid {
        return;
    }
    let max_bytes = 2 + input.len() % 300;
    assert!(json::is_valid(&json::abridge(&text, max_bytes)));
    for literal in json::literals(&text).map(|literal| &text[literal.range]) {
        let (whole, start) = (json::decode(literal), json::start_of(literal, max_bytes));
        assert!(start.len() <= max_bytes && whole.starts_with(&*json::decode(&start)));
        assert!(serde_json::from_str::<String>(literal).ok().is_none_or(|parsed| parsed == whole));
    }
    if let Ok(value) = serde_json::from_str::<Value>(&text) {
        let mut repeats_a_key = false;
        assert_eq!(rebuilt(&text, &mut repeats_a_key), value);
        assert_eq!(json::unambiguous(&text).is_none(), repeats_a_key);
    }
}

/// The value, with all of its structure found by the scanner.
fn rebuilt(text: &str, repeats_a_key: &mut bool) -> Value {
    if let Some(items) = json::items(text) {
        return items.into_iter().map(|item| rebuilt(item, repeats_a_key)).collect();
    }
    let Some(object) = Object::parse(text) else { return serde_json::from_str(text).unwrap() };
    let members: serde_json::Map<_, _> =
        object.0.iter().map(|(name, value)| (name.to_string(), rebuilt(value, repeats_a_key))).collect();
    *repeats_a_key |= members.len() < object.0.len();
    assert!(members.len() == object.0.len() || Object::parse_strictly(text).is_none());
    assert_eq!(Object::parse(&object.to_string()).unwrap().0, object.0);
    members.into()
}
