//! Others' text, made fit to stand in a finding.

use crate::text::{Redactor, excerpt, printable};

/// Enough of a sentence to judge it by.
const MAX_QUOTE_CHARACTERS: usize = 300;

/// The start of `text` on one line, with secrets masked and invisible characters spelt out.
pub fn quote(text: &str, redactor: &Redactor) -> String {
    let line = excerpt(&redactor.mask(text), MAX_QUOTE_CHARACTERS);
    excerpt(&printable(&line), MAX_QUOTE_CHARACTERS)
}

/// `text` as one word of a command that a hint suggests.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into_owned()
}
