//! Both directions between the Codex CLI and the Model Context Protocol. `ARCHITECTURE.md` maps the modules.
//!
//! The library exists for the binary and its tests; it is not a stable interface.

pub mod audit;
pub mod catalog;
pub mod check;
pub mod cli;
pub mod codex;
pub mod disk;
pub mod guard;
pub mod jobs;
pub mod policy;
pub mod process;
pub mod rpc;
pub mod serve;
pub mod setup;
pub mod store;
pub mod text;
pub mod upstream;
pub mod workspace;
