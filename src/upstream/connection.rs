//! The same two operations for either transport: send a frame, and wait for the next event.

use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use reqwest::header::HeaderMap;
use tokio::process::Command;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::bytes::Bytes;

use super::MAX_FRAME_BYTES;
use super::http::{Endpoint, Http, HttpError};
use super::stdio::Stdio;
use crate::rpc::Id;

/// Of frames that the server has not taken yet: twice what a guard lets its client have open.
const MAX_UNREAD_BYTES: usize = 4 * MAX_FRAME_BYTES;
/// What even the shortest frame costs while it waits, as a task of its own if it goes over HTTP.
const LEAST_FRAME_BYTES: usize = 4096;

/// An `id` is a request's, as JSON text.
#[derive(Debug)]
pub enum Event {
    /// One line of output or one HTTP message, as it came: it need not be JSON. Never holds a newline.
    Frame(Bytes),
    /// A line past [`MAX_FRAME_BYTES`], which was skipped.
    TooLong { head: Bytes },
    /// An HTTP exchange failed, so this request will get no answer. The connection stays usable.
    Failed { id: Option<Id>, error: HttpError },
    /// An HTTP server has forgotten the session, and did not run this request. It needs a new `initialize`.
    Expired { id: Id, error: HttpError },
    /// New secrets are about to go to an HTTP server, which may repeat them.
    Credentials(HeaderMap),
    /// The server's process is gone, with all that it started. Repeats for ever.
    Closed(Exit),
}

#[derive(Debug, thiserror::Error)]
#[error("the server has stopped reading, and {} MiB of messages wait for it", MAX_UNREAD_BYTES >> 20)]
pub struct NotReading;

#[derive(Clone, Debug)]
pub struct Exit {
    /// `None` when the server closed a pipe but went on running, and we ended it.
    pub status: Option<ExitStatus>,
    /// The end of it. This is someone else's text: mask and escape it before showing it.
    pub stderr: String,
}

impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status.map(|status| (status, status.code())) {
            Some((_, Some(code))) => write!(out, "exited with status {code}"),
            Some((status, None)) => write!(out, "was ended by {status}"),
            None => out.write_str("closed its input or output"),
        }
    }
}

/// Dropping it kills the server's processes; [`Connection::close`] is the polite way.
pub struct Connection {
    outbox: mpsc::UnboundedSender<Bytes>,
    /// One permit a byte.
    room: Arc<Semaphore>,
    transport: Transport,
}

enum Transport {
    Stdio(Box<Stdio>),
    Http(Http),
}

/// A frame that gives its room back when the transport has done with it.
struct Queued {
    frame: Bytes,
    _room: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Queued {
    fn as_ref(&self) -> &[u8] {
        &self.frame
    }
}

impl Connection {
    /// Starts `command` with the environment and directory that it has been given.
    pub fn stdio(command: Command) -> io::Result<Self> {
        let (outbox, frames) = mpsc::unbounded_channel();
        Ok(Self::over(Transport::Stdio(Box::new(Stdio::start(command, frames)?)), outbox))
    }

    /// Nothing goes over the network until the first frame is sent.
    pub fn http(endpoint: Endpoint) -> Self {
        let (outbox, frames) = mpsc::unbounded_channel();
        Self::over(Transport::Http(Http::start(endpoint, frames)), outbox)
    }

    fn over(transport: Transport, outbox: mpsc::UnboundedSender<Bytes>) -> Self {
        Self { outbox, room: Arc::new(Semaphore::new(MAX_UNREAD_BYTES)), transport }
    }

    /// Queues one message, without its newline, and never waits. Any later failure arrives as an [`Event`].
    pub fn send(&self, frame: impl Into<Bytes>) -> Result<(), NotReading> {
        let frame = frame.into();
        let bytes = u32::try_from(frame.len().max(LEAST_FRAME_BYTES)).map_err(|_| NotReading)?;
        let room = self.room.clone().try_acquire_many_owned(bytes).map_err(|_| NotReading)?;
        let _ = self.outbox.send(Bytes::from_owner(Queued { frame, _room: room }));
        Ok(())
    }

    /// Safe to cancel.
    pub async fn receive(&mut self) -> Event {
        match &mut self.transport {
            Transport::Stdio(stdio) => stdio.receive().await,
            Transport::Http(http) => http.receive().await,
        }
    }

    /// The end of what the server has written to stderr so far.
    pub fn stderr(&self) -> String {
        match &self.transport {
            Transport::Stdio(stdio) => stdio.stderr(),
            Transport::Http(_) => String::new(),
        }
    }

    /// Output that no newline has completed yet.
    pub fn unfinished(&self) -> &[u8] {
        match &self.transport {
            Transport::Stdio(stdio) => stdio.unfinished(),
            Transport::Http(_) => &[],
        }
    }

    /// Asks the process to exit, or ends the HTTP session, and waits at most `grace` for that.
    pub async fn close(self, grace: Duration) {
        self.close_after(Duration::ZERO, grace).await;
    }

    /// The same, but a process first gets what is queued, the end of its input, and `patience` to exit unasked.
    pub async fn close_after(self, patience: Duration, grace: Duration) {
        drop(self.outbox);
        match self.transport {
            Transport::Stdio(stdio) => stdio.close(patience, grace).await,
            Transport::Http(http) => http.close(grace).await,
        }
    }
}
