//! `codex` and `codex-reply`, which take every argument that `codex mcp-server` took.

use std::num::NonZeroU64;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::arguments::{milliseconds, model_choice, not_blank, short_name, with_word_limit};
use super::{Call, Effect, Outcome, Tool};
use crate::codex::wire::ApprovalPolicy;
use crate::jobs::limits::{Sandbox, Table, nest};
use crate::jobs::{Failure, JobRequest, Settings, ThreadChoice};

/// Give a task to Codex, a coding agent that reads files and runs commands in a directory, and edits them if the sandbox
/// allows. Returns its answer, a threadId for codex-reply, and any changes.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Codex {
    /// The whole task. Codex sees nothing else of your conversation.
    prompt: String,
    /// Working directory. Default: the server's.
    cwd: Option<PathBuf>,
    /// Default read-only. workspace-write can edit cwd; full-auto is that with no approvals.
    sandbox: Option<SandboxArgument>,
    /// When Codex asks the user. Default: on-request if the client can ask, else never.
    #[serde(rename = "approval-policy")]
    approval_policy: Option<ApprovalArgument>,
    /// Default: the user's Codex config.
    model: Option<String>,
    /// Such as low, medium, high or xhigh.
    reasoning_effort: Option<String>,
    /// Up to 20 text or image files in cwd to attach. path:10-20 picks lines.
    #[serde(default)]
    files: Vec<String>,
    /// Return a jobId at once, for wait.
    #[serde(default)]
    background: bool,
    /// Write in a private git worktree, for parallel work. apply brings the changes back.
    #[serde(default)]
    isolate: bool,
    /// A name for the thread. The same name continues it.
    session_id: Option<String>,
    /// Start sessionId afresh.
    #[serde(default)]
    reset_session: bool,
    /// Milliseconds until the turn is stopped. Default one hour.
    timeout: Option<NonZeroU64>,
    /// Ask for at most this many words.
    max_response_length: Option<NonZeroU64>,
    /// Codex config.toml overrides that tune the model or narrow access.
    #[serde(default)]
    config: Table,
    /// Replaces Codex's system prompt.
    #[serde(rename = "base-instructions")]
    base_instructions: Option<String>,
    /// Added as a developer message.
    #[serde(rename = "developer-instructions")]
    developer_instructions: Option<String>,
    /// Prompt for compacting the history.
    #[serde(rename = "compact-prompt")]
    compact_prompt: Option<String>,
}

/// Continue a Codex thread, with its history and settings. Works after restarts, and for threads from the Codex CLI.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Reply {
    /// The next message.
    prompt: String,
    /// From an earlier result. Required.
    thread_id: Option<String>,
    /// Older name for threadId.
    #[expect(dead_code, reason = "it is listed for clients that know only this name, and arrives as `thread_id`")]
    conversation_id: Option<String>,
    /// Changes the thread's sandbox from this turn on.
    sandbox: Option<SandboxArgument>,
    /// Default: the thread's.
    model: Option<String>,
    /// Default: the thread's.
    reasoning_effort: Option<String>,
    /// Files to attach, as for codex.
    #[serde(default)]
    files: Vec<String>,
    /// Return a jobId at once, for wait.
    #[serde(default)]
    background: bool,
    /// Continue in a copy, and leave this thread as it is.
    #[serde(default)]
    fork: bool,
    /// Milliseconds until the turn is stopped.
    timeout: Option<NonZeroU64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum SandboxArgument {
    ReadOnly,
    WorkspaceWrite,
    DangerFullAccess,
    FullAuto,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum ApprovalArgument {
    Untrusted,
    OnRequest,
    Never,
}

impl Tool for Codex {
    const NAME: &'static str = "codex";
    const TITLE: &'static str = "Codex";
    const EFFECT: Effect = Effect::Acts;

    async fn run(self, call: Call<'_>) -> Result<Outcome, Failure> {
        // These keys are arguments under another name, and get the same checks. The arguments win.
        let mut config = nest(self.config);
        let sandbox = self.sandbox.or(take(&mut config, "sandbox_mode")?);
        let approval = self.approval_policy.or(take(&mut config, "approval_policy")?);
        let model = self.model.or(take(&mut config, "model")?);
        let effort = self.reasoning_effort.or(take(&mut config, "model_reasoning_effort")?);
        config.extend(self.compact_prompt.map(|prompt| ("compact_prompt".to_owned(), prompt.into())));

        let (sandbox, approval_policy) = access(sandbox, approval)?;
        if self.isolate && sandbox.is_some_and(|sandbox| sandbox != Sandbox::WorkspaceWrite) {
            return Err(Failure::invalid("`isolate` means the `workspace-write` sandbox. Leave `sandbox` out."));
        }
        let settings = Settings {
            cwd: self.cwd,
            sandbox: sandbox.or(self.isolate.then_some(Sandbox::WorkspaceWrite)),
            approval_policy,
            base_instructions: self.base_instructions,
            developer_instructions: self.developer_instructions,
            config,
            ..model_choice(model, effort)?
        };
        let named = |name| ThreadChoice::Named { name, reset: self.reset_session };
        let request = JobRequest {
            prompt: with_word_limit(self.prompt, self.max_response_length),
            files: self.files,
            thread: short_name("sessionId", self.session_id)?.map_or(ThreadChoice::New, named),
            settings,
            isolate: self.isolate,
            timeout: milliseconds(self.timeout),
            ..JobRequest::default()
        };
        call.start(request, self.background).await
    }
}

impl Tool for Reply {
    const NAME: &'static str = "codex-reply";
    const TITLE: &'static str = "Codex Reply";
    const EFFECT: Effect = Effect::Acts;

    async fn run(self, call: Call<'_>) -> Result<Outcome, Failure> {
        let missing = || Failure::invalid("`codex-reply` needs the argument `threadId`, from an earlier result.");
        let thread_id = not_blank("threadId", self.thread_id.ok_or_else(missing)?)?;
        let (sandbox, approval_policy) = access(self.sandbox, None)?;
        let request = JobRequest {
            prompt: self.prompt,
            files: self.files,
            thread: if self.fork { ThreadChoice::Fork(thread_id) } else { ThreadChoice::Continue(thread_id) },
            settings: Settings { sandbox, approval_policy, ..model_choice(self.model, self.reasoning_effort)? },
            timeout: milliseconds(self.timeout),
            ..JobRequest::default()
        };
        call.start(request, self.background).await
    }
}

fn take<T: DeserializeOwned>(config: &mut Table, key: &str) -> Result<Option<T>, Failure> {
    let decode = |value| {
        serde_json::from_value(value)
            .map_err(|error| Failure::invalid(format!("`config.{key}` is not valid: {error}.")))
    };
    config.remove(key).map(decode).transpose()
}

fn access(
    sandbox: Option<SandboxArgument>,
    approval: Option<ApprovalArgument>,
) -> Result<(Option<Sandbox>, Option<ApprovalPolicy>), Failure> {
    let is_full_auto = sandbox == Some(SandboxArgument::FullAuto);
    if is_full_auto && approval.is_some_and(|approval| approval != ApprovalArgument::Never) {
        return Err(Failure::invalid(
            "The `sandbox` `full-auto` means the `approval-policy` `never`. Use `workspace-write` instead.",
        ));
    }
    let sandbox = sandbox.map(|sandbox| match sandbox {
        SandboxArgument::ReadOnly => Sandbox::ReadOnly,
        SandboxArgument::WorkspaceWrite | SandboxArgument::FullAuto => Sandbox::WorkspaceWrite,
        SandboxArgument::DangerFullAccess => Sandbox::DangerFullAccess,
    });
    let approval = approval.map(|approval| match approval {
        ApprovalArgument::Untrusted => ApprovalPolicy::Untrusted,
        ApprovalArgument::OnRequest => ApprovalPolicy::OnRequest,
        ApprovalArgument::Never => ApprovalPolicy::Never,
    });
    Ok((sandbox, approval.or(is_full_auto.then_some(ApprovalPolicy::Never))))
}
