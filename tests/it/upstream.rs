//! The raw connection, against the scripted server on both transports.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use codex_link::upstream::{Bearer, Connection, Endpoint, Event, HttpError, Session, SessionError};
use futures::future::BoxFuture;
use serde_json::{Value, json};
use testkit::{HttpServer, PATIENCE, scripted_log, scripted_server};

fn over_stdio(script: &Value) -> Connection {
    let mut command = tokio::process::Command::new(scripted_server());
    command.arg(script.to_string());
    Connection::stdio(command).unwrap()
}

fn over_http(server: &HttpServer, bearer: Option<Arc<dyn Bearer>>) -> Connection {
    Connection::http(Endpoint { url: server.url.parse().unwrap(), headers: Default::default(), bearer })
}

fn call(connection: &Connection, id: u64, arguments: Value) {
    let params = json!({"name": "echo", "arguments": arguments});
    connection.send(json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}).to_string());
}

/// The next event but for log messages.
async fn next(connection: &mut Connection) -> Event {
    loop {
        match tokio::time::timeout(PATIENCE, connection.receive()).await.unwrap() {
            Event::Frame(frame) if String::from_utf8_lossy(&frame).contains("notifications/message") => {}
            event => return event,
        }
    }
}

async fn next_text(connection: &mut Connection) -> String {
    match next(connection).await {
        Event::Frame(frame) => String::from_utf8(frame.to_vec()).unwrap(),
        event => panic!("{event:?}"),
    }
}

#[tokio::test]
async fn both_transports_carry_parallel_calls_questions_and_exact_bytes() {
    let script = json!({"tools": ["a", "b", "c"], "pageSize": 2});
    let server = HttpServer::start(json!({"tools": script["tools"], "http": {"sse": true, "session": true}}));
    for mut connection in [over_stdio(&script), over_http(&server, None)] {
        let mut session = Session::new(&mut connection);
        assert_eq!(session.initialize().await.unwrap()["serverInfo"]["name"], "scripted");
        assert_eq!(session.list_tools().await.unwrap().len(), 3);

        call(&connection, 10, json!({"ask": {"method": "roots/list"}}));
        assert!(next_text(&mut connection).await.contains("roots/list"));
        let raw = r#"{"n": 123456789012345678901234567890,  "s":"\ud800"}"#;
        call(&connection, 11, json!({"raw": raw}));
        assert_eq!(next_text(&mut connection).await, format!(r#"{{"jsonrpc":"2.0","id":11,"result":{raw}}}"#));
        connection.send(r#"{"jsonrpc":"2.0","id":"ask-10","result":{"roots":["here"]}}"#);
        assert!(next_text(&mut connection).await.contains("here"));

        call(&connection, 12, json!({"text": "x", "repeat": 17 << 20}));
        let oversized = next(&mut connection).await;
        assert!(matches!(oversized, Event::TooLong { .. } | Event::Failed { error: HttpError::TooLong, .. }));
        call(&connection, 13, json!({"text": "still here"}));
        assert!(next_text(&mut connection).await.contains("still here"));
        connection.close(Duration::from_secs(1)).await;
    }
}

#[tokio::test]
async fn an_exit_comes_with_its_status_and_stderr() {
    let mut connection = over_stdio(&json!({"stderr": "no database", "exit": 3}));
    let Err(SessionError::Closed(exit)) = Session::new(&mut connection).initialize().await else { panic!() };
    assert_eq!((exit.to_string().as_str(), exit.stderr.as_str()), ("exited with status 3", "no database"));
    assert!(matches!(next(&mut connection).await, Event::Closed(_)));
}

#[tokio::test]
async fn a_refused_token_and_an_expired_session_are_replaced() {
    struct Expiring;
    impl Bearer for Expiring {
        fn token<'a>(&'a self, refused: Option<&'a str>) -> BoxFuture<'a, anyhow::Result<Option<String>>> {
            Box::pin(async move { Ok(Some(refused.map_or("stale", |_| "fresh").to_owned())) })
        }
    }
    let log = tempfile::NamedTempFile::new().unwrap();
    let server = HttpServer::start(json!({"log": log.path(), "http": {"session": true, "token": "fresh"}}));
    let mut connection = over_http(&server, Some(Arc::new(Expiring)));
    let mut session = Session::new(&mut connection);
    session.initialize().await.unwrap();
    session.list_tools().await.unwrap();
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap()
        .get(server.at("/forget"))
        .send()
        .await
        .unwrap();

    call(&connection, 10, json!({"text": "again"}));
    assert!(next_text(&mut connection).await.contains("tools/list_changed"));
    assert!(next_text(&mut connection).await.contains("again"));
    connection.close(PATIENCE).await;
    let log = scripted_log(log.path());
    let count = |field: &str, value: &str| log.iter().filter(|entry| entry[field] == value).count();
    assert_eq!([count("method", "initialize"), count("method", "tools/call"), count("http", "DELETE")], [2, 1, 2]);
}

/// Its first call is refused for want of a session. Any later one is taken on, and then lost together with the session.
#[tokio::test]
async fn a_call_is_sent_again_only_if_the_server_never_took_it() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    async fn post(body: String) -> axum::response::Response {
        let message: Value = serde_json::from_str(&body).unwrap();
        let result = json!({"protocolVersion": "2025-06-18", "serverInfo": {"name": "s", "version": "1"}});
        let greeting = json!({"jsonrpc": "2.0", "id": message["id"], "result": result}).to_string();
        match message["method"].as_str().unwrap() {
            "initialize" => ([("mcp-session-id", "1"), ("content-type", "application/json")], greeting).into_response(),
            "tools/call" => match CALLS.fetch_add(1, Ordering::Relaxed) {
                0 => (StatusCode::BAD_REQUEST, "Bad Request: No valid session ID provided").into_response(),
                _ => ([("content-type", "text/event-stream")], "id: 1\nretry: 0\ndata:\n\n").into_response(),
            },
            _ => StatusCode::ACCEPTED.into_response(),
        }
    }
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
    let routes = axum::Router::new().route("/", axum::routing::post(post).get(async || StatusCode::NOT_FOUND));
    tokio::spawn(axum::serve(listener, routes).into_future());
    let mut connection = Connection::http(Endpoint { url, headers: Default::default(), bearer: None });
    Session::new(&mut connection).initialize().await.unwrap();

    for (id, calls) in [(10, 2), (11, 3)] {
        call(&connection, id, json!({}));
        while !matches!(next(&mut connection).await, Event::Failed { .. }) {}
        assert_eq!(CALLS.load(Ordering::Relaxed), calls);
    }
}
