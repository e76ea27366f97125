//! Jobs and their results.

use rusqlite::{OptionalExtension, Result, params};

use super::{Database, now};

/// As many as one caller can have running when the disk fills.
const MAX_UNSAVED_RESULTS: usize = 256;

#[derive(Clone, Debug)]
pub struct JobRow {
    pub id: String,
    pub owner: String,
    pub thread_id: Option<String>,
    /// `interrupted` where the server died, whatever `report` says.
    pub status: String,
    pub report: String,
    pub created_at: i64,
    pub ended_at: Option<i64>,
}

impl Database {
    /// A result that cannot be stored now is tried again before each later operation.
    pub fn save_job(&mut self, job: &JobRow) -> Result<()> {
        self.write_job(job).inspect_err(|_| {
            if job.ended_at.is_some() && self.unsaved.len() < MAX_UNSAVED_RESULTS {
                self.unsaved.push_back(job.clone());
            }
        })
    }

    pub(super) fn catch_up(&mut self) {
        while self.unsaved.front().is_some_and(|job| self.write_job(job).is_ok()) {
            self.unsaved.pop_front();
        }
    }

    fn write_job(&self, job: &JobRow) -> Result<()> {
        let JobRow { id, owner, thread_id, status, report, created_at, ended_at } = job;
        let mut save = self.connection.prepare_cached(
            "INSERT INTO jobs (id, owner, server, thread_id, status, report, created_at, ended_at)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
             ON CONFLICT (id) DO UPDATE SET thread_id = ?4, status = ?5, report = ?6, ended_at = ?8
             WHERE ended_at IS NULL OR ?8 IS NOT NULL",
        )?;
        save.execute(params![id, owner, self.presence.id, thread_id, status, report, created_at, ended_at]).map(drop)
    }

    pub fn job(&mut self, owner: &str, id: &str) -> Result<Option<JobRow>> {
        if let Some(job) = self.unsaved.iter().find(|job| job.owner == owner && job.id == id) {
            return Ok(Some(job.clone()));
        }
        self.settle_abandoned_jobs()?;
        let mut find = self.connection.prepare_cached("SELECT * FROM jobs WHERE owner = ?1 AND id = ?2")?;
        find.query_row([owner, id], |row| {
            Ok(JobRow {
                id: row.get("id")?,
                owner: row.get("owner")?,
                thread_id: row.get("thread_id")?,
                status: row.get("status")?,
                report: row.get("report")?,
                created_at: row.get("created_at")?,
                ended_at: row.get("ended_at")?,
            })
        })
        .optional()
    }

    /// The job that has this thread now, on any server, unless that is `except`.
    pub fn job_running_in(&mut self, thread_id: &str, except: &str) -> Result<Option<String>> {
        self.settle_abandoned_jobs()?;
        let mut find = self.connection.prepare_cached(
            "SELECT jobs.id FROM threads JOIN jobs ON jobs.id = last_job
             WHERE threads.id = ?1 AND ended_at IS NULL AND jobs.id <> ?2",
        )?;
        let found = find.query_row([thread_id, except], |row| row.get(0)).optional()?;
        Ok(found.filter(|id| self.unsaved.iter().all(|ended| ended.id != *id)))
    }

    pub fn running_jobs_of(&self, owner: &str) -> Result<Vec<String>> {
        let mut running = self.connection.prepare("SELECT id FROM jobs WHERE ended_at IS NULL AND owner = ?1")?;
        running.query_map([owner], |row| row.get(0))?.collect()
    }

    pub fn note_writing(&self, job_id: &str, folder: &str) -> Result<()> {
        let mut note = self.connection.prepare_cached("UPDATE jobs SET writes_in = ?2 WHERE id = ?1")?;
        note.execute([job_id, folder]).map(drop)
    }

    /// Whether another job has been writing in the same folder at any time after `since`.
    pub fn shared_writing(&mut self, job_id: &str, folder: &str, since: i64) -> Result<bool> {
        self.settle_abandoned_jobs()?;
        self.connection
            .prepare_cached(
                "SELECT 1 FROM jobs WHERE (ended_at IS NULL OR ended_at > ?3) AND writes_in = ?2 AND id <> ?1",
            )?
            .exists(params![job_id, folder, since])
    }

    /// Exempts a job from pruning: its id is the way to work that has not been applied.
    pub fn keep_job(&self, id: &str) -> Result<()> {
        self.connection.execute("UPDATE jobs SET kept = 1 WHERE id = ?1", [id]).map(drop)
    }

    pub fn release_jobs(&self, thread_id: &str) -> Result<()> {
        self.connection.execute("UPDATE jobs SET kept = 0 WHERE thread_id = ?1", [thread_id]).map(drop)
    }

    /// Also gives their space back to the disk.
    pub fn prune_jobs(&self, ended_before: i64) -> Result<()> {
        if self.connection.execute("DELETE FROM jobs WHERE ended_at < ?1 AND NOT kept", [ended_before])? > 0 {
            // It frees one page for each row that is read.
            self.connection.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
        }
        Ok(())
    }

    /// A job whose server has died is `interrupted`.
    pub(super) fn settle_abandoned_jobs(&mut self) -> Result<()> {
        let mut busy = self.connection.prepare_cached("SELECT DISTINCT server FROM jobs WHERE ended_at IS NULL")?;
        let servers = busy.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>>>()?;
        for dead in servers.iter().filter(|server| !self.presence.is_alive(server)) {
            let settle = "UPDATE jobs SET status = 'interrupted', ended_at = ?2 WHERE server = ?1 AND ended_at IS NULL";
            self.connection.execute(settle, params![dead, now()])?;
        }
        Ok(())
    }
}
