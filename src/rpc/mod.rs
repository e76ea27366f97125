//! Bounded line framing, JSON-RPC envelopes, and JSON read as text. Knows no method and no peer.

mod envelope;
mod id;
pub mod json;
mod lines;

pub use envelope::{Envelope, ErrorObject, METHOD_NOT_FOUND, salvage_id};
pub use id::Id;
pub use lines::{Frame, LineCodec, read_lines};
