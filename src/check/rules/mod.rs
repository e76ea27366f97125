//! Functions from data to findings, one module a family of rules.
//!
//! None writes or starts anything. `config/`, `http/` and `start/` also read this process's environment, and ask
//! whether a path exists; the others are pure.

pub mod config;
pub mod cost;
pub mod design;
pub mod drift;
pub mod guarded;
pub mod http;
mod place;
pub mod poison;
mod quote;
pub mod schema;
mod sentences;
pub mod start;
mod words;
