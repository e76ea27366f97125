//! The tools. Each is the struct of its arguments, and a few lines that describe a job or ask the engine a question.

mod arguments;
mod ask;
mod codex;
mod jobs;
mod mcp_status;
mod review;
mod status;

use futures::future::BoxFuture;
use rmcp::model::{self, JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::watch::Watch;
use super::{Server, render};
use crate::jobs::{Caller, Failure, JobRequest, Kind, Report};
use crate::text::{did_you_mean, excerpt};

const ALL: &[Entry] = &[
    entry::<codex::Codex>(),
    entry::<codex::Reply>(),
    entry::<review::Review>(),
    entry::<ask::Search>(),
    entry::<ask::Query>(),
    entry::<ask::Structured>(),
    entry::<jobs::Wait>(),
    entry::<jobs::Steer>(),
    entry::<jobs::Cancel>(),
    entry::<jobs::Apply>(),
    entry::<status::Ping>(),
    entry::<status::ListSessions>(),
    entry::<mcp_status::McpStatus>(),
];

/// Each sentence with the tools that it speaks of. Some clients show their model only the first line.
const INSTRUCTIONS: &[(&[&str], &str)] = &[
    (
        &[],
        "Delegate coding tasks, reviews and questions to OpenAI Codex, an agent that reads, runs and edits code in a directory.\n",
    ),
    (&["codex", "codex-reply"], "Start with `codex`; continue with `codex-reply` and the result's `threadId`. "),
    (&[], "Codex sees none of your conversation, so give it the whole task."),
    (&["codex"], "\nIt cannot write unless you pass `sandbox: \"workspace-write\"`."),
    (
        &["codex", "wait", "apply"],
        " For long or parallel work pass `background` and `isolate`, then `wait` and `apply`.",
    ),
];

/// The struct's doc comment is the description that the model reads, and each field's describes that argument.
trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    const TITLE: &'static str;
    const EFFECT: Effect;

    fn run(self, call: Call<'_>) -> impl Future<Output = Result<Outcome, Failure>> + Send;
}

/// What the annotations promise.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// Reads only our own state.
    Looks,
    /// Changes nothing, but talks to a model or to other servers.
    Consults,
    /// May change or delete local files or work, and nothing beyond.
    Changes,
    /// May do whatever Codex does.
    Acts,
}

pub(super) struct Call<'a> {
    pub server: &'a Server,
    pub caller: Caller,
    pub can_ask: bool,
    pub takes_tasks: bool,
}

pub(super) enum Outcome {
    Watch(Watch),
    /// `facts` are fields of the tool's own, or null. Neither is masked yet.
    Done {
        report: Box<Report>,
        facts: Value,
    },
}

impl Outcome {
    pub(super) fn done(report: Report) -> Self {
        Self::Done { report: Box::new(report), facts: Value::Null }
    }
}

impl Call<'_> {
    /// The one way in which a tool runs Codex.
    async fn start(self, request: JobRequest, background: bool) -> Result<Outcome, Failure> {
        let Self { server, caller, can_ask, takes_tasks } = self;
        for (argument, is_used, needed) in
            [("background", background && !takes_tasks, "wait"), ("isolate", request.isolate, "apply")]
        {
            if is_used && !server.tools.offers(needed) {
                return Err(Failure::invalid(format!(
                    "`{argument}` needs the `{needed}` tool, which this server's `--tools` leaves out."
                )));
            }
        }
        let owner = caller.name.clone();
        let job = server.engine.submit(JobRequest { caller, can_ask, ..request }).await?;
        Ok(Outcome::Watch(Watch::started(job, owner, background, server.detach_after, takes_tasks)))
    }
}

struct Entry {
    name: &'static str,
    define: fn() -> model::Tool,
    run: for<'a> fn(JsonObject, &JsonObject, Call<'a>) -> BoxFuture<'a, Result<Outcome, Failure>>,
}

const fn entry<T: Tool>() -> Entry {
    Entry {
        name: T::NAME,
        define: define::<T>,
        run: |given, schema, call| {
            let decoded = arguments::decode::<T>(T::NAME, given, schema);
            Box::pin(async move { decoded?.run(call).await })
        },
    }
}

fn define<T: Tool>() -> model::Tool {
    let (description, schema) = arguments::describe::<T>();
    let changes = matches!(T::EFFECT, Effect::Changes | Effect::Acts);
    let annotations = ToolAnnotations::new()
        .read_only(!changes)
        .destructive(changes)
        .idempotent(matches!(T::EFFECT, Effect::Looks | Effect::Changes))
        .open_world(matches!(T::EFFECT, Effect::Consults | Effect::Acts));
    let mut tool = model::Tool::new(T::NAME, description, schema);
    (tool.title, tool.annotations) = (Some(T::TITLE.to_owned()), Some(annotations));
    tool.output_schema = Some(render::output_schema().into());
    tool
}

/// The tools that this server offers.
pub struct ToolSet(Vec<(&'static Entry, model::Tool)>);

impl ToolSet {
    /// No names means all.
    pub fn named(names: &[String]) -> Result<Self, String> {
        let known = || ALL.iter().map(|entry| entry.name);
        if let Some(unknown) = names.iter().find(|name| known().all(|known| known != name.trim())) {
            let all = known().collect::<Vec<_>>().join(", ");
            return Err(format!(
                "there is no tool `{unknown}`.{} The tools are {all}.",
                did_you_mean(unknown, known())
            ));
        }
        let chosen = ALL.iter().filter(|entry| names.is_empty() || names.iter().any(|name| name.trim() == entry.name));
        Ok(Self(chosen.map(|entry| (entry, (entry.define)())).collect()))
    }

    pub fn none() -> Self {
        Self(Vec::new())
    }

    pub fn offers(&self, name: &str) -> bool {
        self.0.iter().any(|(entry, _)| entry.name == name)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn instructions(&self) -> String {
        let applicable = INSTRUCTIONS.iter().filter(|(tools, _)| tools.iter().all(|tool| self.offers(tool)));
        applicable.map(|(_, sentence)| *sentence).collect()
    }

    pub(super) fn definitions(&self) -> Vec<model::Tool> {
        self.0.iter().map(|(_, definition)| definition.clone()).collect()
    }

    pub(super) async fn run(&self, name: &str, given: JsonObject, call: Call<'_>) -> Result<Outcome, Failure> {
        match self.0.iter().find(|(entry, _)| entry.name == name) {
            Some((entry, definition)) => (entry.run)(given, &definition.input_schema, call).await,
            None if self.is_empty() => Err(Failure::new(
                Kind::NotAllowed,
                "This codex-link was started by its own Codex, so it offers no tools.",
            )),
            None => {
                let suggestion = did_you_mean(name, self.0.iter().map(|(entry, _)| entry.name));
                Err(Failure::new(Kind::NotFound, format!("Unknown tool '{}'.{suggestion}", excerpt(name, 80))))
            }
        }
    }
}
