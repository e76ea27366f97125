//! What `serve` remembers, in one SQLite database that any number of servers share.
//!
//! Settings and results are JSON that this module does not look into.

mod jobs;
mod messages;
mod presence;
mod schema;
mod threads;
mod tokens;

use std::path::PathBuf;
use std::sync::mpsc;

pub use jobs::JobRow;
use presence::Presence;
use rusqlite::Connection;
pub use threads::ThreadRow;
pub use tokens::TokenRow;
use tokio::sync::oneshot;

use crate::disk::{STATE_VARIABLE, StateFolder};

/// The subfolder of the state folder.
pub const FOLDER: &str = "database";

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "The database in {} cannot be used: {cause}. Make that folder writable with free space, move it away if it is \
     damaged (threads then resume read-only), or set {STATE_VARIABLE} to another folder.",
    folder.display()
)]
pub struct StoreError {
    folder: PathBuf,
    cause: String,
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
}

impl Store {
    /// Opens nothing yet. An open that fails is tried again at the next operation.
    pub fn new(state: StateFolder) -> Self {
        let (operations, queue) = mpsc::channel::<Operation>();
        let folder = state.path().join(FOLDER);
        std::thread::spawn(move || {
            let mut database = Err(anyhow::anyhow!("not opened yet"));
            for operation in queue {
                database = database.or_else(|_| Database::open(&state));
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
        let (sender, outcome) = oneshot::channel();
        let _ = self.operations.send(Box::new(move |database| {
            let database = database.map_err(|error| format!("{error:#}"));
            let _ = sender.send(database.and_then(|database| operation(database).map_err(|error| error.to_string())));
        }));
        let folder = self.folder.clone();
        async move {
            let outcome = outcome.await.unwrap_or_else(|_| Err("its thread has stopped".to_owned()));
            outcome.map_err(|cause| StoreError { folder, cause })
        }
    }
}

impl Database {
    fn open(state: &StateFolder) -> anyhow::Result<Self> {
        let folder = state.subfolder(FOLDER)?;
        let mut database = Self { connection: schema::open(&folder)?, presence: Presence::announce(&folder)? };
        database.settle_abandoned_jobs()?;
        Ok(database)
    }
}

/// Milliseconds since 1970, as every time in the database is.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
