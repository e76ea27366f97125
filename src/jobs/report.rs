//! What a job has to show, while it runs and after. This is a stored format: add optional fields, and rename none.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Failure;
use super::answer::Finding;
use super::limits::Sandbox;
use crate::codex::wire::Tokens;
use crate::text::Redactor;
use crate::workspace::Changes;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Report {
    pub thread_id: Option<String>,
    /// The answer, or as much of it as there is.
    pub content: String,
    pub status: Status,
    pub job_id: Option<String>,
    pub model: Option<String>,
    pub sandbox: Option<Sandbox>,
    pub cwd: Option<String>,
    pub usage: Option<Usage>,
    pub session_id: Option<String>,
    /// What a running job is doing.
    pub activity: Option<String>,
    pub changes: Option<Changes>,
    pub findings: Option<Vec<Finding>>,
    pub data: Option<Value>,
    pub sources: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub declined: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    pub error: Option<Failure>,
    pub details: Details,
}

/// For programs and the audit trail rather than for the caller's model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Details {
    pub duration_ms: u64,
    pub turn_id: Option<String>,
    pub fallback_used: bool,
    /// Tokens left in the context window.
    pub remaining_capacity: Option<u64>,
    pub approvals_granted: u32,
    pub isolated: bool,
    /// `content` is JSON, which a cut would break.
    pub structured: bool,
    pub files_included: Vec<String>,
    pub review: Option<ReviewDetails>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ReviewDetails {
    pub mode: String,
    pub commands: Vec<CommandRun>,
    pub event_counts: BTreeMap<String, u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandRun {
    pub id: String,
    pub command: String,
    pub aggregated_output: String,
    pub exit_code: Option<i32>,
    pub status: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Running,
    Completed,
    Failed,
    Interrupted,
    TimedOut,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
            Self::TimedOut => "timed_out",
        }
    }
}

/// Of this job alone, its sub-agents included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub output_tokens: u64,
    pub reasoning_tokens: u64,
    pub total_tokens: u64,
}

impl Usage {
    pub(super) fn add(&mut self, request: Tokens) {
        self.input_tokens += request.input_tokens;
        self.cached_input_tokens += request.cached_input_tokens;
        self.output_tokens += request.output_tokens;
        self.reasoning_tokens += request.reasoning_output_tokens;
        self.total_tokens += request.total_tokens;
    }
}

impl Report {
    /// A call that needed no job.
    pub fn answer(content: impl Into<String>) -> Self {
        Self { content: content.into(), status: Status::Completed, ..Self::default() }
    }

    pub fn fail(&mut self, failure: Failure) {
        self.status = failure.status();
        self.activity = None;
        self.error = Some(failure);
    }

    /// Masks the free text. Ids and names stay, whatever secret they happen to equal.
    pub fn masked(mut self, redactor: &Redactor) -> Self {
        let unmasked_data = self.data.clone();
        self.data.iter_mut().for_each(|data| redactor.mask_json(data));
        match (&self.data, self.status) {
            (Some(data), _) if self.data != unmasked_data => {
                self.content = data.to_string();
                self.warnings.push("A secret in the answer was masked, so it may no longer fit the schema.".to_owned());
            }
            (Some(_), _) => {}
            (None, Status::Completed) => self.content = redactor.mask(&self.content).into_owned(),
            (None, _) => self.content = redactor.mask_unfinished(&self.content),
        }
        let changes = self
            .changes
            .iter_mut()
            .flat_map(|changes| changes.files.iter_mut().map(|file| &mut file.path).chain([&mut changes.diff]));
        let findings = self
            .findings
            .iter_mut()
            .flatten()
            .flat_map(|finding| [&mut finding.title, &mut finding.body, &mut finding.path]);
        let lists = self
            .sources
            .iter_mut()
            .chain([&mut self.declined, &mut self.warnings, &mut self.details.files_included])
            .flatten();
        for text in
            changes.chain(findings).chain(lists).chain(self.error.iter_mut().map(|failure| &mut failure.message))
        {
            if let Cow::Owned(masked) = redactor.mask(text) {
                *text = masked;
            }
        }
        self
    }
}

impl From<Failure> for Report {
    fn from(failure: Failure) -> Self {
        let mut report = Self::default();
        report.fail(failure);
        report
    }
}
