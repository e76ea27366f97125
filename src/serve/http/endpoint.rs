//! One token's `/mcp`: rmcp's service, with what it lacks.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use rmcp::ErrorData;
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;

use super::sessions::Sessions;
use crate::serve::handler::Handler;
use crate::serve::{MAX_MESSAGE_BYTES, batch, line_ends, refusal};

#[derive(Clone)]
pub(super) struct Endpoint {
    service: StreamableHttpService<Handler, LocalSessionManager>,
    sessions: Arc<Sessions>,
}

impl Endpoint {
    pub(super) fn new(handler: Handler, config: StreamableHttpServerConfig, longest_call: Duration) -> Self {
        let sessions = Arc::new(Sessions::new(longest_call));
        let service = StreamableHttpService::new(move || Ok(handler.clone()), sessions.manager.clone(), config);
        Self { service, sessions }
    }

    pub(super) async fn answer(&self, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let Ok(body) = axum::body::to_bytes(body, MAX_MESSAGE_BYTES).await else {
            let message = format!("The body is over {MAX_MESSAGE_BYTES} bytes.\n");
            return (StatusCode::PAYLOAD_TOO_LARGE, [(header::CONNECTION, "close")], message).into_response();
        };
        match batch::split(&body).filter(|_| head.headers.contains_key(HEADER_SESSION_ID)) {
            Some(messages) => self.answer_batch(&head, messages.into_iter().map(|one| body.slice_ref(one))).await,
            None => self.answer_one(head, body).await,
        }
    }

    async fn answer_one(&self, head: Parts, message: Bytes) -> Response {
        let named = head.headers.get(HEADER_SESSION_ID).cloned();
        let response = self.service.handle(Request::from_parts(head, Body::from(message))).await;
        let session = response.headers().get(HEADER_SESSION_ID).cloned().or(named);
        let in_use = match session.as_ref().and_then(|id| id.to_str().ok()) {
            Some(id) if response.status().is_success() => Some(self.sessions.note_use(id).await),
            _ => None,
        };
        let escape = move |chunk: Bytes| {
            let _until_the_answer_ends = &in_use;
            // rmcp writes each message as one chunk, so no character is ever split between two.
            Bytes::from(line_ends::escape(&chunk).into_owned())
        };
        response.map(|body| Body::from_stream(Body::new(body).into_data_stream().map_ok(escape)))
    }

    /// In a session each request is answered by a stream of events, so the batch's answer is these streams merged.
    async fn answer_batch(&self, head: &Parts, messages: impl Iterator<Item = Bytes>) -> Response {
        let mut streams = Vec::new();
        for (number, message) in messages.enumerate() {
            let response = self.answer_one(head.clone(), message.clone()).await;
            match response.status() {
                StatusCode::OK => streams.push(response.into_body().into_data_stream()),
                StatusCode::ACCEPTED => {}
                _ if number == 0 => return response,
                // Earlier calls are running, and a refusal of the whole batch would have the client repeat them.
                status => {
                    let error =
                        ErrorData::invalid_request(format!("This part of the batch was refused: {status}"), None);
                    streams
                        .push(Body::from(format!("data: {}\n\n", json!(refusal(error, &message)))).into_data_stream());
                }
            }
        }
        if streams.is_empty() {
            return StatusCode::ACCEPTED.into_response();
        }
        let events = Body::from_stream(futures::stream::select_all(streams));
        ([(header::CONTENT_TYPE, EVENT_STREAM_MIME_TYPE)], events).into_response()
    }
}
