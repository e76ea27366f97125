//! The review of tool definitions: the `poison/`, `design/` and `drift/` rules, less what the user has accepted.

mod accept;
mod locking;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

pub use locking::{Proposal, Standing, propose, record};

use super::finding::Finding;
use super::rules::{design, drift, poison};
use crate::catalog::{Catalog, LOCK_FILE, Lock};
use crate::policy::Policy;
use crate::text::Redactor;

/// A server to review.
pub struct Subject<'a> {
    pub catalog: &'a Catalog,
    /// Where its `codex-link.toml` is, or would be. The lock is beside it, and neither has to exist.
    pub policy_file: PathBuf,
    /// The tools that Codex is configured to run without asking: those whose approval mode is `approve`.
    pub approved: Vec<String>,
}

/// What the user has reviewed before, for the servers of one config file.
struct Records {
    policy: Policy,
    lock: Option<Lock>,
}

/// Reviews the servers together, since tools overlap across them. Fails if a lock or a policy is damaged.
pub fn review(subjects: &[Subject], redactor: &Redactor) -> anyhow::Result<Vec<Finding>> {
    Ok(review_each(subjects, &read_records(subjects)?, redactor).concat())
}

fn read_records<'a>(subjects: &'a [Subject]) -> anyhow::Result<HashMap<&'a Path, Records>> {
    let mut records = HashMap::new();
    for file in subjects.iter().map(|subject| subject.policy_file.as_path()) {
        if let Entry::Vacant(entry) = records.entry(file) {
            let policy = Policy::read(file)?.unwrap_or_default();
            entry.insert(Records { policy, lock: Lock::read(&file.with_file_name(LOCK_FILE))? });
        }
    }
    Ok(records)
}

/// The findings of each subject, in their order.
fn review_each(subjects: &[Subject], records: &HashMap<&Path, Records>, redactor: &Redactor) -> Vec<Vec<Finding>> {
    let catalogs: Vec<_> = subjects.iter().map(|subject| subject.catalog).collect();
    let found = poison::review(&catalogs, redactor).into_iter().zip(design::overlaps(&catalogs));
    let review_one = |(subject, (mut findings, overlaps)): (&Subject, (Vec<Finding>, Vec<Finding>))| {
        let Records { policy, lock } = &records[subject.policy_file.as_path()];
        findings.extend(design::review(subject.catalog, &|tool| subject.approved.iter().any(|name| name == tool)));
        findings.extend(overlaps);
        accept::apply(&mut findings, subject.catalog, policy);
        // Drift is accepted by locking again, so no `[[accept]]` applies to it.
        findings.extend(lock.iter().flat_map(|lock| drift::review(subject.catalog, lock, redactor)));
        findings
    };
    subjects.iter().zip(found).map(review_one).collect()
}
