//! Pure functions from data to findings, one module a family of rules.

pub mod design;
pub mod drift;
pub mod poison;
mod quote;
