//! Each thread's settings, and the names that sessions give to threads.

use rusqlite::{OptionalExtension, Result, Row, params};

use super::Database;

#[derive(Clone, Debug)]
pub struct ThreadRow {
    pub id: String,
    pub owner: String,
    /// Names and lists are for one Codex account, since no other can open the thread.
    pub codex_home: String,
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
    pub fn thread_named(&self, owner: &str, codex_home: &str, name: &str) -> Result<Option<ThreadRow>> {
        let mut named =
            self.connection.prepare_cached("SELECT * FROM threads WHERE (owner, codex_home, name) = (?1, ?2, ?3)")?;
        match named.query_row([owner, codex_home, name], read).optional()? {
            None => Ok(self.thread(name)?.filter(|thread| thread.owner == owner)),
            found => Ok(found),
        }
    }

    /// Newest first, each with the status of its latest job unless that has been pruned.
    pub fn recent_threads(
        &mut self,
        owner: &str,
        codex_home: &str,
        limit: u32,
    ) -> Result<Vec<(ThreadRow, Option<String>)>> {
        self.settle_abandoned_jobs()?;
        let mut recent = self.connection.prepare_cached(
            "SELECT *, (SELECT status FROM jobs WHERE jobs.id = last_job) AS status
             FROM threads WHERE owner = ?1 AND codex_home = ?2 ORDER BY used_at DESC LIMIT ?3",
        )?;
        recent.query_map(params![owner, codex_home, limit], |row| Ok((read(row)?, row.get("status")?)))?.collect()
    }

    /// Adds `turns` to a thread that is already there, and moves its name over from any other thread.
    pub fn record_turn(&mut self, thread: &ThreadRow) -> Result<()> {
        let ThreadRow { id, owner, codex_home, name, settings, preview, turns, last_job, created_at, used_at } = thread;
        let transaction = self.connection.transaction()?;
        transaction
            .prepare_cached(
                "UPDATE threads SET name = NULL WHERE (owner, codex_home, name) = (?1, ?2, ?3) AND id <> ?4",
            )?
            .execute(params![owner, codex_home, name, id])?;
        transaction
            .prepare_cached(
                "INSERT INTO threads VALUES (?1, ?2, ?10, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT (id) DO UPDATE
                 SET name = coalesce(?3, name), settings = ?4, turns = turns + ?6, last_job = ?7, used_at = ?9",
            )?
            .execute(params![id, owner, name, settings, preview, turns, last_job, created_at, used_at, codex_home])?;
        transaction.commit()
    }
}

fn read(row: &Row) -> Result<ThreadRow> {
    Ok(ThreadRow {
        id: row.get("id")?,
        owner: row.get("owner")?,
        codex_home: row.get("codex_home")?,
        name: row.get("name")?,
        settings: row.get("settings")?,
        preview: row.get("preview")?,
        turns: row.get("turns")?,
        last_job: row.get("last_job")?,
        created_at: row.get("created_at")?,
        used_at: row.get("used_at")?,
    })
}
