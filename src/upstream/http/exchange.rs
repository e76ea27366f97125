//! One HTTP request and its reply, and the session that such exchanges share.

use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::bytes::Bytes;

use super::body::{answers, has_type, one_line, read_json_answer, refusal};
use super::client::client_for;
use super::outgoing::{Mirrors, Outgoing};
use super::stream::{EVENT_STREAM, MAX_ENDINGS_AWAITED};
use super::{Endpoint, HttpError, Refusal, Refused};
use crate::rpc::Id;
use crate::upstream::Event;

const SESSION_HEADER: &str = "mcp-session-id";
const REVISION_HEADER: &str = "mcp-protocol-version";

pub(super) struct Link {
    endpoint: Endpoint,
    events: mpsc::Sender<Event>,
    /// The headers that the last `initialize` agreed on. There are none in the new generation.
    session: Mutex<HeaderMap>,
    mirrors: Mutex<Mirrors>,
    /// The credentials that were last announced.
    announced: Mutex<HeaderMap>,
    pub(super) awaited_endings: Arc<Semaphore>,
}

impl Link {
    pub(super) fn new(endpoint: Endpoint, events: mpsc::Sender<Event>) -> Self {
        Self {
            endpoint,
            events,
            session: Mutex::default(),
            mirrors: Mutex::default(),
            announced: Mutex::default(),
            awaited_endings: Arc::new(Semaphore::new(MAX_ENDINGS_AWAITED)),
        }
    }

    pub(super) fn session(&self) -> HeaderMap {
        self.session.lock().clone()
    }

    /// Posts one frame, and passes on all that comes back.
    pub(super) async fn deliver(self: Arc<Self>, message: Outgoing, session: HeaderMap) {
        let session = if message.revision.is_some() { HeaderMap::new() } else { session };
        let event = match (self.post(&message, &session).await, message.request_id.clone()) {
            (Ok(_), None) => return,
            (Ok(response), Some(id)) => match self.read_answer(&message, &id, session, response).await {
                Ok(answer) => Event::Frame(answer),
                Err(error) => Event::Failed { id: Some(id), error },
            },
            // Only a refusal of the POST itself shows that the request did not run. One of a resumed stream comes too late.
            (Err(HttpError::Refused(refusal)), Some(id))
                if session.contains_key(SESSION_HEADER) && is_session_unknown(&refusal) =>
            {
                Event::Expired { id, error: HttpError::Refused(refusal) }
            }
            // The new generation sends its JSON-RPC errors with these statuses.
            (Err(HttpError::Refused(refusal)), Some(id))
                if matches!(refusal.status.as_u16(), 400 | 404) && answers(refusal.body.as_bytes(), &id) =>
            {
                Event::Frame(one_line(refusal.body.into_bytes()))
            }
            (Err(error), id) => Event::Failed { id, error },
        };
        self.emit(event).await;
    }

    pub(super) async fn end_session(&self) {
        let session = self.session();
        if session.contains_key(SESSION_HEADER) {
            let _ = self.send(Method::DELETE, |request| request.headers(session.clone())).await;
        }
    }

    async fn post(&self, message: &Outgoing, session: &HeaderMap) -> Result<Response, HttpError> {
        let mut headers = session.clone();
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream, application/json"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if let Some(revision) = &message.revision {
            headers.insert(REVISION_HEADER, revision.clone());
            headers.extend(self.mirrors.lock().headers(message));
        }
        let response =
            self.send(Method::POST, |request| request.headers(headers.clone()).body(message.frame.clone())).await?;
        if response.status().is_success() { Ok(response) } else { Err(refusal(response).await) }
    }

    async fn read_answer(
        &self,
        request: &Outgoing,
        id: &Id,
        mut session: HeaderMap,
        response: Response,
    ) -> Result<Bytes, HttpError> {
        let opens_session = request.method == "initialize";
        if let Some(id) = response.headers().get(SESSION_HEADER).filter(|_| opens_session) {
            session.insert(SESSION_HEADER, id.clone());
        }
        let answer = if has_type(&response, EVENT_STREAM) {
            // The new generation cannot resume a stream.
            self.read_streamed_answer(response, id, request.revision.is_none().then_some(&session)).await?
        } else {
            read_json_answer(response, id).await?
        };
        if opens_session {
            if let Some(revision) = agreed_revision(&answer) {
                session.insert(REVISION_HEADER, revision);
            }
            *self.session.lock() = session;
        } else if request.method == "tools/list" && request.revision.is_some() {
            self.mirrors.lock().learn(&answer);
        }
        Ok(answer)
    }

    /// Adds the user's headers and credentials. As Codex does, it tries once more with fresh ones after a 401 or a 403.
    pub(super) async fn send(
        &self,
        method: Method,
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, HttpError> {
        let Endpoint { url, headers, .. } = &self.endpoint;
        let attempt = async |credentials: HeaderMap| {
            let request = client_for(url)?.request(method.clone(), url.clone());
            Ok(complete(request.headers(headers.clone()).headers(credentials)).send().await?)
        };
        let credentials = self.credentials(None).await?;
        let response = attempt(credentials.clone()).await?;
        if let status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) = response.status() {
            let fresh = self.credentials(Some(Refused { status, headers: &credentials })).await?;
            if fresh != credentials {
                return attempt(fresh).await;
            }
        }
        Ok(response)
    }

    async fn credentials(&self, refused: Option<Refused<'_>>) -> Result<HeaderMap, HttpError> {
        let Some(source) = &self.endpoint.credentials else { return Ok(HeaderMap::new()) };
        let headers = source.headers(refused).await.map_err(HttpError::Token)?;
        if *self.announced.lock() != headers {
            self.emit(Event::Credentials(headers.clone())).await;
            self.announced.lock().clone_from(&headers);
        }
        Ok(headers)
    }

    pub(super) async fn emit(&self, event: Event) {
        let _ = self.events.send(event).await;
    }
}

/// The protocol says 404. Servers that follow the TypeScript SDK's examples say 400, with "No valid session ID".
fn is_session_unknown(refusal: &Refusal) -> bool {
    refusal.status == StatusCode::NOT_FOUND
        || (refusal.status == StatusCode::BAD_REQUEST && refusal.body.to_ascii_lowercase().contains("session id"))
}

fn agreed_revision(answer: &[u8]) -> Option<HeaderValue> {
    #[derive(Deserialize)]
    struct Answer {
        result: Greeting,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Greeting {
        protocol_version: String,
    }
    serde_json::from_slice::<Answer>(answer).ok()?.result.protocol_version.try_into().ok()
}
