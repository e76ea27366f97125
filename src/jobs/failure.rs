//! Why a job did not complete, whose layer that was, and what to do about it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{RESULT_LIFETIME, Status};
use crate::codex::CodexError;
use crate::codex::wire::TurnError;
use crate::store::StoreError;
use crate::text::excerpt;

const LOGIN_HINT: &str = "Run `codex login`, or set CODEX_API_KEY for this server.";
const SANDBOX_HINT: &str = "On Linux it needs user namespaces, which many containers forbid; `codex sandbox -- true` \
    shows the cause. Nothing was run without it. Where the container is the sandbox, the operator can pass \
    `--max-sandbox danger-full-access --sandbox danger-full-access`.";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: Kind,
    pub layer: Layer,
    /// Whether the same call, unchanged, may work later.
    pub retryable: bool,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    Request,
    Link,
    Codex,
    Model,
    Sandbox,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    InvalidArgument,
    NotAllowed,
    NotFound,
    TooLarge,
    Conflict,
    Cancelled,
    Timeout,
    Busy,
    ServerStopped,
    Storage,
    Git,
    Internal,
    CodexMissing,
    CodexUnsupported,
    CodexCrashed,
    CodexError,
    Config,
    NotLoggedIn,
    Unauthorized,
    Quota,
    RateLimited,
    Unreachable,
    ContextFull,
    ModelError,
    InvalidAnswer,
    SandboxUnavailable,
}

impl Failure {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        use Kind::*;
        let (layer, retryable) = match kind {
            InvalidArgument | NotAllowed | NotFound | TooLarge | Conflict | Cancelled => (Layer::Request, false),
            Timeout | Busy | ServerStopped => (Layer::Link, true),
            Storage | Git | Internal => (Layer::Link, false),
            CodexCrashed => (Layer::Codex, true),
            CodexMissing | CodexUnsupported | CodexError | Config | NotLoggedIn => (Layer::Codex, false),
            RateLimited | Unreachable | InvalidAnswer => (Layer::Model, true),
            Unauthorized | Quota | ContextFull | ModelError => (Layer::Model, false),
            SandboxUnavailable => (Layer::Sandbox, false),
        };
        Self { kind, layer, retryable, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Kind::InvalidArgument, message)
    }

    pub(super) fn not_logged_in() -> Self {
        Self::new(Kind::NotLoggedIn, format!("Codex is not logged in. {LOGIN_HINT}"))
    }

    pub(super) fn no_sandbox(evidence: &str) -> Self {
        if evidence.contains("Can't create file at") {
            // Such as a database's log, which another Codex removes as it exits.
            let message =
                format!("A denied file vanished while Codex's sandbox was starting ({evidence}). Call again.");
            return Self { retryable: true, ..Self::new(Kind::SandboxUnavailable, message) };
        }
        Self::new(
            Kind::SandboxUnavailable,
            format!("Codex's sandbox cannot start ({}). {SANDBOX_HINT}", evidence.trim()),
        )
    }

    pub(super) fn unknown_thread(id: &str) -> Self {
        let advice = "Use the `threadId` of an earlier result, or start a new thread with `codex`.";
        Self::new(Kind::NotFound, format!("Session not found for thread_id: {id}. {advice}"))
    }

    pub(super) fn unknown_job(id: &str) -> Self {
        let (id, days) = (excerpt(id, 80), RESULT_LIFETIME.as_secs() / (24 * 60 * 60));
        let advice =
            format!("Use the `jobId` of an earlier result or of `listSessions`; results are kept for {days} days.");
        Self::new(Kind::NotFound, format!("There is no job `{id}`. {advice}"))
    }

    pub(super) fn lost_thread(id: &str) -> Self {
        let message = format!(
            "Session not found for thread_id: {id}. Codex has no history of it: it stopped before storing the first \
             prompt, or the history was deleted. Start a new thread with `codex`, adding `resetSession` for a named one."
        );
        Self::new(Kind::NotFound, message)
    }

    pub(super) fn server_stopped() -> Self {
        Self::new(Kind::ServerStopped, "The server stopped before the job ended. A reply continues its thread.")
    }

    /// Whether the sandbox lost a race, before anything was done, so that trying again at once is safe.
    pub(super) fn is_sandbox_race(&self) -> bool {
        self.kind == Kind::SandboxUnavailable && self.retryable
    }

    pub(super) fn status(&self) -> Status {
        match self.kind {
            Kind::Timeout => Status::TimedOut,
            Kind::Cancelled | Kind::ServerStopped => Status::Interrupted,
            _ => Status::Failed,
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::new(Kind::Storage, error.to_string())
    }
}

impl From<CodexError> for Failure {
    fn from(error: CodexError) -> Self {
        let advised = |kind, advice: &str| Self::new(kind, format!("{error}\n{advice}"));
        match &error {
            CodexError::Missing(_) | CodexError::Unstartable(_) => Self::new(Kind::CodexMissing, error.to_string()),
            CodexError::TooOld(_) | CodexError::Undecodable { .. } => {
                Self::new(Kind::CodexUnsupported, error.to_string())
            }
            _ if error.is_about_its_home() => {
                advised(Kind::CodexCrashed, "Make Codex's home writable, with free space, and call again.")
            }
            CodexError::Exited { .. } | CodexError::Silent { .. } => {
                advised(Kind::CodexCrashed, "The next call starts Codex again, and a reply continues the thread.")
            }
            CodexError::Refused { error: refusal, .. } if error.says("sandbox helper failed") => {
                Self::no_sandbox(&refusal.message)
            }
            CodexError::Refused { .. } if error.says("required MCP server") => {
                advised(Kind::Config, "`codex-link check` shows why that server does not start.")
            }
            CodexError::Refused { method, .. } if *method == "config/read" || error.says("config") => {
                advised(Kind::Config, "Correct Codex's config.toml, or the `config` argument, and call again.")
            }
            CodexError::Refused { .. } => Self::new(Kind::CodexError, error.to_string()),
        }
    }
}

impl From<TurnError> for Failure {
    fn from(error: TurnError) -> Self {
        let (name, status) = match &error.codex_error_info {
            Some(Value::Object(info)) => {
                info.iter().next().map_or(("", None), |(name, detail)| (name, detail["httpStatusCode"].as_u64()))
            }
            info => (info.as_ref().and_then(Value::as_str).unwrap_or_default(), None),
        };
        // Older versions give the status only in words.
        let status = status.or_else(|| error.message.split_once("status ")?.1.get(..3)?.parse().ok());
        let (kind, advice) = match (name, status) {
            _ if name == "sandboxError" || error.message.contains("sandbox helper failed") => {
                return Self::no_sandbox(&error.message);
            }
            _ if name == "usageLimitExceeded" || name.ends_with("SpendLimitExceeded") => (
                Kind::Quota,
                "Wait for the quota to reset or name another `model`. The operator can set CODEX_FALLBACK_MODEL.",
            ),
            ("rateLimitExceeded", _) | (_, Some(429)) => (Kind::RateLimited, "Wait a little, then call again."),
            ("unauthorized", _) | (_, Some(401 | 403)) => (Kind::Unauthorized, LOGIN_HINT),
            ("modelNotFound", _) | (_, Some(404)) => (Kind::ModelError, "Name another `model`; `ping` lists them."),
            ("contextWindowExceeded", _) => (Kind::ContextFull, "Send less, or start a new thread."),
            ("internalServerError" | "serverOverloaded" | "flexUnavailable" | "policyCapacityUnavailable", _)
            | (_, Some(500..)) => (Kind::Unreachable, "The model provider is in trouble; call again later."),
            _ if name.contains("Connection")
                || name.contains("Stream")
                || error.message.starts_with("stream disconnected") =>
            {
                (
                    Kind::Unreachable,
                    "The model could not be reached. Check the network, the proxy and the provider's `base_url`.",
                )
            }
            _ if error.message.contains("Missing environment variable") => {
                (Kind::NotLoggedIn, "Set it in this server's environment.")
            }
            _ => (Kind::ModelError, ""),
        };
        let details = error.additional_details.filter(|details| !error.message.contains(details)).unwrap_or_default();
        let lines = [error.message.as_str(), &details, advice];
        Self::new(kind, lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn model_errors_are_told_apart() {
        for (info, message, kind) in [
            (json!("usageLimitExceeded"), "You've hit your usage limit.", Kind::Quota),
            (json!({"responseTooManyFailedAttempts": {"httpStatusCode": 429}}), "", Kind::RateLimited),
            (json!({"httpConnectionFailed": {"httpStatusCode": 401}}), "", Kind::Unauthorized),
            (json!("other"), "unexpected status 401 Unauthorized", Kind::Unauthorized),
            (json!({"httpConnectionFailed": {"httpStatusCode": null}}), "", Kind::Unreachable),
            (json!("other"), "stream disconnected before completion", Kind::Unreachable),
            (json!("contextWindowExceeded"), "", Kind::ContextFull),
            (json!("somethingNew"), "no", Kind::ModelError),
        ] {
            let error = TurnError { message: message.into(), codex_error_info: Some(info), additional_details: None };
            assert_eq!(Failure::from(error).kind, kind, "{message}");
        }
    }
}
