//! Puts a question from Codex into words and a form for a person.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Map, Value, json};

use crate::codex::wire::{PatchedFile, Question, UserQuestion};
use crate::text::{Redactor, excerpt, head, printable};

/// Nobody reads more than this in a dialogue, and nobody may approve a command unread.
const MAX_MESSAGE_CHARS: usize = 20_000;
/// A patch names all its files, and shows this much of what it does to them.
const SHOWN_DIFF_CHARS: usize = 12_000;
const SUMMARY_CHARS: usize = 200;

#[derive(Clone, Debug)]
pub struct Approval {
    /// Unguessable.
    pub id: String,
    /// One line.
    pub summary: String,
    pub message: String,
    /// The JSON Schema of a flat form, which is empty for a plain yes or no.
    pub form: Value,
    claimed: Arc<AtomicBool>,
}

impl Approval {
    /// True for the first watcher only, so that two do not ask the same thing.
    pub fn claim(&self) -> bool {
        !self.claimed.swap(true, Ordering::Relaxed)
    }

    /// Also gives the reason, if it cannot be put to anyone.
    pub(super) fn describe(
        question: &Question,
        patches: &HashMap<String, Vec<PatchedFile>>,
        redactor: &Redactor,
    ) -> (Self, Option<&'static str>) {
        let line =
            |label: &str, value: Option<String>| value.map(|value| format!("\n{label}: {value}")).unwrap_or_default();
        let (mut form, mut unaskable) = (form_of(Map::new()), None);
        let (summary, message) = match question {
            Question::Command(asked) => {
                let command = asked.command.as_deref().unwrap_or("(a command that is already running)");
                let access = asked.additional_permissions.as_ref().or(asked.network_approval_context.as_ref());
                let details = [
                    line("Directory", asked.cwd.clone()),
                    line(
                        "Access",
                        Some(access.map_or_else(|| "may go beyond the sandbox".to_owned(), describe_access)),
                    ),
                    line("Codex's reason", asked.reason.clone()),
                ];
                (
                    format!("command {command}"),
                    format!("Codex asks to run this command:\n\n{command}\n{}", details.concat()),
                )
            }
            Question::Patch(asked) => {
                let files = patches.get(&asked.item_id).map_or(&[][..], Vec::as_slice);
                unaskable = files.is_empty().then_some("Codex did not say which files");
                let names: Vec<_> = files.iter().map(describe_file).collect();
                let diff: String =
                    files.iter().map(|file| format!("\n--- {}\n{}", file.path.display(), file.diff)).collect();
                let diff = redactor.mask(&diff);
                let shown = head(&diff, SHOWN_DIFF_CHARS);
                let cut = if shown.len() < diff.len() { "\n[The rest of the diff is not shown.]" } else { "" };
                let reason = line("Codex's reason", asked.reason.clone());
                let message =
                    format!("Codex asks to change these files:\n\n{}\n{reason}\n{shown}{cut}", names.join("\n"));
                (format!("patch: {}", names.join(", ")), message)
            }
            Question::Permissions(asked) => {
                let (access, reason) =
                    (describe_access(&asked.permissions), line("Codex's reason", asked.reason.clone()));
                (
                    format!("permissions {access}"),
                    format!("Codex asks for more access until this turn ends: {access}{reason}"),
                )
            }
            Question::UserInput(asked) => {
                unaskable = asked
                    .questions
                    .iter()
                    .any(|question| question.is_secret)
                    .then_some("MCP forms may not ask for secrets");
                form = form_of(
                    asked.questions.iter().map(|question| (question.id.clone(), field_for(question))).collect(),
                );
                let questions: Vec<_> = asked.questions.iter().map(|question| question.question.as_str()).collect();
                (format!("question: {}", questions.join(" ")), format!("Codex asks:\n\n{}", questions.join("\n")))
            }
            Question::Elicitation(asked) => {
                unaskable = (asked.mode != "form").then_some("only forms are passed on");
                form = asked.requested_schema.clone().unwrap_or(form);
                let (server, text) = (&asked.server_name, asked.message.as_deref().unwrap_or_default());
                let arguments = line(
                    "Arguments",
                    asked.meta.as_ref().and_then(|meta| meta.get("tool_params")).map(Value::to_string),
                );
                (
                    format!("MCP server {server}: {text}"),
                    format!("About Codex's MCP server `{server}`:\n\n{text}{arguments}"),
                )
            }
        };
        let message = printable(&redactor.mask(&message.replace("\r\n", "\n"))).into_owned();
        let unaskable =
            unaskable.or((message.chars().count() > MAX_MESSAGE_CHARS).then_some("it is too long to show whole"));
        redactor.mask_json(&mut form);
        let summary = excerpt(&printable(&redactor.mask(&summary)), SUMMARY_CHARS);
        (Self { id: uuid::Uuid::new_v4().to_string(), summary, message, form, claimed: Arc::default() }, unaskable)
    }
}

fn form_of(fields: Map<String, Value>) -> Value {
    json!({"type": "object", "properties": fields})
}

fn field_for(question: &UserQuestion) -> Value {
    let labels: Vec<_> = question.options.iter().flatten().map(|option| option.label.as_str()).collect();
    match (labels.is_empty(), question.is_other) {
        (true, _) => json!({"type": "string", "title": question.question}),
        (false, true) => {
            json!({"type": "string", "title": question.question, "description": format!("For example: {}", labels.join("; "))})
        }
        (false, false) => json!({"type": "string", "title": question.question, "enum": labels}),
    }
}

fn describe_file(file: &PatchedFile) -> String {
    let moved = file.kind.move_path.as_ref().map(|to| format!(" and move it to {}", to.display())).unwrap_or_default();
    format!("{} {}{moved}", file.kind.r#type, file.path.display())
}

/// As JSON, so that a kind of access which we have never heard of is still shown.
fn describe_access(access: &Value) -> String {
    let granted = access.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    Value::from(Map::from_iter(granted.map(|(kind, value)| (kind.clone(), value.clone())))).to_string()
}
