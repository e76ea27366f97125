//! Holds a server to the definitions that the lock recorded.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::message::bounded_value;
use crate::catalog::{Catalog, Lock, LockedServer, Tool};
use crate::upstream::NEW_REVISION;

pub struct Pins {
    pub path: PathBuf,
    server: String,
    /// Absent where the lock has no entry for the server, which makes all its tools new.
    locked: Option<LockedServer>,
    /// For each locked tool that the server offers, whether every definition that it gave is the reviewed one.
    offered: HashMap<String, bool>,
    /// Whether it offers anything else.
    pub withholds: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Withheld {
    New,
    Changed,
    NotOffered,
}

impl Pins {
    /// `None` where there is no lock. A damaged one is an error.
    pub fn read(path: PathBuf, server: &str) -> anyhow::Result<Option<Self>> {
        Ok(Lock::read(&path)?.map(|lock| Self::new(lock, path, server)))
    }

    pub fn new(mut lock: Lock, path: PathBuf, server: &str) -> Self {
        let locked = lock.remove(server);
        Self { path, server: server.to_owned(), locked, offered: HashMap::new(), withholds: false }
    }

    pub fn catalog(&self) -> Option<&Catalog> {
        self.locked.as_ref().map(|locked| &locked.catalog)
    }

    /// The answer to `initialize`, if the server was locked through it. Revisions are dates, and the earlier one holds.
    pub fn old_greeting(&self, asked: &str) -> Option<Value> {
        let catalog = self.catalog()?;
        let revision = catalog.protocol_version.as_deref()?.min(asked);
        Some(greeting(catalog, json!({"protocolVersion": revision, "serverInfo": catalog.server_info.as_ref()?})))
    }

    /// The answer to `server/discover`, if the server was locked through it.
    pub fn new_greeting(&self) -> Option<Value> {
        let catalog = self.catalog().filter(|catalog| catalog.protocol_version.is_none())?;
        let mut answer = greeting(catalog, uncached(json!({"supportedVersions": [NEW_REVISION]})));
        if let Some(info) = &catalog.server_info {
            answer["_meta"] = json!({"io.modelcontextprotocol/serverInfo": info});
        }
        Some(answer)
    }

    pub fn holds_instructions(&self, live: Option<&str>) -> bool {
        self.locked.as_ref().map_or(live.is_none(), |locked| locked.holds_instructions(live))
    }

    /// Forgets what the server offered, before it is asked again.
    pub fn forget(&mut self) {
        self.offered.clear();
        self.withholds = false;
    }

    /// Notes one live definition, and says whether it is the one that was reviewed.
    pub fn observe(&mut self, name: &str, definition: &str) -> bool {
        let locked = self.locked.as_ref().filter(|locked| locked.catalog.tool(name).is_some());
        let live = || Tool::try_from(bounded_value(definition)?).ok();
        let is_reviewed = locked.is_some_and(|locked| live().is_some_and(|tool| locked.holds(&tool)));
        if locked.is_some() {
            *self.offered.entry(name.to_owned()).or_insert(true) &= is_reviewed;
        }
        self.withholds |= !is_reviewed;
        is_reviewed
    }

    /// Why a tool may not be called, if it may not.
    pub fn objection(&self, name: &str) -> Option<Withheld> {
        match self.offered.get(name) {
            Some(true) => None,
            Some(false) => Some(Withheld::Changed),
            None if self.catalog().is_some_and(|catalog| catalog.tool(name).is_some()) => Some(Withheld::NotOffered),
            None => Some(Withheld::New),
        }
    }

    /// Whether a list made from the lock has a tool that cannot be called.
    pub fn lock_is_outdated(&self) -> bool {
        self.catalog().is_some_and(|catalog| catalog.tools.iter().any(|tool| self.objection(tool.name()).is_some()))
    }

    /// Reads the lock again, and says whether `lock` has changed our entry. One that is gone or damaged changes nothing.
    pub fn reread(&mut self) -> bool {
        let Ok(Some(mut lock)) = Lock::read(&self.path) else { return false };
        std::mem::replace(&mut self.locked, lock.remove(&self.server)) != self.locked
    }
}

fn greeting(catalog: &Catalog, mut answer: Value) -> Value {
    answer["capabilities"] = catalog.capabilities.clone().unwrap_or_else(|| json!({"tools": {}}));
    if let Some(instructions) = &catalog.instructions {
        answer["instructions"] = instructions.as_str().into();
    }
    answer
}

/// Adds what the new generation demands of a result that could be cached.
pub fn uncached(mut result: Value) -> Value {
    (result["resultType"], result["ttlMs"], result["cacheScope"]) = (json!("complete"), json!(0), json!("private"));
    result
}
