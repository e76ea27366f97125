//! Whether the MCP servers that Codex uses work, what they cost, and whether they are safe.

pub mod cost;
pub mod finding;
pub mod probe;
pub mod report;
pub mod review;
pub mod rules;
pub mod survey;
pub mod view;
