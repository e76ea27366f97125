//! Our standard output. One task writes it: rmcp drops the sending of a cancelled call's progress, which would tear a line.

use std::io;

use rmcp::model::ServerJsonRpcMessage;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::serve::line_ends;

/// A client that is this far behind has stopped reading, and its next requests wait until it goes on.
const MAX_UNREAD_BYTES: usize = 32 * 1024 * 1024;

pub(super) struct Output {
    lines: mpsc::UnboundedSender<Vec<u8>>,
    unread_bytes: watch::Sender<usize>,
}

impl Output {
    /// The task ends when the `Output` is dropped and all is written, or when nobody is left to read.
    pub(super) fn start(
        mut stream: impl AsyncWrite + Send + Unpin + 'static,
        client_gone: CancellationToken,
    ) -> (Self, JoinHandle<()>) {
        let ((lines, mut queue), unread_bytes) = (mpsc::unbounded_channel(), watch::Sender::new(0));
        let output = Self { lines, unread_bytes: unread_bytes.clone() };
        let writer = tokio::spawn(async move {
            while let Some(line) = queue.recv().await {
                if stream.write_all(&line_ends::escape(&line)).await.and(stream.flush().await).is_err() {
                    return client_gone.cancel();
                }
                unread_bytes.send_modify(|bytes| *bytes -= line.len());
            }
        });
        (output, writer)
    }

    pub(super) fn send(&self, message: &ServerJsonRpcMessage) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.unread_bytes.send_modify(|bytes| *bytes += line.len());
        self.lines.send(line).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    /// Safe to cancel.
    pub(super) async fn has_room(&self) {
        let _ = self.unread_bytes.subscribe().wait_for(|bytes| *bytes < MAX_UNREAD_BYTES).await;
    }
}
