//! A job that this server does not run, seen through the database: one that has ended, or another server's.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::job::Inbox;
use super::{Engine, Failure, Job, Kind, Report, Stage, Status};
use crate::store::{JobRow, Message, Store, StoreError};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Cancels all of an owner's jobs, whichever servers run them.
pub async fn cancel_jobs_of(store: &Store, owner: &str) -> Result<(), StoreError> {
    let owner = owner.to_owned();
    store
        .run(move |database| {
            database.running_jobs_of(&owner)?.iter().try_for_each(|id| database.post(id, &Message::Cancel))
        })
        .await
}

pub(super) async fn of_stored_job(engine: &Arc<Engine>, owner: &str, id: &str) -> Result<Option<Arc<Job>>, Failure> {
    let Some(row) = read(engine, owner, id).await? else { return Ok(None) };
    let (job, inbox) = Job::new(row.id.clone(), row.owner.clone(), row.created_at, engine.secrets.clone());
    job.set_stage(Stage::InTurn);
    show(&job, &row);
    if job.stage() != Stage::Ended {
        tokio::spawn(follow(engine.clone(), Arc::downgrade(&job), inbox));
    }
    Ok(Some(job))
}

async fn read(engine: &Engine, owner: &str, id: &str) -> Result<Option<JobRow>, Failure> {
    let (owner, id) = (owner.to_owned(), id.to_owned());
    Ok(engine.store.run(move |database| database.job(&owner, &id)).await?)
}

fn show(job: &Job, row: &JobRow) {
    let damaged = |error| Failure::new(Kind::Storage, format!("The stored result is damaged: {error}")).into();
    let mut report: Report = serde_json::from_str(&row.report).unwrap_or_else(damaged);
    if report.status == Status::Running && row.ended_at.is_some() {
        report.fail(Failure::server_stopped());
    }
    if let Some(activity) = &report.activity {
        job.set_activity(activity);
    }
    if report.status == Status::Running { job.update(|shown| *shown = report) } else { job.end(report) }
}

/// Lasts while someone watches, and passes their wishes on.
async fn follow(engine: Arc<Engine>, watched: Weak<Job>, mut inbox: Inbox) {
    let mut cancel_sent = false;
    while let Some(job) = watched.upgrade().filter(|job| job.stage() != Stage::Ended) {
        let post = |message: Message| {
            let id = job.id.clone();
            engine.store.run(move |database| database.post(&id, &message))
        };
        tokio::select! {
            Some(steer) = inbox.steering.recv() => drop(steer.outcome.send(post(Message::Steer(steer.prompt)).await.map_err(Failure::from))),
            _ = job.stopped(), if !cancel_sent => cancel_sent = post(Message::Cancel).await.is_ok(),
            () = tokio::time::sleep(POLL_INTERVAL) => {}
        }
        match read(&engine, &job.owner, &job.id).await {
            Ok(Some(row)) => show(&job, &row),
            Ok(None) => job.end(Failure::server_stopped().into()),
            Err(failure) => job.end(failure.into()),
        }
    }
}
