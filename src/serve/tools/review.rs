//! `review`.

use std::num::NonZeroU64;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{milliseconds, read_only, short_name};
use super::{Call, Effect, Outcome, Tool};
use crate::jobs::{Failure, JobRequest, ReviewMode, ReviewScope, Settings, Task};

/// Have Codex review code changes in a git repository, read-only. Returns the review, and its findings with priority,
/// file and lines.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Review {
    /// Review uncommitted work, all changes against a base branch, or one commit.
    mode: Mode,
    /// The repository. Default: the server's directory.
    cwd: Option<PathBuf>,
    /// The branch, for mode base.
    base: Option<String>,
    /// The commit, for mode commit.
    commit: Option<String>,
    /// A title for the change.
    title: Option<String>,
    /// What to look at most.
    instructions: Option<String>,
    /// Default: the user's Codex config.
    model: Option<String>,
    /// Such as low, medium or high.
    reasoning_effort: Option<String>,
    /// Return a jobId at once, for wait.
    #[serde(default)]
    background: bool,
    /// Milliseconds.
    timeout: Option<NonZeroU64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Uncommitted,
    Base,
    Commit,
}

impl Tool for Review {
    const NAME: &'static str = "review";
    const TITLE: &'static str = "Code Review";
    const EFFECT: Effect = Effect::Consults;

    async fn run(self, call: Call<'_>) -> Result<Outcome, Failure> {
        let (mode, subject) = match (self.mode, short_name("base", self.base)?, short_name("commit", self.commit)?) {
            (Mode::Uncommitted, None, None) => (ReviewMode::Uncommitted, "uncommitted changes".to_owned()),
            (Mode::Base, Some(base), None) => (ReviewMode::Base(base.clone()), format!("changes against {base}")),
            (Mode::Commit, None, Some(commit)) => (ReviewMode::Commit(commit.clone()), format!("commit {commit}")),
            (Mode::Base, None, _) => {
                return Err(Failure::invalid("The `mode` `base` needs the argument `base`, a branch."));
            }
            (Mode::Commit, _, None) => {
                return Err(Failure::invalid("The `mode` `commit` needs the argument `commit`."));
            }
            (Mode::Uncommitted | Mode::Commit, Some(_), _) => {
                return Err(Failure::invalid("`base` goes only with the `mode` `base`."));
            }
            (_, _, Some(_)) => return Err(Failure::invalid("`commit` goes only with the `mode` `commit`.")),
        };
        // Codex's review targets have no room for instructions, and only a commit's has room for a title.
        let title = self.title.as_ref().filter(|_| !matches!(mode, ReviewMode::Commit(_)));
        let notes: Vec<_> =
            title.map(|title| format!("The change is titled: {title}")).into_iter().chain(self.instructions).collect();
        let developer_instructions = Some(notes.join("\n\n")).filter(|notes| !notes.is_empty());
        let request = JobRequest {
            task: Task::Review(ReviewScope { mode, title: self.title }),
            prompt: format!("Review {subject}"),
            settings: Settings { developer_instructions, ..read_only(self.cwd, self.model, self.reasoning_effort)? },
            timeout: milliseconds(self.timeout),
            ..JobRequest::default()
        };
        call.start(request, self.background).await
    }
}
