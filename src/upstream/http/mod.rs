//! Streamable HTTP: each frame is a POST of its own, and all that comes back joins one stream of events.

mod client;
mod error;
mod exchange;
mod headers;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use reqwest::header::HeaderMap;
use tokio::sync::mpsc;
use tokio_util::bytes::Bytes;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

pub use self::client::install_tls;
pub use self::error::{HttpError, Refusal};
use self::exchange::Link;
use self::headers::Outgoing;
use super::Event;

/// Events that may wait to be read before the server is made to wait too.
const EVENT_BACKLOG: usize = 64;
/// How long a notification may hold back the frames behind it.
const ORDER_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Endpoint {
    pub url: Url,
    /// Sent with every request. A fixed token is an `Authorization` header here.
    pub headers: HeaderMap,
    /// For a token that can expire. It replaces any `Authorization` in `headers`.
    pub bearer: Option<Arc<dyn Bearer>>,
}

impl Endpoint {
    /// Whether the URL serves the older HTTP+SSE transport, whose stream opens with an `endpoint` event.
    pub async fn is_legacy_sse(&self) -> bool {
        Link::new(self.clone(), mpsc::channel(1).0).first_event().await.is_some_and(|kind| kind == "endpoint")
    }
}

/// A source of bearer tokens. It is asked before every request, so it should keep the current one at hand.
pub trait Bearer: Send + Sync {
    /// `refused` is the token that just got a 401; the request is made once more if another is returned.
    fn token<'a>(&'a self, refused: Option<&'a str>) -> BoxFuture<'a, anyhow::Result<Option<String>>>;
}

pub(super) struct Http {
    link: Arc<Link>,
    events: mpsc::Receiver<Event>,
    pump: AbortOnDropHandle<()>,
}

impl Http {
    pub(super) fn start(endpoint: Endpoint, outbox: mpsc::UnboundedReceiver<Bytes>) -> Self {
        let (sender, events) = mpsc::channel(EVENT_BACKLOG);
        let link = Arc::new(Link::new(endpoint, sender));
        Self { pump: AbortOnDropHandle::new(tokio::spawn(pump(link.clone(), outbox))), link, events }
    }

    pub(super) async fn receive(&mut self) -> Event {
        self.events.recv().await.expect("`link` holds a sender")
    }

    pub(super) async fn close(self, grace: Duration) {
        drop(self.pump);
        let _ = tokio::time::timeout(grace, self.link.end_session()).await;
    }
}

/// Requests run side by side. The handshake and notifications keep their place in the order.
async fn pump(link: Arc<Link>, mut outbox: mpsc::UnboundedReceiver<Bytes>) {
    let mut requests: HashMap<String, AbortOnDropHandle<()>> = HashMap::new();
    let mut _listener = None;
    while let Some(frame) = outbox.recv().await {
        let message = Outgoing::read(frame);
        requests.retain(|_, task| !task.is_finished());
        // In the new generation, closing a request's stream is the only way to cancel it.
        let cancelled = message.cancelled_request().and_then(|id| requests.remove(&id.to_string()));
        if cancelled.is_some() && !link.is_initialized() {
            continue;
        }
        match &message.request_id {
            Some(_) if message.method == "initialize" => link.clone().deliver(message).await,
            Some(id) => {
                let key = id.to_string();
                requests.insert(key, AbortOnDropHandle::new(tokio::spawn(link.clone().deliver(message))));
            }
            None => {
                let opens_session = message.method == "notifications/initialized";
                let _ = tokio::time::timeout(ORDER_WAIT, tokio::spawn(link.clone().deliver(message))).await;
                if opens_session {
                    _listener = Some(AbortOnDropHandle::new(tokio::spawn(link.clone().listen())));
                }
            }
        }
    }
}
