//! Whether the MCP servers that Codex uses work, what they cost, and whether they are safe.

mod cost;
pub mod finding;
pub(crate) mod probe;
pub mod report;
pub(crate) mod review;
pub mod rules;
pub(crate) mod survey;
mod view;

/// A longer key of a definition is cut where it names a place, since every place below it repeats it.
const MAX_KEY_CHARACTERS: usize = 100;
