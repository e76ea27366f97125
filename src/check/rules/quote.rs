//! Text made fit to stand in a finding: quoted from others, or written for a shell or for config.toml.

use std::path::Path;

pub use crate::text::toml_string;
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

pub fn toml_path(path: &Path) -> String {
    toml_string(path.to_string_lossy())
}

pub fn toml_array(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", items.into_iter().map(toml_string).collect::<Vec<_>>().join(", "))
}

/// The `command` and `args` lines for a command line.
pub fn command_lines(words: &[impl AsRef<str>]) -> String {
    let program = words.first().map_or("", AsRef::as_ref);
    format!("command = {}\nargs = {}", toml_string(program), toml_array(words.iter().skip(1)))
}

/// The text with `~/` made absolute.
pub fn with_home(text: &str) -> Option<String> {
    let rest = ["~", "$HOME", "${HOME}"].iter().find_map(|home| text.strip_prefix(home))?;
    let home = std::env::home_dir().filter(|_| rest.is_empty() || rest.starts_with('/'))?;
    Some(format!("{}{rest}", home.display()))
}
