//! One HTTP request and its reply, and the session that such exchanges share.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde_json::Value;
use sse_stream::SseStream;
use tokio::sync::{Notify, mpsc};
use tokio_util::bytes::Bytes;

use super::client::client_for;
use super::error::causes;
use super::headers::{Mirrors, Outgoing};
use super::{Endpoint, HttpError, Refusal};
use crate::rpc::Envelope;
use crate::upstream::{Event, MAX_FRAME_BYTES};

const SESSION_HEADER: &str = "mcp-session-id";
const EVENT_STREAM: &str = "text/event-stream";
/// Holds a JSON-RPC error or the telling part of a web page.
const REFUSAL_BYTES: usize = 64 * 1024;
/// An error's body is only evidence, and not worth a long wait.
const REFUSAL_WAIT: Duration = Duration::from_secs(2);
/// The pause before a stream is opened again, unless the server names one.
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
/// So that a server which asks for no pause cannot make us spin.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// A stream's first event is short, and arrives within this many reads.
const OPENING_CHUNKS: usize = 16;

pub(super) struct Link {
    endpoint: Endpoint,
    events: mpsc::Sender<Event>,
    state: Mutex<State>,
    /// Held while an expired session is replaced, so that parallel calls replace it once.
    renewing: tokio::sync::Mutex<()>,
    renewed: Notify,
}

#[derive(Default)]
struct State {
    session: Option<HeaderValue>,
    revision: Option<String>,
    initialize: Option<Outgoing>,
    mirrors: Mirrors,
}

/// Where an event stream broke off.
#[derive(Default)]
struct Bookmark {
    last_event: Option<String>,
    pause: Option<Duration>,
}

impl Link {
    pub(super) fn new(endpoint: Endpoint, events: mpsc::Sender<Event>) -> Self {
        Self {
            endpoint,
            events,
            state: Mutex::default(),
            renewing: tokio::sync::Mutex::default(),
            renewed: Notify::new(),
        }
    }

    pub(super) fn is_initialized(&self) -> bool {
        self.state().revision.is_some()
    }

    /// Posts one frame, and passes on all that comes back.
    pub(super) async fn deliver(self: Arc<Self>, message: Outgoing) {
        let session = self.state().session.clone();
        let mut response = self.post(&message).await;
        // Only a refusal of the POST itself shows that the request did not run. One of a resumed stream comes too late.
        if matches!(&response, Err(HttpError::Refused(refusal)) if is_session_unknown(refusal))
            && message.request_id.is_some()
            && message.method != "initialize"
            && let Some(expired) = session
            && self.renew(&expired).await.is_ok()
        {
            response = self.post(&message).await;
        }
        match self.read_reply(&message, response).await {
            Ok(None) => {}
            Ok(Some(answer)) => self.emit(Event::Frame(answer)).await,
            Err(error) => self.emit(Event::Failed { id: message.request_id, error }).await,
        }
    }

    /// Keeps the stream open on which an old-style server speaks unasked. A server need not offer one, and a new session needs its own.
    pub(super) async fn listen(self: Arc<Self>) {
        loop {
            let renewed = self.renewed.notified();
            let stream = async {
                let mut bookmark = Bookmark::default();
                while let Ok(response) = self.open_stream(&bookmark).await {
                    let _ = self.read_stream(response, None, &mut bookmark).await;
                    tokio::time::sleep(bookmark.pause.unwrap_or_default().max(RECONNECT_PAUSE)).await;
                }
                std::future::pending().await
            };
            tokio::select! {
                () = stream => {}
                () = renewed => {}
            }
        }
    }

    /// The kind of the first event on the GET stream.
    pub(super) async fn first_event(&self) -> Option<String> {
        let chunks = self.open_stream(&Bookmark::default()).await.ok()?.bytes_stream().take(OPENING_CHUNKS);
        std::pin::pin!(SseStream::from_bytes_stream(chunks)).next().await?.ok()?.event
    }

    pub(super) async fn end_session(&self) {
        if self.state().session.is_some() {
            let _ = self.send(Method::DELETE, |request| self.in_session(request)).await;
        }
    }

    async fn renew(&self, expired: &HeaderValue) -> Result<(), HttpError> {
        let _alone = self.renewing.lock().await;
        let initialize = Some(self.state()).filter(|state| state.session.as_ref() == Some(expired));
        if let Some(initialize) = initialize.and_then(|state| state.initialize.clone()) {
            let done = br#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
            for message in [initialize, Outgoing::read(Bytes::from_static(done))] {
                self.read_reply(&message, self.post(&message).await).await?;
            }
            self.renewed.notify_waiters();
            // A server that has forgotten us was most likely deployed anew, and could tell nobody what had changed.
            let changed = br#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#;
            self.emit(Event::Frame(Bytes::from_static(changed))).await;
        }
        Ok(())
    }

    async fn post(&self, message: &Outgoing) -> Result<Response, HttpError> {
        let response = self.send(Method::POST, |request| self.posting(request, message)).await?;
        if response.status().is_success() { Ok(response) } else { Err(refusal(response).await) }
    }

    /// Returns the answer, if the frame is a request.
    async fn read_reply(
        &self,
        message: &Outgoing,
        response: Result<Response, HttpError>,
    ) -> Result<Option<Bytes>, HttpError> {
        let Some(id) = &message.request_id else { return response.map(|_| None) };
        let response = match response {
            // A new-style server sends its JSON-RPC errors with an error status.
            Err(HttpError::Refused(refusal)) if refusal.status == 400 && answers(refusal.body.as_bytes(), id) => {
                return Ok(Some(one_line(refusal.body.into_bytes())));
            }
            response => response?,
        };
        let session = response.headers().get(SESSION_HEADER).cloned();
        let answer = self.read_answer(response, id).await?;
        let result = || serde_json::from_slice::<Value>(&answer).ok()?.get_mut("result").map(Value::take);
        if message.method == "initialize" {
            let revision = result().and_then(|result| Some(result["protocolVersion"].as_str()?.to_owned()));
            *self.state() = State { session, revision, initialize: Some(message.clone()), ..State::default() };
        } else if message.method == "tools/list" && message.revision().is_some() {
            self.state().mirrors.learn(&result().unwrap_or_default());
        }
        Ok(Some(answer))
    }

    async fn read_answer(&self, mut response: Response, id: &Value) -> Result<Bytes, HttpError> {
        if has_type(&response, EVENT_STREAM) {
            let mut bookmark = Bookmark::default();
            loop {
                match self.read_stream(response, Some(id), &mut bookmark).await {
                    Err(HttpError::Cut(_)) if bookmark.last_event.is_some() => {}
                    outcome => return outcome,
                }
                tokio::time::sleep(bookmark.pause.unwrap_or(RECONNECT_PAUSE).max(SHORTEST_PAUSE)).await;
                let lost = |error| HttpError::Cut(format!("{error}. The request may have taken effect"));
                response = self.open_stream(&bookmark).await.map_err(lost)?;
            }
        }
        if has_type(&response, "application/json") {
            let mut body = Vec::new();
            read_body(&mut response, &mut body, MAX_FRAME_BYTES).await?;
            return if answers(&body, id) { Ok(one_line(body)) } else { Err(refusal_with(&response, &body)) };
        }
        Err(refusal(response).await)
    }

    /// Passes on each message of an event stream, up to the answer to `awaited`, which it returns.
    async fn read_stream(
        &self,
        response: Response,
        awaited: Option<&Value>,
        bookmark: &mut Bookmark,
    ) -> Result<Bytes, HttpError> {
        let pending = AtomicUsize::new(0);
        let too_long = || pending.load(Ordering::Relaxed) > MAX_FRAME_BYTES;
        let chunks = response.bytes_stream().take_while(|chunk| {
            pending.fetch_add(chunk.as_ref().map_or(0, Bytes::len), Ordering::Relaxed);
            std::future::ready(!too_long())
        });
        let mut events = std::pin::pin!(SseStream::from_bytes_stream(chunks));
        while let Some(Ok(event)) = events.next().await {
            pending.store(0, Ordering::Relaxed);
            bookmark.last_event = event.id.or(bookmark.last_event.take());
            bookmark.pause = event.retry.map(Duration::from_millis).or(bookmark.pause);
            let is_message = event.event.is_none_or(|kind| kind.is_empty() || kind == "message");
            if let Some(data) = event.data.filter(|data| is_message && !data.trim().is_empty()) {
                let frame = one_line(data.into_bytes());
                if awaited.is_some_and(|id| answers(&frame, id)) {
                    return Ok(frame);
                }
                self.emit(Event::Frame(frame)).await;
            }
        }
        Err(if too_long() { HttpError::TooLong } else { HttpError::Cut("the event stream closed".to_owned()) })
    }

    async fn open_stream(&self, bookmark: &Bookmark) -> Result<Response, HttpError> {
        let resuming = |request: RequestBuilder| {
            let request = self.in_session(request).header(ACCEPT, EVENT_STREAM);
            bookmark.last_event.iter().fold(request, |request, id| request.header("last-event-id", id))
        };
        let response = self.send(Method::GET, resuming).await?;
        let is_stream = response.status().is_success() && has_type(&response, EVENT_STREAM);
        if is_stream { Ok(response) } else { Err(refusal(response).await) }
    }

    fn posting(&self, request: RequestBuilder, message: &Outgoing) -> RequestBuilder {
        let request = request
            .header(ACCEPT, "text/event-stream, application/json")
            .header(CONTENT_TYPE, "application/json")
            .body(message.frame.clone());
        match message.revision() {
            Some(revision) => {
                let mirrored = message.mirrored_headers(&self.state().mirrors).into_iter();
                let request = request.header("mcp-protocol-version", revision);
                mirrored.fold(request, |request, (name, value)| request.header(name, value))
            }
            None if message.method == "initialize" => request,
            None => self.in_session(request),
        }
    }

    fn in_session(&self, request: RequestBuilder) -> RequestBuilder {
        let state = self.state();
        let request = state.session.iter().fold(request, |request, id| request.header(SESSION_HEADER, id));
        state.revision.iter().fold(request, |request, revision| request.header("mcp-protocol-version", revision))
    }

    /// Adds the user's headers and the token, and tries once more with a fresh token after a 401.
    async fn send(
        &self,
        method: Method,
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, HttpError> {
        let Endpoint { url, headers, bearer } = &self.endpoint;
        let attempt = async |token: Option<String>| {
            let mut headers = headers.clone();
            if token.is_some() {
                headers.remove(AUTHORIZATION);
            }
            let request = complete(client_for(url)?.request(method.clone(), url.clone()).headers(headers));
            let request = token.into_iter().fold(request, RequestBuilder::bearer_auth);
            request.send().await.map_err(|error| HttpError::Unreachable(causes(error)))
        };
        let Some(bearer) = bearer else { return attempt(None).await };
        let token = bearer.token(None).await.map_err(HttpError::Token)?;
        let response = attempt(token.clone()).await?;
        if response.status() == StatusCode::UNAUTHORIZED && token.is_some() {
            let fresh = bearer.token(token.as_deref()).await.map_err(HttpError::Token)?;
            if fresh.is_some() && fresh != token {
                return attempt(fresh).await;
            }
        }
        Ok(response)
    }

    async fn emit(&self, event: Event) {
        let _ = self.events.send(event).await;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The protocol says 404. Servers that follow the TypeScript SDK's examples say 400, with "No valid session ID".
fn is_session_unknown(refusal: &Refusal) -> bool {
    refusal.status == StatusCode::NOT_FOUND
        || (refusal.status == StatusCode::BAD_REQUEST && refusal.body.to_ascii_lowercase().contains("session id"))
}

fn has_type(response: &Response, media_type: &str) -> bool {
    let declared = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    declared.is_some_and(|declared| declared.to_ascii_lowercase().starts_with(media_type))
}

fn answers(frame: &[u8], id: &Value) -> bool {
    let Ok(Envelope { method: None, id: Some(found), .. }) = Envelope::parse(frame) else { return false };
    serde_json::from_str::<Value>(found.get()).is_ok_and(|found| found == *id)
}

/// In JSON a line break can only be white space, and a frame must fit on one line of stdio.
fn one_line(mut frame: Vec<u8>) -> Bytes {
    frame.truncate(frame.trim_ascii_end().len());
    frame.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
    frame.into()
}

async fn read_body(response: &mut Response, body: &mut Vec<u8>, max_bytes: usize) -> Result<(), HttpError> {
    while let Some(chunk) = response.chunk().await.map_err(|error| HttpError::Cut(causes(error)))? {
        body.extend_from_slice(&chunk);
        if body.len() > max_bytes {
            return Err(HttpError::TooLong);
        }
    }
    Ok(())
}

async fn refusal(mut response: Response) -> HttpError {
    let mut body = Vec::new();
    let _ = tokio::time::timeout(REFUSAL_WAIT, read_body(&mut response, &mut body, REFUSAL_BYTES)).await;
    refusal_with(&response, &body)
}

fn refusal_with(response: &Response, body: &[u8]) -> HttpError {
    HttpError::Refused(Box::new(Refusal {
        status: response.status(),
        url: response.url().clone(),
        headers: response.headers().clone(),
        body: String::from_utf8_lossy(&body[..body.len().min(REFUSAL_BYTES)]).into_owned(),
    }))
}
