//! How a server differs from its entry in the lock.

use std::collections::{BTreeMap, HashSet};

use super::{Catalog, LockedServer, Tool};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Drift<'a> {
    Added(&'a Tool),
    Removed(&'a Tool),
    Changed {
        locked: &'a Tool,
        live: &'a Tool,
    },
    /// Absent instructions are empty ones.
    Instructions {
        locked: &'a str,
        live: &'a str,
    },
    /// Only the version that the server reports; nothing that reaches the model.
    Version {
        locked: Option<&'a str>,
        live: Option<&'a str>,
    },
}

impl LockedServer {
    /// Every difference; the order of tools and of keys is none.
    pub fn drift<'a>(&'a self, live: &'a Catalog) -> Vec<Drift<'a>> {
        let mut drift = Vec::new();
        if self.catalog.version() != live.version() {
            drift.push(Drift::Version { locked: self.catalog.version(), live: live.version() });
        }
        if !self.holds_instructions(live.instructions.as_deref()) {
            let text = |catalog: &'a Catalog| catalog.instructions.as_deref().unwrap_or_default();
            drift.push(Drift::Instructions { locked: text(&self.catalog), live: text(live) });
        }

        // A server may list one name twice, and each copy must have been reviewed.
        let mut by_name: BTreeMap<&str, Vec<&Tool>> = BTreeMap::new();
        for tool in &self.catalog.tools {
            by_name.entry(tool.name()).or_default().push(tool);
        }
        let mut changed = HashSet::new();
        drift.extend(live.tools.iter().filter_map(|tool| match by_name.get(tool.name()) {
            Some(copies) if self.is_among(copies, tool) => None,
            Some(copies) if changed.insert(tool.name()) => Some(Drift::Changed { locked: copies[0], live: tool }),
            _ => Some(Drift::Added(tool)),
        }));

        let offered: HashSet<&str> = live.tools.iter().map(Tool::name).collect();
        let is_gone = |tool: &&Tool| !live.is_partial && !offered.contains(tool.name());
        drift.extend(self.catalog.tools.iter().filter(is_gone).map(Drift::Removed));
        drift
    }
}
