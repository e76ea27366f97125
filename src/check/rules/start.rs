//! `start/`: why a server does not start, does not answer, or answers too late.

use std::path::Path;
use std::time::Duration;

use super::http;
use super::place::{about, at_pair, at_value, command_lines, toml_array, toml_path, toml_string, with_home, written};
use crate::catalog::Catalog;
use crate::check::finding::{Finding, Rule, Severity};
use crate::check::probe::{Fault, Launch, Probe, Transcript, Unstartable};
use crate::codex::config::{Config, Server};
use crate::text::{Redactor, head};
use crate::upstream::SessionError;

const NOT_FOUND: Rule = Rule::new("start/not-found", "The program is not where Codex looks for it");
const ARGUMENTS: Rule = Rule::new("start/arguments-in-command", "`command` holds a whole command line");
const NO_DIRECTORY: Rule = Rule::new("start/missing-directory", "`cwd` does not exist");
const NOT_EXECUTABLE: Rule = Rule::new("start/not-executable", "The program may not be run");
const SHEBANG: Rule =
    Rule::new("start/shebang", "A script's `#!` line is missing, ends in CRLF, or names a missing interpreter");
const EXITED: Rule = Rule::new("start/exited", "The server exits before it has listed its tools");
const NOT_FORWARDED: Rule =
    Rule::new("start/variable-not-forwarded", "The server misses a variable that is set here and that Codex strips");
const RELATIVE_PATH: Rule =
    Rule::new("start/relative-path", "An argument is a path that does not exist in the server's directory");
const STRAY: Rule = Rule::new("start/stray-output", "The server prints something other than messages to stdout");
const FRAMING: Rule = Rule::new("start/framing", "Messages are pretty-printed or framed with `Content-Length`");
const HANDSHAKE: Rule = Rule::new("start/handshake", "The server refuses `initialize`, or its answer is malformed");
const TOOL_LIST: Rule = Rule::new("start/bad-tool-list", "The tool list is refused, malformed, endless or too large");
const NO_TOOLS: Rule = Rule::new("start/no-tools", "The server works and lists no tool");
const MUTE: Rule = Rule::new("start/mute", "The server runs and never answers");
const TIMEOUT: Rule = Rule::new("start/timeout", "The server answers, but after `startup_timeout_sec`");
pub(super) const SLOW: Rule =
    Rule::new("start/slow", "The server misses the second that Codex waits before its first request");
const DAEMON: Rule = Rule::new(
    "start/daemon-environment",
    "A background Codex may hold older values of the variables that servers need",
);
pub(super) const GUARD: Rule =
    Rule::new("start/guard", "The guard in front of the server cannot start, or its policy or lock is unusable");
pub(super) const SANDBOX: Rule =
    Rule::new("start/sandbox", "A guarded server fails inside the sandbox that its policy names");

pub const RULES: &[Rule] = &[
    NOT_FOUND,
    ARGUMENTS,
    NO_DIRECTORY,
    NOT_EXECUTABLE,
    SHEBANG,
    EXITED,
    NOT_FORWARDED,
    RELATIVE_PATH,
    STRAY,
    FRAMING,
    HANDSHAKE,
    TOOL_LIST,
    NO_TOOLS,
    MUTE,
    TIMEOUT,
    SLOW,
    DAEMON,
    GUARD,
    SANDBOX,
];

/// How long Codex holds its first request back for servers that are not `required`.
const DEFAULT_GRACE_MS: u64 = 1000;
const EVIDENCE_LINES: usize = 12;
const EVIDENCE_LINE_CHARS: usize = 240;

/// Whether the server answered, but only after Codex would have given up.
pub fn is_too_late(server: &Server, probe: &Probe) -> bool {
    probe.outcome.is_ok() && probe.transcript.slowest_answer > server.settings.startup_timeout()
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
    findings.extend(http::advice(server, probe));
    findings.into_iter().map(|finding| about(server, "", finding)).collect()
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

pub fn no_tools(catalog: &Catalog) -> Option<Finding> {
    let has_resources = catalog.capabilities.as_ref().is_some_and(|offer| offer.get("resources").is_some());
    let severity = if has_resources { Severity::Medium } else { Severity::High };
    catalog
        .tools
        .is_empty()
        .then(|| NO_TOOLS.finding(severity, "the server works, but lists no tools").server(&catalog.name))
}

fn failure(server: &Server, fault: &Fault, probe: &Probe, config: &Config, redactor: &Redactor) -> Finding {
    let (seen, launch) = (&probe.transcript, Launch::new(&server.settings, &config.cwd));
    let (finding, stderr) = match fault {
        Fault::Unstartable(why) => return unstartable(server, why, &launch),
        Fault::Http(fault) => return with_stderr(http::unsent(server, fault), &seen.stderr, redactor),
        Fault::Login(fault) => return http::login(server, fault, redactor),
        Fault::Failed(_, SessionError::Http(error)) => return http::failed(server, error, redactor),
        Fault::Spoiled => return spoiled(seen, redactor),
        Fault::Mute(method) => (mute(server, method, probe, redactor), &seen.stderr),
        Fault::Failed(method, SessionError::Closed(exit)) => {
            let finding = EXITED.finding(Severity::High, format!("the server {exit} before it answered `{method}`"));
            let hint = match (exit.status.is_some_and(|status| status.success()), exit.stderr.is_empty()) {
                (true, _) => {
                    "it must keep running and speak MCP on stdin and stdout: look for a missing subcommand or `--stdio` flag, or `-i` for docker"
                }
                (false, true) => {
                    "it wrote nothing to stderr; run the command by hand, with only the variables that Codex passes on"
                }
                (false, false) => "Codex never shows this output, which should name the cause",
            };
            let finding = finding.hint(hint);
            let printed = exit.stderr.is_empty() && !seen.stray.is_empty();
            (if printed { finding.evidence(quote("stdout", &seen.stray, redactor)) } else { finding }, &exit.stderr)
        }
        Fault::Failed(method, error) => {
            let (rule, hint) = match *method {
                "tools/list" => {
                    (TOOL_LIST, "Codex drops the whole server over this; update the server, or tell its author")
                }
                _ => (
                    HANDSHAKE,
                    "Codex needs `protocolVersion`, `capabilities`, and `serverInfo` with `name` and `version`",
                ),
            };
            let finding = rule.finding(
                Severity::High,
                format!("`{method}` failed: {}", head(&redactor.mask(&error.to_string()), 600)),
            );
            (
                finding.hint(if matches!(error, SessionError::Refused(_)) {
                    "the server's own words should name the cause"
                } else {
                    hint
                }),
                &seen.stderr,
            )
        }
    };
    let finding = with_stderr(finding, stderr, redactor);
    if server.settings.is_http() {
        return finding;
    }
    let said = format!("{stderr}\n{}\n{}", seen.stray, finding.message);
    not_forwarded(server, &finding, &said, &launch)
        .or_else(|| relative_path(server, &finding, &launch))
        .unwrap_or(finding)
}

fn unstartable(server: &Server, why: &Unstartable, launch: &Launch) -> Finding {
    let high = |rule: Rule, message: String| rule.finding(Severity::High, message);
    let command = server.settings.command.as_deref().unwrap_or_default();
    let finding = match why {
        Unstartable::MissingDirectory(path) => {
            let finding = high(NO_DIRECTORY, format!("the directory `{}` does not exist", path.display()));
            let cwd = server.settings.cwd.as_deref().unwrap_or_default();
            return about(
                server,
                "cwd",
                unexpanded(finding.hint("correct `cwd`; a relative one starts wherever Codex is started"), cwd),
            );
        }
        Unstartable::ArgumentsInCommand(words) => {
            let finding = high(
                ARGUMENTS,
                "`command` holds arguments, and Codex looks for one program with that whole name".to_owned(),
            );
            let shown = server
                .key("command")
                .and_then(|node| Some((node, shlex::split(written(node).trim_matches(['"', '\'']))?)));
            match shown.filter(|_| server.key("args").is_none()) {
                Some((node, words)) => {
                    finding.source(at_pair(node)).hint("move them to `args`").replacement(command_lines(&words))
                }
                None => finding.hint(format!(
                    "write `command = {}`, and put the rest at the start of `args`",
                    toml_string(&words[0])
                )),
            }
        }
        Unstartable::HiddenByPath(found) => {
            high(NOT_FOUND, format!("`{command}` is not on the PATH that `env.PATH` sets"))
                .hint("`env.PATH` replaces your PATH: add the program's folder to it, or give the whole path")
                .replacement(toml_path(found))
        }
        Unstartable::NotFound { searched, elsewhere, similar } => {
            let finding = if searched.is_empty() {
                let base = Some(&launch.directory).filter(|_| Path::new(command).is_relative());
                high(
                    NOT_FOUND,
                    format!(
                        "`{command}` does not exist{}",
                        base.map(|base| format!(" in {}", base.display())).unwrap_or_default()
                    ),
                )
            } else {
                let folders: Vec<_> = searched.iter().map(|folder| folder.to_string_lossy()).collect();
                high(NOT_FOUND, format!("`{command}` is not on PATH"))
                    .evidence(format!("looked in {}", folders.join(", ")))
            };
            let finding = match (elsewhere, similar) {
                (Some(found), _) => {
                    finding.hint("it is installed elsewhere: give its whole path").replacement(toml_path(found))
                }
                (None, Some(meant)) => finding.hint(format!("did you mean `{meant}`?")).replacement(toml_string(meant)),
                (None, None) => finding.hint("install it, or give its whole path"),
            };
            unexpanded(finding, command)
        }
        Unstartable::NotExecutable(file) => high(NOT_EXECUTABLE, format!("{} is not executable", file.display()))
            .hint(format!("run `chmod +x {}`", shell_word(&file.to_string_lossy()))),
        Unstartable::CrlfShebang(script) => {
            high(SHEBANG, format!("the `#!` line of {} ends in CRLF", script.display())).hint(
                "the carriage return becomes part of the interpreter's name: save the script with LF line endings",
            )
        }
        Unstartable::MissingInterpreter { script, interpreter } => {
            high(SHEBANG, format!("{} needs the interpreter `{interpreter}`, which was not found", script.display()))
                .hint("install it, add its folder to PATH, or correct the script's `#!` line")
        }
        Unstartable::NoShebang(script) => high(SHEBANG, format!("{} has no `#!` line", script.display()))
            .hint("add one, or make its interpreter the `command` and the script the first of `args`"),
        Unstartable::Other(error) => high(NOT_EXECUTABLE, format!("`{command}` cannot be started: {error}"))
            .hint("`command` must be a program that is built for this machine"),
    };
    about(server, "command", finding)
}

/// Puts the blame on `~` or a variable in `path`, if it has one.
fn unexpanded(finding: Finding, path: &str) -> Finding {
    if !path.starts_with('~') && !path.contains('$') {
        return finding;
    }
    let message = format!("{}: Codex does not expand `~` or variables", finding.message);
    Finding { message, replacement: with_home(path).map(toml_string), ..finding }.hint("write the whole path")
}

pub(super) fn shell_word(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into_owned()
}

/// Goes by the names in the server's complaint. Trying again with every variable would hand it all of the user's secrets.
fn not_forwarded(server: &Server, failure: &Finding, said: &str, launch: &Launch) -> Option<Finding> {
    let words = said.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let is_stripped =
        |word: &&str| word.len() > 3 && !launch.environment.contains_key(*word) && std::env::var_os(word).is_some();
    let names: std::collections::BTreeSet<_> = words.filter(is_stripped).collect();
    let message = format!("`{}` is set here, but Codex does not pass it on, and {}", names.first()?, failure.message);
    let forwarded = server.settings.env_vars.iter().map(|variable| variable.name()).chain(names);
    let finding = Finding { rule: NOT_FORWARDED.id, message, ..failure.clone() };
    Some(finding.hint(format!("forward it: `env_vars = {}`", toml_array(forwarded))))
}

fn relative_path(server: &Server, failure: &Finding, launch: &Launch) -> Option<Finding> {
    const SCRIPTS: [&str; 9] = ["js", "mjs", "cjs", "ts", "py", "sh", "rb", "jar", "php"];
    let is_missing = |word: &str| {
        let path = Path::new(word);
        let is_file = word.starts_with("./")
            || word.starts_with("../")
            || SCRIPTS.iter().any(|ending| path.extension() == Some(ending.as_ref()));
        is_file
            && path.is_relative()
            && !word.starts_with(['-', '@', '{'])
            && !word.contains([' ', ':'])
            && !launch.directory.join(path).exists()
    };
    let argument = server.key("args")?.items().iter().find(|word| word.as_str().is_some_and(is_missing))?;
    let message =
        format!("{} does not exist in {}, and {}", written(argument), launch.directory.display(), failure.message);
    let finding = Finding { rule: RELATIVE_PATH.id, message, ..failure.clone() }.source(at_value(argument));
    (failure.rule == EXITED.id)
        .then(|| finding.hint("set `cwd` to the folder that the path starts from, or give the whole path"))
}

fn mute(server: &Server, method: &str, probe: &Probe, redactor: &Redactor) -> Finding {
    let finding = MUTE
        .finding(Severity::High, format!("the server never answered `{method}`; we waited {}", seconds(probe.elapsed)));
    if server.settings.is_http() {
        return finding
            .hint("it takes the connection and then says nothing: check its log, and any proxy or VPN on the way");
    }
    let hint = "it may be waiting for a login or a prompt, serving HTTP instead of stdio, or not flushing stdout; \
                if it is still downloading, run it once by hand";
    let stray = &probe.transcript.stray;
    Finding { evidence: (!stray.is_empty()).then(|| quote("stdout", stray, redactor)), ..finding }.hint(hint)
}

fn spoiled(seen: &Transcript, redactor: &Redactor) -> Finding {
    let message = if seen.stray.to_ascii_lowercase().contains("content-length:") {
        "the server frames its messages with `Content-Length` headers, which Codex cannot read"
    } else if seen.stray.lines().any(|line| line.trim_start().starts_with("\"jsonrpc\"")) {
        "the server spreads a message over several lines, which Codex cannot read"
    } else {
        return stray(
            Severity::High,
            "text on stdout runs into the server's answer, so Codex cannot read it",
            seen,
            redactor,
        );
    };
    let finding = FRAMING.finding(Severity::High, message).evidence(quote("stdout", &seen.stray, redactor));
    finding.hint("over stdio each message is one line of JSON, ended by a newline")
}

fn stray(severity: Severity, message: &str, seen: &Transcript, redactor: &Redactor) -> Finding {
    let finding = STRAY.finding(severity, message).evidence(quote("stdout", &seen.stray, redactor));
    finding.hint("stdout is for messages only: send banners and logs to stderr, or look for a `--quiet` flag")
}

fn lateness(server: &Server, probe: &Probe, config: &Config) -> Option<Finding> {
    let (seen, limit) = (&probe.transcript, server.settings.startup_timeout());
    if is_too_late(server, probe) {
        let message = format!(
            "the server answered after {}, but Codex gives up after {}",
            seconds(seen.slowest_answer),
            seconds(limit)
        );
        let setting = format!("startup_timeout_sec = {}", (seen.slowest_answer.as_secs() * 2 + 2).max(30));
        let finding = TIMEOUT.finding(Severity::High, message).hint(format!("set `{setting}`"));
        let node = server.key("startup_timeout_sec").or(server.key("startup_timeout_ms"));
        return Some(Finding { source: node.map(at_pair), replacement: node.map(|_| setting), ..finding });
    }
    let grace = config.merged.get("mcp_optional_startup_grace_ms").and_then(|node| node.to_json().as_u64());
    let grace = Duration::from_millis(grace.unwrap_or(DEFAULT_GRACE_MS));
    let is_awaited = server.settings.required || grace.is_zero();
    if !seen.lost_on_discovery.is_zero() {
        let message = format!(
            "Codex loses {} at every start, waiting for an answer to `server/discover`",
            seconds(seen.lost_on_discovery)
        );
        let hint = match seen.stray.is_empty() {
            true => "skip that step with `env.CODEX_MCP_PROTOCOL_VERSION = \"2025-06-18\"`",
            false => "the stray output spoils that answer: remove it",
        };
        return Some(SLOW.finding(Severity::Medium, message).hint(hint));
    }
    let message = format!(
        "the server took {} to start, and Codex waits only {}, so the model's first request lacks its tools",
        seconds(probe.elapsed),
        seconds(grace)
    );
    let enough = (probe.elapsed.as_secs() + 2) * 1000;
    let hint =
        format!("set `required = true` on it, or `mcp_optional_startup_grace_ms = {enough}` at the top of config.toml");
    (!is_awaited && probe.elapsed > grace).then(|| SLOW.finding(Severity::Medium, message).hint(hint))
}

fn seconds(time: Duration) -> String {
    format!("{:.1} s", time.as_secs_f64()).replace(".0 ", " ")
}

fn with_stderr(finding: Finding, stderr: &str, redactor: &Redactor) -> Finding {
    let stderr = (!stderr.is_empty()).then(|| quote("stderr", stderr, redactor));
    let evidence = finding.evidence.iter().cloned().chain(stderr).reduce(|first, second| format!("{first}\n{second}"));
    Finding { evidence, ..finding }
}

/// The start of stdout, or the end of stderr without the frames of a stack trace.
fn quote(stream: &str, text: &str, redactor: &Redactor) -> String {
    let text = redactor.mask(text);
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("    at ")).collect();
    let skipped = if stream == "stderr" { lines.len().saturating_sub(EVIDENCE_LINES) } else { 0 };
    let quoted = lines
        .iter()
        .skip(skipped)
        .take(EVIDENCE_LINES)
        .map(|line| format!("{stream}: {}", head(line, EVIDENCE_LINE_CHARS)));
    quoted.collect::<Vec<_>>().join("\n")
}
