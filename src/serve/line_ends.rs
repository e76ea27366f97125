//! Keeps a message on one line for readers that split on Unicode's other line ends too, as Python's `splitlines` does.

use std::borrow::Cow;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

/// JSON already escapes those below U+0020. These can only occur inside its strings.
pub(super) const LINE_ENDS: [&str; 3] = ["\u{85}", "\u{2028}", "\u{2029}"];
const ESCAPES: [&str; 3] = [r"\u0085", r"\u2028", r"\u2029"];

pub(super) fn escape(json: &[u8]) -> Cow<'_, [u8]> {
    static FINDER: LazyLock<AhoCorasick> =
        LazyLock::new(|| AhoCorasick::new(LINE_ENDS).expect("the patterns are fixed"));
    if json.is_ascii() { Cow::Borrowed(json) } else { Cow::Owned(FINDER.replace_all_bytes(json, &ESCAPES)) }
}
