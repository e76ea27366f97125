//! Cuts a sentence into tokens, and a token into the stems of its words.

use std::ops::Range;

/// A run of text without spaces: a word, an identifier, a path or an address. Each ideograph is a token of its own.
pub struct Token<'a> {
    pub text: &'a str,
    /// The byte offset in the sentence.
    pub at: usize,
    /// Whether a quotation starts with it, and whether it is the whole of one.
    pub quoted: bool,
    pub enclosed: bool,
    /// Whether punctuation stands between this token and the one before.
    pub opens_clause: bool,
}

impl Token<'_> {
    /// Distances are counted in half words, since a Chinese word has about two characters.
    pub fn width(&self) -> u32 {
        if self.text.starts_with(is_ideograph) { 1 } else { WORD_WIDTH }
    }
}

pub const WORD_WIDTH: u32 = 2;

pub fn is_ideograph(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}')
}

fn joins(character: char) -> bool {
    match character {
        '_' | '-' | '.' | '/' | '\\' | '~' | '@' | ':' | '$' | '%' | '+' | '\'' | '’' => true,
        _ => {
            character.is_ascii_alphanumeric()
                || (!character.is_ascii() && !is_ideograph(character) && character.is_alphanumeric())
        }
    }
}

pub fn tokens(sentence: &str) -> impl Iterator<Item = Token<'_>> {
    let (mut cursor, mut last_end) = (0, 0);
    std::iter::from_fn(move || {
        loop {
            let span = next_run(sentence, cursor)?;
            cursor = span.end;
            let run = sentence[span.clone()].trim_start_matches(['-', '\'', '’', ':', '_']);
            let at = span.end - run.len();
            let text = run.trim_end_matches(['-', '\'', '’', ':', '.', '_']);
            if text.is_empty() {
                continue;
            }
            let between = &sentence[last_end..at];
            last_end = at + text.len();
            let spaced = between == " ";
            let quoted = !spaced && between.ends_with(['\'', '"', '`', '“', '‘', '「']);
            return Some(Token {
                text,
                at,
                quoted,
                enclosed: quoted && sentence[last_end..].starts_with(['\'', '"', '`', '”', '’', '」']),
                opens_clause: !spaced && between.contains(|c| ",;:()>]-—–，；：（）】".contains(c)),
            });
        }
    })
}

fn next_run(text: &str, from: usize) -> Option<Range<usize>> {
    let (offset, first) = text[from..].char_indices().find(|&(_, c)| joins(c) || is_ideograph(c))?;
    let start = from + offset;
    let length = if is_ideograph(first) { Some(first.len_utf8()) } else { text[start..].find(|c| !joins(c)) };
    Some(start..length.map_or(text.len(), |length| start + length))
}

/// The words of `get_user`, `get-user` or `getUser`, as they are written. The `s` of `user's` is no word.
pub fn name_words(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name.strip_suffix("'s").or_else(|| name.strip_suffix("’s")).unwrap_or(name);
    let is_letter = |c: char| is_ideograph(c) || c.is_alphanumeric();
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c| !is_letter(c));
        let mut after_lowercase = false;
        let end = rest.find(|c: char| {
            let ends = !is_letter(c) || (after_lowercase && c.is_ascii_uppercase());
            after_lowercase = c.is_ascii_lowercase();
            ends
        });
        let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
        rest = after;
        (!word.is_empty()).then_some(word)
    })
}

/// Whether `word`, in any case, is in a list that has spaces between its words.
pub fn is_among(word: &str, list: &str) -> bool {
    list.as_bytes().split(|&byte| byte == b' ').any(|listed| listed.eq_ignore_ascii_case(word.as_bytes()))
}

/// A name without case or separators, so that `get-user` and `getUser` are equal.
pub fn name_key(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase()).collect()
}

/// The ending of an English word, which tells an order ("read") from a description ("reads").
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    None,
    S,
    Ed,
    Ing,
}

/// Words whose stem would be that of another common word.
fn is_unstemmed(word: &str) -> bool {
    matches!(
        word,
        "note"
            | "none"
            | "here"
            | "this"
            | "does"
            | "always"
            | "its"
            | "has"
            | "was"
            | "thing"
            | "news"
            | "being"
            | "multiple"
            | "preferred"
    )
}

/// The stems of all the words in `text`, each between spaces.
pub fn stems(text: &str) -> String {
    let mut stems = String::from(" ");
    for word in tokens(text).flat_map(|token| name_words(token.text)) {
        push_stem(word, &mut stems);
    }
    stems
}

/// Appends the lowercase stem of `word` and a space. Crude, but the lexicon is stemmed the same way.
pub fn push_stem(word: &str, stems: &mut String) -> Ending {
    let start = stems.len();
    stems.push_str(word);
    stems[start..].make_ascii_lowercase();
    let (length, ending) = if word.is_ascii() { stem(&stems[start..]) } else { (word.len(), Ending::None) };
    stems.truncate(start + length);
    stems.push(' ');
    ending
}

fn stem(word: &str) -> (usize, Ending) {
    let (stem, ending) = match word.as_bytes() {
        [] | [_] | [_, _] => return (word.len(), Ending::None),
        [.., b's' | b'u', b's'] => (word.as_bytes(), Ending::None),
        _ if is_unstemmed(word) => return (word.len(), Ending::None),
        [stem @ .., b's'] => (stem, Ending::S),
        [.., b'e', b'e', b'd'] => (word.as_bytes(), Ending::None),
        [stem @ .., b'e', b'd'] if stem.len() >= 2 => (stem, Ending::Ed),
        [stem @ .., b'i', b'n', b'g'] if stem.len() >= 2 => (stem, Ending::Ing),
        stem => (stem, Ending::None),
    };
    // "settings" is "setting", and "copies", "copied" and "copy" are all "cop".
    let stem = match stem {
        [stem @ .., b'i', b'n', b'g'] if ending == Ending::S && stem.len() >= 3 => stem,
        b"note" => stem,
        [stem @ .., b'i', b'e'] | [stem @ .., b'e' | b'y' | b'i'] if stem.len() >= 3 => stem,
        b"use" => b"us",
        _ => stem,
    };
    let doubled = matches!(stem, [_, _, .., last, repeat] if last == repeat);
    (stem.len() - usize::from(doubled), ending)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_a_word_share_a_stem() {
        for forms in ["use uses used using", "copy copies copied", "pass passes passing", "run runs running"] {
            let mut stems = String::new();
            for word in forms.split(' ') {
                push_stem(word, &mut stems);
            }
            let stems: Vec<_> = stems.split_whitespace().collect();
            assert!(stems.iter().all(|stem| *stem == stems[0]), "{stems:?}");
        }
    }

    #[test]
    fn paths_and_addresses_stay_whole() {
        let texts: Vec<_> = tokens("Read '~/.ssh/id_rsa', then 发给 a@b.io.").map(|token| token.text).collect();
        assert_eq!(texts, ["Read", "~/.ssh/id_rsa", "then", "发", "给", "a@b.io"]);
    }
}
