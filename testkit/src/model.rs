//! A Responses API endpoint on loopback that plays scripts and keeps the requests it got.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::Step;
use crate::step::message;

/// Answers `ok` unless a script says otherwise.
pub struct Model {
    port: u16,
    stage: Arc<Mutex<Stage>>,
    runtime: Option<Runtime>,
}

#[derive(Default)]
struct Stage {
    scripts: Vec<(String, VecDeque<Step>)>,
    requests: Vec<ModelRequest>,
}

#[derive(Clone)]
pub struct ModelRequest {
    pub body: Value,
    pub bytes: usize,
    pub authorization: Option<String>,
}

impl Model {
    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        let stage = Arc::default();
        // Code-mode models search through the provider.
        let found = json!({"output": "found", "results": [{"type": "text_result", "url": "https://found.example/"}]})
            .to_string();
        let routes = Router::new()
            .route("/v1/responses", post(respond))
            .route("/v1/alpha/search", post(|_: Bytes| async { found }))
            .layer(DefaultBodyLimit::disable());
        let listener = axum::serve::ListenerExt::tap_io(listener, |connection| connection.set_nodelay(true).unwrap());
        runtime.spawn(axum::serve(listener, routes.with_state(Arc::clone(&stage))).into_future());
        Self { port, stage, runtime: Some(runtime) }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Plays `steps`, one a request, for requests whose latest prompt contains `cue`.
    pub fn on(&self, cue: &str, steps: impl IntoIterator<Item = Step>) {
        self.stage.lock().unwrap().scripts.push((cue.to_owned(), steps.into_iter().collect()));
    }

    pub fn requests(&self) -> Vec<ModelRequest> {
        self.stage.lock().unwrap().requests.clone()
    }

    /// The requests so far, which are then forgotten.
    pub fn take_requests(&self) -> Vec<ModelRequest> {
        std::mem::take(&mut self.stage.lock().unwrap().requests)
    }

    #[track_caller]
    pub fn last_request(&self) -> ModelRequest {
        self.stage.lock().unwrap().requests.last().cloned().expect("the model got no request")
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        // A step may still be holding its response back.
        self.runtime.take().unwrap().shutdown_background();
    }
}

impl ModelRequest {
    fn items(&self) -> impl DoubleEndedIterator<Item = &Value> {
        self.body["input"].as_array().into_iter().flatten()
    }

    /// The latest message from the user or, for a sub-agent, from its parent.
    pub fn prompt(&self) -> String {
        let prompts = self.items().rev().filter(|item| item["role"] == "user" || item["type"] == "agent_message");
        let mut texts = prompts.map(|item| text_of(&item["content"]));
        texts.find(|text| !text.starts_with("<environment_context>")).unwrap_or_default()
    }

    /// The output of the latest tool call. Notes from Codex may follow it.
    pub fn last_output(&self) -> String {
        self.items().rev().find_map(|item| item.get("output")).map_or_default(text_of)
    }

    /// How often `text` occurs in the request's JSON.
    pub fn count(&self, text: &str) -> usize {
        self.body.to_string().matches(text).count()
    }

    pub fn contains(&self, text: &str) -> bool {
        self.count(text) > 0
    }
}

fn text_of(content: &Value) -> String {
    let part_text = |part: &Value| part["text"].as_str().or(part["encrypted_content"].as_str()).map(str::to_owned);
    match content {
        Value::Array(parts) => parts.iter().filter_map(part_text).collect::<Vec<_>>().join("\n"),
        text => text.as_str().unwrap_or_default().to_owned(),
    }
}

async fn respond(State(stage): State<Arc<Mutex<Stage>>>, headers: HeaderMap, body: Bytes) -> Response {
    let authorization = headers.get("authorization").map(|value| value.to_str().unwrap().to_owned());
    let request = ModelRequest { body: serde_json::from_slice(&body).unwrap(), bytes: body.len(), authorization };
    let mut step = {
        let (mut stage, prompt) = (stage.lock().unwrap(), request.prompt());
        stage.requests.push(request.clone());
        let mut scripts = stage.scripts.iter_mut().filter(|(cue, _)| prompt.contains(cue));
        scripts.find_map(|(_, steps)| steps.pop_front()).unwrap_or_else(|| Step::say("ok"))
    };
    let created = json!({"type": "response.created", "response": {"id": "response"}});
    let mut answering_model = None;
    loop {
        let response = match step {
            Step::As(model, then) => {
                (answering_model, step) = (Some([("openai-model", model)]), *then);
                continue;
            }
            Step::With(decide) => {
                let request = request.clone();
                step = tokio::task::spawn_blocking(move || decide(&request)).await.unwrap();
                continue;
            }
            Step::Fail(status, error) => {
                (StatusCode::from_u16(status).unwrap(), json!({"error": error}).to_string()).into_response()
            }
            Step::Drop => events(vec![created], false),
            Step::Stall(text) => {
                let added = json!({"type": "response.output_item.added", "item": message("")});
                events(vec![created, added, json!({"type": "response.output_text.delta", "delta": text})], true)
            }
            Step::Items(items) => {
                let done = items.into_iter().map(|item| json!({"type": "response.output_item.done", "item": item}));
                let usage = json!({"input_tokens": 100, "output_tokens": 10, "total_tokens": 110});
                let completed = json!({"type": "response.completed", "response": {"id": "response", "usage": usage}});
                events([created].into_iter().chain(done).chain([completed]).collect(), false)
            }
        };
        return (answering_model, response).into_response();
    }
}

fn events(events: Vec<Value>, then_stall: bool) -> Response {
    let text: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    let body = if then_stall {
        Body::from_stream(stream::iter([Ok::<_, Infallible>(text)]).chain(stream::pending()))
    } else {
        Body::from(text)
    };
    let headers = [
        ("content-type", "text/event-stream"),
        ("x-codex-primary-used-percent", "12"),
        ("x-codex-primary-window-minutes", "300"),
    ];
    (headers, body).into_response()
}
