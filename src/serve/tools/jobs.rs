//! `wait`, `steer`, `cancel` and `apply`: what can be done with a job's id.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::not_blank;
use super::{Call, Effect, Outcome, Tool};
use crate::jobs::{Failure, Report};
use crate::serve::watch::Watch;

/// Inside the 60 s after which several clients give a call up.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(45);

/// Wait for a job. Returns its result as soon as it ends, or else what it is doing and has said so far.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Wait {
    /// From an earlier result.
    job_id: String,
    /// Milliseconds to wait. Default 45000. The job goes on.
    timeout: Option<u64>,
    /// A result's nextOffset, to read on in a long answer.
    offset: Option<usize>,
}

/// Add a message to a running job, to correct or extend its task.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Steer {
    /// A running job.
    job_id: String,
    /// The message.
    prompt: String,
}

/// Stop a job and its commands. Returns what it had said; its thread can be continued.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Cancel {
    /// The job to stop.
    job_id: String,
}

/// Bring an isolated job's changes into the real working tree, all or nothing. A conflict changes nothing.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Apply {
    /// A job that ran with isolate and has ended.
    job_id: String,
    /// Delete the changes instead.
    #[serde(default)]
    discard: bool,
}

impl Tool for Wait {
    const NAME: &'static str = "wait";
    const TITLE: &'static str = "Wait for a Job";
    const EFFECT: Effect = Effect::Looks;

    async fn run(self, call: Call<'_>) -> Result<Outcome, Failure> {
        let job = call.server.engine.find(&call.caller, &self.job_id).await?;
        let patience = self.timeout.map_or(DEFAULT_PATIENCE, Duration::from_millis);
        // The operator has said how long this client waits.
        let patience = call.server.detach_after.map_or(patience, |limit| limit.min(patience));
        Ok(Outcome::Watch(Watch::waiting(job, call.caller.name, Some(patience), self.offset.unwrap_or(0))))
    }
}

impl Tool for Steer {
    const NAME: &'static str = "steer";
    const TITLE: &'static str = "Steer a Job";
    const EFFECT: Effect = Effect::Acts;

    async fn run(self, call: Call<'_>) -> Result<Outcome, Failure> {
        let job = call.server.engine.find(&call.caller, &self.job_id).await?;
        job.steer(not_blank("prompt", self.prompt)?).await?;
        let Report { thread_id, job_id, activity, .. } = job.report();
        Ok(Outcome::done(Report {
            content: "The message was passed on.".into(),
            thread_id,
            job_id,
            activity,
            ..Report::default()
        }))
    }
}

impl Tool for Cancel {
    const NAME: &'static str = "cancel";
    const TITLE: &'static str = "Cancel a Job";
    const EFFECT: Effect = Effect::Changes;

    async fn run(self, call: Call<'_>) -> Result<Outcome, Failure> {
        let job = call.server.engine.find(&call.caller, &self.job_id).await?;
        job.cancel_and_wait().await;
        Ok(Outcome::Watch(Watch::waiting(job, call.caller.name, Some(Duration::ZERO), 0)))
    }
}

impl Tool for Apply {
    const NAME: &'static str = "apply";
    const TITLE: &'static str = "Apply Isolated Work";
    const EFFECT: Effect = Effect::Changes;

    async fn run(self, call: Call<'_>) -> Result<Outcome, Failure> {
        call.server.engine.apply(&call.caller, &self.job_id, self.discard).await.map(Outcome::done)
    }
}
