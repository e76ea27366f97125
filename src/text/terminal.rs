//! Keeps other people's text from driving a terminal or hiding from its reader.

use std::borrow::Cow;

/// Unicode's default-ignorable characters, which have no glyph, with its line separators and annotation marks.
pub fn is_invisible(character: char) -> bool {
    !character.is_ascii()
        && matches!(character,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
            | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{13430}'..='\u{1343f}'
            | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

/// Spells out control, invisible and direction-changing characters as `\u{1b}`. Newlines, tabs and emoji stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    spelt_out(text, |character| character.escape_unicode().to_string())
}

/// The same JSON, with the characters that [`printable`] spells out written as JSON escapes.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    spelt_out(json, |character| {
        character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
    })
}

fn spelt_out(text: &str, spell: impl Fn(char) -> String) -> Cow<'_, str> {
    let is_unprintable = |c: char| is_invisible(c) || (c.is_control() && !matches!(c, '\n' | '\t'));
    let (mut shown, mut from) = (String::new(), 0);
    for (at, character) in text.char_indices().filter(|&(at, c)| is_unprintable(c) && !selects_emoji(text, at)) {
        shown += &text[from..at];
        shown += &spell(character);
        from = at + character.len_utf8();
    }
    if from == 0 { Cow::Borrowed(text) } else { Cow::Owned(shown + &text[from..]) }
}

/// Whether the character at `at` is the one U+FE0F that a symbol or a keycap takes.
fn selects_emoji(text: &str, at: usize) -> bool {
    let (before, Some(after)) = (&text[..at], text[at..].strip_prefix('\u{fe0f}')) else { return false };
    before.ends_with(|base: char| match base {
        '0'..='9' | '#' | '*' => after.starts_with('\u{20e3}'),
        _ => !base.is_ascii() && !base.is_control() && !is_invisible(base),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_invisible_characters_are_spelt_out() {
        assert_eq!(printable("\x1b[2J你好\u{202e}é\r\n"), "\\u{1b}[2J你好\\u{202e}é\\u{d}\n");
        assert_eq!(printable("a\u{3164}\u{e0100}b"), "a\\u{3164}\\u{e0100}b");
        assert_eq!(printable("a\u{fe0f}1\u{fe0f}⚠\u{fe0f}\u{fe0f}"), "a\\u{fe0f}1\\u{fe0f}⚠\u{fe0f}\\u{fe0f}");
        assert_eq!(printable("1\u{fe0f}\u{20e3}"), "1\u{fe0f}\u{20e3}");
        assert_eq!(printable_json("\"é\u{9b}\u{e0041}\"\n"), "\"é\\u009b\\udb40\\udc41\"\n");
    }
}
