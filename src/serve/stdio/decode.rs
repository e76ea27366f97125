//! From a line of input to its messages, or to the errors that they deserve.

use rmcp::model::{ClientJsonRpcMessage, ErrorData, ServerJsonRpcMessage};

use crate::rpc::{Envelope, Frame};
use crate::serve::{MAX_MESSAGE_BYTES, batch, refusal};

pub(super) enum Decoded {
    Message(ClientJsonRpcMessage),
    Refusal(ServerJsonRpcMessage),
}

pub(super) fn decode(frame: &Frame) -> Vec<Decoded> {
    let line = match frame {
        Frame::Line(line) => line.trim_prefix("\u{feff}".as_bytes()),
        Frame::TooLong { head } => {
            let message = format!(
                "The message is over {MAX_MESSAGE_BYTES} bytes. Put the text in a file and ask Codex to read it."
            );
            return vec![Decoded::Refusal(refusal(ErrorData::invalid_request(message, None), head))];
        }
    };
    batch::split(line).unwrap_or_else(|| vec![line]).into_iter().filter_map(one_message).collect()
}

/// `None` for what is unreadable and must not be answered: a blank line, a notification or a response.
fn one_message(text: &[u8]) -> Option<Decoded> {
    let error = match serde_json::from_slice(text) {
        Ok(message) => return Some(Decoded::Message(message)),
        Err(error) => error,
    };
    let error = match Envelope::parse(text) {
        _ if text.trim_ascii().is_empty() => return None,
        Ok(Envelope { id: None, method: Some(_), .. } | Envelope { id: Some(_), method: None, .. }) => return None,
        _ if error.is_data() => {
            let message = format!("This is no JSON-RPC 2.0 request, nor a batch of 1 to {}.", batch::MAX_MESSAGES);
            ErrorData::invalid_request(message, None)
        }
        _ => ErrorData::parse_error(format!("The message is not valid JSON: {error}"), None),
    };
    Some(Decoded::Refusal(refusal(error, text)))
}
