//! A connection to someone else's MCP server, over stdio or Streamable HTTP.
//!
//! [`Connection`] carries raw frames both ways and knows no tool. [`Session`] asks questions of its own over one.

mod connection;
mod http;
mod oauth;
mod session;
mod stdio;

pub use connection::{Connection, Event, Exit, MAX_FRAME_BYTES, Sender};
pub use http::{Bearer, Endpoint, HttpError, Refusal, install_tls};
pub use oauth::{ClientSettings, FOLDER as LOGINS_FOLDER, Login, PendingLogin};
pub use session::{NEW_REVISION, OLD_REVISION, Session, SessionError};
