//! Pure functions from data to findings, one module a family of rules.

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
pub mod start;
