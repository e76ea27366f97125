//! What a server does between calls: shows its running jobs to other servers, hears their wishes, unloads and prunes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::job::View;
use super::{Engine, Job, RESULT_LIFETIME};
use crate::store::{Message, now};

/// How soon another server's wish is seen, and how stale its view of a running job can be.
const INTERVAL: Duration = Duration::from_millis(250);
const PRUNE_INTERVAL: Duration = Duration::from_hours(1);

/// Sleeps while there is no job and no loaded thread.
pub(super) async fn for_ever(engine: &Engine) {
    let (mut pruned_at, mut stored) = (None::<Instant>, HashMap::new());
    loop {
        if pruned_at.is_none_or(|time| time.elapsed() > PRUNE_INTERVAL) {
            pruned_at = Some(Instant::now());
            let cutoff = now() - RESULT_LIFETIME.as_secs().cast_signed() * 1000;
            let _ = engine.store.run(move |database| database.prune_jobs(cutoff)).await;
        }
        if engine.running_jobs().is_empty() && engine.lanes.is_empty() {
            engine.work_arrived.notified().await;
        }
        tokio::time::sleep(INTERVAL).await;

        let jobs = engine.running_jobs();
        stored = store_changed(engine, &jobs, &stored);
        let wanted_threads = follow_wishes(engine, &jobs).await;
        engine.tidy(&wanted_threads);
    }
}

/// For each job, whether it has changed since it was stored.
type Stored = HashMap<String, watch::Receiver<View>>;

fn store_changed(engine: &Engine, jobs: &[Arc<Job>], stored: &Stored) -> Stored {
    for job in jobs.iter().filter(|job| stored.get(&job.id).is_none_or(|view| view.has_changed().unwrap_or(true))) {
        drop(engine.save(job, &job.report()));
    }
    jobs.iter().map(|job| (job.id.clone(), job.changes())).collect()
}

/// Returns the threads that other servers want to open.
async fn follow_wishes(engine: &Engine, jobs: &[Arc<Job>]) -> Vec<String> {
    let subjects: Vec<_> = jobs.iter().map(|job| job.id.clone()).chain(engine.lanes.idle_threads()).collect();
    let mut wanted = Vec::new();
    for (subject, message) in engine.store.run(move |database| database.collect(&subjects)).await.unwrap_or_default() {
        match (message, jobs.iter().find(|job| job.id == subject).cloned()) {
            (Message::Release, _) => wanted.push(subject),
            (Message::Cancel, Some(job)) => job.cancel(),
            (Message::Steer(prompt), Some(job)) => drop(tokio::spawn(async move { job.steer(prompt).await })),
            _ => {}
        }
    }
    wanted
}
