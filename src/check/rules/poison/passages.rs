//! Every string of a tool's definition, keys included, with where it stands.

use std::fmt;

use serde_json::Value;

use super::language::Cue;
use crate::catalog::Tool;
use crate::check::MAX_KEY_CHARACTERS;
use crate::text::head;

/// A deeper path loses its middle, since every passage below it repeats it.
const KEYS_AT_EACH_END: usize = 6;

/// Words of JSON Schema and MCP themselves, which make up most keys and many values, and say nothing.
#[rustfmt::skip]
fn is_keyword(text: &str) -> bool {
    matches!(text,
        "type" | "description" | "properties" | "required" | "items" | "title" | "default" | "enum" | "anyOf"
        | "name" | "additionalProperties" | "$schema" | "inputSchema" | "string" | "object" | "number" | "integer"
        | "boolean" | "array" | "null" | "annotations" | "readOnlyHint" | "destructiveHint" | "openWorldHint"
        | "idempotentHint" | "http://json-schema.org/draft-07/schema#")
}

/// Where a passage stands.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Name,
    Description,
    Instructions,
    /// The value under these keys.
    Value(&'a [&'a str]),
    /// A key of the object under these keys.
    Key(&'a [&'a str]),
}

impl Place<'_> {
    pub fn setting(self) -> Option<Cue> {
        match self {
            Self::Name | Self::Key(_) => Some(Cue::InName),
            Self::Description => None,
            Self::Instructions => Some(Cue::InInstructions),
            Self::Value([.., "title"]) => Some(Cue::Opening),
            Self::Value(_) => Some(Cue::InSchema),
        }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name => formatter.write_str("the name"),
            Self::Description => formatter.write_str("the description"),
            Self::Instructions => formatter.write_str("the server's `instructions` text"),
            Self::Key([]) => formatter.write_str("a key of the definition"),
            Self::Key(path) => write!(formatter, "a key in `{}`", dotted(path)),
            Self::Value(path) => write!(formatter, "`{}`", dotted(path)),
        }
    }
}

fn dotted(path: &[&str]) -> String {
    let joined = |keys: &[&str]| keys.iter().map(|key| head(key, MAX_KEY_CHARACTERS)).collect::<Vec<_>>().join(".");
    if path.len() <= 2 * KEYS_AT_EACH_END {
        return joined(path);
    }
    format!("{}…{}", joined(&path[..KEYS_AT_EACH_END]), joined(&path[path.len() - KEYS_AT_EACH_END..]))
}

/// Visits all but the description: the name, and then the rest in the server's order.
pub fn visit(tool: &Tool, visitor: &mut dyn FnMut(Place, &str)) {
    visitor(Place::Name, tool.name());
    walk(tool.definition(), &mut Vec::new(), visitor);
}

fn walk<'a>(value: &'a Value, path: &mut Vec<&'a str>, visitor: &mut dyn FnMut(Place, &str)) {
    match value {
        Value::String(text) => {
            // An icon is a picture for the client, often inline; no model reads it.
            if !matches!(path[..], ["name" | "description"] | ["icons", "src"]) && !is_keyword(text) {
                visitor(Place::Value(path), text);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| walk(item, path, visitor)),
        Value::Object(members) => {
            for (key, member) in members {
                if !is_keyword(key) {
                    visitor(Place::Key(path), key);
                }
                path.push(key);
                walk(member, path, visitor);
                path.pop();
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
