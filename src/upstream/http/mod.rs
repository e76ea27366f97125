//! Streamable HTTP: each frame is a POST of its own, and all that comes back joins one stream of events.

mod body;
mod client;
mod error;
mod exchange;
mod outgoing;
mod stream;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::bytes::Bytes;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

pub use self::client::install_tls;
pub use self::error::{HttpError, Refusal};
use self::exchange::Link;
use self::outgoing::Outgoing;
use super::Event;
use crate::rpc::Id;

/// Events that may wait to be read before the server is made to wait too. Each may be as large as a message can be.
const EVENT_BACKLOG: usize = 4;
/// Each takes a socket, and macOS gives a process 256 descriptors. The rest wait their turn.
const MAX_REQUESTS_AT_ONCE: usize = 128;
/// Notifications and responses have places of their own, since the requests may all be waiting for one.
const MAX_NOTICES_AT_ONCE: usize = 16;
/// How long the server may take to accept one of those.
const NOTICE_LIMIT: Duration = Duration::from_secs(60);
/// How long the end of the handshake may hold back the frames behind it.
const ORDER_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Endpoint {
    pub url: Url,
    /// Sent with every request. A fixed token is an `Authorization` header here.
    pub headers: HeaderMap,
    /// Its headers replace those of the same name.
    pub credentials: Option<Arc<dyn Credentials>>,
}

/// A source of headers that can expire. It is asked before every request, so it should keep the current ones at hand.
pub trait Credentials: Send + Sync {
    /// After a refusal, the request is made once more if other headers are returned.
    fn headers<'a>(&'a self, refused: Option<Refused<'a>>) -> BoxFuture<'a, anyhow::Result<HeaderMap>>;
}

/// Credentials that just got a 401 or a 403.
#[derive(Clone, Copy)]
pub struct Refused<'a> {
    pub status: StatusCode,
    pub headers: &'a HeaderMap,
}

impl Endpoint {
    /// Whether the URL serves the older HTTP+SSE transport, whose stream opens with an `endpoint` event.
    pub async fn is_legacy_sse(&self) -> bool {
        Link::new(self.clone(), mpsc::channel(1).0).first_event().await.is_some_and(|kind| kind == "endpoint")
    }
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
        drop((self.pump, self.events));
        let _ = timeout(grace, self.link.end_session()).await;
    }
}

/// Frames go out side by side, each in the session that it was queued in. Only the handshake holds the others back.
async fn pump(link: Arc<Link>, mut outbox: mpsc::UnboundedReceiver<Bytes>) {
    let [request_places, notice_places] = [MAX_REQUESTS_AT_ONCE, MAX_NOTICES_AT_ONCE].map(Semaphore::new).map(Arc::new);
    let (mut requests, mut notices) = (HashMap::<Id, AbortOnDropHandle<()>>::new(), JoinSet::new());
    let mut _listener = None;
    while let Some(frame) = outbox.recv().await {
        requests.retain(|_, task| !task.is_finished());
        while notices.try_join_next().is_some() {}
        let (message, session) = (Outgoing::read(frame), link.session());
        if let Some(id) = &message.cancels {
            requests.remove(id);
            // In the new generation, closing a request's stream is the only way to cancel it.
            if session.is_empty() {
                continue;
            }
        }
        match (message.method.as_str(), message.request_id.clone()) {
            ("initialize", Some(_)) => {
                _listener = None;
                link.clone().deliver(message, HeaderMap::new()).await;
            }
            ("notifications/initialized", None) => {
                let _ = timeout(ORDER_WAIT, link.clone().deliver(message, session.clone())).await;
                _listener = Some(AbortOnDropHandle::new(tokio::spawn(link.clone().listen(session))));
            }
            (_, Some(id)) => {
                let delivery = in_turn(request_places.clone(), link.clone().deliver(message, session));
                requests.insert(id, AbortOnDropHandle::new(tokio::spawn(delivery)));
            }
            (_, None) => {
                let delivery = link.clone().deliver(message, session);
                notices.spawn(in_turn(notice_places.clone(), async { _ = timeout(NOTICE_LIMIT, delivery).await }));
            }
        }
    }
}

async fn in_turn(places: Arc<Semaphore>, work: impl Future<Output = ()>) {
    let _place = places.acquire().await;
    work.await;
}
