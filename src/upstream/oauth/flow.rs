//! The authorization-code flow: a link for the user to open, and a loopback port for the browser's return.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use rmcp::transport::auth::{AuthorizationRequest, AuthorizationSession, CredentialStore, InMemoryCredentialStore};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::Url;

use super::Login;
use super::stored::{self, Stored};

/// Time to find a password and a second factor.
const LOGIN_LIMIT: Duration = Duration::from_mins(10);
const CALLBACK_PATH: &str = "/callback";

/// With no `id`, a client is registered on the spot.
#[derive(Default)]
pub struct ClientSettings {
    pub id: Option<String>,
    pub secret: Option<String>,
    pub callback_port: Option<u16>,
    pub scopes: Vec<String>,
}

pub struct PendingLogin {
    /// For the user to open. Its scheme is `http` or `https`.
    pub link: Url,
    login: Login,
    session: AuthorizationSession,
    memory: InMemoryCredentialStore,
    client_secret: Option<String>,
    listener: TcpListener,
}

struct Callback {
    state: String,
    returns: mpsc::UnboundedSender<String>,
}

impl Login {
    pub async fn begin(&self, mut client: ClientSettings) -> anyhow::Result<PendingLogin> {
        let listener = TcpListener::bind(("127.0.0.1", client.callback_port.unwrap_or(0))).await;
        let listener = listener.context("cannot listen for the browser's return")?;
        let redirect = format!("http://{}{CALLBACK_PATH}", listener.local_addr()?);
        let (mut manager, memory) = self.manager().await.context("cannot find the server's OAuth settings")?;
        if client.scopes.is_empty() {
            client.scopes = manager.select_scopes(None, &[]);
        }
        // Registered here rather than by the session, which would keep the client's secret to itself.
        let id = match client.id {
            Some(id) => id,
            None => {
                let scopes: Vec<_> = client.scopes.iter().map(String::as_str).collect();
                let registered = manager.register_client(env!("CARGO_PKG_NAME"), &redirect, &scopes).await;
                let registered =
                    registered.context("the server offers no OAuth, or needs a client id from its operator")?;
                client.secret = registered.client_secret;
                registered.client_id
            }
        };
        let request = AuthorizationRequest::new(redirect).with_scopes(client.scopes).with_preregistered_client(id);
        let request = client.secret.iter().fold(request, AuthorizationRequest::with_client_secret);
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
        let link =
            Url::parse(session.get_authorization_url()).ok().filter(|link| ["http", "https"].contains(&link.scheme()));
        let link = link.context("the server's authorization endpoint is no web address")?;
        Ok(PendingLogin { link, login: self.clone(), session, memory, client_secret: client.secret, listener })
    }
}

impl PendingLogin {
    /// Waits for the browser, and stores the tokens.
    pub async fn finish(self) -> anyhow::Result<()> {
        let (returns, mut returned) = mpsc::unbounded_channel();
        let state = parameter(self.link.query().unwrap_or_default(), "state").context("the link has no `state`")?;
        let routes = axum::Router::new().route(CALLBACK_PATH, axum::routing::get(receive));
        tokio::spawn(
            axum::serve(self.listener, routes.with_state(Arc::new(Callback { state, returns }))).into_future(),
        );
        let query = tokio::time::timeout(LOGIN_LIMIT, returned.recv()).await.ok().flatten();
        let query = query.with_context(|| format!("the browser did not return within {} s", LOGIN_LIMIT.as_secs()))?;
        if let Some(error) = parameter(&query, "error") {
            bail!("the login was refused: {error} {}", parameter(&query, "error_description").unwrap_or_default());
        }
        self.session.handle_callback_url(&format!("{}?{query}", self.session.redirect_uri)).await?;
        let credentials = self.memory.load().await?.context("the server sent no token")?;
        let _alone = stored::lock(&self.login.path).await?;
        Stored::new(self.client_secret, credentials).write(&self.login.path)
    }
}

/// Any page can send a browser here, so only a request that knows the state ends the wait.
async fn receive(State(callback): State<Arc<Callback>>, uri: Uri) -> (StatusCode, &'static str) {
    let query = uri.query().unwrap_or_default();
    if parameter(query, "state").as_ref() != Some(&callback.state) {
        return (StatusCode::BAD_REQUEST, "This is not the login that codex-link is waiting for.");
    }
    let _ = callback.returns.send(query.to_owned());
    (StatusCode::OK, "You can close this page and return to the terminal.")
}

fn parameter(query: &str, name: &str) -> Option<String> {
    url::form_urlencoded::parse(query.as_bytes()).find(|(found, _)| found == name).map(|(_, value)| value.into_owned())
}
