//! A connection to someone else's MCP server, over stdio or Streamable HTTP.
//!
//! [`Connection`] carries raw frames both ways and knows no tool. [`Session`] asks questions of its own over one.

mod connection;
mod http;
mod oauth;
mod protocol;
mod session;
mod stdio;

pub use connection::{Connection, Event, Exit};
pub use http::{Credentials, Endpoint, HttpError, Refusal, Refused, install_tls};
pub use oauth::{ClientSettings, Login};
pub use protocol::{
    CAPABILITIES_KEY, CLIENT_KEY, MAX_FRAME_BYTES, MAX_PAGES, NEW_REVISION, OLD_REVISION, REVISION_KEY,
};
pub use session::{Session, SessionError};

/// Of what is parsed into a `Value`: five hundred for each of the most tools that Codex takes.
const MAX_VALUES: usize = 1 << 20;
