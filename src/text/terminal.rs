//! Keeps other people's text from driving a terminal or hiding from its reader.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

static UNPRINTABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}--\n\t]").expect("the pattern is fixed"));

/// Spells out control, invisible and direction-changing characters as `\u{1b}`. Newlines and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
        return Cow::Borrowed(text);
    }
    UNPRINTABLE.replace_all(text, |found: &Captures| found[0].escape_unicode().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_invisible_characters_are_spelt_out() {
        assert_eq!(printable("\x1b[2J你好\u{202e}é\r\n"), "\\u{1b}[2J你好\\u{202e}é\\u{d}\n");
    }
}
