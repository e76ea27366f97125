//! `search`, `query` and `structured`: one question, one answer, nothing written.

use std::num::NonZeroU64;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::arguments::{milliseconds, not_blank, read_only, with_word_limit};
use super::{Call, Effect, Outcome, Tool};
use crate::jobs::limits::Table;
use crate::jobs::{AnswerSchema, Failure, JobRequest, Task};

/// Have Codex search the live web. Returns an answer and its source URLs.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Search {
    /// What to find out.
    query: String,
    /// A directory that Codex may read for context.
    cwd: Option<PathBuf>,
    /// Default: the user's Codex config.
    model: Option<String>,
    /// Ask for at most this many words.
    max_response_length: Option<NonZeroU64>,
    /// Milliseconds.
    timeout: Option<NonZeroU64>,
}

/// Ask Codex's model about text that you supply. The fastest and cheapest tool: no files, no tools, no thread.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Query {
    /// The question.
    prompt: String,
    /// Text that the question is about.
    context: Option<String>,
    /// Default: the user's Codex config.
    model: Option<String>,
    /// Such as low, medium or high.
    reasoning_effort: Option<String>,
    /// Ask for at most this many words.
    max_response_length: Option<NonZeroU64>,
    /// Milliseconds.
    timeout: Option<NonZeroU64>,
}

/// Have Codex answer, read-only, with JSON that is checked against a JSON Schema.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Structured {
    /// What to extract or produce.
    prompt: String,
    /// A JSON Schema, as JSON text. An object works too.
    #[schemars(with = "String")]
    schema: Value,
    /// Files to attach, as for codex.
    #[serde(default)]
    files: Vec<String>,
    /// Working directory. Default: the server's.
    cwd: Option<PathBuf>,
    /// Default: the user's Codex config.
    model: Option<String>,
    /// Milliseconds.
    timeout: Option<NonZeroU64>,
}

impl Tool for Search {
    const NAME: &'static str = "search";
    const TITLE: &'static str = "Web Search";
    const EFFECT: Effect = Effect::Consults;

    async fn run(self, call: Call<'_>) -> Result<Outcome, Failure> {
        let query = not_blank("query", self.query)?;
        let prompt =
            format!("{query}\n\nSearch the web to answer this, and give the full URL of each source that you use.");
        let request = JobRequest {
            task: Task::Search,
            prompt: with_word_limit(prompt, self.max_response_length),
            settings: read_only(self.cwd, self.model, None)?,
            timeout: milliseconds(self.timeout),
            ..JobRequest::default()
        };
        call.start(request, false).await
    }
}

impl Tool for Query {
    const NAME: &'static str = "query";
    const TITLE: &'static str = "Quick Query";
    const EFFECT: Effect = Effect::Consults;

    async fn run(self, call: Call<'_>) -> Result<Outcome, Failure> {
        let context = self.context.map_or_default(|context| format!("<context>\n{context}\n</context>\n\n"));
        let request = JobRequest {
            task: Task::Query,
            prompt: with_word_limit(context + &not_blank("prompt", self.prompt)?, self.max_response_length),
            settings: read_only(None, self.model, self.reasoning_effort)?,
            timeout: milliseconds(self.timeout),
            ..JobRequest::default()
        };
        call.start(request, false).await
    }
}

impl Tool for Structured {
    const NAME: &'static str = "structured";
    const TITLE: &'static str = "Structured Output";
    const EFFECT: Effect = Effect::Consults;

    async fn run(self, call: Call<'_>) -> Result<Outcome, Failure> {
        let schema: Result<Table, _> = match self.schema {
            Value::String(text) => serde_json::from_str(&text),
            other => serde_json::from_value(other),
        };
        let schema = schema.map_err(|error| Failure::invalid(format!("`schema` is not a JSON object: {error}.")))?;
        let request = JobRequest {
            task: Task::Structured(AnswerSchema::new(schema.into())?),
            prompt: self.prompt,
            files: self.files,
            settings: read_only(self.cwd, self.model, None)?,
            timeout: milliseconds(self.timeout),
            ..JobRequest::default()
        };
        call.start(request, false).await
    }
}
