//! Recording servers as reviewed, for `lock` and `wrap`: first a proposal to show, then the write.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Records, Subject, review_each};
use crate::catalog::{Catalog, Lock};
use crate::check::finding::{Finding, Severity};
use crate::text::Redactor;

/// How a server stands to its lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    New,
    Changed,
    Unchanged,
}

/// What locking one server would accept.
pub struct Proposal<'a> {
    pub catalog: &'a Catalog,
    pub lock_file: PathBuf,
    pub standing: Standing,
    /// How the server differs from its entry.
    pub changes: Vec<Finding>,
    /// The `poison/` and `design/` findings that have no `[[accept]]`.
    pub findings: Vec<Finding>,
}

/// One proposal a subject. Writes nothing.
pub fn propose<'a>(subjects: &[Subject<'a>], redactor: &Redactor) -> anyhow::Result<Vec<Proposal<'a>>> {
    let mut records = Records::default();
    let reviewed = review_each(subjects, &mut records, redactor)?;
    let proposal = |(subject, found): (&Subject<'a>, Vec<Finding>)| {
        let (mut changes, findings): (Vec<_>, _) = found.into_iter().partition(|it| it.rule.starts_with("drift/"));
        let lock = records.lock(&subject.lock_file)?;
        let standing = match lock.and_then(|lock| lock.server(&subject.catalog.name)) {
            None => Standing::New,
            Some(_) if changes.is_empty() => Standing::Unchanged,
            Some(_) => Standing::Changed,
        };
        changes.retain(|_| standing == Standing::Changed);
        let lock_file = subject.lock_file.clone();
        Ok(Proposal { catalog: subject.catalog, lock_file, standing, changes, findings })
    };
    subjects.iter().zip(reviewed).map(proposal).collect()
}

impl Proposal<'_> {
    /// The findings that keep the server out of the lock.
    pub fn obstacles(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::High)
    }

    pub fn refusal(&self) -> Option<String> {
        self.obstacles()
            .next()
            .map(|_| format!("`{}` has a high finding that no `[[accept]]` covers", self.catalog.name))
    }
}

/// Writes each lock once and keeps its other entries. Refuses while any proposal has an obstacle.
pub fn record(proposals: &[&Proposal], redactor: &Redactor) -> anyhow::Result<()> {
    if let Some(why) = proposals.iter().find_map(|proposal| proposal.refusal()) {
        anyhow::bail!(why);
    }
    for file in proposals.iter().map(|proposal| &proposal.lock_file).collect::<BTreeSet<_>>() {
        let own = proposals.iter().filter(|proposal| proposal.lock_file == *file);
        Lock::update(file, |lock| own.for_each(|proposal| lock.record(proposal.catalog, redactor)))?;
    }
    Ok(())
}
