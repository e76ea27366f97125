//! Holds a server to the definitions that the lock recorded.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::json;
use crate::catalog::{Catalog, Lock, LockedServer, Tool};
use crate::upstream::NEW_REVISION;

pub struct Pins {
    pub path: PathBuf,
    server: String,
    /// Absent where the lock has no entry for the server, which makes all its tools new.
    locked: Option<LockedServer>,
    /// The names of live tools that match the lock.
    reviewed: HashSet<String>,
    /// The live definitions that do not, kept so that a later `lock` can release them. `None` cannot be read.
    withheld: HashMap<String, Vec<Option<Tool>>>,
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
        Self { path, server: server.to_owned(), locked, reviewed: HashSet::new(), withheld: HashMap::new() }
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
        self.reviewed.clear();
        self.withheld.clear();
    }

    /// Notes one live definition, and says whether it is the one that was reviewed.
    pub fn observe(&mut self, name: &str, definition: &str) -> bool {
        let tool = json::unambiguous(definition).and_then(|value| Tool::try_from(value).ok());
        if self.holds(tool.as_ref()) {
            self.reviewed.insert(name.to_owned());
            return true;
        }
        let copies = self.withheld.entry(name.to_owned()).or_default();
        if !copies.contains(&tool) {
            copies.push(tool);
        }
        false
    }

    /// Why a tool may not be called, if it may not.
    pub fn objection(&self, name: &str) -> Option<Withheld> {
        if !self.withheld.contains_key(name) {
            return (!self.reviewed.contains(name)).then_some(Withheld::NotOffered);
        }
        let was_locked = self.catalog().is_some_and(|catalog| catalog.tool(name).is_some());
        Some(if was_locked { Withheld::Changed } else { Withheld::New })
    }

    /// Whether a list made from the lock has a tool that cannot be called.
    pub fn lock_is_outdated(&self) -> bool {
        self.catalog().is_some_and(|catalog| catalog.tools.iter().any(|tool| self.objection(tool.name()).is_some()))
    }

    /// Reads the lock again, in case `lock` has run since. A lock that is gone or damaged releases nothing.
    pub fn release_accepted(&mut self) {
        if self.withheld.is_empty() {
            return;
        }
        let Ok(Some(mut lock)) = Lock::read(&self.path) else { return };
        self.locked = lock.remove(&self.server);
        let accepted = self.withheld.iter().filter(|(_, copies)| copies.iter().all(|tool| self.holds(tool.as_ref())));
        let accepted: Vec<_> = accepted.map(|(name, _)| name.clone()).collect();
        self.withheld.retain(|name, _| !accepted.contains(name));
        self.reviewed.extend(accepted);
    }

    fn holds(&self, tool: Option<&Tool>) -> bool {
        self.locked.as_ref().zip(tool).is_some_and(|(locked, tool)| locked.holds(tool))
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
