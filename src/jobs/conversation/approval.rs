//! Puts a question from Codex into words and a form for a person.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Map, Value, json};

use crate::codex::wire::{
    CommandApproval, ElicitationRequest, PatchApproval, PatchedFile, PermissionsApproval, Question, UserQuestion,
};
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
        let Wording { summary, message, form, unaskable } = match question {
            Question::Command(asked) => command(asked, redactor),
            Question::Patch(asked) => patch(asked, patches.get(&asked.item_id).map_or(&[], Vec::as_slice), redactor),
            Question::Permissions(asked) => permissions(asked),
            Question::UserInput(asked) => user_input(&asked.questions),
            Question::Elicitation(asked) => elicitation(asked),
        };
        let message = printable(&redactor.mask(&message.replace("\r\n", "\n"))).into_owned();
        let unaskable =
            unaskable.or((message.chars().count() > MAX_MESSAGE_CHARS).then_some("it is too long to show whole"));
        let mut form = form.unwrap_or_else(|| form_of(Map::new()));
        redactor.mask_json(&mut form);
        let summary = excerpt(&printable(&redactor.mask(&summary)), SUMMARY_CHARS);
        (Self { id: uuid::Uuid::new_v4().to_string(), summary, message, form, claimed: Arc::default() }, unaskable)
    }
}

/// Not masked yet.
#[derive(Default)]
struct Wording {
    summary: String,
    message: String,
    form: Option<Value>,
    unaskable: Option<&'static str>,
}

fn command(asked: &CommandApproval, redactor: &Redactor) -> Wording {
    let command = asked.command.as_deref().unwrap_or("(a command that is already running)");
    let action = match asked.kind.as_deref() {
        Some("writeStdin") => "send input to a command that is running",
        _ => "run this command",
    };
    let access = asked.additional_permissions.as_ref().or(asked.network_approval_context.as_ref());
    let access = access.map_or_else(|| "may go beyond the sandbox".to_owned(), describe_access);
    let (directory, reason) = (line("Directory", &asked.cwd), line("Codex's reason", &asked.reason));
    // What looks like a private key is masked over many words, and each could be a command, a file or a redirection.
    let hides_words = redactor.mask(command).split_whitespace().count() < command.split_whitespace().count();
    Wording {
        summary: format!("command {command}"),
        message: format!("Codex asks to {action}:\n\n{command}\n{directory}\nAccess: {access}{reason}"),
        unaskable: hides_words.then_some("masking a secret would hide whole words of it"),
        form: None,
    }
}

fn patch(asked: &PatchApproval, files: &[PatchedFile], redactor: &Redactor) -> Wording {
    let names: Vec<_> = files.iter().map(describe_file).collect();
    let diff: String = files.iter().map(|file| format!("\n--- {}\n{}", file.path.display(), file.diff)).collect();
    let diff = redactor.mask(&diff);
    let shown = head(&diff, SHOWN_DIFF_CHARS);
    let cut = if shown.len() < diff.len() { "\n[The rest of the diff is not shown.]" } else { "" };
    let lasting = line("It also asks to write anything, for the rest of the thread, in", &asked.grant_root);
    let reason = line("Codex's reason", &asked.reason);
    Wording {
        summary: format!("patch: {}", names.join(", ")),
        message: format!("Codex asks to change these files:\n\n{}\n{lasting}{reason}\n{shown}{cut}", names.join("\n")),
        unaskable: files.is_empty().then_some("Codex did not say which files"),
        form: None,
    }
}

fn permissions(asked: &PermissionsApproval) -> Wording {
    let (access, reason) = (describe_access(&asked.permissions), line("Codex's reason", &asked.reason));
    Wording {
        summary: format!("permissions {access}"),
        message: format!("Codex asks for more access until this turn ends: {access}{reason}"),
        ..Wording::default()
    }
}

fn user_input(questions: &[UserQuestion]) -> Wording {
    let texts: Vec<_> = questions.iter().map(|question| question.question.as_str()).collect();
    Wording {
        summary: format!("question: {}", texts.join(" ")),
        message: format!("Codex asks:\n\n{}", texts.join("\n")),
        form: Some(form_of(questions.iter().map(|question| (question.id.clone(), field_for(question))).collect())),
        unaskable: questions.iter().any(|question| question.is_secret).then_some("MCP forms may not ask for secrets"),
    }
}

fn elicitation(asked: &ElicitationRequest) -> Wording {
    let (server, text) = (&asked.server_name, asked.message.as_deref().unwrap_or_default());
    let arguments = line("Arguments", &asked.meta.as_ref().and_then(|meta| meta.get("tool_params")));
    Wording {
        summary: format!("MCP server {server}: {text}"),
        message: format!("About Codex's MCP server `{server}`:\n\n{text}{arguments}"),
        form: asked.requested_schema.clone(),
        unaskable: (asked.mode != "form").then_some("only forms are passed on"),
    }
}

fn line(label: &str, value: &Option<impl Display>) -> String {
    value.as_ref().map_or_default(|value| format!("\n{label}: {value}"))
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
    let moved = file.kind.move_path.as_ref().map_or_default(|to| format!(" and move it to {}", to.display()));
    format!("{} {}{moved}", file.kind.r#type, file.path.display())
}

/// As JSON, so that a kind of access which we have never heard of is still shown.
fn describe_access(access: &Value) -> String {
    let granted = access.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    Value::from(Map::from_iter(granted.map(|(kind, value)| (kind.clone(), value.clone())))).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(method: &str, params: Value) -> (String, Option<&'static str>) {
        let params = serde_json::value::to_raw_value(&params).unwrap();
        let question = Question::decode(&format!("item/{method}/requestApproval"), &params).unwrap();
        let file = json!({"path": "/p/a", "kind": {"type": "add"}, "diff": "x".repeat(2 * SHOWN_DIFF_CHARS)});
        let patches = HashMap::from([("known".to_owned(), vec![serde_json::from_value(file).unwrap()])]);
        let (approval, unaskable) = Approval::describe(&question, &patches, &Redactor::new(["unused-secret"]));
        (approval.message, unaskable)
    }

    #[test]
    fn the_person_is_told_all_that_a_yes_allows() {
        for (method, params, words) in [
            ("commandExecution", json!({"command": "ls"}), "run this command"),
            ("commandExecution", json!({"command": "ls", "kind": "writeStdin"}), "send input"),
            ("fileChange", json!({"itemId": "known", "grantRoot": "/p"}), "rest of the thread, in: /p"),
            ("fileChange", json!({"itemId": "known"}), "The rest of the diff is not shown"),
        ] {
            let (message, unaskable) = describe(method, params);
            assert!(message.contains(words) && unaskable.is_none(), "{words}");
        }
    }

    #[test]
    fn what_cannot_be_shown_whole_is_not_asked() {
        for (method, params) in [
            ("commandExecution", json!({"command": "x".repeat(MAX_MESSAGE_CHARS)})),
            ("commandExecution", json!({"command": "echo -----BEGIN PRIVATE KEY-----\n/tmp/some/hidden/program"})),
            ("commandExecution", json!({"command": "echo '-----BEGIN PRIVATE KEY-----' > /some/hidden/Makefile"})),
            ("fileChange", json!({"itemId": "unknown"})),
        ] {
            assert!(describe(method, params).1.is_some());
        }
    }
}
