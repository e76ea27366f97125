//! Points findings at config.toml.

use std::ops::Range;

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

/// Whether part of a value is hidden, so that no correction can be made of what is shown.
pub(super) fn is_blotted(node: &Node) -> bool {
    written(node).matches('*').count() > node.to_json().to_string().matches('*').count()
}

/// Names the server, and points at the value of `key`, or else at the entry.
pub(super) fn about(server: &Server, key: &str, finding: Finding) -> Finding {
    let source =
        finding.source.clone().or_else(|| server.key(key).map(at_value)).or_else(|| server.entry.as_ref().map(at_key));
    Finding { source, ..finding.server(&server.name) }
}
