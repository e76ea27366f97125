//! Codex itself: where it is, a client for `codex app-server`, the messages that we use, and its config files.

mod app_server;
pub mod config;
mod error;
mod program;
mod router;
pub mod wire;

pub use app_server::AppServer;
pub use error::CodexError;
pub use program::{PROGRAM_VARIABLE, Version, find_codex, home};
pub use router::{Subscription, ThreadEvent};
