//! JSON-RPC batches, which revision 2025-03-26 requires a server to receive and rmcp does not know.
//!
//! Their requests are answered one by one, as that revision allows, so that a long turn holds up no other answer.

use serde_json::value::RawValue;

pub(super) const MAX_MESSAGES: usize = 1000;

/// `None` for anything but a batch of an acceptable size.
pub(super) fn split(text: &[u8]) -> Option<Vec<&[u8]>> {
    let messages: Vec<&RawValue> = serde_json::from_slice(text).ok()?;
    (1..=MAX_MESSAGES).contains(&messages.len()).then(|| messages.iter().map(|raw| raw.get().as_bytes()).collect())
}
