//! `serve` over standard input and output.

use std::io;
use std::sync::Arc;

use futures::StreamExt;
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ErrorData, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::Mutex;
use tokio_util::codec::FramedRead;
use tokio_util::sync::CancellationToken;

use super::handler::Handler;
use super::{MAX_MESSAGE_BYTES, Server, line_ends};
use crate::process::{own_input, own_output, stop_requested};
use crate::rpc::{Envelope, Frame, LineCodec, read_lines, salvage_id};

/// For answers that were all but ready when the client closed our input.
const LAST_ANSWERS_WAIT: std::time::Duration = std::time::Duration::from_millis(500);

/// Returns once the client has gone and nothing that we started is left.
pub async fn serve(server: Arc<Server>) -> io::Result<()> {
    let stop_requested = stop_requested()?;
    let (input, output, client_gone) = (own_input(), own_output(), CancellationToken::new());
    let transport = Lines {
        input: read_lines(input, MAX_MESSAGE_BYTES),
        output: Arc::new(Mutex::new(output)),
        client_gone: client_gone.clone(),
    };
    // Directly, because the server that this replaces also took calls without a handshake.
    let service = rmcp::service::serve_directly(Handler::local(server.clone()), transport, None);
    tokio::select! {
        () = client_gone.cancelled() => {}
        () = stop_requested => {}
    }
    server.engine.shut_down().await;
    let _ = tokio::time::timeout(LAST_ANSWERS_WAIT, service.waiting()).await;
    Ok(())
}

/// Unlike rmcp's own, this answers what it cannot read, so that no caller waits for ever, and tells us when input ends.
struct Lines {
    input: FramedRead<Box<dyn AsyncRead + Send + Unpin>, LineCodec>,
    output: Arc<Mutex<Box<dyn AsyncWrite + Send + Unpin>>>,
    client_gone: CancellationToken,
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (output, client_gone) = (self.output.clone(), self.client_gone.clone());
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            let mut output = output.lock().await;
            let written = output.write_all(&line_ends::escape(&line)).await.and(output.flush().await);
            written.inspect_err(|_| client_gone.cancel())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while let Some(Ok(frame)) = self.input.next().await {
            match decode(&frame) {
                Ok(message) => return Some(message),
                Err(Some(refusal)) => drop(tokio::spawn(self.send(*refusal))),
                Err(None) => {}
            }
        }
        self.client_gone.cancel();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// An error comes with the answer that it deserves, if any.
fn decode(frame: &Frame) -> Result<ClientJsonRpcMessage, Option<Box<ServerJsonRpcMessage>>> {
    let refuse = |error, start: &[u8]| {
        let id = salvage_id(start).and_then(|id| serde_json::from_value(id).ok());
        Some(Box::new(ServerJsonRpcMessage::error(error, id)))
    };
    let line = match frame {
        Frame::Line(line) => line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line),
        Frame::TooLong { head } => {
            let message = format!(
                "The message is over {MAX_MESSAGE_BYTES} bytes. Put the text in a file and ask Codex to read it."
            );
            return Err(refuse(ErrorData::invalid_request(message, None), head));
        }
    };
    serde_json::from_slice(line).map_err(|error| match Envelope::parse(line) {
        _ if line.trim_ascii().is_empty() => None,
        Ok(Envelope { id: None, method: Some(_), .. } | Envelope { id: Some(_), method: None, .. }) => None,
        _ if error.is_data() => refuse(ErrorData::invalid_request("This is not one JSON-RPC 2.0 request.", None), line),
        _ => refuse(ErrorData::parse_error(format!("The message is not valid JSON: {error}"), None), line),
    })
}
