//! The tables, and the steps that bring an older database up to them.

use std::path::Path;

use anyhow::ensure;
use rusqlite::{Connection, TransactionBehavior};

use crate::process::private_file;

/// A database at `user_version` N has had the first N. A released step is never edited: add another.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE threads (
        id TEXT PRIMARY KEY,
        owner TEXT NOT NULL,
        codex_home TEXT NOT NULL,
        name TEXT,
        settings TEXT NOT NULL,
        preview TEXT NOT NULL,
        turns INTEGER NOT NULL,
        last_job TEXT NOT NULL,
        created_at INTEGER NOT NULL,
        used_at INTEGER NOT NULL,
        UNIQUE (owner, codex_home, name)
    ) STRICT;
    CREATE INDEX threads_by_use ON threads (owner, codex_home, used_at);

    CREATE TABLE jobs (
        id TEXT PRIMARY KEY,
        owner TEXT NOT NULL,
        server TEXT NOT NULL,
        thread_id TEXT,
        status TEXT NOT NULL,
        writes_in TEXT,
        kept INTEGER NOT NULL DEFAULT 0,
        created_at INTEGER NOT NULL,
        ended_at INTEGER,
        report TEXT NOT NULL
    ) STRICT;
    CREATE INDEX jobs_by_end ON jobs (ended_at);

    CREATE TABLE tokens (name TEXT PRIMARY KEY, hash BLOB NOT NULL, roots TEXT NOT NULL, created_at INTEGER NOT NULL) STRICT;

    CREATE TABLE messages (subject TEXT NOT NULL, body TEXT NOT NULL, sent_at INTEGER NOT NULL) STRICT;
"];

#[derive(Debug, thiserror::Error)]
#[error("a newer codex-link wrote it (format {0})")]
pub(super) struct TooNew(u32);

/// The log shrinks again after a burst, and the cache stays small.
const SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    PRAGMA journal_size_limit = 4194304; PRAGMA cache_size = -512;";

/// One process at a time.
pub(super) fn open(path: &Path) -> anyhow::Result<Connection> {
    // SQLite gives its other files this one's permissions. Opening an existing one would drop our locks on it.
    if !path.exists() {
        private_file().write(true).create_new(true).open(path)?;
    }
    let mut connection = Connection::open(path)?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(version as usize <= MIGRATIONS.len(), TooNew(version));
    if version == 0 {
        connection.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    }
    connection.execute_batch(SETTINGS)?;
    connection.set_transaction_behavior(TransactionBehavior::Immediate);
    for (migration, reached) in MIGRATIONS.iter().zip(1..).skip(version as usize) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", reached)?;
        transaction.commit()?;
    }
    Ok(connection)
}
