//! A server that is a child process: one message a line.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use futures::StreamExt;
use serde::de::IgnoredAny;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::{Decoder, FramedRead};
use tokio_util::task::AbortOnDropHandle;

use super::{Event, Exit, MAX_FRAME_BYTES};
use crate::process::{Spawned, StderrTail, Tree};
use crate::rpc::{Frame, LineCodec, read_lines};

/// How long the end of the process and the end of its pipes wait for each other. A grandchild may hold them.
const SETTLE: Duration = Duration::from_millis(500);

pub(super) struct Stdio {
    tree: Option<Tree>,
    frames: FramedRead<ChildStdout, WholeMessages>,
    stderr: StderrTail,
    writer: AbortOnDropHandle<()>,
    input_open: bool,
    output_open: bool,
    status: Option<ExitStatus>,
    settled_at: Option<Instant>,
}

impl Stdio {
    pub(super) fn start(command: Command, outbox: mpsc::UnboundedReceiver<Bytes>) -> io::Result<Self> {
        let Spawned { tree, stdin, stdout, stderr } = Tree::spawn(command)?;
        Ok(Self {
            tree: Some(tree),
            frames: read_lines(stdout, MAX_FRAME_BYTES).map_decoder(WholeMessages),
            stderr,
            writer: AbortOnDropHandle::new(tokio::spawn(write_lines(outbox, stdin))),
            input_open: true,
            output_open: true,
            status: None,
            settled_at: None,
        })
    }

    pub(super) async fn receive(&mut self) -> Event {
        while let Some(tree) = self.tree.as_mut().filter(|_| self.output_open || self.status.is_none()) {
            let settled_at = self.settled_at;
            tokio::select! {
                biased;
                frame = self.frames.next(), if self.output_open => match frame {
                    Some(Ok(Frame::Line(line))) => return Event::Frame(line),
                    Some(Ok(Frame::TooLong { head })) => return Event::TooLong { head },
                    Some(Err(_)) | None => self.output_open = false,
                },
                Ok(status) = tree.wait(), if self.status.is_none() => self.status = Some(status),
                _ = &mut self.writer, if self.input_open => self.input_open = false,
                () = async { sleep_until(settled_at.unwrap_or_else(Instant::now)).await }, if settled_at.is_some() => break,
            }
            self.settled_at.get_or_insert_with(|| Instant::now() + SETTLE);
        }
        self.tree = None;
        Event::Closed(Exit { status: self.status, stderr: self.stderr.last_words().await })
    }

    pub(super) fn stderr(&self) -> String {
        self.stderr.text()
    }

    pub(super) fn unfinished(&self) -> &[u8] {
        self.frames.read_buffer()
    }

    pub(super) async fn close(self, patience: Duration, grace: Duration) {
        let Some(mut tree) = self.tree else { return };
        if !patience.is_zero() {
            let _ = timeout(patience, tree.wait()).await;
        }
        drop(self.writer);
        tree.terminate();
        let _ = tree.end(grace).await;
    }
}

/// Drops the half of a message that a dying server left, so that its exit is the news.
struct WholeMessages(LineCodec);

impl Decoder for WholeMessages {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        self.0.decode(buffer)
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        let is_half = |line: &[u8]| serde_json::from_slice::<IgnoredAny>(line).is_err_and(|error| error.is_eof());
        match self.0.decode_eof(buffer)? {
            Some(Frame::Line(line)) if buffer.is_empty() && is_half(&line) => Ok(None),
            frame => Ok(frame),
        }
    }
}

async fn write_lines(mut outbox: mpsc::UnboundedReceiver<Bytes>, mut stdin: ChildStdin) {
    while let Some(frame) = outbox.recv().await {
        if stdin.write_all_buf(&mut frame.chain(&b"\n"[..])).await.is_err() {
            break;
        }
    }
}
