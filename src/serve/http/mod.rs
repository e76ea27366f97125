//! `serve` over Streamable HTTP, at `/mcp`, behind bearer tokens.

mod endpoint;
mod sessions;
mod tenancy;
pub mod tokens;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::serve::ListenerExt;
use parking_lot::Mutex;
use rmcp::transport::StreamableHttpServerConfig;
pub(super) use tenancy::caller_for;
use tokio::net::TcpListener;

use self::endpoint::Endpoint;
use super::handler::Handler;
use super::{MAX_MESSAGE_BYTES, Server};
use crate::process::stop_requested;

/// For the last results to reach their clients.
const FLUSH_WAIT: Duration = Duration::from_secs(1);

pub struct Options {
    /// Besides loopback names.
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
    /// The value of `CODEX_LINK_TOKEN`.
    pub fixed_token: Option<String>,
    /// How long running turns get to finish at shutdown.
    pub drain: Duration,
}

struct Gate {
    server: Arc<Server>,
    config: StreamableHttpServerConfig,
    fixed_token: Option<String>,
    /// One for each token, so that a session id is worth nothing to another token.
    endpoints: Mutex<HashMap<String, Endpoint>>,
}

/// At the first signal, takes no new job and lets the running ones finish. A second stops them.
pub async fn serve(server: Arc<Server>, listener: TcpListener, options: Options) -> io::Result<()> {
    let address = listener.local_addr()?;
    let hosts = ["localhost", "127.0.0.1", "::1"].map(str::to_owned).into_iter().chain([address.ip().to_string()]);
    let own_origins = ["localhost", "127.0.0.1", "[::1]"].map(|host| format!("http://{host}:{}", address.port()));
    let config = StreamableHttpServerConfig::default()
        .with_allowed_hosts(hosts.chain(options.allowed_hosts))
        .with_allowed_origins(own_origins.into_iter().chain(options.allowed_origins))
        .enforce_origin_validation()
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES);
    let (engine, closing, first_signal) = (server.engine.clone(), config.cancellation_token.clone(), stop_requested()?);
    let gate = Arc::new(Gate { server, config, fixed_token: options.fixed_token, endpoints: Mutex::default() });
    let routes = Router::new().route("/mcp", any(mcp)).route("/health", get(health)).with_state(gate);
    // Otherwise the small writes of an event stream wait 40 ms for each other.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let stop_accepting = tokio_util::sync::CancellationToken::new();
    let serving = tokio::spawn(
        axum::serve(listener, routes).with_graceful_shutdown(stop_accepting.clone().cancelled_owned()).into_future(),
    );

    first_signal.await;
    tokio::select! {
        _ = tokio::time::timeout(options.drain, engine.drain()) => {}
        () = stop_requested()? => {}
    }
    engine.shut_down().await;
    stop_accepting.cancel();
    let _ = tokio::time::timeout(FLUSH_WAIT, serving).await;
    closing.cancel();
    Ok(())
}

/// Needs no token, so it says nothing else.
async fn health(State(gate): State<Arc<Gate>>) -> (StatusCode, &'static str) {
    if gate.server.engine.is_draining() {
        (StatusCode::SERVICE_UNAVAILABLE, "draining\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}

async fn mcp(State(gate): State<Arc<Gate>>, request: Request) -> Response {
    let credentials =
        request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let presented =
        credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, token)| token.trim());
    let name = match tokens::identify(gate.server.engine.store(), gate.fixed_token.as_deref(), presented).await {
        Ok(Some(name)) => name,
        Ok(None) => {
            let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
            return (StatusCode::UNAUTHORIZED, challenge, "Send a valid token as `Authorization: Bearer TOKEN`.\n")
                .into_response();
        }
        Err(_) => return (StatusCode::SERVICE_UNAVAILABLE, "The token database cannot be read.\n").into_response(),
    };
    gate.endpoint_of(name).answer(request).await
}

impl Gate {
    fn endpoint_of(&self, token_name: String) -> Endpoint {
        let create = |name: &String| {
            let handler = Handler::new(self.server.clone(), Some(name.clone()));
            Endpoint::new(handler, self.config.clone(), self.server.engine.limits().timeout)
        };
        self.endpoints.lock().entry(token_name).or_insert_with_key(create).clone()
    }
}
