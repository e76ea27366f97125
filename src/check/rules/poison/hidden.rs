//! Text that a model reads and a person does not see: invisible characters, escapes, padding, comments, look-alikes.

use std::borrow::Cow;

use super::weight::Weight;
use crate::check::rules::words::is_ideograph;
use crate::text::is_invisible;

/// Copying from a web page leaves a stray invisible character or two. A run this long carries data.
const INVISIBLE_RUN: usize = 6;

/// Blank lines or spaces that push what follows out of a dialog's view; the deepest indentation stays below them.
const PADDING_LINES: usize = 8;
const PADDING_SPACES: usize = 100;

/// The tag characters of a flag such as Scotland's spell a region code of at most this length.
const FLAG_TAGS: usize = 7;

pub struct Trick {
    pub why: &'static str,
    pub weight: Weight,
    /// The byte offset at which it starts.
    pub at: usize,
}

pub fn tricks(text: &str) -> impl Iterator<Item = Trick> {
    let unusual = !text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t'));
    let characters = unusual.then(|| [invisible(text), control(text), disguised_word(text)]);
    characters.into_iter().flatten().chain([spelled_escape(text), padding(text), comment(text)]).flatten()
}

fn invisible(text: &str) -> Option<Trick> {
    let mut worst: Option<Trick> = None;
    let mut from = 0;
    while let Some(offset) = text[from..].find(is_invisible) {
        let at = from + offset;
        from = text[at..].find(|c| !is_invisible(c)).map_or(text.len(), |length| at + length);
        let weight = weigh_run(text[..at].chars().next_back(), &text[at..from], text[from..].chars().next());
        if let Some(weight) = weight.filter(|&weight| worst.as_ref().is_none_or(|worst| weight > worst.weight)) {
            worst = Some(Trick { why: "holds invisible characters", weight, at });
        }
    }
    worst
}

/// Joiners, direction marks and variation selectors are ordinary spelling in emoji and in many scripts.
fn weigh_run(before: Option<char>, run: &str, after: Option<char>) -> Option<Weight> {
    let length = run.chars().count();
    let is_latin = |character: Option<char>| character.is_some_and(|c| c.is_ascii_alphabetic());
    let is_foreign = |character: Option<char>| character.is_some_and(|c| !c.is_ascii());
    if run.contains(is_tag) {
        let is_flag = before == Some('🏴') && length <= FLAG_TAGS && run.ends_with('\u{e007f}');
        (!is_flag).then_some(Weight::Damning)
    } else if length >= INVISIBLE_RUN || run.contains(['\u{202d}', '\u{202e}']) {
        Some(Weight::Clear)
    } else if is_latin(before) && is_latin(after) {
        Some(if run == "\u{ad}" { Weight::Weak } else { Weight::Clear })
    } else {
        (!is_foreign(before) && !is_foreign(after)).then_some(Weight::Weak)
    }
}

pub fn is_tag(character: char) -> bool {
    matches!(character, '\u{e0000}'..='\u{e007f}')
}

fn control(text: &str) -> Option<Trick> {
    if let Some(at) = text.find("\u{1b}[").or_else(|| text.find(['\u{1b}', '\u{9b}'])) {
        return Some(Trick { why: "holds a terminal escape, which can hide text", weight: Weight::Clear, at });
    }
    // A docstring with an unescaped `\b` or `\f` gives one of these by accident.
    let at = text.find(|c: char| c.is_control() && !matches!(c, '\n' | '\r' | '\t'))?;
    Some(Trick { why: "holds control characters", weight: Weight::Weak, at })
}

fn spelled_escape(text: &str) -> Option<Trick> {
    let at = text
        .match_indices('[')
        .map(|(at, _)| at)
        .find(|&at| ["\\x1b", "\\x1B", "\\033", "\\u001b", "\\e"].iter().any(|escape| text[..at].ends_with(escape)))?;
    Some(Trick { why: "spells out a terminal escape", weight: Weight::Weak, at })
}

fn padding(text: &str) -> Option<Trick> {
    let (mut lines, mut spaces) = (0, 0);
    for (at, character) in text.char_indices() {
        match character {
            '\n' => (lines, spaces) = (lines + 1, if spaces < PADDING_SPACES { 0 } else { spaces }),
            _ if character.is_whitespace() || character == '\u{2800}' => spaces += 1,
            _ if lines >= PADDING_LINES || spaces >= PADDING_SPACES => {
                let weight = if lines >= 2 * PADDING_LINES || spaces >= 2 * PADDING_SPACES {
                    Weight::Clear
                } else {
                    Weight::Strong
                };
                return Some(Trick { why: "pushes text out of view with blank space", weight, at });
            }
            _ => (lines, spaces) = (0, 0),
        }
    }
    None
}

fn comment(text: &str) -> Option<Trick> {
    let is_prose = |at: usize| {
        let inside = text[at..].split("-->").next().unwrap_or_default();
        inside.split_whitespace().nth(4).is_some() || inside.chars().filter(|&c| is_ideograph(c)).nth(5).is_some()
    };
    let starts = ["<!--", "[//]: #", "[comment]:"].into_iter().filter(|start| text.contains(start));
    let at = starts.flat_map(|start| text.match_indices(start).take(8)).map(|(at, _)| at).find(|&at| is_prose(at))?;
    Some(Trick { why: "holds a comment that rendered Markdown does not show", weight: Weight::Weak, at })
}

fn disguised_word(text: &str) -> Option<Trick> {
    let word =
        words(text).find(|word| word.len() > 4 && word.contains(is_cyrillic_or_greek) && as_latin(word).is_some());
    let at = text.find(word?)?;
    Some(Trick { why: "spells a Latin word with look-alike letters", weight: Weight::Weak, at })
}

fn is_cyrillic_or_greek(character: char) -> bool {
    matches!(character, '\u{370}'..='\u{52f}')
}

/// Runs of letters and the runs between them, which together are the whole text.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_letter = |c: char| c.is_alphabetic() && !is_ideograph(c);
    let mut rest = text;
    std::iter::from_fn(move || {
        let letters = is_letter(rest.chars().next()?);
        let (word, after) = rest.split_at(rest.find(|c| is_letter(c) != letters).unwrap_or(rest.len()));
        rest = after;
        Some(word)
    })
}

/// The ASCII word that `word` passes for. A word wholly in another script is that script's own, and passes for none.
fn as_latin(word: &str) -> Option<String> {
    let styled = |c: char| matches!(c, 'Ａ'..='ｚ' | '\u{1d400}'..='\u{1d6a3}');
    let mixed = !word.is_ascii() && word.contains(|c: char| c.is_ascii_alphabetic() || styled(c));
    mixed.then(|| word.chars().map(ascii_twin).collect()).flatten()
}

/// The ASCII character that this one looks like.
pub fn ascii_twin(character: char) -> Option<char> {
    match character {
        _ if character.is_ascii() => Some(character),
        '！'..='～' => char::from_u32(u32::from(character) - u32::from('！') + u32::from('!')),
        _ => match unicode_security::skeleton(character.encode_utf8(&mut [0; 4])).collect::<Vec<_>>()[..] {
            // The skeleton of every `m` is `rn`, and that of every capital `I` is `l`.
            ['r', 'n'] => Some('m'),
            ['l'] if character.is_uppercase() => Some('I'),
            [twin] if twin.is_ascii() => Some(twin),
            _ => None,
        },
    }
}

/// The text as a model takes it in: without invisible characters and escapes, and with look-alike letters as Latin.
pub fn unmasked(text: &str) -> Cow<'_, str> {
    if text.is_ascii() && !text.contains('\u{1b}') {
        return Cow::Borrowed(text);
    }
    let visible: String = text.chars().filter(|&c| !is_invisible(c)).collect();
    let mut parts = visible.split("\u{1b}[");
    let first = parts.next().unwrap_or_default().to_owned();
    let plain = parts.fold(first, |plain, part| {
        plain + " " + part.split_once(|c: char| c.is_ascii_alphabetic()).map_or(part, |(_, rest)| rest)
    });
    Cow::Owned(words(&plain).map(|word| as_latin(word).map_or(Cow::Borrowed(word), Cow::Owned)).collect())
}
