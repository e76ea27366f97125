//! `config/`: mistakes in config.toml. Each finding says what Codex does about the mistake.

mod advice;
mod fatal;
mod filters;

pub use advice::{entry_advice, file_advice};
pub use fatal::fatal_mistakes;
pub use filters::filter_mistakes;

use crate::check::finding::{Finding, Rule, Severity};
use crate::codex::CodexError;

const SYNTAX: Rule = Rule::new("config/syntax", "A config file is not valid TOML");
const UNREADABLE: Rule = Rule::new("config/unreadable", "A config file is not UTF-8, or cannot be read");
const BACKSLASH: Rule =
    Rule::new("config/backslash", "A Windows path is in double quotes, where `\\` starts an escape");
const NO_TRANSPORT: Rule = Rule::new("config/no-transport", "An entry has neither `command` nor `url`");
const MIXED_TRANSPORT: Rule = Rule::new("config/mixed-transport", "An entry has keys of both stdio and HTTP");
const WRONG_TYPE: Rule = Rule::new("config/wrong-type", "A value has a type or a range that Codex refuses");
const REFUSED_KEY: Rule =
    Rule::new("config/refused-key", "A key that Codex refuses, such as `bearer_token` or `profile`");
const REFUSED: Rule = Rule::new("config/refused", "Codex cannot load its configuration, for another reason");
const MISPLACED: Rule =
    Rule::new("config/misplaced-table", "Servers are under a table that Codex ignores, such as `mcpServers`");
const UNKNOWN_KEY: Rule = Rule::new("config/unknown-key", "A key that Codex ignores");
const INVALID_NAME: Rule = Rule::new("config/invalid-name", "A server's name has characters that Codex refuses");
const NOT_LOCAL: Rule = Rule::new("config/not-local", "An entry needs a remote environment");
const UNEXPANDED: Rule = Rule::new("config/unexpanded", "`~` or `${VAR}` is passed on as literal text");
const UNSET_VARIABLE: Rule = Rule::new("config/unset-variable", "A variable in `env_vars` is not set");
const LITERAL_SECRET: Rule = Rule::new("config/literal-secret", "A credential is written in the file");
const UNPINNED: Rule = Rule::new("config/unpinned-package", "`npx` or `uvx` runs whatever version is newest");
const REMOVED_COMMAND: Rule =
    Rule::new("config/codex-mcp-server", "An entry runs `codex mcp-server`, which Codex has removed");
pub(super) const UNMATCHED_POLICY: Rule =
    Rule::new("config/unmatched-policy", "A guard's policy misspells a tool or an argument, so the line has no effect");
const UNMATCHED_FILTER: Rule =
    Rule::new("config/unmatched-filter", "A tool filter or a tool's settings name no tool of the server");
const ALL_HIDDEN: Rule = Rule::new("config/all-tools-hidden", "Filters or `omit_tools_from` leave the model no tool");
const UNTRUSTED: Rule =
    Rule::new("config/untrusted-project", "Codex skips a project's file, because the project is not trusted");
const FORBIDDEN: Rule = Rule::new("config/forbidden", "An administrator's requirements disable the server");
const NO_CODEX: Rule =
    Rule::new("config/codex-unavailable", "Codex could not be asked about plugins, requirements and models");

pub const RULES: &[Rule] = &[
    SYNTAX,
    UNREADABLE,
    BACKSLASH,
    NO_TRANSPORT,
    MIXED_TRANSPORT,
    WRONG_TYPE,
    REFUSED_KEY,
    REFUSED,
    MISPLACED,
    UNKNOWN_KEY,
    INVALID_NAME,
    NOT_LOCAL,
    UNEXPANDED,
    UNSET_VARIABLE,
    LITERAL_SECRET,
    UNPINNED,
    REMOVED_COMMAND,
    UNMATCHED_FILTER,
    UNMATCHED_POLICY,
    ALL_HIDDEN,
    UNTRUSTED,
    FORBIDDEN,
    NO_CODEX,
];

/// Whether a finding means that Codex does not even try to start its server.
pub fn prevents_start(finding: &Finding) -> bool {
    [INVALID_NAME.id, NOT_LOCAL.id].contains(&finding.rule)
}

/// Codex's own reason, for a mistake that we have no rule for. It may quote the file, which we leave out.
pub fn refused(stderr: &str) -> Finding {
    let is_quote = |line: &str| {
        line.split_once('|').is_some_and(|(gutter, _)| gutter.trim().bytes().all(|byte| byte.is_ascii_digit()))
    };
    let reason: Vec<_> = stderr.lines().filter(|line| !line.trim().is_empty() && !is_quote(line)).collect();
    let finding = REFUSED.finding(Severity::High, "Codex refuses to start: it cannot load its configuration");
    finding.evidence(reason.join("\n")).hint("correct the setting that Codex names")
}

pub fn codex_unavailable(error: &CodexError) -> Finding {
    let message =
        "Codex could not be asked, so plugins' servers and requirements are missing and the model's mode is a guess";
    NO_CODEX.finding(Severity::Low, message).hint(error.to_string())
}
