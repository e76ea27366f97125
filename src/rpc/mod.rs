//! Bounded line framing and JSON-RPC envelopes. Knows no method and no peer.

mod envelope;
mod lines;

pub use envelope::{Envelope, ErrorObject, METHOD_NOT_FOUND, salvage_id};
pub use lines::{Frame, LineCodec, read_lines};
