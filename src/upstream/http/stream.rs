//! Event streams: the one that answers a request, and the one on which an old-style server speaks unasked.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use reqwest::header::{ACCEPT, HeaderMap};
use reqwest::{Method, RequestBuilder, Response};
use sse_stream::{Sse, SseStream};
use tokio::time::{sleep, timeout};
use tokio_util::bytes::Bytes;

use super::HttpError;
use super::body::{answers, has_type, one_line, refusal};
use super::exchange::Link;
use crate::rpc::Id;
use crate::upstream::{Event, MAX_FRAME_BYTES};

pub(super) const EVENT_STREAM: &str = "text/event-stream";
/// The pause before a stream is opened again, unless the server names one.
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
/// So that a server which asks for no pause cannot make us spin.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// Between tries to reach a server that is away.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A server should end a stream after its answer. One that does not costs this many sockets, for this long.
pub(super) const MAX_ENDINGS_AWAITED: usize = 16;
const ENDING_WAIT: Duration = Duration::from_secs(1);

/// The events of one reply.
struct Events {
    parsed: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    /// Since the last whole event. The parser has no limit of its own.
    pending_bytes: Arc<AtomicUsize>,
}

/// Where a stream broke off.
#[derive(Default)]
struct Bookmark {
    last_event: Option<String>,
    pause: Option<Duration>,
}

impl Link {
    /// Passes on each message up to the answer to `id`, which it returns. A stream that breaks is resumed in `session`.
    pub(super) async fn read_streamed_answer(
        &self,
        response: Response,
        id: &Id,
        session: Option<&HeaderMap>,
    ) -> Result<Bytes, HttpError> {
        let (mut events, mut bookmark) = (Events::of(response), Bookmark::default());
        loop {
            match (events.next_message(&mut bookmark).await, session) {
                (Ok(frame), _) if answers(&frame, id) => {
                    self.await_ending(events);
                    return Ok(frame);
                }
                (Ok(frame), _) => self.emit(Event::Frame(frame)).await,
                (Err(HttpError::Cut(_)), Some(session)) if bookmark.last_event.is_some() => {
                    sleep(bookmark.pause.unwrap_or(RECONNECT_PAUSE).max(SHORTEST_PAUSE)).await;
                    let lost = |error| HttpError::Cut(format!("it could not be resumed: {error}"));
                    events = self.open_stream(session, &bookmark).await.map_err(lost)?;
                }
                (Err(error), _) => return Err(error),
            }
        }
    }

    /// Ends when the server says that it offers no such stream, or none in this session.
    pub(super) async fn listen(self: Arc<Self>, session: HeaderMap) {
        let (mut bookmark, mut pause) = (Bookmark::default(), RECONNECT_PAUSE);
        loop {
            match self.open_stream(&session, &bookmark).await {
                Ok(mut events) => {
                    while let Ok(frame) = events.next_message(&mut bookmark).await {
                        self.emit(Event::Frame(frame)).await;
                    }
                    pause = RECONNECT_PAUSE;
                }
                Err(error) if error.may_pass() => pause = (pause * 2).min(LONGEST_PAUSE),
                Err(_) => return,
            }
            sleep(bookmark.pause.unwrap_or_default().max(pause)).await;
        }
    }

    /// The kind of the first event on the GET stream.
    pub(super) async fn first_event(&self) -> Option<String> {
        self.open_stream(&HeaderMap::new(), &Bookmark::default()).await.ok()?.next().await.ok()?.event
    }

    async fn open_stream(&self, session: &HeaderMap, bookmark: &Bookmark) -> Result<Events, HttpError> {
        let resuming = |request: RequestBuilder| {
            let request = request.headers(session.clone()).header(ACCEPT, EVENT_STREAM);
            bookmark.last_event.iter().fold(request, |request, id| request.header("last-event-id", id))
        };
        let response = self.send(Method::GET, resuming).await?;
        let is_stream = response.status().is_success() && has_type(&response, EVENT_STREAM);
        if is_stream { Ok(Events::of(response)) } else { Err(refusal(response).await) }
    }

    /// Only a reply that was read to its end leaves its connection for the next request, which saves a TLS handshake.
    fn await_ending(&self, mut events: Events) {
        if let Ok(place) = self.awaited_endings.clone().try_acquire_owned() {
            tokio::spawn(async move {
                let _ = timeout(ENDING_WAIT, async { while events.next().await.is_ok() {} }).await;
                drop(place);
            });
        }
    }
}

impl Events {
    fn of(response: Response) -> Self {
        let pending_bytes = Arc::new(AtomicUsize::new(0));
        let pending = pending_bytes.clone();
        let chunks = response.bytes_stream().take_while(move |chunk| {
            let before = pending.fetch_add(chunk.as_ref().map_or(0, Bytes::len), Ordering::Relaxed);
            std::future::ready(before <= MAX_FRAME_BYTES)
        });
        Self { parsed: SseStream::from_bytes_stream(chunks).boxed(), pending_bytes }
    }

    async fn next(&mut self) -> Result<Sse, HttpError> {
        let event = self.parsed.next().await;
        let pending = self.pending_bytes.swap(0, Ordering::Relaxed);
        match event {
            Some(Ok(event)) if event.data.as_ref().is_none_or(|data| data.len() <= MAX_FRAME_BYTES) => Ok(event),
            None | Some(Err(sse_stream::Error::Body(_))) if pending <= MAX_FRAME_BYTES => {
                Err(HttpError::Cut("the event stream closed".to_owned()))
            }
            Some(Ok(_) | Err(sse_stream::Error::Body(_))) | None => Err(HttpError::TooLong),
            Some(Err(error)) => Err(HttpError::Cut(format!("the event stream is malformed: {error}"))),
        }
    }

    async fn next_message(&mut self, bookmark: &mut Bookmark) -> Result<Bytes, HttpError> {
        loop {
            let event = self.next().await?;
            // An empty id takes the last one back.
            bookmark.last_event = event.id.or(bookmark.last_event.take()).filter(|id| !id.is_empty());
            bookmark.pause = event.retry.map(Duration::from_millis).or(bookmark.pause);
            let is_message = event.event.is_none_or(|kind| kind.is_empty() || kind == "message");
            if let Some(data) = event.data.filter(|data| is_message && !data.trim().is_empty()) {
                return Ok(one_line(data.into_bytes()));
            }
        }
    }
}
