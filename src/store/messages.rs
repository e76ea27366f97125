//! Notes from one server to whichever other holds a job or a thread.

use rusqlite::{Result, params};
use serde::{Deserialize, Serialize};

use super::{Database, now};

/// The holder looks several times a second, so an older note was meant for nobody.
const LIFETIME_MS: i64 = 10_000;

/// What one server asks of the one that holds a job or a thread.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Message {
    Cancel,
    Steer(String),
    /// Unload the thread, so that another Codex can open it.
    Release,
}

impl Database {
    /// `subject` is the id of the job or thread.
    pub fn post(&self, subject: &str, message: &Message) -> Result<()> {
        let body = serde_json::json!(message).to_string();
        self.connection.execute("INSERT INTO messages VALUES (?1, ?2, ?3)", params![subject, body, now()]).map(drop)
    }

    /// Takes the notes about these subjects, oldest first.
    pub fn collect(&self, subjects: &[String]) -> Result<Vec<(String, Message)>> {
        if self.connection.prepare_cached("SELECT 1 FROM messages WHERE sent_at < ?1")?.exists([now() - LIFETIME_MS])? {
            self.connection.execute("DELETE FROM messages WHERE sent_at < ?1", [now() - LIFETIME_MS])?;
        }
        let mut fresh = self.connection.prepare_cached("SELECT rowid, subject, body FROM messages")?;
        let notes = fresh.query_map([], |row| row.try_into())?;
        let mut taken = Vec::new();
        for (row, subject, body) in notes.collect::<Result<Vec<(i64, String, String)>>>()? {
            if subjects.contains(&subject) {
                self.connection.execute("DELETE FROM messages WHERE rowid = ?1", [row])?;
                taken.extend(serde_json::from_str(&body).map(|message| (subject, message)));
            }
        }
        Ok(taken)
    }
}
