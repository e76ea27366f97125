//! `start/`: why a server does not start, does not answer, or answers too late.

mod evidence;
mod failure;
mod launch;
mod timing;

use self::evidence::with_stderr;
use self::failure::{failure, stray};
pub use self::timing::is_too_late;
use self::timing::lateness;
use super::http;
use super::place::about;
use crate::catalog::Catalog;
use crate::check::finding::{Finding, Severity, rules};
use crate::check::probe::Probe;
use crate::codex::config::{Config, Server};
use crate::text::Redactor;

rules! {
    NOT_FOUND = "start/not-found": "The program is not where Codex looks for it",
    ARGUMENTS = "start/arguments-in-command": "`command` holds a whole command line",
    NO_DIRECTORY = "start/missing-directory": "`cwd` does not exist",
    NOT_EXECUTABLE = "start/not-executable": "The program may not be run",
    SHEBANG = "start/shebang": "A script's `#!` line is missing, ends in CRLF, or names a missing interpreter",
    EXITED = "start/exited": "The server exits before it has listed its tools",
    NOT_FORWARDED = "start/variable-not-forwarded":
        "The server misses a variable that is set here and that Codex strips",
    RELATIVE_PATH = "start/relative-path": "An argument is a path that does not exist in the server's directory",
    STRAY = "start/stray-output": "The server prints something other than messages to stdout",
    FRAMING = "start/framing": "Messages are pretty-printed or framed with `Content-Length`",
    HANDSHAKE = "start/handshake": "The handshake is refused or malformed, or finds no common revision",
    TOOL_LIST = "start/bad-tool-list": "The tool list is refused, malformed, endless or too large",
    PARTIAL = "start/partial-list": "A saved reply is one page of a longer tool list",
    NO_TOOLS = "start/no-tools": "The server works and lists no tool",
    MUTE = "start/mute": "The server runs and never answers",
    TIMEOUT = "start/timeout": "The server answers, but after `startup_timeout_sec`",
    SLOW = "start/slow": "The server misses the second that Codex waits before its first request",
    REQUIRED = "start/required": "A server that is `required` fails, so Codex starts no session",
    DAEMON = "start/daemon-environment": "A background Codex may hold older values of the variables that servers need",
    GUARD = "start/guard": "The guard in front of the server cannot start, or its policy or lock is unusable",
    SANDBOX = "start/sandbox": "A guarded server fails inside the sandbox that its policy names",
}

pub fn review(server: &Server, probe: &Probe, config: &Config, redactor: &Redactor) -> Vec<Finding> {
    let seen = &probe.transcript;
    let mut findings = Vec::new();
    match &probe.outcome {
        Ok(catalog) => {
            findings.extend(lateness(server, probe, config));
            if let Some(finding) = no_tools(catalog) {
                findings.push(
                    with_stderr(finding, &seen.stderr, redactor)
                        .hint("many servers offer tools only once an argument or a credential is given"),
                );
            }
            if !seen.stray.is_empty() {
                let severity = if seen.lost_on_discovery.is_zero() { Severity::Low } else { Severity::Medium };
                findings.push(stray(
                    severity,
                    "the server prints text to stdout, which can spoil a message",
                    seen,
                    redactor,
                ));
            }
        }
        Err(fault) => findings.push(failure(server, fault, probe, config, redactor)),
    }
    if server.settings.required && (probe.outcome.is_err() || is_too_late(server, probe)) {
        let finding = REQUIRED.high("the server is `required`, so Codex starts no session while it fails");
        findings.push(about(server, "required", finding.hint("to work without it meanwhile, remove `required`")));
    }
    findings.extend(http::advice(server, probe));
    findings.into_iter().map(|finding| about(server, "", finding)).collect()
}

/// Whether a finding means that Codex starts no session.
pub fn stops_codex(finding: &Finding) -> bool {
    finding.rule == REQUIRED.id
}

/// A saved list that cannot stand for its server.
pub fn review_saved(catalog: &Catalog) -> Option<Finding> {
    let partial = || {
        let finding = PARTIAL.high("the reply has a `nextCursor`, so the server has more tools than were reviewed");
        finding.server(&catalog.name).hint("save the tools of every page in one list, without `nextCursor`")
    };
    catalog.is_partial.then(partial).or_else(|| no_tools(catalog))
}

/// `variables` are those that the servers take from Codex's environment.
pub fn daemon(variables: &[&str]) -> Finding {
    let names: Vec<_> = variables.iter().copied().chain(["PATH"]).collect();
    let message = format!(
        "a Codex daemon is running, and gives servers the environment that it was started with ({})",
        names.join(", ")
    );
    DAEMON
        .finding(if variables.is_empty() { Severity::Low } else { Severity::Medium }, message)
        .hint("after changing a variable, run `codex app-server daemon restart`; this check used your shell's values")
}

fn no_tools(catalog: &Catalog) -> Option<Finding> {
    let has_resources = catalog.capabilities.as_ref().is_some_and(|offer| offer.get("resources").is_some());
    let severity = if has_resources { Severity::Medium } else { Severity::High };
    catalog
        .tools
        .is_empty()
        .then(|| NO_TOOLS.finding(severity, "the server works, but lists no tools").server(&catalog.name))
}
