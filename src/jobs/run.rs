//! One job from start to end: wait for its place, open its thread, have the conversation, see what changed.

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;

use super::changes::{self, Watch};
use super::conversation::Conversation;
use super::host::Connection;
use super::isolation;
use super::job::Inbox;
use super::limits::{Unreadable, dotted, merge};
use super::report::ReviewDetails;
use super::thread::{Claimed, Lane, Loaded, Origin, Plan, Setup, Shape, open};
use super::{Engine, Failure, Job, JobRequest, Kind, Settings, Stage, Task, ThreadChoice, attachments, blocking};
use crate::codex::Subscription;
use crate::codex::wire::{ApprovalPolicy, Input, ReviewTarget};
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
                "The job timed out after {} ms. A reply continues its thread; a larger `timeout` gives more time.",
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
                    (scope.clone(), plan.cwd.clone(), self.own_folder(crate::workspace::FOLDER)?);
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
        // A review takes its model from its thread, so its fallback is a new thread. It has changed nothing.
        if review.is_some()
            && let Some(fallback) =
                super::conversation::fallback_after(&outcome, self.engine, self.job, plan.settings.model.as_deref())
        {
            plan.settings.model = Some(fallback);
            outcome = self.attempt(&mut plan, review).await;
        }
        if matches!(plan.origin, Origin::New) && !self.has_thread {
            isolation::abandon(self.engine, &self.request.caller, &plan.settings).await;
        }
        outcome
    }

    async fn attempt(&mut self, plan: &mut Plan, review: Option<ReviewTarget>) -> Result<(), Failure> {
        let (mut claimed, mut events) = self.load_thread(plan).await?;
        let thread = &mut *claimed;
        let model = plan.settings.model.get_or_insert_with(|| thread.model.clone()).clone();
        plan.settings.effort = plan.settings.effort.take().or_else(|| thread.effort.clone());

        let (cwd, unreadable) = (thread.shape.cwd.clone(), thread.setup.unreadable.clone());
        let input = self.compose_input(&plan.cwd, cwd.clone(), unreadable).await?;
        let watch = Watch::begin(self.engine, self.job, thread).await;
        self.job.check_not_stopped()?;
        self.record_thread(plan, thread).await?;
        self.has_thread = true;
        self.job.update(|report| {
            report.thread_id = (!thread.shape.text_only).then(|| thread.id.clone());
            (report.model, report.cwd) =
                (Some(model.clone()), (!thread.shape.text_only).then(|| cwd.display().to_string()));
            report.warnings.append(&mut thread.setup.warnings);
        });
        self.job.set_stage(Stage::InTurn);
        // A call that is cancelled gets no result, so this is its only way to learn the id.
        self.job.set_activity(&if thread.shape.text_only {
            "Working".to_owned()
        } else {
            format!("Working in thread {}", thread.id)
        });
        // So that the thread can be found from the job even if this server dies now.
        drop(self.engine.save(self.job, &self.job.report()));

        let (engine, job, request) = (&**self.engine, self.job, self.request);
        let mut conversation = Conversation::new(engine, job, request, thread, &mut events, &mut self.inbox);
        let outcome = match review {
            Some(target) => conversation.review(target).await,
            None => conversation.converse(input, model, plan.settings.effort.clone()).await,
        };
        let patches = conversation.finish();
        match watch {
            Some(watch) => watch.finish(self.engine, self.job, patches).await,
            None => changes::of_approved_patches(self.job, &patches, &cwd),
        }
        thread.used_at = std::time::Instant::now();
        if outcome.as_ref().is_err_and(|failure| matches!(failure.kind, Kind::Unauthorized | Kind::CodexCrashed)) {
            self.engine.host.retire(&thread.instance);
        }
        outcome
    }

    /// Uses the thread as it is loaded if nothing about it has changed, which costs no request at all.
    async fn load_thread(&self, plan: &mut Plan) -> Result<(Claimed, Subscription), Failure> {
        let (engine, request) = (self.engine, self.request);
        let shape = self.shape(plan, self.enter(plan).await?);
        let current = engine.host.instance().await?;
        let is_usable = |loaded: &Loaded| loaded.shape == shape && Arc::ptr_eq(&loaded.instance, &current);
        let mut lane = match plan
            .lane
            .take()
            .map(|lane| Lane::try_map(lane, |slot| slot.as_mut().filter(|loaded| is_usable(loaded))))
        {
            Some(Ok(loaded)) => {
                let events = current.server.subscribe(&loaded.id);
                loaded.sub_agents.iter().for_each(|sub_agent| events.include(sub_agent));
                return Ok((loaded, events));
            }
            unusable => unusable.and_then(Result::err),
        };
        // Codex ignores new settings for a thread that is loaded, and leaving full access on a turn would lose the denials.
        if let Some(outdated) = lane.as_mut().and_then(|lane| lane.take()) {
            outdated.unload().await;
        }
        let connection = self.connect(&shape.cwd).await?;
        let mut setup = Setup::new(&shape, &connection, &engine.limits)?;
        setup.options.model = plan.settings.model.clone();
        // A review has no turn settings of its own.
        let review_model = plan.settings.model.as_ref().filter(|_| matches!(request.task, Task::Review(_)));
        for (key, value) in [("model_reasoning_effort", plan.settings.effort.as_ref()), ("review_model", review_model)]
        {
            value.into_iter().for_each(|value| merge(&mut setup.options.config, dotted(key, value.as_str().into())));
        }
        let (loaded, events) = open(engine, self.job, connection.instance, &plan.origin, shape, setup).await?;
        let lane = match lane {
            Some(lane) => lane,
            None => engine.lanes.claim(&loaded.id).await,
        };
        Ok((Lane::map(lane, |slot| slot.insert(loaded)), events))
    }

    async fn connect(&self, cwd: &Path) -> Result<Connection, Failure> {
        let connection = self.engine.host.connect(cwd).await?;
        if connection.config.needs_login(&connection.account) {
            return Err(Failure::not_logged_in());
        }
        Ok(connection)
    }

    /// The directory in which the thread really runs.
    async fn enter(&self, plan: &Plan) -> Result<PathBuf, Failure> {
        match (&self.request.task, &plan.settings.worktree) {
            (Task::Query, _) => self.own_folder("empty"),
            (_, None) => Ok(plan.cwd.clone()),
            (_, Some(id)) => isolation::enter(self.engine, self.job, &self.request.caller, id, &plan.cwd).await,
        }
    }

    fn own_folder(&self, name: &str) -> Result<PathBuf, Failure> {
        let folder = self.engine.limits.places.state.subfolder(name);
        folder.map_err(|error| Failure::new(Kind::Storage, error.to_string()))
    }

    fn shape(&self, plan: &Plan, cwd: PathBuf) -> Shape {
        let JobRequest { caller, task, can_ask, .. } = self.request;
        let approval_policy = match (task, plan.settings.approval_policy) {
            (Task::Agent, Some(named)) => named,
            (Task::Agent, None) if *can_ask => ApprovalPolicy::OnRequest,
            _ => ApprovalPolicy::Never,
        };
        Shape {
            caller: caller.clone(),
            cwd,
            sandbox: plan.sandbox,
            approval_policy,
            text_only: matches!(task, Task::Query),
            live_search: matches!(task, Task::Search),
            settings: Settings { model: None, effort: None, ..plan.settings.clone() },
        }
    }

    async fn compose_input(
        &self,
        origin: &Path,
        cwd: PathBuf,
        unreadable: Arc<Unreadable>,
    ) -> Result<Vec<Input>, Failure> {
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
