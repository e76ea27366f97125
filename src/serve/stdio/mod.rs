//! `serve` over standard input and output.

mod decode;
mod output;

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::AsyncRead;
use tokio_util::codec::FramedRead;
use tokio_util::sync::CancellationToken;

use self::decode::{Decoded, decode};
use self::output::Output;
use super::handler::Handler;
use super::{MAX_MESSAGE_BYTES, Server};
use crate::process::{own_input, own_output, stop_requested};
use crate::rpc::{LineCodec, read_lines};

/// For answers that were all but ready when the client closed our input.
const LAST_ANSWERS_WAIT: Duration = Duration::from_millis(500);

/// Returns once the client has gone and nothing that we started is left.
pub async fn serve(server: Arc<Server>) -> io::Result<()> {
    let (stop_requested, client_gone) = (stop_requested()?, CancellationToken::new());
    let (output, all_written) = Output::start(own_output(), client_gone.clone());
    let input = read_lines(own_input(), MAX_MESSAGE_BYTES);
    let transport = Lines { input, decoded: VecDeque::new(), output, client_gone: client_gone.clone() };
    // Directly, because the server that this replaces also took calls without a handshake.
    let service = rmcp::service::serve_directly(Handler::new(server.clone(), None), transport, None);
    tokio::select! {
        () = client_gone.cancelled() => {}
        () = stop_requested => {}
    }
    server.engine.shut_down().await;
    let _ = tokio::time::timeout(LAST_ANSWERS_WAIT, futures::future::join(service.waiting(), all_written)).await;
    Ok(())
}

/// Unlike rmcp's own, this answers what it cannot read, so that no caller waits for ever, and tells us when input ends.
struct Lines {
    input: FramedRead<Box<dyn AsyncRead + Send + Unpin>, LineCodec>,
    decoded: VecDeque<Decoded>,
    output: Output,
    client_gone: CancellationToken,
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(self.output.send(&message))
    }

    /// Safe to cancel, as rmcp requires.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            self.output.has_room().await;
            match self.decoded.pop_front() {
                Some(Decoded::Message(message)) => return Some(message),
                Some(Decoded::Refusal(refusal)) => drop(self.output.send(&refusal)),
                None => match self.input.next().await {
                    Some(Ok(frame)) => self.decoded.extend(decode(&frame)),
                    _ => break,
                },
            }
        }
        self.client_gone.cancel();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
