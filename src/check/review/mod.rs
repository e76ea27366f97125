//! The review of tool definitions: the `poison/`, `design/` and `drift/` rules, less what the user has accepted.

mod accept;
mod locking;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

pub use locking::{Proposal, Standing, propose, record};

use super::finding::Finding;
use super::rules::{design, drift, poison};
use crate::catalog::{Catalog, Lock};
use crate::codex::config::{Approval, Settings};
use crate::policy::Policy;
use crate::text::Redactor;

/// A server to review.
pub struct Subject<'a> {
    pub catalog: &'a Catalog,
    /// Its `codex-link.toml`, which need not exist.
    pub policy_file: Option<PathBuf>,
    /// Nor need this.
    pub lock_file: PathBuf,
    /// Which tools Codex offers to the model, and which it runs without asking.
    pub settings: &'a Settings,
}

/// What the user has reviewed before, by file. Each file is read once.
#[derive(Default)]
struct Records<'a> {
    policies: HashMap<Option<&'a Path>, Policy>,
    locks: HashMap<&'a Path, Option<Lock>>,
}

impl Records<'_> {
    fn lock(&self, subject: &Subject) -> Option<&Lock> {
        self.locks[subject.lock_file.as_path()].as_ref()
    }
}

/// Reviews the servers together, since tools overlap across them. Fails if a lock or a policy is damaged.
pub fn review(subjects: &[Subject], redactor: &Redactor) -> anyhow::Result<Vec<Finding>> {
    Ok(review_each(subjects, &read_records(subjects)?, redactor).concat())
}

fn read_records<'a>(subjects: &'a [Subject]) -> anyhow::Result<Records<'a>> {
    let mut records = Records::default();
    for Subject { policy_file, lock_file, .. } in subjects {
        if let Entry::Vacant(entry) = records.policies.entry(policy_file.as_deref()) {
            entry.insert(policy_file.as_deref().map(Policy::read).transpose()?.flatten().unwrap_or_default());
        }
        if let Entry::Vacant(entry) = records.locks.entry(lock_file) {
            entry.insert(Lock::read(lock_file)?);
        }
    }
    Ok(records)
}

/// The findings of each subject, in their order.
fn review_each(subjects: &[Subject], records: &Records, redactor: &Redactor) -> Vec<Vec<Finding>> {
    let catalogs: Vec<_> = subjects.iter().map(|subject| subject.catalog).collect();
    let overlaps = design::overlaps(&catalogs, &|server, tool| subjects[server].settings.offers(tool));
    let found = poison::review(&catalogs, redactor).into_iter().zip(overlaps);
    let review_one = |(subject, (mut findings, overlaps)): (&Subject, (Vec<Finding>, Vec<Finding>))| {
        let (policy, lock) = (&records.policies[&subject.policy_file.as_deref()], records.lock(subject));
        let design = design::review(subject.catalog, &|tool| subject.settings.approval(tool) == Approval::Approve);
        // The design of a tool that is switched off costs the user nothing.
        findings.extend(design.into_iter().filter(|found| found.tool.iter().all(|tool| subject.settings.offers(tool))));
        findings.extend(overlaps);
        accept::apply(&mut findings, subject, policy);
        // Drift is accepted by locking again, so no `[[accept]]` applies to it.
        findings.extend(lock.iter().flat_map(|lock| drift::review(subject.catalog, lock, redactor)));
        findings
    };
    subjects.iter().zip(found).map(review_one).collect()
}
