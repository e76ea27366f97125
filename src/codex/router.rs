//! Sorts what Codex sends: answers to whoever asked, and events to whoever watches their thread.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::wire::{Event, Question, RateLimits, RateLimitsUpdated, ThreadScope};
use crate::rpc::{Envelope, ErrorObject, METHOD_NOT_FOUND};

/// A sub-agent can ask for approval just before its parent announces it.
const ANNOUNCEMENT_WAIT: Duration = Duration::from_millis(500);

pub(super) type Answer = Result<Box<RawValue>, ErrorObject>;

#[derive(Debug)]
pub struct ThreadEvent {
    /// The watched thread, or one of its sub-agents.
    pub thread_id: String,
    pub turn_id: Option<String>,
    pub event: Event,
}

/// One thread's events and those of its sub-agents. A question that is left unread is declined.
pub struct Subscription {
    events: mpsc::UnboundedReceiver<ThreadEvent>,
    sender: mpsc::WeakUnboundedSender<ThreadEvent>,
    router: Arc<Router>,
}

impl Subscription {
    /// `None` once Codex has exited. Safe to cancel.
    pub async fn next(&mut self) -> Option<ThreadEvent> {
        self.events.recv().await
    }

    /// Also receive the events of this thread: a sub-agent from an earlier turn.
    pub fn include(&self, thread_id: &str) {
        if let Some(sender) = self.sender.upgrade() {
            self.router.tables.lock().watchers.insert(thread_id.to_owned(), sender);
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.events.close();
        self.router.tables.lock().watchers.retain(|_, watcher| !watcher.is_closed());
        while let Ok(unread) = self.events.try_recv() {
            self.router.decline(unread.event);
        }
    }
}

#[derive(Default)]
struct Tables {
    /// `None` once Codex's input is closed.
    outbox: Option<mpsc::UnboundedSender<String>>,
    last_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Answer>>,
    watchers: HashMap<String, mpsc::UnboundedSender<ThreadEvent>>,
    rate_limits: Option<RateLimits>,
}

pub(super) struct Router {
    tables: Mutex<Tables>,
}

impl Router {
    pub(super) fn new(outbox: mpsc::UnboundedSender<String>) -> Arc<Self> {
        Arc::new(Self { tables: Mutex::new(Tables { outbox: Some(outbox), ..Tables::default() }) })
    }

    pub(super) fn send(&self, message: &Value) {
        let line = format!("{message}\n");
        if let Some(outbox) = &self.tables.lock().outbox {
            let _ = outbox.send(line);
        }
    }

    /// The id for a new request, and where its answer will arrive.
    pub(super) fn expect_answer(&self) -> (u64, oneshot::Receiver<Answer>) {
        let (sender, answer) = oneshot::channel();
        let mut tables = self.tables.lock();
        tables.waiting.retain(|_, waiter| !waiter.is_closed());
        tables.last_id += 1;
        let id = tables.last_id;
        if tables.outbox.is_some() {
            tables.waiting.insert(id, sender);
        }
        (id, answer)
    }

    pub(super) fn subscribe(self: &Arc<Self>, thread_id: &str) -> Subscription {
        let (sender, events) = mpsc::unbounded_channel();
        let subscription = Subscription { events, sender: sender.downgrade(), router: self.clone() };
        let mut tables = self.tables.lock();
        if tables.outbox.is_some() {
            tables.watchers.insert(thread_id.to_owned(), sender);
        }
        subscription
    }

    pub(super) fn rate_limits(&self) -> Option<RateLimits> {
        self.tables.lock().rate_limits.clone()
    }

    /// Closes Codex's input, and wakes everyone who waits for it.
    pub(super) fn close(&self) {
        *self.tables.lock() = Tables::default();
    }

    /// One unreadable line costs that line, not the connection.
    pub(super) fn receive(self: &Arc<Self>, line: &[u8]) {
        let Ok(message) = Envelope::parse(line) else { return };
        let params = message.params.unwrap_or(RawValue::NULL);
        match (message.method.as_deref(), message.id) {
            (Some(method), Some(id)) => self.receive_request(id, method, params),
            (Some("account/rateLimits/updated"), None) => {
                if let Ok(RateLimitsUpdated { rate_limits }) = serde_json::from_str(params.get()) {
                    self.tables.lock().rate_limits = Some(rate_limits);
                }
            }
            (Some(method), None) => {
                if let Some(event) = Event::decode(method, params).and_then(|event| scoped(event, params)) {
                    let _ = self.deliver(event);
                }
            }
            (None, id) => {
                if let Some(waiter) = id.and_then(|id| self.tables.lock().waiting.remove(&id.get().parse().ok()?)) {
                    let result = message.result.unwrap_or(RawValue::NULL);
                    let _ = waiter.send(message.error.map_or_else(|| Ok(result.to_owned()), Err));
                }
            }
        }
    }

    /// Codex waits for ever, so every request gets an answer.
    fn receive_request(self: &Arc<Self>, id: &RawValue, method: &str, params: &RawValue) {
        let id: Value = serde_json::from_str(id.get()).unwrap_or_default();
        let asked = Question::decode(method, params).map(|question| Event::Asked { id: id.clone(), question });
        let Some(event) = asked.and_then(|event| scoped(event, params)) else {
            let message = format!("codex-link cannot answer `{method}`");
            return self.send(&json!({"id": id, "error": {"code": METHOD_NOT_FOUND, "message": message}}));
        };
        if let Some(early) = self.deliver(event) {
            let router = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(ANNOUNCEMENT_WAIT).await;
                if let Some(unwatched) = router.deliver(early) {
                    router.decline(unwatched.event);
                }
            });
        }
    }

    /// Gives the event back if nobody watches its thread.
    fn deliver(&self, event: ThreadEvent) -> Option<ThreadEvent> {
        let mut tables = self.tables.lock();
        let Some(watcher) = tables.watchers.get(&event.thread_id).cloned() else { return Some(event) };
        for sub_agent in event.event.sub_agents() {
            tables.watchers.entry(sub_agent.clone()).or_insert_with(|| watcher.clone());
        }
        watcher.send(event).err().map(|unsent| unsent.0)
    }

    fn decline(&self, event: Event) {
        if let Event::Asked { id, question } = event {
            self.send(&json!({"id": id, "result": question.refusal()}));
        }
    }
}

fn scoped(event: Event, params: &RawValue) -> Option<ThreadEvent> {
    let ThreadScope { thread_id, turn_id } = serde_json::from_str(params.get()).ok()?;
    Some(ThreadEvent { thread_id, turn_id, event })
}
