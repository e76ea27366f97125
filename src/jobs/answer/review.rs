//! Checks what is to be reviewed. Codex would send an unknown ref to the model, and hangs outside a repository.

use std::path::Path;

use crate::codex::wire::ReviewTarget;
use crate::jobs::{Failure, Kind};
use crate::text::{did_you_mean, excerpt};
use crate::workspace::Repository;

#[derive(Clone)]
pub enum ReviewMode {
    Uncommitted,
    Base(String),
    Commit(String),
}

#[derive(Clone)]
pub struct ReviewScope {
    pub mode: ReviewMode,
    /// Of the commit.
    pub title: Option<String>,
}

impl ReviewScope {
    pub(in crate::jobs) fn name(&self) -> &'static str {
        match self.mode {
            ReviewMode::Uncommitted => "uncommitted",
            ReviewMode::Base(_) => "base",
            ReviewMode::Commit(_) => "commit",
        }
    }

    /// The target for Codex, or else why there is nothing to review.
    pub(in crate::jobs) fn target(&self, cwd: &Path, scratch: &Path) -> Result<Result<ReviewTarget, String>, Failure> {
        let repository = Repository::around(cwd).map_err(|error| {
            Failure::invalid(format!("{} cannot be reviewed: {error:#}. Pass a repository as `cwd`.", cwd.display()))
        })?;
        let resolve = |argument: &str, name: &str| {
            repository.commit(name).ok_or_else(|| {
                let suggestion = did_you_mean(name, repository.branches().iter().map(String::as_str));
                let (name, root) = (excerpt(name, 200), repository.root.display());
                Failure::new(
                    Kind::NotFound,
                    format!("`{argument}`: there is no branch or commit `{name}` in {root}.{suggestion}"),
                )
            })
        };
        let (has_changes, target, otherwise) = match &self.mode {
            ReviewMode::Uncommitted => {
                let differs = repository.differs_from(repository.commit("HEAD").as_deref(), scratch);
                (differs, ReviewTarget::UncommittedChanges, "there are no uncommitted changes".to_owned())
            }
            ReviewMode::Base(branch) => {
                let unrelated = || {
                    Failure::invalid(format!(
                        "`base`: `{branch}` shares no history with HEAD. In a shallow clone, fetch more."
                    ))
                };
                let fork_point = repository.merge_base(&resolve("base", branch)?).ok_or_else(unrelated)?;
                let target = ReviewTarget::BaseBranch { branch: branch.clone() };
                (
                    repository.differs_from(Some(&fork_point), scratch),
                    target,
                    format!("there are no changes against `{branch}`"),
                )
            }
            ReviewMode::Commit(name) => {
                let sha = resolve("commit", name)?;
                let differs = repository.commit_is_empty(&sha).map(|empty| !empty);
                (
                    differs,
                    ReviewTarget::Commit { sha, title: self.title.clone() },
                    format!("commit `{name}` changes no file"),
                )
            }
        };
        let has_changes = has_changes.map_err(|error| Failure::new(Kind::Git, format!("{error:#}")))?;
        Ok(if has_changes { Ok(target) } else { Err(format!("Nothing to review: {otherwise}.")) })
    }
}
