//! What the user has reviewed before. Many servers share a lock and a policy, and each file is read once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::catalog::Lock;
use crate::policy::Policy;

#[derive(Default)]
pub struct Records {
    policies: HashMap<Option<PathBuf>, Policy>,
    locks: HashMap<PathBuf, Option<Lock>>,
}

impl Records {
    /// `None` where there is no such file.
    pub fn lock(&mut self, file: &Path) -> anyhow::Result<Option<&Lock>> {
        if !self.locks.contains_key(file) {
            self.locks.insert(file.to_owned(), Lock::read(file)?);
        }
        Ok(self.locks[file].as_ref())
    }

    /// An empty one where there is no such file.
    pub(super) fn policy(&mut self, file: Option<&Path>) -> anyhow::Result<&Policy> {
        let key = file.map(Path::to_owned);
        if !self.policies.contains_key(&key) {
            self.policies.insert(key.clone(), file.map(Policy::read).transpose()?.flatten().unwrap_or_default());
        }
        Ok(&self.policies[&key])
    }
}
