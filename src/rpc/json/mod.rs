//! Reads and edits JSON as text. `serde_json::Value` would round large numbers and hide repeated keys.

mod scan;

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::Visitor;
use serde_json::Value;

pub use self::scan::{abridge, is_valid, literals, start_of};

/// No object that the protocol defines comes near this.
const MAX_PROTOCOL_MEMBERS: usize = 64;

/// An object's members in their order, each value as it was written.
#[derive(Clone, Default)]
pub struct Object<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Object<'a> {
    /// `json` must be valid, as is every part of a message that has been read.
    pub fn parse(json: &'a str) -> Option<Self> {
        let parts = scan::parts(json, b'{')?;
        Some(Self(parts.as_chunks().0.iter().map(|[name, value]| (decode(name), *value)).collect()))
    }

    /// Refuses a name that appears twice, in any case: the next reader might choose the other value.
    pub fn parse_strictly(json: &'a str) -> Option<Self> {
        let object = Self::parse(json).filter(|object| object.0.len() <= MAX_PROTOCOL_MEMBERS)?;
        let repeats = |at: usize| object.0[..at].iter().any(|(name, _)| name.eq_ignore_ascii_case(&object.0[at].0));
        (!(0..object.0.len()).any(repeats)).then_some(object)
    }

    /// Whether one of `names` is there in another case. We would overlook it, and Go's JSON reader would not.
    pub fn misspells(&self, names: &[&str]) -> bool {
        let folds_to = |found: &str, name: &str| {
            found.chars().flat_map(char::to_uppercase).eq(name.chars().map(|letter| letter.to_ascii_uppercase()))
        };
        let mut unknown = self.0.iter().filter(|(found, _)| !names.contains(&&**found));
        unknown.any(|(found, _)| names.iter().any(|name| folds_to(found, name)))
    }

    /// Null is the same as absent.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(found, _)| found == name).map(|(_, value)| *value).filter(|value| *value != "null")
    }

    pub fn text(&self, name: &str) -> Option<Cow<'a, str>> {
        self.get(name).filter(|value| value.starts_with('"')).map(decode)
    }

    /// Null where the member is absent or cannot be read.
    pub fn value(&self, name: &str) -> Value {
        self.get(name).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    pub fn with(mut self, name: &'a str, json: &'a str) -> Self {
        match self.0.iter_mut().find(|(found, _)| found == name) {
            Some((_, value)) => *value = json,
            None => self.0.push((name.into(), json)),
        }
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.retain(|(found, _)| found != name);
        self
    }
}

impl fmt::Display for Object<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("{")?;
        for (index, (name, value)) in self.0.iter().enumerate() {
            write!(out, "{}{}:{value}", if index == 0 { "" } else { "," }, encode(name))?;
        }
        out.write_str("}")
    }
}

pub fn items(json: &str) -> Option<Vec<&str>> {
    scan::parts(json, b'[')
}

pub fn array(items: &[impl AsRef<str>]) -> String {
    format!("[{}]", items.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(","))
}

pub fn encode(text: &str) -> String {
    Value::from(text).to_string()
}

/// The text of a valid string literal. Half of a surrogate pair, as JavaScript leaves after a cut, becomes U+FFFD.
pub fn decode(literal: &str) -> Cow<'_, str> {
    struct Lossy;
    impl Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), str::to_owned))
        }
    }
    let inner = &literal[1..literal.len() - 1];
    if memchr::memchr(b'\\', inner.as_bytes()).is_none() {
        return inner.into();
    }
    serde_json::Deserializer::from_str(literal).deserialize_bytes(Lossy).map_or(inner.into(), Cow::Owned)
}

/// The value, if every reader must take the text to mean just that.
pub fn unambiguous(json: &str) -> Option<Value> {
    fn keys(value: &Value) -> usize {
        match value {
            Value::Object(members) => members.len() + members.values().map(keys).sum::<usize>(),
            Value::Array(items) => items.iter().map(keys).sum(),
            _ => 0,
        }
    }
    let written = || literals(json).filter(|literal| literal.is_key).count();
    serde_json::from_str(json).ok().filter(|value| keys(value) == written())
}

/// An estimate by punctuation, which bounds what is parsed: a `Value` can take forty times the memory of its text.
pub fn count_values(json: &[u8]) -> usize {
    memchr::memchr3_iter(b',', b'[', b'{', json).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_what_a_value_would_change() {
        let json = r#"{"n": 123456789012345678901234567890, "s":"\ud800", "x": 1}"#;
        let edited = Object::parse(json).unwrap().without("x").with("y", "[]").to_string();
        assert_eq!(edited, r#"{"n":123456789012345678901234567890,"s":"\ud800","y":[]}"#);
    }

    #[test]
    fn repeated_keys_are_ambiguous_however_they_are_spelt() {
        assert!(Object::parse_strictly(r#"{"name": 1, "N\u0061me": 2}"#).is_none());
        assert!(unambiguous(r#"{"a": [{"b": 1, "\u0062": 2}]}"#).is_none());
        assert!(unambiguous(r#"{"a\\": [{"b" : "\":"}, {"b": 2}]}"#).is_some());
    }
}
