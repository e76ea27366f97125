//! The review of tool definitions: the `poison/`, `design/` and `drift/` rules, less what the user has accepted.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::finding::Finding;
use super::rules::{design, drift, poison};
use crate::catalog::{Catalog, LOCK_FILE, Lock};
use crate::text::Redactor;

/// A server to review.
pub struct Subject<'a> {
    pub catalog: &'a Catalog,
    /// Where its `codex-link.toml` is, or would be. The lock is beside it, and neither has to exist.
    pub policy_file: Option<PathBuf>,
    /// The tools that Codex is configured to run without asking: those whose approval mode is `approve`.
    pub approved: Vec<String>,
}

/// Reviews the servers together, since tools overlap across them. Fails if a lock or a policy is damaged.
pub fn review(subjects: &[Subject], redactor: &Redactor) -> anyhow::Result<Vec<Finding>> {
    let mut locks: HashMap<&Path, Option<Lock>> = HashMap::new();
    for file in subjects.iter().filter_map(|subject| subject.policy_file.as_deref()) {
        if !locks.contains_key(file) {
            locks.insert(file, Lock::read(&file.with_file_name(LOCK_FILE))?);
        }
    }
    let mut findings = design::overlaps(&subjects.iter().map(|subject| subject.catalog).collect::<Vec<_>>());
    for subject in subjects {
        findings.extend(poison::review(subject.catalog, redactor));
        findings.extend(design::review(subject.catalog, &|tool| subject.approved.iter().any(|name| name == tool)));
        if let Some(lock) = subject.policy_file.as_deref().and_then(|file| locks[file].as_ref()) {
            findings.extend(drift::review(subject.catalog, lock, redactor));
        }
    }
    Ok(findings)
}
