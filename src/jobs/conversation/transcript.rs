//! What a job's turns have said and done so far. Does no I/O, so it is tested as data.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use crate::codex::ThreadEvent;
use crate::codex::wire::{Event, Item, PatchedFile, Question, Rerouted, Tokens, TurnStatus};
use crate::jobs::report::{CommandRun, Usage};
use crate::jobs::{Failure, Kind};

/// A review's commands are listed for older clients, which only ever showed the first few.
const KEPT_COMMANDS: usize = 50;
/// How the output of a command begins when the sandbox itself could not start.
const SANDBOX_COMPLAINTS: [&str; 2] = ["bwrap: ", "sandbox-exec: "];
/// They would come with every turn: for a provider's own models, and for a feature that we switch on.
const ROUTINE_WARNINGS: [&str; 2] = ["Model metadata for", "Under-development features"];

/// What an event means for the job.
#[derive(Debug)]
pub(super) enum News {
    Nothing,
    Started,
    Activity(String),
    /// More text for the partial answer.
    Said(String),
    Asked(Value, Box<Question>),
    Withdrawn(Value),
    /// The provider let another model answer.
    Rerouted(Rerouted),
    Warning(String),
    Fatal(Failure),
    /// With the failure to report unless it completed.
    Ended(TurnStatus, Failure),
}

#[derive(Default)]
pub(super) struct Transcript {
    thread_id: String,
    pub turn_id: String,
    answer: Option<String>,
    /// Messages for the user that Codex posted without ending its turn.
    pub asides: Vec<String>,
    commentary: Option<String>,
    /// How much of the message under way has come as deltas; `None` before its first.
    streamed: Option<usize>,
    has_spoken: bool,
    /// Whether the prompt has reached the thread's history.
    pub has_prompt: bool,
    pub usage: Option<Usage>,
    pub lifetime_tokens: Tokens,
    sub_agent_tokens: HashMap<String, Tokens>,
    pub remaining_capacity: Option<u64>,
    pub sub_agents: BTreeSet<String>,
    /// By item id: an approval for a patch carries no files of its own.
    pub patches: HashMap<String, Vec<PatchedFile>>,
    pub applied_patches: Vec<PatchedFile>,
    /// By item id.
    pub running_commands: BTreeSet<String>,
    pub keeps_commands: bool,
    pub commands: Vec<CommandRun>,
    pub event_counts: BTreeMap<String, u32>,
    /// The pages that searches found or opened; `None` if there was no search.
    pub searched_urls: Option<Vec<String>>,
    pub suspects_sandbox: bool,
    /// The kind of sandbox that Codex last said is in force.
    pub sandbox_echo: Option<String>,
}

impl Transcript {
    pub fn new(thread_id: String, lifetime_tokens: Tokens) -> Self {
        Self { thread_id, lifetime_tokens, ..Self::default() }
    }

    pub(super) fn begin_turn(&mut self, turn_id: String) {
        (self.turn_id, self.answer, self.commentary, self.streamed) = (turn_id, None, None, None);
    }

    /// The latest turn's last word.
    pub fn take_answer(&mut self) -> String {
        self.answer.take().or_else(|| self.asides.pop()).or(self.commentary.take()).unwrap_or_default()
    }

    pub(super) fn apply(&mut self, ThreadEvent { thread_id, turn_id, event }: ThreadEvent) -> News {
        let is_main = thread_id == self.thread_id;
        // A command from an earlier turn may end during this one, and a resume replays old usage.
        let is_stale = is_main && turn_id.is_some_and(|id| id != self.turn_id);
        self.sub_agents.extend(event.sub_agents().iter().filter(|id| **id != self.thread_id).cloned());
        match event {
            Event::Asked { id, question } => News::Asked(id, question.into()),
            Event::Withdrawn(withdrawn) => News::Withdrawn(withdrawn.request_id),
            Event::UsageUpdated(news) => {
                let usage = news.token_usage;
                let seen = if is_main {
                    &mut self.lifetime_tokens
                } else {
                    self.sub_agent_tokens.entry(thread_id).or_default()
                };
                if std::mem::replace(seen, usage.total) != usage.total && !is_stale {
                    self.usage.get_or_insert_default().add(usage.last);
                }
                if is_main {
                    self.remaining_capacity =
                        usage.model_context_window.map(|window| window.saturating_sub(usage.last.total_tokens));
                }
                News::Nothing
            }
            _ if is_stale => News::Nothing,
            Event::ItemStarted(news) => self.item_started(news.item, is_main),
            Event::ItemCompleted(news) => self.item_completed(news.item, is_main),
            _ if !is_main => News::Nothing,
            Event::TurnStarted(_) => News::Started,
            Event::TurnCompleted(news) if news.turn.id == self.turn_id => {
                let unexplained =
                    || Failure::new(Kind::CodexError, "Codex ended the turn early. A reply continues the thread.");
                News::Ended(news.turn.status, news.turn.error.map_or_else(unexplained, Failure::from))
            }
            Event::MessageDelta(news) => self.say(&news.delta),
            Event::PlanUpdated(news) => match news.plan.iter().position(|step| step.status != "completed") {
                Some(at) => {
                    News::Activity(format!("Plan step {} of {}: {}", at + 1, news.plan.len(), news.plan[at].step))
                }
                None => News::Nothing,
            },
            Event::Error(news) if news.will_retry => News::Activity(format!(
                "Retrying: {} {}",
                news.error.message,
                news.error.additional_details.unwrap_or_default()
            )),
            Event::Warning(news) if ROUTINE_WARNINGS.iter().any(|start| news.message.starts_with(start)) => {
                News::Nothing
            }
            Event::Warning(news) => News::Warning(news.message),
            Event::Rerouted(news) => News::Rerouted(news),
            Event::Error(news) => News::Fatal(news.error.into()),
            Event::SettingsUpdated(news) => {
                self.sandbox_echo = Some(news.thread_settings.sandbox_policy.r#type);
                News::Nothing
            }
            Event::TurnCompleted(_) | Event::ServerStartup(_) => News::Nothing,
        }
    }

    fn item_started(&mut self, item: Item, is_main: bool) -> News {
        let activity = match item {
            Item::CommandExecution { id, command, .. } => {
                self.running_commands.insert(id);
                format!("Running: {}", without_shell(&command))
            }
            Item::FileChange { id, changes, .. } => {
                let paths: Vec<_> = changes.iter().map(|file| file.path.display().to_string()).collect();
                self.patches.insert(id, changes);
                format!("Editing: {}", paths.join(", "))
            }
            Item::McpToolCall { server, tool } => format!("Calling: {server}/{tool}"),
            Item::WebSearch { query, .. } => format!("Searching the web: {query}"),
            Item::Reasoning {} => "Thinking".to_owned(),
            Item::ContextCompaction {} => "Compacting the history".to_owned(),
            Item::SubAgentActivity { .. } | Item::CollabAgentToolCall { .. } => "Working with a sub-agent".to_owned(),
            Item::AgentMessage { .. } if is_main => {
                self.streamed = None;
                "Writing".to_owned()
            }
            Item::AgentMessage { .. } | Item::UserMessage {} | Item::Other => return News::Nothing,
        };
        News::Activity(if is_main { activity } else { format!("Sub-agent: {activity}") })
    }

    fn item_completed(&mut self, item: Item, is_main: bool) -> News {
        let mut count = |kind: &str| *self.event_counts.entry(kind.to_owned()).or_default() += 1;
        match item {
            Item::AgentMessage { text, phase, delivery } if is_main => {
                count("agent_message");
                let news = self.say(text.get(self.streamed.unwrap_or(0)..).unwrap_or_default());
                self.streamed = None;
                match (phase.as_deref(), delivery.as_deref()) {
                    (_, Some("async")) => self.asides.push(text),
                    (Some("commentary"), _) => self.commentary = Some(text),
                    _ => self.answer = Some(text),
                }
                return news;
            }
            Item::CommandExecution { id, command, status, exit_code, aggregated_output } => {
                count("command_execution");
                self.running_commands.remove(&id);
                let aggregated_output = aggregated_output.unwrap_or_default();
                self.suspects_sandbox |= SANDBOX_COMPLAINTS.iter().any(|start| aggregated_output.starts_with(start));
                if self.keeps_commands && self.commands.len() < KEPT_COMMANDS {
                    self.commands.push(CommandRun { id, command, aggregated_output, exit_code, status });
                }
            }
            Item::FileChange { id, changes, status } => {
                self.patches.remove(&id);
                self.applied_patches.extend(changes.into_iter().filter(|_| status == "completed"));
            }
            Item::UserMessage {} => self.has_prompt = true,
            Item::WebSearch { action, results, .. } => {
                let found = results.iter().flatten().filter_map(|result| result["url"].as_str().map(str::to_owned));
                self.searched_urls
                    .get_or_insert_default()
                    .extend(action.and_then(|action| action.url).into_iter().chain(found));
            }
            _ => {}
        }
        News::Nothing
    }

    fn say(&mut self, text: &str) -> News {
        if text.is_empty() {
            return News::Nothing;
        }
        let gap = if self.streamed.is_none() && self.has_spoken { "\n\n" } else { "" };
        (self.streamed, self.has_spoken) = (Some(self.streamed.unwrap_or(0) + text.len()), true);
        News::Said(format!("{gap}{text}"))
    }
}

/// `/bin/bash -lc 'ls'` as `ls`. Only for progress: an approval shows the command whole.
fn without_shell(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([_, flag, script]) if matches!(flag.as_str(), "-c" | "-lc") => script.clone(),
        _ => command.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn play(events: &[(&str, &str, &str, Value)]) -> (Transcript, String) {
        let (mut transcript, mut said) = (Transcript::new("main".into(), Tokens::default()), String::new());
        transcript.begin_turn("now".into());
        for (thread, turn, method, params) in events {
            let event = Event::decode(method, &serde_json::value::to_raw_value(params).unwrap()).unwrap();
            if let News::Said(text) =
                transcript.apply(ThreadEvent { thread_id: (*thread).into(), turn_id: Some((*turn).into()), event })
            {
                said += &text;
            }
        }
        (transcript, said)
    }

    fn message(text: &str, phase: &str, delivery: Option<&str>) -> Value {
        json!({"item": {"type": "agentMessage", "text": text, "phase": phase, "delivery": delivery}})
    }

    fn usage(total: u64, last: u64) -> Value {
        let tokens = |count| json!({"inputTokens": count, "cachedInputTokens": 0, "outputTokens": 0, "reasoningOutputTokens": 0, "totalTokens": count});
        json!({"tokenUsage": {"total": tokens(total), "last": tokens(last), "modelContextWindow": 1000}})
    }

    #[test]
    fn the_answer_is_neither_an_aside_nor_commentary_nor_a_sub_agents() {
        let (mut transcript, said) = play(&[
            ("main", "now", "item/agentMessage/delta", json!({"delta": "loo"})),
            ("main", "now", "item/completed", message("looking", "commentary", None)),
            ("main", "now", "item/completed", message("done", "final_answer", None)),
            ("main", "now", "item/completed", message("by the way", "final_answer", Some("async"))),
            ("child", "other", "item/completed", message("mine", "final_answer", None)),
            ("main", "earlier", "item/completed", message("late", "final_answer", None)),
        ]);
        assert_eq!(transcript.take_answer(), "done");
        assert_eq!(said, "looking\n\ndone\n\nby the way");
    }

    #[test]
    fn usage_counts_each_request_of_this_job_once() {
        let (transcript, _) = play(&[
            ("main", "earlier", "thread/tokenUsage/updated", usage(500, 100)),
            ("main", "now", "thread/tokenUsage/updated", usage(500, 100)),
            ("main", "now", "thread/tokenUsage/updated", usage(530, 30)),
            ("child", "other", "thread/tokenUsage/updated", usage(7, 7)),
        ]);
        assert_eq!((transcript.usage.unwrap().total_tokens, transcript.remaining_capacity), (37, Some(970)));
    }
}
