//! Finds the parts of a JSON text without decoding them.
//!
//! Most of a large message is one string full of escapes, at each of which a parser stops. These loops step over it in
//! blocks, with SIMD, so a message can be looked into several times for less than one parse.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::IgnoredAny;
use wide::u8x16;

const BLOCK_BYTES: usize = 64;
const LANES: usize = 16;
/// A shorter string is cheaper to parse than to cut out.
const LONG_BYTES: usize = 256;
/// `\uXXXX`, of which two in a row may be one character.
const ESCAPE_BYTES: usize = 6;

pub struct Literal {
    /// Quotes included.
    pub range: Range<usize>,
    pub is_key: bool,
}

/// Every string, however deeply it is nested.
pub fn literals(json: &str) -> impl Iterator<Item = Literal> {
    let (bytes, mut end) = (json.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(|byte| *byte == b'"')?;
        end = string_end(bytes, start)?;
        Some(Literal { is_key: bytes[end..].trim_ascii_start().starts_with(b":"), range: start..end })
    })
}

/// What stands between the commas and colons of one valid object or array, which begins with `open`.
pub fn parts(json: &str, open: u8) -> Option<Vec<&str>> {
    let json = json.trim_ascii();
    let bytes = Some(json.as_bytes()).filter(|bytes| bytes.first() == Some(&open))?;
    let (mut parts, mut start, mut at, mut depth) = (Vec::new(), 1, 1, 0_usize);
    loop {
        match bytes.get(at)? {
            b'"' => at = string_end(bytes, at)? - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth > 0 => depth -= 1,
            byte @ (b',' | b':' | b'}' | b']') if depth == 0 => {
                parts.extend(Some(json[start..at].trim_ascii()).filter(|part| !part.is_empty()));
                if matches!(byte, b'}' | b']') {
                    return Some(parts);
                }
                start = at + 1;
            }
            _ => {}
        }
        at += 1;
    }
}

/// Agrees with `serde_json`, which is given all but the long strings that are plainly sound.
pub fn is_valid(json: &str) -> bool {
    let outline = replace_long(json, LONG_BYTES, |literal| is_plain(literal.as_bytes()).then_some("\"\"".into()));
    serde_json::from_str::<IgnoredAny>(&outline).is_ok()
}

/// Valid JSON with each string value cut to about `max_bytes`.
pub fn abridge(json: &str, max_bytes: usize) -> Cow<'_, str> {
    replace_long(json, max_bytes, |literal| Some(start_of(literal, max_bytes)))
}

/// A literal of at most about `max_bytes`, with the same start.
pub fn start_of(literal: &str, max_bytes: usize) -> Cow<'_, str> {
    if literal.len() <= max_bytes {
        return literal.into();
    }
    let (bytes, mut end) = (literal.as_bytes(), 1);
    loop {
        let step = match bytes[end..] {
            [b'\\', b'u', ..] if is_surrogate_pair(&bytes[end..]) => 2 * ESCAPE_BYTES,
            [b'\\', b'u', ..] => ESCAPE_BYTES,
            [b'\\', ..] => 2,
            _ => 1,
        };
        if end + step >= max_bytes {
            break;
        }
        end += step;
    }
    let start = &literal[..literal.floor_char_boundary(end)];
    format!("{start}\"").into()
}

fn is_surrogate_pair(escapes: &[u8]) -> bool {
    let is_half = |at: usize, digits: &[u8]| matches!(&escapes[at..], [b'\\', b'u', b'd' | b'D', digit, ..] if digits.contains(digit));
    is_half(0, b"89abAB") && is_half(ESCAPE_BYTES, b"cdefCDEF")
}

fn replace_long<'a>(
    json: &'a str,
    min_bytes: usize,
    replace: impl Fn(&'a str) -> Option<Cow<'a, str>>,
) -> Cow<'a, str> {
    if json.len() <= min_bytes {
        return json.into();
    }
    let (mut edited, mut done) = (String::new(), 0);
    for Literal { range, .. } in literals(json).filter(|literal| !literal.is_key && literal.range.len() > min_bytes) {
        if let Some(short) = replace(&json[range.clone()]) {
            edited.extend([&json[done..range.start], &short]);
            done = range.end;
        }
    }
    if done == 0 { json.into() } else { (edited + &json[done..]).into() }
}

/// Just past the quote that closes the string which opens at `start`.
fn string_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        while at > start + BLOCK_BYTES
            && let Some(block) = bytes[at - 2..].first_chunk()
            && !may_end_string(block)
        {
            at += BLOCK_BYTES;
        }
        let block = bytes.get(at..bytes.len().min(at + BLOCK_BYTES)).filter(|block| !block.is_empty())?;
        let is_escaped = |quote: usize| bytes[..quote].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
        if let Some(quote) = (at..).zip(block).find(|(at, byte)| **byte == b'"' && !is_escaped(*at)) {
            return Some(quote.0 + 1);
        }
        at += block.len();
    }
}

/// `block` starts two bytes early. A quote after exactly one backslash cannot be the end.
fn may_end_string(block: &[u8; BLOCK_BYTES + 2]) -> bool {
    let is = |at: usize, byte: u8| lanes(block, at).simd_eq(u8x16::splat(byte));
    let ends = |at: usize| is(at + 2, b'"') & (!is(at + 1, b'\\') | is(at, b'\\'));
    (ends(0) | ends(LANES) | ends(2 * LANES) | ends(3 * LANES)).any()
}

/// No control character, and after each backslash one of the commonest escapes. `literal` is longer than a block.
fn is_plain(literal: &[u8]) -> bool {
    let faults = |at: usize| {
        let (before, bytes) = (lanes(literal, at), lanes(literal, at + 1));
        let is = |byte: u8| bytes.simd_eq(u8x16::splat(byte));
        let is_control = bytes.min(u8x16::splat(b' ' - 1)).simd_eq(bytes);
        is_control | (before.simd_eq(u8x16::splat(b'\\')) & !(is(b'"') | is(b'\\') | is(b'n') | is(b't') | is(b'r')))
    };
    // The last lanes overlap the ones before, so that no byte is left over.
    let last = literal.len() - LANES - 1;
    !(0..last).step_by(LANES).fold(faults(last), |found, at| found | faults(at)).any()
}

#[inline(always)]
fn lanes(bytes: &[u8], at: usize) -> u8x16 {
    u8x16::from_array(bytes[at..].first_chunk().copied().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn half_of_a_pair_does_not_split_the_whole_one_after_it() {
        assert_eq!(start_of(r#""\ud83d\ud83d\ude00""#, 15), r#""\ud83d""#);
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn parts_are_what_a_parser_finds(texts in prop::collection::vec("(x{0,150}[\"\\\\\n,:\\]é]{0,3}){0,6}", 0..4)) {
            let items: Vec<_> = texts.iter().flat_map(|text| [json!(text), json!({text: [text, 1]})]).collect();
            let json = format!("{:#}", json!(items));
            let found = parts(&json, b'[').unwrap().into_iter().map(|part| serde_json::from_str::<Value>(part).unwrap());
            prop_assert_eq!(found.collect::<Vec<_>>(), items);
        }

        #[test]
        fn validity_is_what_a_parser_says(inside in r#"(x{0,200}(\\n|\\"|\\\\|\\|\\u00e9|\\q|\t|",")){0,4}"#) {
            let json = format!("[\"{inside}\"]");
            prop_assert_eq!(is_valid(&json), serde_json::from_str::<IgnoredAny>(&json).is_ok());
        }

        #[test]
        fn an_abridged_string_is_a_start_of_the_whole(inside in r#"(x|é|\\n|\\\\|\\"|\\u00e9|\\ud83d\\ude00){0,30}"#, max in 2..90usize) {
            let [whole, start] = [usize::MAX, max].map(|max| serde_json::from_str::<String>(&abridge(&format!("\"{inside}\""), max)).ok());
            prop_assert!(whole.unwrap().starts_with(&start.unwrap()));
            let literal = format!("\"{inside}\"");
            prop_assert!(is_valid(&abridge(&literal, max)));
        }
    }
}
