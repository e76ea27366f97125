//! The lines that the client has not read yet.

use std::collections::VecDeque;
use std::io;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio_util::bytes::buf::Chain;
use tokio_util::bytes::{Buf, Bytes};

use crate::upstream::MAX_FRAME_BYTES;

/// Past this the server is made to wait.
const BACKLOG_BYTES: usize = 1 << 20;
/// Only our own answers can pile up past the backlog and one largest frame: the client goes on asking and reads nothing.
pub(super) const MAX_UNREAD_BYTES: usize = 2 * MAX_FRAME_BYTES;

#[derive(Default)]
pub(super) struct Unsent {
    /// Each with its whole length.
    lines: VecDeque<(Chain<Bytes, &'static [u8]>, usize)>,
    bytes: usize,
}

impl Unsent {
    pub(super) fn push(&mut self, frame: Bytes) {
        let length = frame.len() + 1;
        self.bytes += length;
        self.lines.push_back((frame.chain(b"\n"), length));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub(super) fn has_room(&self) -> bool {
        self.bytes < BACKLOG_BYTES
    }

    pub(super) fn overflows(&self) -> bool {
        self.bytes > MAX_UNREAD_BYTES
    }

    /// Safe to cancel: the line at the front remembers how much of it has gone.
    pub(super) async fn write_next(&mut self, output: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let Some((line, length)) = self.lines.front_mut() else { return std::future::pending().await };
        output.write_all_buf(line).await?;
        output.flush().await?;
        self.bytes -= *length;
        self.lines.pop_front();
        Ok(())
    }
}
