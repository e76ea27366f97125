//! One job from start to end: wait for its place, open its thread, have the conversation, see what changed.

use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;

use super::changes::Watch;
use super::conversation::{Conversation, fallback_after};
use super::isolation;
use super::job::Inbox;
use super::report::ReviewDetails;
use super::thread::{Loaded, Origin, Plan, load};
use super::{Engine, Failure, Job, JobRequest, Kind, Stage, Task, ThreadChoice, attachments, blocking};
use crate::codex::wire::{Input, ReviewTarget};
use crate::disk::StateFolder;
use crate::store::{ThreadRow, now};
use crate::text::excerpt;

/// After a stop, the time for the turn and its commands to end and for its changes to be found.
const WIND_DOWN: Duration = Duration::from_secs(15);
const PREVIEW_CHARS: usize = 100;

pub(super) async fn to_the_end(engine: Arc<Engine>, job: Arc<Job>, request: JobRequest, inbox: Inbox) {
    let limit = request.timeout.unwrap_or(engine.limits.timeout);
    let run = Run { engine: &engine, job: &job, request: &request, inbox, has_thread: false };
    let mut work = Box::pin(async {
        let outcome = AssertUnwindSafe(run.work()).catch_unwind().await.ok();
        outcome
            .unwrap_or_else(|| Err(Failure::new(Kind::Internal, "codex-link hit a bug; its stderr has the details.")))
    });
    let out_of_patience = async {
        if tokio::time::timeout(limit, job.stopped()).await.is_err() {
            let message = format!(
                "The job timed out after {} ms. A larger `timeout` gives more time, and a reply goes on from any `threadId` given here.",
                limit.as_millis()
            );
            job.stop(Failure::new(Kind::Timeout, message));
        }
        if job.stage() == Stage::InTurn {
            tokio::time::sleep(WIND_DOWN).await;
        }
        job.stopped().await
    };
    tokio::select! {
        biased;
        outcome = &mut work => engine.conclude(&job, outcome).await,
        // The caller gets the answer now, while a thread that is still opening is seen through and unloaded.
        reason = out_of_patience => drop(tokio::join!(engine.conclude(&job, Err(reason)), work)),
    }
    engine.tidy(&[]);
}

struct Run<'a> {
    engine: &'a Arc<Engine>,
    job: &'a Job,
    request: &'a JobRequest,
    inbox: Inbox,
    /// Whether the thread is on record, through which its worktree can be found.
    has_thread: bool,
}

impl Run<'_> {
    async fn work(mut self) -> Result<(), Failure> {
        let mut plan = self.job.unless_stopped(Plan::make(self.engine, self.job, self.request)).await??;
        let _slot = self.job.unless_stopped(self.job.queue_for(self.engine.slots.acquire(), "a free place")).await?;
        self.job.update(|report| {
            report.warnings.append(&mut plan.warnings);
            (report.cwd, report.sandbox) = (Some(plan.cwd.display().to_string()), Some(plan.sandbox));
        });
        let review = match &self.request.task {
            Task::Review(scope) => {
                let details = ReviewDetails { mode: scope.name().to_owned(), ..ReviewDetails::default() };
                self.job.update(|report| report.details.review = Some(details));
                let (scope, cwd, scratch) =
                    (scope.clone(), plan.cwd.clone(), self.engine.limits.places.own_folder(StateFolder::SNAPSHOTS)?);
                match blocking(move || scope.target(&cwd, &scratch)).await? {
                    Ok(target) => Some(target),
                    Err(nothing) => {
                        self.job.update(|report| (report.content, report.findings) = (nothing, Some(Vec::new())));
                        return Ok(());
                    }
                }
            }
            _ => None,
        };

        let mut outcome = self.attempt(&mut plan, review.clone()).await;
        if outcome.as_ref().is_err_and(|failure| self.has_lost_its_thread(&plan, failure)) {
            self.job.warn("Codex has lost this session's thread, so it starts a new one, with no earlier history.");
            (plan.origin, plan.preview) = (Origin::New, None);
            outcome = self.attempt(&mut plan, None).await;
        }
        // A review takes its model from its thread, so its fallback is a new thread. It has changed nothing.
        if review.is_some()
            && let Some(fallback) = fallback_after(&outcome, self.engine, self.job, plan.settings.model.as_deref())
        {
            plan.settings.model = Some(fallback);
            outcome = self.attempt(&mut plan, review).await;
        }
        if matches!(plan.origin, Origin::New) && !self.has_thread {
            isolation::abandon(self.engine, &self.request.caller, &plan.settings).await;
        }
        outcome
    }

    /// A crash can come between our record of a thread and Codex's, and must not spoil the session's name for good.
    /// An isolated session is left as it is, for `apply` to find its work.
    fn has_lost_its_thread(&self, plan: &Plan, failure: &Failure) -> bool {
        matches!((&self.request.thread, &plan.origin), (ThreadChoice::Named { .. }, Origin::Existing { .. }))
            && failure.kind == Kind::NotFound
            && plan.settings.worktree.is_none()
    }

    async fn attempt(&mut self, plan: &mut Plan, review: Option<ReviewTarget>) -> Result<(), Failure> {
        let (mut claimed, mut events) = load(self.engine, self.job, self.request, plan).await?;
        let thread = &mut *claimed;
        let model = plan.settings.model.get_or_insert_with(|| thread.model.clone()).clone();
        plan.settings.effort = plan.settings.effort.take().or_else(|| thread.effort.clone());

        let input = self.compose_input(&plan.cwd, thread).await?;
        let watch =
            if plan.sandbox.can_write() { Some(Watch::begin(self.engine, self.job, thread).await) } else { None };
        self.job.check_not_stopped()?;
        self.record_thread(plan, thread).await?;
        self.has_thread = true;
        self.announce(thread, &model);

        let (engine, job, request) = (&**self.engine, self.job, self.request);
        let mut conversation = Conversation::new(engine, job, request, thread, &mut events, &mut self.inbox, watch);
        let outcome = match review {
            Some(target) => conversation.review(target).await,
            None => conversation.converse(input, model, plan.settings.effort.clone()).await,
        };
        conversation.finish().await;
        thread.used_at = std::time::Instant::now();
        if outcome.as_ref().is_err_and(|failure| matches!(failure.kind, Kind::Unauthorized | Kind::CodexCrashed)) {
            self.engine.host.retire(&thread.instance);
        }
        outcome
    }

    fn announce(&self, thread: &mut Loaded, model: &str) {
        // A query's thread cannot be continued, and its directory is an empty one of ours.
        let lasting = (!thread.shape.text_only).then(|| (thread.id.clone(), thread.shape.cwd.display().to_string()));
        // A call that is cancelled gets no result, so this is its only way to learn the id.
        let activity =
            lasting.as_ref().map_or_else(|| "Working".to_owned(), |(id, _)| format!("Working in thread {id}"));
        self.job.update(|report| {
            (report.thread_id, report.cwd) = lasting.unzip();
            report.model = Some(model.to_owned());
            report.warnings.append(&mut thread.setup.warnings);
        });
        self.job.set_stage(Stage::InTurn);
        self.job.set_activity(&activity);
        // So that the thread can be found from the job even if this server dies now.
        drop(self.engine.save(self.job, &self.job.report()));
    }

    async fn compose_input(&self, origin: &Path, thread: &Loaded) -> Result<Vec<Input>, Failure> {
        let (cwd, unreadable) = (thread.shape.cwd.clone(), thread.setup.unreadable.clone());
        // In an isolated thread, a path in the real tree means its twin in the worktree.
        let relative =
            |file: &String| Path::new(file).strip_prefix(origin).ok().and_then(Path::to_str).unwrap_or(file).to_owned();
        let (mut prompt, files) =
            (self.request.prompt.clone(), Vec::from_iter(self.request.files.iter().map(relative)));
        if let Task::Structured(schema) = &self.request.task {
            prompt += &schema.instruction();
            attachments::check_size(&prompt, &[])?;
        }
        let has_files = !files.is_empty();
        let compose = move || attachments::compose(&prompt, &files, &cwd, |path| unreadable.covers(path));
        let mut composed = if has_files { blocking(compose).await } else { compose() };
        self.job.update(|report| {
            report.warnings.append(&mut composed.skipped);
            report.details.files_included = composed.included;
        });
        Ok(composed.input)
    }

    /// Before the turn, so that no crash can leave a thread without its settings.
    async fn record_thread(&self, plan: &Plan, thread: &Loaded) -> Result<(), Failure> {
        if thread.shape.text_only {
            return Ok(());
        }
        let name = match &self.request.thread {
            ThreadChoice::Named { name, .. } => Some(name.clone()),
            _ => None,
        };
        let first_prompt = plan.preview.as_ref().unwrap_or(&self.request.prompt);
        let row = ThreadRow {
            id: thread.id.clone(),
            owner: self.request.caller.name.clone(),
            codex_home: self.engine.limits.places.codex_home.display().to_string(),
            name: name.clone().filter(|name| *name != thread.id),
            settings: serde_json::json!(plan.settings).to_string(),
            preview: excerpt(&self.engine.redactor().mask(first_prompt), PREVIEW_CHARS),
            turns: 1,
            last_job: self.job.id.clone(),
            created_at: now(),
            used_at: now(),
        };
        let is_isolated = plan.settings.worktree.is_some();
        self.job.update(|report| (report.session_id, report.details.isolated) = (name, is_isolated));
        let recorded = self.engine.store.run(move |database| {
            database.record_turn(&row)?;
            if is_isolated { database.keep_job(&row.last_job) } else { Ok(()) }
        });
        Ok(recorded.await?)
    }
}
