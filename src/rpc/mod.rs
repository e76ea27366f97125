//! Bounded line framing, JSON-RPC envelopes, and JSON read as text. Knows no method and no peer.

mod envelope;
pub mod json;
mod lines;

pub use envelope::{Envelope, ErrorObject, METHOD_NOT_FOUND, salvage_id};
pub use lines::{Frame, LineCodec, read_lines};
