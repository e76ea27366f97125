//! `config/`: mistakes in config.toml. Each finding says what Codex does about the mistake.

mod advice;
mod fatal;
mod filters;

pub use advice::{entry_advice, file_advice};
pub use fatal::fatal_mistakes;
pub use filters::filter_mistakes;

use crate::check::finding::{Finding, Severity, rules};
use crate::codex::CodexError;

rules! {
    SYNTAX = "config/syntax": "A config file is not valid TOML",
    UNREADABLE = "config/unreadable": "A config file is not UTF-8, or cannot be read",
    BACKSLASH = "config/backslash": "A Windows path is in double quotes, where `\\` starts an escape",
    NO_TRANSPORT = "config/no-transport": "An entry has neither `command` nor `url`",
    MIXED_TRANSPORT = "config/mixed-transport": "An entry has keys of both stdio and HTTP",
    WRONG_TYPE = "config/wrong-type": "A value has a type or a range that Codex refuses",
    REFUSED_KEY = "config/refused-key": "A key that Codex refuses, such as `bearer_token` or `profile`",
    REFUSED = "config/refused": "Codex cannot load its configuration, for another reason",
    MISPLACED = "config/misplaced-table": "Servers are under a table that Codex ignores, such as `mcpServers`",
    UNKNOWN_KEY = "config/unknown-key": "A key that Codex ignores",
    INVALID_NAME = "config/invalid-name": "A server's name has characters that Codex refuses",
    NOT_LOCAL = "config/not-local": "An entry needs a remote environment",
    UNEXPANDED = "config/unexpanded": "`~` or `${VAR}` is passed on as literal text",
    UNSET_VARIABLE = "config/unset-variable": "A variable in `env_vars` is not set",
    LITERAL_SECRET = "config/literal-secret": "A credential is written in the file",
    UNPINNED = "config/unpinned-package": "`npx` or `uvx` runs whatever version is newest",
    REMOVED_COMMAND = "config/codex-mcp-server": "An entry runs `codex mcp-server`, which Codex has removed",
    UNMATCHED_FILTER = "config/unmatched-filter": "A tool filter or a tool's settings name no tool of the server",
    UNMATCHED_POLICY = "config/unmatched-policy":
        "A guard's policy misspells a tool or an argument, so the line has no effect",
    BYPASSED = "config/guard-bypassed": "A higher layer replaces the command of a wrapped server, and so its guard",
    ALL_HIDDEN = "config/all-tools-hidden": "Filters or `omit_tools_from` leave the model no tool",
    UNTRUSTED = "config/untrusted-project": "Codex skips a project's file, because the project is not trusted",
    FORBIDDEN = "config/forbidden": "An administrator's requirements disable the server",
    NO_CODEX = "config/codex-unavailable": "Codex is missing, too old or failing, and could not be asked about plugins",
}

/// Whether a finding means that Codex does not even try to start its server.
pub fn prevents_start(finding: &Finding) -> bool {
    [INVALID_NAME.id, NOT_LOCAL.id].contains(&finding.rule)
}

/// Whether a finding means that an installed Codex could not list its servers, so that some may be missing.
pub fn hides_servers(finding: &Finding) -> bool {
    finding.server.is_none() && finding.rule.starts_with("config/") && finding.severity >= Severity::Medium
}

/// Codex's own reason, for a mistake that we have no rule for. It may quote the file, which we leave out.
pub fn refused(stderr: &str) -> Finding {
    let is_quote = |line: &str| {
        line.split_once('|').is_some_and(|(gutter, _)| gutter.trim().bytes().all(|byte| byte.is_ascii_digit()))
    };
    let reason: Vec<_> = stderr.lines().filter(|line| !line.trim().is_empty() && !is_quote(line)).collect();
    let finding = REFUSED.high("Codex refuses to start: it cannot load its configuration");
    finding.evidence(reason.join("\n")).hint("correct the setting that Codex names")
}

pub fn codex_unavailable(error: &CodexError) -> Finding {
    let message =
        "Codex could not be asked, so plugins' servers and requirements are missing and the model's mode is a guess";
    // Where none is installed, the files are all there is to check. One that fails is a fault of its own.
    let severity = if matches!(error, CodexError::Missing(_)) { Severity::Low } else { Severity::Medium };
    NO_CODEX.finding(severity, message).hint(error.to_string())
}
