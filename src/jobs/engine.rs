//! Takes requests, keeps the jobs that are running, and looks after what they share.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use super::host::Host;
use super::limits::{Limits, Sandbox, screen_overrides};
use super::secrets::Secrets;
use super::thread::Lanes;
use super::{Caller, Failure, Job, JobRequest, Kind, Report, Stage, Status, mirror, run, upkeep};
use crate::store::{JobRow, Store, StoreError, now};
use crate::text::Redactor;

/// Time to come back to a result after a weekend. Those with unapplied isolated work are kept for good.
pub const RESULT_LIFETIME: Duration = Duration::from_hours(7 * 24);
/// Running and queued, for each caller. Each may hold a prompt of a megabyte.
const MAX_JOBS_PER_CALLER: usize = 256;
/// A few pages.
const LONG_ANSWER_BYTES: usize = 128 * 1024;
/// Time for turns to stop in good order when the server is leaving anyway.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

pub struct Engine {
    pub(super) limits: Arc<Limits>,
    pub(super) store: Store,
    pub(super) secrets: Arc<Secrets>,
    pub(super) host: Host,
    pub(super) lanes: Lanes,
    /// Fair, so turns start in the order in which they came.
    pub(super) slots: Semaphore,
    /// Each survey of the MCP servers starts a Codex of its own, so they take turns.
    pub(super) surveying: tokio::sync::Mutex<()>,
    running: Mutex<HashMap<String, Arc<Job>>>,
    /// The long result that was last asked for, which would otherwise be read and parsed again for each page.
    being_paged: Mutex<Option<Arc<Job>>>,
    pub(super) work_arrived: Notify,
    draining: AtomicBool,
}

impl Engine {
    /// Starts nothing yet.
    pub fn new(limits: Limits) -> Arc<Self> {
        let (secrets, limits) = (Arc::new(Secrets::new(limits.redact)), Arc::new(limits));
        Arc::new(Self {
            store: Store::new(limits.places.state.clone()),
            host: Host::new(limits.clone(), secrets.clone()),
            slots: Semaphore::new(limits.max_concurrent),
            lanes: Lanes::default(),
            surveying: Default::default(),
            running: Mutex::default(),
            being_paged: Mutex::default(),
            work_arrived: Notify::new(),
            draining: AtomicBool::new(false),
            limits,
            secrets,
        })
    }

    /// Starts Codex, then does the upkeep for ever. What fails here is reported by the first call that it affects.
    pub async fn keep_warm(self: Arc<Self>) {
        let warm_up = async {
            if self.host.connect(&self.limits.places.server_cwd).await.is_ok() {
                self.redactor().mask("The first use compiles the patterns.");
            }
        };
        tokio::join!(warm_up, upkeep::for_ever(&self));
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn redactor(&self) -> Arc<Redactor> {
        self.secrets.redactor()
    }

    /// Refuses at once what can be refused without Codex. The job is on record when this returns.
    pub async fn submit(self: &Arc<Self>, mut request: JobRequest) -> Result<Arc<Job>, Failure> {
        if self.is_draining() {
            return Err(Failure::new(
                Kind::Busy,
                "The server is shutting down and takes no new jobs. Call again shortly.",
            ));
        }
        let settings = &mut request.settings;
        settings.check_size()?;
        settings.sandbox.map_or(Ok(()), |sandbox| self.limits.check_sandbox(sandbox))?;
        screen_overrides(&settings.config, &self.limits.allow_config)?;
        if let Some(cwd) = &mut settings.cwd {
            *cwd =
                self.limits.places.admit(Some(cwd), settings.sandbox.unwrap_or(Sandbox::ReadOnly), &request.caller)?;
        }
        super::attachments::check_size(&request.prompt, &request.files)?;

        let (job, inbox) =
            Job::new(uuid::Uuid::now_v7().to_string(), request.caller.name.clone(), now(), self.secrets.clone());
        {
            let mut running = self.running.lock();
            if running.values().filter(|other| other.owner == job.owner).count() >= MAX_JOBS_PER_CALLER {
                let message =
                    format!("{MAX_JOBS_PER_CALLER} jobs are already running or queued. Wait for some to end.");
                return Err(Failure::new(Kind::Busy, message));
            }
            running.insert(job.id.clone(), job.clone());
        }
        let saved = self.save(&job, &job.report());
        tokio::spawn(run::to_the_end(self.clone(), job.clone(), request, inbox));
        self.work_arrived.notify_one();
        saved.await.inspect_err(|error| job.stop(error.clone().into()))?;
        Ok(job)
    }

    /// A job of this server, of another on the same state folder, or of one that is gone.
    pub async fn find(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<Arc<Job>, Failure> {
        let in_memory = self.running.lock().get(id).cloned().or_else(|| self.being_paged.lock().clone());
        if let Some(job) = in_memory.filter(|job| job.id == id && job.owner == caller.name) {
            return Ok(job);
        }
        let job = mirror::of_stored_job(self, &caller.name, id).await?.ok_or_else(|| Failure::unknown_job(id))?;
        if job.stage() == Stage::Ended && job.answer_bytes() > LONG_ANSWER_BYTES {
            *self.being_paged.lock() = Some(job.clone());
        }
        Ok(job)
    }

    pub(super) fn save(&self, job: &Job, report: &Report) -> impl Future<Output = Result<(), StoreError>> + use<> {
        let row = JobRow {
            id: job.id.clone(),
            owner: job.owner.clone(),
            thread_id: report.thread_id.clone(),
            status: report.status.as_str().to_owned(),
            report: serde_json::json!(report).to_string(),
            created_at: job.created_at,
            ended_at: (report.status != Status::Running).then(now),
        };
        self.store.run(move |database| database.save_job(&row))
    }

    /// Stores the result, and only then shows it.
    pub(super) async fn conclude(&self, job: &Job, outcome: Result<(), Failure>) {
        let mut report = job.final_report(outcome);
        if let Err(error) = self.save(job, &report).await {
            report.warnings.push(format!("This result is not stored yet, so `wait` may not return it again. {error}"));
        }
        job.end(report);
        self.running.lock().remove(&job.id);
    }

    /// Jobs that have a place, and jobs that wait for one.
    pub fn load(&self) -> (usize, usize) {
        let running = self.running.lock();
        let queued = running.values().filter(|job| job.stage() == Stage::Queued).count();
        (running.len() - queued, queued)
    }

    pub(super) fn tidy(&self, wanted: &[String]) {
        self.lanes.tidy(self.host.current().as_ref(), wanted);
    }

    pub(super) fn running_jobs(&self) -> Vec<Arc<Job>> {
        self.running.lock().values().cloned().collect()
    }

    pub fn is_draining(&self) -> bool {
        self.draining.load(Ordering::Relaxed)
    }

    /// Refuses new jobs, and resolves when those that it has have ended.
    pub async fn drain(&self) {
        self.draining.store(true, Ordering::Relaxed);
        while let Some(job) = self.running_jobs().pop() {
            job.reached(Stage::Ended).await;
        }
    }

    /// Interrupts what is running, keeps its partial results, and ends everything that we started.
    pub async fn shut_down(&self) {
        self.running_jobs().iter().for_each(|job| job.stop(Failure::server_stopped()));
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, self.drain()).await;
        self.host.close().await;
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, self.drain()).await;
    }
}
