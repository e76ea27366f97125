//! The handle through which a job is watched and steered.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value};
use tokio::sync::{SetOnce, broadcast, mpsc, oneshot, watch};

use super::secrets::Secrets;
use super::{Approval, Failure, Kind, Report, Status};
use crate::text::excerpt;

const ACTIVITY_CHARS: usize = 200;
/// A watcher that falls further behind than this skips ahead.
const ACTIVITY_BACKLOG: usize = 32;
/// A job ends within moments of a cancel, unless the server that runs it is stuck.
const CANCEL_WAIT: Duration = Duration::from_secs(20);
/// A job that is still queued takes the message later, and nobody should wait for that.
const STEER_WAIT: Duration = Duration::from_secs(2);

pub struct Job {
    pub id: String,
    pub(super) owner: String,
    /// Milliseconds since 1970.
    pub created_at: i64,
    born: Instant,
    view: watch::Sender<View>,
    activities: broadcast::Sender<String>,
    secrets: Arc<Secrets>,
    decisions: mpsc::UnboundedSender<(String, Decision)>,
    steering: mpsc::UnboundedSender<Steer>,
    stop_reason: SetOnce<Failure>,
}

#[derive(Default)]
pub struct View {
    /// Unmasked until the job ends.
    report: Report,
    stage: Stage,
    approvals: Vec<Approval>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    #[default]
    Opening,
    Queued,
    InTurn,
    Ended,
}

/// A person's answer to an [`Approval`].
#[derive(Debug)]
pub enum Decision {
    /// With what they filled in, if the approval had a form.
    Accept(Map<String, Value>),
    /// With the reason, as `declined` will give it.
    Decline(&'static str),
}

pub(super) struct Steer {
    pub prompt: String,
    pub outcome: oneshot::Sender<Result<(), Failure>>,
}

/// The actor's end of the handle.
pub(super) struct Inbox {
    pub decisions: mpsc::UnboundedReceiver<(String, Decision)>,
    pub steering: mpsc::UnboundedReceiver<Steer>,
}

impl Job {
    pub(super) fn new(id: String, owner: String, created_at: i64, secrets: Arc<Secrets>) -> (Arc<Self>, Inbox) {
        let ((decisions, decided), (steering, steered)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let view = watch::Sender::new(View {
            report: Report { job_id: Some(id.clone()), ..Report::default() },
            ..View::default()
        });
        let (born, stop_reason) = (Instant::now(), SetOnce::new());
        let activities = broadcast::Sender::new(ACTIVITY_BACKLOG);
        let job = Self { id, owner, created_at, born, view, activities, secrets, decisions, steering, stop_reason };
        (Arc::new(job), Inbox { decisions: decided, steering: steered })
    }

    /// Masked, and so safe to show or store.
    pub fn report(&self) -> Report {
        let report = self.view.borrow().report.clone();
        if report.status == Status::Running { self.seal(report) } else { report }
    }

    pub fn stage(&self) -> Stage {
        self.view.borrow().stage
    }

    pub(super) fn answer_bytes(&self) -> usize {
        self.view.borrow().report.content.len()
    }

    pub fn activity(&self) -> Option<String> {
        self.view.borrow().report.activity.clone()
    }

    /// Each new activity from now on, however brief.
    pub fn activities(&self) -> broadcast::Receiver<String> {
        self.activities.subscribe()
    }

    /// What is waiting for a person, oldest first.
    pub fn approvals(&self) -> Vec<Approval> {
        self.view.borrow().approvals.clone()
    }

    /// Signals every change.
    pub fn changes(&self) -> watch::Receiver<View> {
        self.view.subscribe()
    }

    /// Safe to cancel.
    pub async fn reached(&self, stage: Stage) {
        let _ = self.changes().wait_for(|view| view.stage >= stage).await;
    }

    /// Resolves once the approval no longer waits for anyone. Safe to cancel.
    pub async fn settled(&self, approval_id: &str) {
        let _ = self.changes().wait_for(|view| view.approvals.iter().all(|approval| approval.id != approval_id)).await;
    }

    /// A second decision on the same approval, or a late one, is ignored.
    pub fn decide(&self, approval_id: &str, decision: Decision) {
        self.view.send_modify(|view| view.approvals.retain(|approval| approval.id != approval_id));
        let _ = self.decisions.send((approval_id.to_owned(), decision));
    }

    /// Adds to the running turn.
    pub async fn steer(&self, prompt: String) -> Result<(), Failure> {
        super::attachments::check_size(&prompt, &[])?;
        let (outcome, taken) = oneshot::channel();
        let _ = self.steering.send(Steer { prompt, outcome });
        let ended =
            |_| Err(Failure::new(Kind::Conflict, "The job has already ended. Continue its thread with `codex-reply`."));
        tokio::time::timeout(STEER_WAIT, taken).await.map_or(Ok(()), |taken| taken.unwrap_or_else(ended))
    }

    pub fn cancel(&self) {
        self.stop(Failure::new(Kind::Cancelled, "The job was cancelled. A reply continues its thread."));
    }

    pub async fn cancel_and_wait(&self) {
        self.cancel();
        let _ = tokio::time::timeout(CANCEL_WAIT, self.reached(Stage::Ended)).await;
    }

    /// The first reason stands.
    pub(super) fn stop(&self, reason: Failure) {
        let _ = self.stop_reason.set(reason);
    }

    /// Resolves, with the reason, once the job has been told to stop.
    pub(super) async fn stopped(&self) -> Failure {
        self.stop_reason.wait().await.clone()
    }

    pub(super) fn check_not_stopped(&self) -> Result<(), Failure> {
        self.stop_reason.get().cloned().map_or(Ok(()), Err)
    }

    /// Gives `work` up if the job is told to stop, so it must be safe to cancel.
    pub(super) async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            reason = self.stopped() => Err(reason),
            done = work => Ok(done),
        }
    }

    /// Shows the job as queued only if it really has to wait.
    pub(super) async fn queue_for<T>(&self, turn: impl Future<Output = T>, what: &str) -> T {
        let mut turn = std::pin::pin!(turn);
        if let std::task::Poll::Ready(granted) = futures::poll!(&mut turn) {
            return granted;
        }
        self.set_stage(Stage::Queued);
        self.set_activity(&format!("Queued: waiting for {what}"));
        let granted = turn.await;
        self.set_stage(Stage::Opening);
        self.update(|report| report.activity = None);
        granted
    }

    /// Does nothing once the job has ended: its result is final.
    fn change(&self, change: impl FnOnce(&mut View)) {
        self.view.send_if_modified(|view| (view.stage != Stage::Ended).then(|| change(view)).is_some());
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut Report)) {
        self.change(|view| change(&mut view.report));
    }

    pub(super) fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.view.borrow().report.warnings.contains(&warning) {
            self.update(|report| report.warnings.push(warning));
        }
    }

    pub(super) fn set_stage(&self, stage: Stage) {
        self.change(|view| view.stage = stage);
    }

    pub(super) fn set_activity(&self, activity: &str) {
        let activity = excerpt(&self.secrets.redactor().mask(activity), ACTIVITY_CHARS);
        if self.activity().as_ref() != Some(&activity) {
            let _ = self.activities.send(activity.clone());
            self.update(|report| report.activity = Some(activity));
        }
    }

    pub(super) fn change_approvals(&self, change: impl FnOnce(&mut Vec<Approval>)) {
        self.change(|view| change(&mut view.approvals));
    }

    /// The report as it will stand, for storing before [`Job::end`] lets anyone see it.
    pub(super) fn final_report(&self, outcome: Result<(), Failure>) -> Report {
        let mut report = self.view.borrow().report.clone();
        (report.status, report.activity) = (Status::Completed, None);
        if let Err(failure) = outcome {
            report.fail(failure);
        }
        self.seal(report)
    }

    pub(super) fn end(&self, report: Report) {
        self.change(|view| *view = View { report, stage: Stage::Ended, approvals: Vec::new() });
    }

    fn seal(&self, mut report: Report) -> Report {
        report.details.duration_ms = u64::try_from(self.born.elapsed().as_millis()).unwrap_or(u64::MAX);
        report.masked(&self.secrets.redactor())
    }
}
