//! The review of tool definitions: the `poison/`, `design/` and `drift/` rules, less what the user has accepted.

mod accept;
mod locking;
mod records;

use std::path::PathBuf;

pub use locking::{Proposal, Standing, propose, record};
pub use records::Records;

use super::finding::Finding;
use super::rules::{design, drift, poison};
use crate::catalog::Catalog;
use crate::codex::config::{Approval, Settings};
use crate::parallel::{both, in_parallel};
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

/// Reviews the servers together, since tools overlap across them. Fails if a lock or a policy is damaged.
pub fn review(subjects: &[Subject], redactor: &Redactor) -> anyhow::Result<Vec<Finding>> {
    Ok(review_each(subjects, &mut Records::default(), redactor)?.into_iter().flatten().collect())
}

/// The findings of each subject, in their order.
fn review_each(subjects: &[Subject], records: &mut Records, redactor: &Redactor) -> anyhow::Result<Vec<Vec<Finding>>> {
    let catalogs: Vec<_> = subjects.iter().map(|subject| subject.catalog).collect();
    let (mut all, overlaps) = both(
        || poison::review(&catalogs, redactor),
        || design::overlaps(&catalogs, &|server, tool| subjects[server].settings.offers(tool)),
    );
    let designs = in_parallel(subjects, |subject| {
        design::review(subject.catalog, &|tool| subject.settings.approval(tool) == Approval::Approve)
    });
    for (((subject, findings), design), overlaps) in subjects.iter().zip(&mut all).zip(designs).zip(overlaps) {
        // The design of a tool that is switched off costs the user nothing.
        findings.extend(design.into_iter().filter(|found| found.tool.iter().all(|tool| subject.settings.offers(tool))));
        findings.extend(overlaps);
        accept::apply(findings, subject, records.policy(subject.policy_file.as_deref())?);
        // Drift is accepted by locking again, so no `[[accept]]` applies to it.
        if let Some(lock) = records.lock(&subject.lock_file)? {
            findings.extend(drift::review(subject.catalog, lock, redactor));
        }
    }
    Ok(all)
}
