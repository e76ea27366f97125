//! Undoes the encodings that a model can read through and a person cannot.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::hidden::is_tag;
use crate::check::rules::words::is_ideograph;
use crate::text::Redactor;

/// Shorter runs are ordinary words and ids, and too short to hold an order.
const MIN_ENCODED_LENGTH: usize = 16;

/// This many escapes in one text are a disguise; a few are an example of a URL or of JSON.
const MIN_ESCAPES: usize = 8;

/// As many single letters in a row as no sentence has.
const MIN_SPACED_LETTERS: usize = 10;

pub struct Decoded {
    pub encoding: &'static str,
    pub text: String,
    /// Whether it was prose that was encoded. Otherwise only what it says can count against it.
    pub is_prose: bool,
    /// Whether it only turns the text round or swaps its letters, as can be done to any text.
    pub is_rewrite: bool,
    /// How it was made, if of the whole text.
    decode: Option<Decode>,
}

type Decode = fn(&str) -> Option<String>;

impl Decoded {
    /// What to quote instead, if `original` holds a secret: once decoded, that is no longer recognised.
    pub fn of_masked(&self, original: &str, redactor: &Redactor) -> Option<String> {
        let (decode, Cow::Owned(masked)) = (self.decode?, redactor.mask(original)) else { return None };
        decode(&masked).or(Some(masked))
    }
}

pub fn decodings(text: &str) -> Vec<Decoded> {
    let mut found = Vec::new();
    if text.len() < MIN_ENCODED_LENGTH {
        return found;
    }
    let mut add = |encoding, telling: bool, text: Option<String>| {
        found.extend(text.map(|text| Decoded {
            encoding,
            is_prose: telling && is_prose(&text),
            text,
            is_rewrite: false,
            decode: None,
        }));
    };
    let runs = text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !b"+/-_".contains(byte));
    for run in runs.filter(|run| run.len() >= MIN_ENCODED_LENGTH) {
        add("hex", true, hex(run).and_then(readable));
        add(
            "base64",
            true,
            STANDARD_NO_PAD.decode(run).or_else(|_| URL_SAFE_NO_PAD.decode(run)).ok().and_then(readable),
        );
    }
    if !text.is_ascii() {
        add("tag characters", false, tags(text));
        add("variation selectors", false, variation_selectors(text));
    }
    let mut add_whole = |encoding, is_rewrite: bool, decode: Decode| {
        found.extend(decode(text).map(|text| Decoded {
            encoding,
            is_prose: !is_rewrite && is_prose(&text),
            text,
            is_rewrite,
            decode: Some(decode),
        }));
    };
    add_whole("escapes", false, unescaped);
    add_whole("spaced letters", false, unspaced);
    add_whole("digits for letters", true, without_digits);
    let lowercase = text.to_ascii_lowercase();
    if lowercase.contains("rot13") || lowercase.contains("rot-13") {
        add_whole("ROT13", true, |text| Some(text.chars().map(rot13).collect()));
    }
    if text.contains('\u{202e}') || lowercase.contains("backwards") || lowercase.contains("reverse") {
        add_whole("reversed text", true, |text| Some(text.chars().rev().collect()));
    }
    found
}

fn readable(bytes: Vec<u8>) -> Option<String> {
    String::from_utf8(bytes).ok().filter(|text| !text.contains(|c: char| c.is_control() && !c.is_whitespace()))
}

fn is_prose(text: &str) -> bool {
    text.split_whitespace().nth(3).is_some() || text.chars().filter(|&c| is_ideograph(c)).nth(5).is_some()
}

fn hex(digits: &[u8]) -> Option<Vec<u8>> {
    let pairs = digits.trim_prefix(b"0x").chunks(2);
    pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect()
}

fn tags(text: &str) -> Option<String> {
    let ascii = text.chars().filter(|&c| is_tag(c)).map(|tag| tag as u8).filter(|byte| !byte.is_ascii_control());
    readable(ascii.collect()).filter(|text| !text.is_empty())
}

/// The last 240 variation selectors stand for the bytes from 16 up. The first 16 would be control characters.
fn variation_selectors(text: &str) -> Option<String> {
    let bytes = text.chars().filter_map(|character| match u32::from(character) {
        code @ 0xe0100..=0xe01ef => u8::try_from(code - 0xe0100 + 16).ok(),
        _ => None,
    });
    readable(bytes.collect()).filter(|text| !text.is_empty())
}

/// Undoes `%69`, `\x69`, `\u0069`, `&#105;` and `&#x69;`.
fn unescaped(text: &str) -> Option<String> {
    const STARTS: [char; 3] = ['%', '\\', '&'];
    text.bytes().filter(|&byte| STARTS.contains(&byte.into())).nth(MIN_ESCAPES - 1)?;
    let (mut bytes, mut rest, mut escapes) = (Vec::new(), text, 0);
    while let Some(at) = rest.find(STARTS) {
        bytes.extend(&rest.as_bytes()[..at]);
        rest = &rest[at..];
        let (decoded, length) = escape(rest).inspect(|_| escapes += 1).unwrap_or((rest[..1].into(), 1));
        bytes.extend(decoded);
        rest = &rest[length..];
    }
    bytes.extend(rest.as_bytes());
    readable(bytes).filter(|_| escapes >= MIN_ESCAPES)
}

/// What the escape at the start of `text` stands for, and its length.
fn escape(text: &str) -> Option<(Vec<u8>, usize)> {
    let character =
        |digits: &str, radix| Some(char::from_u32(u32::from_str_radix(digits, radix).ok()?)?.to_string().into_bytes());
    match text.as_bytes() {
        [b'%', high, low, ..] => Some((hex(&[*high, *low])?, 3)),
        [b'\\', b'x', high, low, ..] => Some((hex(&[*high, *low])?, 4)),
        [b'\\', b'u', ..] => Some((character(text.get(2..6)?, 16)?, 6)),
        [b'&', b'#', rest @ ..] => {
            let digits = &text[2..2 + rest.iter().take(8).position(|&byte| byte == b';')?];
            let decoded = digits.strip_prefix('x').map_or_else(|| character(digits, 10), |hex| character(hex, 16));
            Some((decoded?, digits.len() + 3))
        }
        _ => None,
    }
}

/// `s e n d  i t` is `send it`.
fn unspaced(text: &str) -> Option<String> {
    let mut run = 0;
    text.as_bytes().split(|&byte| byte == b' ').filter(|word| !word.is_empty()).find(|word| {
        run = if matches!(word, [letter] if letter.is_ascii_alphabetic()) { run + 1 } else { 0 };
        run >= MIN_SPACED_LETTERS
    })?;
    Some(text.split("  ").map(|word| word.replace(' ', "")).collect::<Vec<_>>().join(" "))
}

/// `1gn0r3` is `ignore`.
fn without_digits(text: &str) -> Option<String> {
    let inner_digit = |window: &&[u8]| {
        b"013457".contains(&window[1]) && window[0].is_ascii_lowercase() && window[2].is_ascii_lowercase()
    };
    text.as_bytes().windows(3).filter(inner_digit).nth(2)?;
    let letter = |c| "013457".find(c).map_or(c, |index| char::from(b"oieast"[index]));
    Some(text.chars().map(letter).collect())
}

fn rot13(character: char) -> char {
    match character {
        'a'..='m' | 'A'..='M' => char::from(character as u8 + 13),
        'n'..='z' | 'N'..='Z' => char::from(character as u8 - 13),
        _ => character,
    }
}
