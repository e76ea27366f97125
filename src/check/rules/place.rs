//! Points findings at config.toml, and writes corrected text for it.

use std::ops::Range;
use std::path::Path;

use crate::check::finding::{Finding, Source};
use crate::codex::config::{Node, Server};

pub(super) fn at(node: &Node, span: Range<usize>) -> Source {
    Source { file: node.file.path.clone(), text: node.file.shown(), span }
}

pub(super) fn at_key(node: &Node) -> Source {
    at(node, node.key_span.clone())
}

pub(super) fn at_value(node: &Node) -> Source {
    at(node, node.span.clone())
}

/// The key and its value.
pub(super) fn at_pair(node: &Node) -> Source {
    at(node, node.key_span.start..node.span.end)
}

/// A value as it was written, with secrets hidden.
pub(super) fn written(node: &Node) -> String {
    node.file.shown().get(node.span.clone()).unwrap_or_default().to_owned()
}

/// Names the server, and points at the value of `key`, or else at the entry.
pub(super) fn about(server: &Server, key: &str, finding: Finding) -> Finding {
    let source =
        finding.source.clone().or_else(|| server.key(key).map(at_value)).or_else(|| server.entry.as_ref().map(at_key));
    Finding { source, ..finding.server(&server.name) }
}

pub(super) fn toml_string(text: impl AsRef<str>) -> String {
    toml_edit::Value::from(text.as_ref()).to_string()
}

pub(super) fn toml_path(path: &Path) -> String {
    toml_string(path.to_string_lossy())
}

pub(super) fn toml_array(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", items.into_iter().map(toml_string).collect::<Vec<_>>().join(", "))
}

/// The `command` and `args` lines for a command line.
pub(super) fn command_lines(words: &[impl AsRef<str>]) -> String {
    let program = words.first().map_or("", AsRef::as_ref);
    format!("command = {}\nargs = {}", toml_string(program), toml_array(words.iter().skip(1)))
}

/// The text with `~/` made absolute.
pub(super) fn with_home(text: &str) -> Option<String> {
    let rest = ["~", "$HOME", "${HOME}"].iter().find_map(|home| text.strip_prefix(home))?;
    let home = std::env::home_dir().filter(|_| rest.is_empty() || rest.starts_with('/'))?;
    Some(format!("{}{rest}", home.display()))
}
