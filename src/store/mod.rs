//! What `serve` remembers, in one SQLite database that any number of servers share.
//!
//! Settings and results are JSON that this module does not look into.

mod jobs;
mod messages;
mod presence;
mod schema;
mod threads;
mod tokens;

use std::collections::VecDeque;
use std::fs::Metadata;
use std::path::PathBuf;
use std::sync::mpsc;

pub use jobs::JobRow;
pub use messages::Message;
use presence::Presence;
use rusqlite::{Connection, ErrorCode};
pub use threads::ThreadRow;
pub use tokens::TokenRow;
use tokio::sync::oneshot;

use crate::disk::{STATE_VARIABLE, StateFolder, take_turn};
use crate::process::is_same_file;

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "The database in {} cannot be used: {cause}. {remedy}, or set {STATE_VARIABLE} to another folder.",
    folder.display()
)]
pub struct StoreError {
    folder: PathBuf,
    cause: String,
    remedy: &'static str,
}

impl StoreError {
    fn new(folder: PathBuf, error: &anyhow::Error) -> Self {
        let remedy = match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                "To start afresh, move it away (its results and tokens go with it, and threads resume read-only)"
            }
            Some(ErrorCode::DatabaseBusy) => "Try again once the program that holds it lets go",
            _ if error.is::<schema::TooNew>() => "Update this codex-link",
            _ => "Make that folder writable, with free space",
        };
        // SQLite's errors repeat themselves in their sources.
        Self { folder, cause: error.to_string(), remedy }
    }
}

type Operation = Box<dyn FnOnce(Result<&mut Database, &anyhow::Error>) + Send>;

/// A handle to the thread that owns the connection.
#[derive(Clone)]
pub struct Store {
    operations: mpsc::Sender<Operation>,
    folder: PathBuf,
}

pub struct Database {
    connection: Connection,
    presence: Presence,
    file: (PathBuf, Metadata),
    /// Results that could not be stored, as on a full disk. Until they are, their jobs would seem to be running.
    unsaved: VecDeque<JobRow>,
}

impl Store {
    /// Opens nothing yet. The next operation opens it again if that failed, or if the file was moved away.
    pub fn new(state: StateFolder) -> Self {
        let (operations, queue) = mpsc::channel::<Operation>();
        let folder = state.path().join(StateFolder::DATABASE);
        std::thread::spawn(move || {
            let mut database = Err(anyhow::anyhow!("not opened yet"));
            for operation in queue {
                if !database.as_ref().is_ok_and(Database::is_in_place) {
                    database = Database::open(&state);
                }
                database.iter_mut().for_each(Database::catch_up);
                operation(database.as_mut().map_err(|error| &*error));
            }
        });
        Self { operations, folder }
    }

    /// The operation is queued at once, so operations run in the order of the calls, awaited or not.
    pub fn run<T, F>(&self, operation: F) -> impl Future<Output = Result<T, StoreError>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Database) -> rusqlite::Result<T> + Send + 'static,
    {
        let ((sender, outcome), folder) = (oneshot::channel(), self.folder.clone());
        let _ = self.operations.send(Box::new(move |database| {
            let _ = sender.send(match database {
                Ok(database) => operation(database).map_err(|error| StoreError::new(folder, &error.into())),
                Err(error) => Err(StoreError::new(folder, error)),
            });
        }));
        let folder = self.folder.clone();
        async move { outcome.await.map_err(|_| StoreError::new(folder, &anyhow::anyhow!("its thread has stopped")))? }
    }
}

impl Database {
    fn open(state: &StateFolder) -> anyhow::Result<Self> {
        let folder = state.subfolder(StateFolder::DATABASE)?;
        // SQLite does not wait for its turn when it switches to WAL, so servers that start together take turns here.
        let _turn = take_turn(&folder.join("open.lock"))?;
        let path = folder.join("state.sqlite");
        let (connection, presence) = (schema::open(&path)?, Presence::announce(&folder)?);
        let mut database =
            Self { connection, presence, file: (path.clone(), path.metadata()?), unsaved: VecDeque::new() };
        database.settle_abandoned_jobs()?;
        Ok(database)
    }

    /// A server that kept to a replaced file would go on failing, or go on accepting revoked tokens.
    fn is_in_place(&self) -> bool {
        let (path, opened) = &self.file;
        path.metadata().is_ok_and(|found| is_same_file(&found, opened))
    }
}

/// Milliseconds since 1970, as every time in the database is.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
