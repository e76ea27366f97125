//! The raw connection, against the scripted server on both transports.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::routing::{MethodRouter, get, post};
use codex_link::upstream::{Connection, Endpoint, Event, HttpError, Session, SessionError};
use serde_json::{Value, json};
use testkit::{HttpServer, PATIENCE, scripted_log, scripted_server};

fn over_stdio(script: &Value) -> Connection {
    let mut command = tokio::process::Command::new(scripted_server());
    command.arg(script.to_string());
    Connection::stdio(command).unwrap()
}

fn over_http(url: &str) -> Connection {
    Connection::http(Endpoint { url: url.parse().unwrap(), headers: Default::default(), credentials: None })
}

async fn over_mock(mock: MethodRouter) -> Connection {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/", mock)).into_future());
    over_http(&url)
}

fn call(connection: &Connection, id: u64, arguments: Value) {
    let params = json!({"name": "echo", "arguments": arguments});
    connection.send(json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}).to_string()).unwrap();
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
    for mut connection in [over_stdio(&script), over_http(&server.url)] {
        let mut session = Session::new(&mut connection);
        assert_eq!(session.initialize().await.unwrap()["serverInfo"]["name"], "scripted");
        assert_eq!(session.list_tools().await.unwrap().len(), 3);

        call(&connection, 10, json!({"ask": {"method": "roots/list"}}));
        assert!(next_text(&mut connection).await.contains("roots/list"));
        let raw = r#"{"n": 123456789012345678901234567890,  "s":"\ud800"}"#;
        call(&connection, 11, json!({"raw": raw}));
        assert_eq!(next_text(&mut connection).await, format!(r#"{{"jsonrpc":"2.0","id":11,"result":{raw}}}"#));
        connection.send(r#"{"jsonrpc":"2.0","id":"ask-10","result":{"roots":["here"]}}"#).unwrap();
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
async fn a_process_gets_its_last_frames_before_any_signal_and_a_session_is_deleted() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let connection = over_stdio(&json!({"log": log.path(), "delayMs": 100}));
    connection.send(r#"{"method":"notifications/last"}"#).unwrap();
    connection.close_after(PATIENCE, Duration::ZERO).await;
    assert_eq!(scripted_log(log.path()).pop().unwrap()["method"], "notifications/last");

    let server = HttpServer::start(json!({"log": log.path(), "http": {"session": true}}));
    let mut connection = over_http(&server.url);
    Session::new(&mut connection).initialize().await.unwrap();
    connection.close(PATIENCE).await;
    assert!(scripted_log(log.path()).iter().any(|entry| entry["http"] == "DELETE"));
}

const EVENTS: [(&str, &str); 1] = [("content-type", "text/event-stream")];

#[tokio::test]
async fn a_broken_stream_is_resumed_and_its_call_is_never_sent_again() {
    static POSTS: AtomicUsize = AtomicUsize::new(0);
    let begin = async || (EVENTS, format!("id: e{}\nretry: 0\ndata:\n\n", POSTS.fetch_add(1, Ordering::Relaxed)));
    let resume = async |headers: HeaderMap| match headers["last-event-id"].as_bytes() {
        b"e0" => Ok((EVENTS, "data: {\"id\":10,\ndata: \"result\":{}}\n\n")),
        _ => Err(StatusCode::NOT_FOUND),
    };
    let mut connection = over_mock(post(begin).get(resume)).await;
    call(&connection, 10, json!({}));
    assert_eq!(next_text(&mut connection).await, r#"{"id":10, "result":{}}"#);
    call(&connection, 11, json!({}));
    assert!(matches!(next(&mut connection).await, Event::Failed { error: HttpError::Cut(_), .. }));
    assert_eq!(POSTS.load(Ordering::Relaxed), 2);
}

#[tokio::test]
async fn only_a_refusal_within_a_session_means_that_it_has_expired() {
    const UNKNOWN: &str = r#"{"id":1,"error":{"code":-32601,"message":"no such method"}}"#;
    let respond = async |body: String| match serde_json::from_str::<Value>(&body).unwrap()["method"].as_str() {
        Some("initialize") => {
            Ok(([("mcp-session-id", "1"), ("content-type", "application/json")], r#"{"id":0,"result":{}}"#))
        }
        Some("tools/call") => Err((StatusCode::BAD_REQUEST, "Bad Request: No valid session ID provided")),
        _ => Err((StatusCode::NOT_FOUND, UNKNOWN)),
    };
    let mut connection = over_mock(post(respond)).await;
    connection.send(r#"{"id":1,"method":"x/y"}"#).unwrap();
    assert_eq!(next_text(&mut connection).await, UNKNOWN);
    connection.send(r#"{"id":0,"method":"initialize"}"#).unwrap();
    next_text(&mut connection).await;
    call(&connection, 10, json!({}));
    assert!(matches!(next(&mut connection).await, Event::Expired { id, .. } if id.as_json() == "10"));
}

#[tokio::test]
async fn the_stream_for_notifications_is_opened_again_after_an_outage() {
    static TRIES: AtomicUsize = AtomicUsize::new(0);
    let listen = async || match TRIES.fetch_add(1, Ordering::Relaxed) {
        0 => Err(StatusCode::BAD_GATEWAY),
        _ => Ok((EVENTS, "data: {\"method\":\"notifications/tools/list_changed\"}\n\n")),
    };
    let mut connection = over_mock(get(listen).post(async || StatusCode::ACCEPTED)).await;
    Session::new(&mut connection).finish_initialize();
    assert!(next_text(&mut connection).await.contains("list_changed"));
}

#[tokio::test]
async fn a_page_of_tools_that_codex_would_refuse_is_refused() {
    for page in [json!({"tools": [], "nextCursor": 3}), json!({"tools": [], "_meta": 3})] {
        let mut connection = over_stdio(&json!({"answers": {"tools/list": {"result": page}}}));
        assert!(Session::new(&mut connection).list_tools().await.unwrap_err().to_string().contains("malformed"));
    }
}
