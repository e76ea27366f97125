//! Notes from one server to whichever other holds a job or a thread.

use rusqlite::{Result, params};

use super::{Database, now};

/// The holder looks several times a second, so an older note was meant for nobody.
const LIFETIME_MS: i64 = 10_000;

impl Database {
    /// `subject` is the id of the job or thread.
    pub fn post(&self, subject: &str, body: &str) -> Result<()> {
        self.connection.execute("INSERT INTO messages VALUES (?1, ?2, ?3)", params![subject, body, now()]).map(drop)
    }

    /// Takes the notes about these subjects, oldest first.
    pub fn collect(&self, subjects: &[String]) -> Result<Vec<(String, String)>> {
        if self.connection.prepare_cached("SELECT 1 FROM messages WHERE sent_at < ?1")?.exists([now() - LIFETIME_MS])? {
            self.connection.execute("DELETE FROM messages WHERE sent_at < ?1", [now() - LIFETIME_MS])?;
        }
        let mut fresh = self.connection.prepare_cached("SELECT rowid, subject, body FROM messages")?;
        let notes = fresh.query_map([], |row| row.try_into())?;
        let mut taken = Vec::new();
        for (row, subject, body) in notes.collect::<Result<Vec<(i64, String, String)>>>()? {
            if subjects.contains(&subject) {
                self.connection.execute("DELETE FROM messages WHERE rowid = ?1", [row])?;
                taken.push((subject, body));
            }
        }
        Ok(taken)
    }
}
