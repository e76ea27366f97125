//! One job at a time in each thread, and few threads loaded, so that Codex's memory and processes stay level.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMappedMutexGuard, OwnedMutexGuard};

use super::{Setup, Shape};
use crate::codex::wire::{ArchiveThread, EndCommands, Tokens, UnarchiveThread, UnsubscribeThread};
use crate::jobs::host::Instance;

/// Enough for a client that alternates between a few conversations. Each holds its own MCP servers.
const KEPT_LOADED: usize = 4;
/// A loaded thread is closed to the Codex CLI and sees no edit to AGENTS.md. Loading it again takes a tenth of a second.
const IDLE_LIMIT: Duration = Duration::from_secs(60);
const UNLOAD_WAIT: Duration = Duration::from_secs(2);

/// The right to use a thread, and the thread itself if Codex has it loaded.
pub(in crate::jobs) type Lane = OwnedMutexGuard<Option<Loaded>>;

/// A lane whose thread is loaded.
pub(in crate::jobs) type Claimed = OwnedMappedMutexGuard<Option<Loaded>, Loaded>;

pub(in crate::jobs) struct Loaded {
    pub id: String,
    pub instance: Arc<Instance>,
    pub shape: Shape,
    pub setup: Setup,
    /// What is in force now.
    pub model: String,
    pub effort: Option<String>,
    pub sub_agents: BTreeSet<String>,
    /// Its lifetime usage, as last reported.
    pub tokens: Tokens,
    pub used_at: Instant,
}

#[derive(Default)]
pub(in crate::jobs) struct Lanes(Mutex<HashMap<String, Arc<AsyncMutex<Option<Loaded>>>>>);

impl Lanes {
    /// First come, first served. Safe to cancel.
    pub async fn claim(&self, key: &str) -> Lane {
        let lane = self.0.lock().entry(key.to_owned()).or_default().clone();
        lane.lock_owned().await
    }

    /// Waits out an unloading, but not a turn.
    pub async fn claim_if_idle(&self, key: &str) -> Option<Lane> {
        tokio::time::timeout(UNLOAD_WAIT, self.claim(key)).await.ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// The threads that could be given up now. Not one that a job here is still asking another server for.
    pub fn idle_threads(&self) -> Vec<String> {
        self.0.lock().values().filter_map(|lane| Some(lane.try_lock().ok()?.as_ref()?.id.clone())).collect()
    }

    /// Unloads the idle threads that are too many, too old, in a replaced Codex, or `wanted` by another server.
    pub fn tidy(&self, current: Option<&Arc<Instance>>, wanted: &[String]) {
        let mut idle = Vec::new();
        self.0.lock().retain(|_, lane| match lane.clone().try_lock_owned() {
            Ok(free) if free.is_none() => Arc::strong_count(lane) > 2,
            Ok(loaded) => {
                idle.push(loaded);
                true
            }
            Err(_busy) => true,
        });
        idle.sort_by_key(|lane| lane.as_ref().map(|loaded| loaded.used_at.elapsed()));
        let mut kept = 0;
        for mut lane in idle {
            let is_worth_keeping = |loaded: &Loaded| {
                current.is_some_and(|current| Arc::ptr_eq(current, &loaded.instance))
                    && !loaded.shape.text_only
                    && loaded.used_at.elapsed() < IDLE_LIMIT
                    && !wanted.contains(&loaded.id)
            };
            match lane.take_if(|loaded| kept == KEPT_LOADED || !is_worth_keeping(loaded)) {
                Some(loaded) => drop(tokio::spawn(async move {
                    loaded.unload().await;
                    drop(lane);
                })),
                None => kept += 1,
            }
        }
    }
}

impl Loaded {
    /// Also ends the commands that the thread left running. Errors mean that it is gone already.
    pub async fn unload(self) {
        let server = &self.instance.server;
        for thread_id in self.sub_agents.iter().chain([&self.id]) {
            let _ = server.request(&EndCommands { thread_id: thread_id.clone() }).await;
            let _ = server.request(&UnsubscribeThread { thread_id: thread_id.clone() }).await;
            if !server.version().unloads_on_request()
                && server.request(&ArchiveThread { thread_id: thread_id.clone() }).await.is_ok()
            {
                let _ = server.request(&UnarchiveThread { thread_id: thread_id.clone() }).await;
            }
        }
    }
}
