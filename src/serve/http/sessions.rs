//! One token's sessions, which revisions before 2026-07-28 have. Many clients never close theirs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::{SessionId, SessionManager};

/// Each takes some 60 KB. A client whose session was closed gets 404 and opens another.
const MAX_SESSIONS: usize = 1024;
const IDLE_LIMIT: Duration = Duration::from_hours(1);

pub(super) struct Sessions {
    pub manager: Arc<LocalSessionManager>,
    last_uses: Mutex<HashMap<SessionId, (Instant, InUse)>>,
}

/// Keeps its session from being closed to make room.
#[derive(Clone, Default)]
pub(super) struct InUse(Arc<()>);

impl Sessions {
    pub(super) fn new(longest_call: Duration) -> Self {
        let mut manager = LocalSessionManager::default();
        // A session must outlast a blocking call that says nothing.
        manager.session_config.keep_alive = Some(longest_call.max(IDLE_LIMIT));
        Self { manager: Arc::new(manager), last_uses: Mutex::default() }
    }

    /// Call it for a session that exists.
    pub(super) async fn note_use(&self, id: &str) -> InUse {
        let (in_use, surplus) = {
            let (open, mut last_uses) = (self.manager.sessions.read().await, self.last_uses.lock());
            let in_use = last_uses.get(id).map_or_default(|(_, in_use)| in_use.clone());
            if last_uses.insert(id.into(), (Instant::now(), in_use.clone())).is_some() {
                return in_use;
            }
            last_uses.retain(|id, _| open.contains_key(id));
            (in_use, surplus(&mut last_uses))
        };
        if let Some(id) = surplus {
            let _ = self.manager.close_session(&id).await;
        }
        in_use
    }
}

/// Takes out the session that has been idle longest, if there are too many.
fn surplus(last_uses: &mut HashMap<SessionId, (Instant, InUse)>) -> Option<SessionId> {
    let idle = last_uses.iter().filter(|(_, (_, in_use))| Arc::strong_count(&in_use.0) == 1);
    let oldest = idle.min_by_key(|(_, (time, _))| *time).filter(|_| last_uses.len() > MAX_SESSIONS)?.0.clone();
    last_uses.remove(&oldest);
    Some(oldest)
}

#[cfg(test)]
mod tests {
    use rmcp::{ServerHandler, ServiceExt};
    use serde_json::json;

    use super::*;

    struct Quiet;
    impl ServerHandler for Quiet {}

    #[tokio::test(start_paused = true)]
    async fn an_idle_session_ends_after_an_hour_or_the_longest_call() {
        for (longest_call, minutes) in [(1, 60), (90, 90)] {
            let manager = Sessions::new(Duration::from_mins(longest_call)).manager;
            let (id, transport) = manager.create_session().await.unwrap();
            let server = tokio::spawn(async { Quiet.serve(transport).await.unwrap().waiting().await });
            let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
            let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params});
            manager.initialize_session(&id, serde_json::from_value(hello).unwrap()).await.unwrap();
            let began = tokio::time::Instant::now();
            server.await.unwrap().unwrap();
            assert_eq!(began.elapsed().as_secs() / 60, minutes);
        }
    }
}
