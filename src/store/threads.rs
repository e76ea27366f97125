//! Each thread's settings, and the names that sessions give to threads.

use rusqlite::{OptionalExtension, Result, Row, params};

use super::Database;

#[derive(Clone, Debug)]
pub struct ThreadRow {
    pub id: String,
    pub owner: String,
    pub name: Option<String>,
    pub settings: String,
    /// The start of the first prompt.
    pub preview: String,
    pub turns: u32,
    pub last_job: String,
    pub created_at: i64,
    pub used_at: i64,
}

impl Database {
    /// Whoever owns it.
    pub fn thread(&self, id: &str) -> Result<Option<ThreadRow>> {
        self.connection.prepare_cached("SELECT * FROM threads WHERE id = ?1")?.query_row([id], read).optional()
    }

    /// A thread that has no name goes by its id.
    pub fn thread_named(&self, owner: &str, name: &str) -> Result<Option<ThreadRow>> {
        let mut named = self.connection.prepare_cached("SELECT * FROM threads WHERE owner = ?1 AND name = ?2")?;
        match named.query_row([owner, name], read).optional()? {
            None => Ok(self.thread(name)?.filter(|thread| thread.owner == owner)),
            found => Ok(found),
        }
    }

    /// Newest first, each with the status of its latest job unless that has been pruned.
    pub fn recent_threads(&mut self, owner: &str, limit: u32) -> Result<Vec<(ThreadRow, Option<String>)>> {
        self.settle_abandoned_jobs()?;
        let mut recent = self.connection.prepare_cached(
            "SELECT *, (SELECT status FROM jobs WHERE jobs.id = last_job) AS status
             FROM threads WHERE owner = ?1 ORDER BY used_at DESC LIMIT ?2",
        )?;
        recent.query_map(params![owner, limit], |row| Ok((read(row)?, row.get("status")?)))?.collect()
    }

    /// Adds `turns` to a thread that is already there, and moves its name over from any other thread.
    pub fn record_turn(&mut self, thread: &ThreadRow) -> Result<()> {
        let ThreadRow { id, owner, name, settings, preview, turns, last_job, created_at, used_at } = thread;
        let transaction = self.connection.transaction()?;
        transaction
            .prepare_cached("UPDATE threads SET name = NULL WHERE owner = ?1 AND name = ?2 AND id <> ?3")?
            .execute(params![owner, name, id])?;
        transaction
            .prepare_cached(
                "INSERT INTO threads VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT (id) DO UPDATE
                 SET name = coalesce(?3, name), settings = ?4, turns = turns + ?6, last_job = ?7, used_at = ?9",
            )?
            .execute(params![id, owner, name, settings, preview, turns, last_job, created_at, used_at])?;
        transaction.commit()
    }
}

fn read(row: &Row) -> Result<ThreadRow> {
    Ok(ThreadRow {
        id: row.get("id")?,
        owner: row.get("owner")?,
        name: row.get("name")?,
        settings: row.get("settings")?,
        preview: row.get("preview")?,
        turns: row.get("turns")?,
        last_job: row.get("last_job")?,
        created_at: row.get("created_at")?,
        used_at: row.get("used_at")?,
    })
}
