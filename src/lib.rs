//! Both directions between the Codex CLI and the Model Context Protocol. `ARCHITECTURE.md` maps the modules.
//!
//! The library exists for the binary and its tests; it is not a stable interface.

mod audit;
pub mod catalog;
pub mod check;
pub mod cli;
pub mod codex;
pub mod disk;
mod guard;
pub mod jobs;
mod parallel;
pub mod policy;
mod process;
pub mod rpc;
mod serve;
mod setup;
mod store;
pub mod text;
pub mod upstream;
pub mod workspace;
