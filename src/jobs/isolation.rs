//! An isolated thread's worktree: entering it, and applying or discarding its work.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};

use super::limits::{Sandbox, Unreadable};
use super::thread::settings_of;
use super::{Caller, Engine, Failure, Job, Kind, Report, Settings, blocking};
use crate::store::Message;
use crate::workspace::{Applied, Changes, Hidden, Repository, Worktree};

/// Enough names to act on.
const LISTED_FILES: usize = 50;

pub(super) fn worktree(engine: &Engine, caller: &Caller, id: &str) -> Result<Worktree, Failure> {
    Worktree::locate(&engine.limits.places.state, &caller.folder(), id)
        .map_err(|error| Failure::new(Kind::Storage, format!("{error:#}")))
}

/// Makes the worktree unless it exists, and returns its twin of `cwd`.
pub(super) async fn enter(
    engine: &Engine,
    job: &Job,
    caller: &Caller,
    id: &str,
    cwd: &Path,
) -> Result<PathBuf, Failure> {
    let unusable = |error: anyhow::Error| {
        Failure::new(Kind::Git, format!("`isolate` cannot be used in {}: {error:#}.", cwd.display()))
    };
    let worktree = worktree(engine, caller, id)?;
    if let Some(twin) = worktree.twin_of(cwd).map_err(unusable)? {
        return Ok(twin);
    }
    let (hidden, cwd, places) = (hidden_in(engine, caller, cwd).await?, cwd.to_owned(), engine.limits.places.clone());
    let create = move || {
        let repository = Repository::around(&cwd)?;
        // All of it is copied, and a home folder can be a repository.
        if let Some(reason) = places.why_not_writable(&repository.root, &places.roots) {
            bail!("its repository is {}, and {reason}", repository.root.display());
        }
        worktree.create(&repository, &hidden)?;
        worktree.twin_of(&cwd)?.context("the worktree is gone")
    };
    let twin = blocking(create).await.map_err(unusable)?;
    job.warn("The worktree starts from your current files. Those that git ignores, such as dependencies and builds, are absent.");
    Ok(twin)
}

/// Removes the worktree of a thread that never began, to which no job id could lead.
pub(super) async fn abandon(engine: &Engine, caller: &Caller, settings: &Settings) {
    if let Some(Ok(worktree)) = settings.worktree.as_ref().map(|id| worktree(engine, caller, id)) {
        let _ = blocking(move || worktree.discard()).await;
    }
}

/// A file that is unreadable where it is must not become readable as a copy.
async fn hidden_in(engine: &Engine, caller: &Caller, cwd: &Path) -> Result<Hidden, Failure> {
    let unreadable =
        Unreadable::gather(&engine.limits, caller, &engine.host.connect(cwd).await?.config.values, cwd, cwd);
    Ok(Arc::new(move |path| unreadable.covers(path)))
}

impl Engine {
    /// Brings all that the job's thread has changed into the real tree, or with `discard` drops it.
    pub async fn apply(self: &Arc<Self>, caller: &Caller, job_id: &str, discard: bool) -> Result<Report, Failure> {
        let job = self.find(caller, job_id).await?.report();
        let still_running = || {
            Failure::new(Kind::Conflict, "A job is still running in this thread. `wait` for it or `cancel` it first.")
        };
        let not_isolated =
            || Failure::invalid("That job has no worktree: only one that ran with `isolate` has anything to apply.");
        if job.status == super::Status::Running {
            return Err(still_running());
        }
        let thread_id = job.thread_id.ok_or_else(not_isolated)?;
        let mut lane = self.lanes.claim_if_idle(&thread_id).await.ok_or_else(still_running)?;
        let id = thread_id.clone();
        let found = self.store.run(move |database| {
            // On a full disk, `discard` is the way to make room.
            let _ = database.post(&id, &Message::Release);
            Ok((database.thread(&id)?, database.job_running_in(&id, "")?))
        });
        let settings = match found.await? {
            (_, Some(_elsewhere)) => return Err(still_running()),
            (thread, None) => settings_of(&thread.ok_or_else(not_isolated)?)?,
        };
        let worktree = worktree(self, caller, settings.worktree.as_ref().ok_or_else(not_isolated)?)?;
        // A command that the thread left running could still be writing.
        if let Some(loaded) = lane.take() {
            loaded.unload().await;
        }

        let work = worktree.clone();
        let outcome = if discard { drop_work(work).await? } else { self.bring_home(caller, &settings, work).await? };
        if !worktree.has_files_aside() {
            let id = thread_id.clone();
            drop(self.store.run(move |database| database.release_jobs(&id)));
        }
        let gone = "That job's work was already applied or discarded, or its worktree was removed.";
        let mut report = outcome.ok_or_else(|| Failure::new(Kind::NotFound, gone))?;
        (report.job_id, report.thread_id) = (job.job_id, Some(thread_id));
        Ok(report)
    }

    /// `None` if there is no work any more.
    async fn bring_home(
        &self,
        caller: &Caller,
        settings: &Settings,
        worktree: Worktree,
    ) -> Result<Option<Report>, Failure> {
        self.limits.check_sandbox(Sandbox::WorkspaceWrite)?;
        let cwd = self.limits.places.admit(settings.cwd.as_deref(), Sandbox::WorkspaceWrite, caller)?;
        let hidden = hidden_in(self, caller, &cwd).await?;
        let applied = blocking(move || worktree.apply(&hidden)).await.map_err(work_is_kept)?;
        applied.map(|applied| describe(applied, &cwd)).transpose()
    }
}

async fn drop_work(worktree: Worktree) -> Result<Option<Report>, Failure> {
    let existed = blocking(move || worktree.discard()).await.map_err(work_is_kept)?;
    Ok(existed.then(|| Report::answer("The isolated work was discarded.")))
}

fn work_is_kept(error: anyhow::Error) -> Failure {
    Failure::new(Kind::Git, format!("{error:#}. The worktree is kept."))
}

fn describe(applied: Applied, cwd: &Path) -> Result<Report, Failure> {
    let list = |names: &[String]| match names.len().saturating_sub(LISTED_FILES) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..LISTED_FILES].join(", ")),
    };
    if !applied.conflicts.is_empty() {
        let message = format!(
            "Nothing was applied: these files conflict with changes in the real tree: {}. The worktree is kept. Undo those \
             changes and apply again, or `discard` it.",
            list(&applied.conflicts)
        );
        return Err(Failure::new(Kind::Conflict, message));
    }
    let mut report =
        Report::answer(format!("Applied {} changed file(s). Nothing was staged or committed.", applied.files.len()));
    (report.cwd, report.changes) =
        (Some(cwd.display().to_string()), Some(Changes { files: applied.files, ..Changes::default() }));
    if !applied.set_aside.is_empty() {
        let places = list(&Vec::from_iter(applied.set_aside.iter().map(|place| place.display().to_string())));
        report.warnings.push(format!(
            "Files that git ignores, and the history of new repositories, were not applied. They are kept until you \
             `discard` them: {places}"
        ));
    }
    Ok(report)
}
