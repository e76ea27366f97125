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

pub(super) fn open(folder: &Path) -> anyhow::Result<Connection> {
    // SQLite does not wait for its turn when it switches to WAL, so servers that start together take turns here.
    let opening = private_file().write(true).create(true).truncate(false).open(folder.join("open.lock"))?;
    opening.lock()?;
    let path = folder.join("state.sqlite");
    // SQLite gives its other files this one's permissions. Opening an existing one would drop our locks on it.
    if !path.exists() {
        private_file().write(true).create_new(true).open(&path)?;
    }
    let mut connection = Connection::open(path)?;
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512;")?;
    connection.set_transaction_behavior(TransactionBehavior::Immediate);

    let transaction = connection.transaction()?;
    let version: u32 = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(version as usize <= MIGRATIONS.len(), "a newer codex-link wrote it (format {version}), so update this one");
    for (migration, reached) in MIGRATIONS.iter().zip(1..).skip(version as usize) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", reached)?;
    }
    transaction.commit()?;
    Ok(connection)
}
