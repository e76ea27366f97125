//! Masks secrets: the literal values that we know, and text in the shape of a credential.

mod shapes;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use serde_json::{Map, Value};

pub use self::shapes::is_bookmark;

pub const MASK: &str = "[REDACTED]";

/// Anything shorter turns up in ordinary text by chance.
const MIN_SECRET_BYTES: usize = 6;

/// Runs in time linear in the text.
#[derive(Clone, Debug)]
pub struct Redactor {
    known: Option<AhoCorasick>,
    spellings: Vec<String>,
    shapes: bool,
}

impl Redactor {
    /// Masks credential shapes, and each of `secrets` as it is and as JSON would spell it.
    pub fn new(secrets: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut spellings = Vec::new();
        for secret in secrets {
            let secret = secret.as_ref().trim();
            if secret.len() >= MIN_SECRET_BYTES && !MASK.contains(secret) {
                let quoted = Value::from(secret).to_string();
                spellings.extend([quoted[1..quoted.len() - 1].to_owned(), secret.to_owned()]);
            }
        }
        spellings.dedup();
        let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&spellings);
        let known = (!spellings.is_empty()).then(|| build().expect("building fails only past two billion states"));
        Self { known, spellings, shapes: true }
    }

    pub fn shapes_only() -> Self {
        Self::new([""; 0])
    }

    /// Masks nothing.
    pub fn off() -> Self {
        Self { known: None, spellings: Vec::new(), shapes: false }
    }

    /// Borrows exactly when there was nothing to mask.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut secrets: Vec<Range<usize>> =
            self.known.iter().flat_map(|known| known.find_iter(text)).map(|found| found.range()).collect();
        if self.shapes {
            secrets.extend(shapes::find(text));
        }
        if secrets.is_empty() {
            return Cow::Borrowed(text);
        }
        secrets.sort_by_key(|secret| secret.start);
        let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
        for secret in secrets {
            if secret.start >= done {
                masked.extend([&text[done..secret.start], MASK]);
            }
            done = done.max(secret.end);
        }
        Cow::Owned(masked + &text[done..])
    }

    /// Masks text that may have been broken off in the middle of a secret.
    pub fn mask_unfinished(&self, text: &str) -> String {
        let known = self.spellings.iter().filter_map(|secret| {
            let mut starts = (MIN_SECRET_BYTES..secret.len()).rev().filter_map(|length| secret.get(..length));
            starts.find(|start| text.ends_with(start)).map(|start| text.len() - start.len())
        });
        match known.chain(self.shapes.then(|| shapes::unfinished_start(text)).flatten()).min() {
            Some(start) => format!("{}{MASK}", self.mask(&text[..start]).trim_end_matches(MASK)),
            None => self.mask(text).into_owned(),
        }
    }

    /// Masks the value of a field or variable, whose name may be the only sign that it is a secret.
    pub fn mask_named<'a>(&self, name: &str, value: &'a str) -> Cow<'a, str> {
        if self.shapes && shapes::is_named_secret(name, value) { Cow::Owned(MASK.to_owned()) } else { self.mask(value) }
    }

    /// Masks every string and key, so the result is still JSON of the same shape.
    pub fn mask_json(&self, value: &mut Value) {
        self.mask_field("", value);
    }

    fn mask_field(&self, name: &str, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Cow::Owned(masked) = self.mask_named(name, text) {
                    *text = masked;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_field(name, item)),
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(name, field)| self.mask_field(name, field));
                if fields.keys().any(|name| matches!(self.mask(name), Cow::Owned(_))) {
                    self.mask_keys(fields);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// Keys that become alike are numbered, so that no member is lost.
    fn mask_keys(&self, fields: &mut Map<String, Value>) {
        for (number, (name, field)) in (1..).zip(std::mem::take(fields)) {
            let mut name = self.mask(&name).into_owned();
            while fields.contains_key(&name) {
                name += &format!(" {number}");
            }
            fields.insert(name, field);
        }
    }
}

/// Whether a variable, header or flag of this name usually holds a credential.
pub fn is_secret_name(name: &str) -> bool {
    #[rustfmt::skip]
    const ENDINGS: [&str; 13] = [
        "token", "secret", "password", "passwd", "passphrase", "credential", "credentials", "authorization", "cookie",
        "apikey", "accesskey", "privatekey", "secretkey",
    ];
    const WORDS: [&str; 4] = ["key", "pat", "pass", "auth"];
    const NOT_THE_SECRET_ITSELF: [&str; 9] = ["file", "path", "dir", "url", "sock", "name", "type", "id", "store"];
    let name = name.to_ascii_lowercase();
    let mut words = name.split(['_', '-', '.']);
    !words.clone().next_back().is_some_and(|last| NOT_THE_SECRET_ITSELF.contains(&last))
        && words.any(|word| WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending)))
}
