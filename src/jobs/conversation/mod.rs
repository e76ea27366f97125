//! The turns of one job: its own, one more on the fallback model, and one to repair a structured answer.

mod approval;
mod transcript;
mod turn;

pub use self::approval::Approval;
use self::transcript::Transcript;
use self::turn::Opening;
use super::answer::{findings_in, sources_in};
use super::changes::Watch;
use super::job::Inbox;
use super::limits::Sandbox;
use super::thread::Loaded;
use super::{AnswerSchema, Engine, Failure, Job, JobRequest, Kind, Task};
use crate::codex::Subscription;
use crate::codex::wire::{Input, ReviewTarget, RunCommand, SandboxPolicy, StartReview, StartTurn};
use crate::text::excerpt;

/// Of each of a review's commands, and of its output.
const COMMAND_CHARS: usize = 300;

pub(super) struct Conversation<'a> {
    engine: &'a Engine,
    job: &'a Job,
    request: &'a JobRequest,
    thread: &'a mut Loaded,
    events: &'a mut Subscription,
    inbox: &'a mut Inbox,
    transcript: Transcript,
    /// `None` while nothing can write, so that a read-only turn costs nothing.
    watch: Option<Watch>,
}

impl<'a> Conversation<'a> {
    pub fn new(
        engine: &'a Engine,
        job: &'a Job,
        request: &'a JobRequest,
        thread: &'a mut Loaded,
        events: &'a mut Subscription,
        inbox: &'a mut Inbox,
        watch: Option<Watch>,
    ) -> Self {
        let transcript = Transcript::new(thread.id.clone(), thread.tokens);
        Self { engine, job, request, thread, events, inbox, transcript, watch }
    }

    pub async fn review(&mut self, target: ReviewTarget) -> Result<(), Failure> {
        self.transcript.keeps_commands = true;
        let answer = self.turn(Opening::Review(StartReview { thread_id: self.thread.id.clone(), target })).await;
        // A review that fails still says something, which is only a placeholder.
        self.job.update(|report| report.content = answer.clone().unwrap_or_default());
        let findings = findings_in(&answer?);
        self.job.update(|report| report.findings = Some(findings));
        Ok(())
    }

    pub async fn converse(&mut self, input: Vec<Input>, model: String, effort: Option<String>) -> Result<(), Failure> {
        let schema = match &self.request.task {
            Task::Structured(schema) => Some(schema),
            _ => None,
        };
        let mut next = StartTurn {
            thread_id: self.thread.id.clone(),
            input: Vec::new(),
            model: Some(model),
            effort,
            sandbox_policy: self.thread.setup.turn_policy.clone(),
            output_schema: schema.and_then(AnswerSchema::strict),
        };
        let mut answer = self.turn(Opening::Turn(StartTurn { input: input.clone(), ..next.clone() })).await;
        if answer.as_ref().is_err_and(Failure::is_sandbox_race) {
            let input = if self.transcript.has_prompt { Vec::new() } else { input };
            answer = self.turn(Opening::Turn(StartTurn { input, ..next.clone() })).await;
        }
        if let Some(fallback) = fallback_after(&answer, self.engine, self.job, next.model.as_deref()) {
            // With no input the model sees the prompt once, with what was already done, and nothing runs again.
            next.model = Some(fallback);
            answer = self.turn(Opening::Turn(next.clone())).await;
        }
        let answer = answer?;
        self.job.update(|report| report.content = answer.clone());
        if matches!(self.request.task, Task::Search) {
            let searched = self.transcript.searched_urls.as_deref();
            self.job.update(|report| report.sources = Some(sources_in(&answer, searched.unwrap_or_default())));
            if searched.is_none() {
                self.job.warn("Codex did not search the web for this answer. Its model provider may offer no search for this `model`.");
            }
        }
        match schema {
            Some(schema) => self.validate(schema, answer, next).await,
            None => Ok(()),
        }
    }

    async fn validate(
        &mut self,
        schema: &AnswerSchema,
        mut answer: String,
        mut next: StartTurn,
    ) -> Result<(), Failure> {
        if let Err(violations) = schema.check(&answer) {
            let text = format!(
                "That answer does not fit the schema. {violations}\nAnswer again with only the corrected JSON."
            );
            next.input = vec![Input::Text { text }];
            answer = self.turn(Opening::Turn(next)).await?;
            self.job.update(|report| report.content = answer.clone());
        }
        let invalid =
            |violations| Failure::new(Kind::InvalidAnswer, format!("Schema validation failed. Errors: {violations}"));
        let (json, data) = schema.check(&answer).map_err(invalid)?;
        self.job.update(|report| {
            (report.content, report.data, report.details.structured) = (json.to_owned(), Some(data), true)
        });
        Ok(())
    }

    async fn turn(&mut self, opening: Opening) -> Result<String, Failure> {
        self.job.check_not_stopped()?;
        self.run_turn(opening).await?;
        self.check_sandbox().await?;
        Ok(self.transcript.take_answer())
    }

    /// Where the sandbox cannot start, every command fails and the model still completes its turn.
    async fn check_sandbox(&self) -> Result<(), Failure> {
        if !self.transcript.suspects_sandbox || self.thread.shape.sandbox == Sandbox::DangerFullAccess {
            return Ok(());
        }
        let probe = RunCommand {
            command: vec!["true".into()],
            sandbox_policy: SandboxPolicy::ReadOnly { network_access: false },
        };
        match self.thread.instance.server.request(&probe).await {
            Ok(outcome) if outcome.exit_code != 0 => Err(Failure::no_sandbox(&outcome.stderr)),
            _ => Ok(()),
        }
    }

    /// Notes what the turns cost and did, however they ended.
    pub async fn finish(self) {
        let Self { job, mut transcript, inbox, engine, watch, .. } = self;
        let redactor = engine.redactor();
        for run in &mut transcript.commands {
            for text in [&mut run.command, &mut run.aggregated_output] {
                *text = excerpt(&redactor.mask(text), COMMAND_CHARS);
            }
        }
        job.update(|report| {
            report.usage = transcript.usage;
            report.sandbox = transcript.sandbox_echo.as_deref().and_then(sandbox_named).or(report.sandbox);
            report.warnings.extend(transcript.asides.iter().map(|aside| format!("Codex also said: {aside}")));
            report.details.turn_id = Some(transcript.turn_id);
            report.details.remaining_capacity = transcript.remaining_capacity;
            if let Some(review) = &mut report.details.review {
                (review.commands, review.event_counts) = (transcript.commands, transcript.event_counts);
            }
            if inbox.steering.try_recv().is_ok_and(|unread| unread.outcome.is_closed()) {
                report.warnings.push("The turn ended before a `steer` message could be added.".to_owned());
            }
        });
        if let Some(watch) = watch {
            watch.finish(engine, job, transcript.applied_patches).await;
        }
    }
}

/// The model to try next, if this one's quota is spent. The job's report says so.
pub(super) fn fallback_after<T>(
    outcome: &Result<T, Failure>,
    engine: &Engine,
    job: &Job,
    model: Option<&str>,
) -> Option<String> {
    let is_spent = outcome.as_ref().is_err_and(|failure| matches!(failure.kind, Kind::Quota | Kind::RateLimited));
    let fallback =
        engine.limits.fallback_model.clone().filter(|fallback| is_spent && Some(fallback.as_str()) != model)?;
    job.warn(format!(
        "{fallback} was used after the quota or rate limit for {} ran out.",
        model.unwrap_or("the model")
    ));
    job.update(|report| (report.model, report.details.fallback_used) = (Some(fallback.clone()), true));
    Some(fallback)
}

fn sandbox_named(policy_type: &str) -> Option<Sandbox> {
    match policy_type {
        "readOnly" => Some(Sandbox::ReadOnly),
        "workspaceWrite" => Some(Sandbox::WorkspaceWrite),
        "dangerFullAccess" => Some(Sandbox::DangerFullAccess),
        _ => None,
    }
}
