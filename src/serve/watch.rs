//! Follows a job for one request. A blocking call, a background call, `wait` and a task differ only in how long.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::time::{Instant, sleep_until};

use super::trail::Entry;
use super::{Server, approvals};
use crate::jobs::{Approval, Job, Stage};

/// Well inside the idle limit of any client.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// A background call waits this long for its thread id, and for mistakes that show at once.
const OPENING_WAIT: Duration = Duration::from_millis(500);
/// A quick answer comes directly. A slower one is better polled than waited for.
const TASK_AFTER: Duration = Duration::from_secs(2);
/// Clients give a call up after ten rounds of input, so the job is handed over before that.
const MAX_ROUNDS: u32 = 8;

pub(super) struct Watch {
    pub job: Arc<Job>,
    pub owner: String,
    /// Where in the answer the result starts.
    pub offset: usize,
    /// The audit record, while the call is suspended for input.
    pub entry: Option<Entry>,
    pub rounds: u32,
    until: Option<Instant>,
    mode: Mode,
    becomes_task: bool,
}

#[derive(PartialEq)]
enum Mode {
    /// Cancelling the request cancels the job.
    Blocking,
    Background,
    Waiting,
}

pub(super) enum Ending {
    /// As it stands, ended or not.
    Report,
    Task,
    NeedsInput(Vec<Approval>),
}

impl Watch {
    pub(super) fn started(
        job: Arc<Job>,
        owner: String,
        background: bool,
        detach_after: Option<Duration>,
        as_task: bool,
    ) -> Self {
        let (mode, patience) = match background {
            true => (Mode::Background, Some(OPENING_WAIT)),
            false => (Mode::Blocking, detach_after.into_iter().chain(as_task.then_some(TASK_AFTER)).min()),
        };
        Self { mode, becomes_task: as_task, ..Self::waiting(job, owner, patience, 0) }
    }

    pub(super) fn waiting(job: Arc<Job>, owner: String, patience: Option<Duration>, offset: usize) -> Self {
        let until = patience.and_then(|patience| Instant::now().checked_add(patience));
        Self { job, owner, offset, entry: None, rounds: 0, until, mode: Mode::Waiting, becomes_task: false }
    }

    pub(super) async fn follow(&self, server: &Server, context: &RequestContext<RoleServer>) -> Ending {
        let (job, unfinished) = (&self.job, if self.becomes_task { Ending::Task } else { Ending::Report });
        let (mut changes, mut activities) = (job.changes(), job.activities());
        let (mut progress, can_ask) = (Progress::new(context), approvals::can_ask(context));
        progress.say(job.activity()).await;
        loop {
            match (job.stage(), &self.mode) {
                (Stage::Queued | Stage::InTurn, Mode::Background) => return unfinished,
                (Stage::Ended, _) if activities.is_empty() => return Ending::Report,
                _ => {}
            }
            let asked = if can_ask { job.approvals() } else { Vec::new() };
            if !super::has_new_revision(context) {
                approvals::elicit(job, asked, &context.peer).await;
            } else if !asked.is_empty() {
                let hands_over = self.rounds >= MAX_ROUNDS && (self.becomes_task || server.tools.offers("wait"));
                return if hands_over { unfinished } else { Ending::NeedsInput(asked) };
            }
            tokio::select! {
                biased;
                () = context.ct.cancelled() => {
                    if self.mode == Mode::Blocking {
                        job.cancel_and_wait().await;
                    }
                    return Ending::Report;
                }
                activity = activities.recv() => progress.say(activity.ok()).await,
                () = sleep_until(self.until.unwrap_or_else(Instant::now)), if self.until.is_some() => return unfinished,
                () = sleep_until(progress.last + HEARTBEAT) => {
                    let (seconds, activity) = (progress.began.elapsed().as_secs(), job.activity().unwrap_or_else(|| "Starting".into()));
                    progress.say(Some(format!("Still working after {seconds} s. {activity}"))).await;
                }
                _ = changes.changed() => {}
            }
        }
    }
}

struct Progress<'a> {
    context: &'a RequestContext<RoleServer>,
    count: u32,
    began: Instant,
    last: Instant,
}

impl<'a> Progress<'a> {
    fn new(context: &'a RequestContext<RoleServer>) -> Self {
        Self { context, count: 0, began: Instant::now(), last: Instant::now() }
    }

    async fn say(&mut self, message: Option<String>) {
        self.last = Instant::now();
        if let Some((token, message)) = self.context.meta.get_progress_token().zip(message) {
            self.count += 1;
            let note = ProgressNotificationParam::new(token, self.count.into()).with_message(message);
            let _ = self.context.peer.notify_progress(note).await;
        }
    }
}
