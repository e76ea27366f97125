//! Why a server gave no tools: from the probe's fault, and from what the server said.

use std::collections::BTreeSet;
use std::path::Path;

use super::evidence::{start_of_stdout, with_stderr};
use super::launch::unstartable;
use super::timing::seconds;
use super::{EXITED, FRAMING, HANDSHAKE, MUTE, NOT_FORWARDED, RELATIVE_PATH, STRAY, TOOL_LIST};
use crate::check::finding::{Finding, Severity};
use crate::check::probe::{Fault, Launch, Probe, Transcript};
use crate::check::rules::http;
use crate::check::rules::place::{at_value, written};
use crate::check::rules::quote::toml_array;
use crate::codex::config::{Config, Server};
use crate::text::{Redactor, head};
use crate::upstream::{Exit, SessionError};

/// Room for a server's explanation of an error.
const ERROR_CHARS: usize = 600;

pub(super) fn failure(server: &Server, fault: &Fault, probe: &Probe, config: &Config, redactor: &Redactor) -> Finding {
    let (seen, launch) = (&probe.transcript, Launch::new(&server.settings, &config.cwd));
    let (finding, stderr) = match fault {
        Fault::Unstartable(why) => return unstartable(server, why, &launch),
        Fault::Http(fault) => return with_stderr(http::unsent(server, fault), &seen.stderr, redactor),
        Fault::Login(fault) => return http::login(server, fault, redactor),
        Fault::Failed(_, SessionError::Http(error)) => return http::failed(server, error, redactor),
        Fault::Spoiled => return spoiled(seen, redactor),
        Fault::Mute(method) => (mute(server, method, probe, redactor), &seen.stderr),
        Fault::Incompatible(revisions) => (incompatible(revisions, redactor), &seen.stderr),
        Fault::Failed(method, SessionError::Closed(exit)) => (exited(method, exit, seen, redactor), &exit.stderr),
        Fault::Failed(method, error) => (bad_answer(method, error, redactor), &seen.stderr),
    };
    let finding = with_stderr(finding, stderr, redactor);
    if server.settings.is_http() {
        return finding;
    }
    let said = format!("{stderr}\n{}\n{}", seen.stray, finding.message);
    not_forwarded(server, &finding, &said, &launch)
        .or_else(|| relative_path(server, &finding, &launch))
        .or_else(|| perhaps_not_forwarded(server, &finding, &launch))
        .unwrap_or(finding)
}

fn exited(method: &str, exit: &Exit, seen: &Transcript, redactor: &Redactor) -> Finding {
    let hint = match (exit.status.is_some_and(|status| status.success()), exit.stderr.is_empty()) {
        (true, _) => {
            "it must keep running and speak MCP on stdin and stdout: look for a missing subcommand or `--stdio` flag, \
             or `-i` for docker"
        }
        (false, true) => {
            "it wrote nothing to stderr; run the command by hand, with only the variables that Codex passes on"
        }
        (false, false) => "Codex never shows this output, which should name the cause",
    };
    let evidence = (exit.stderr.is_empty() && !seen.stray.is_empty()).then(|| start_of_stdout(&seen.stray, redactor));
    Finding { evidence, ..EXITED.high(format!("the server {exit} before it answered `{method}`")).hint(hint) }
}

fn bad_answer(method: &str, error: &SessionError, redactor: &Redactor) -> Finding {
    let rule = if method == "tools/list" { TOOL_LIST } else { HANDSHAKE };
    let hint = match error {
        SessionError::Refused(_) => "the server's own words should name the cause",
        _ if rule == TOOL_LIST => "Codex drops the whole server over this; update the server, or tell its author",
        SessionError::TooLong => "Codex drops such a message; check that the command starts an MCP server",
        _ => "Codex needs `protocolVersion`, `capabilities`, and `serverInfo` with `name` and `version`",
    };
    rule.high(format!("`{method}` failed: {}", head(&redactor.mask(&error.to_string()), ERROR_CHARS))).hint(hint)
}

fn incompatible(revisions: &[String], redactor: &Redactor) -> Finding {
    let offered = format!("it offers [{}]", head(&redactor.mask(&revisions.join(", ")), ERROR_CHARS));
    let finding = HANDSHAKE.high("the server and Codex have no revision of the protocol in common");
    finding.evidence(offered).hint("update Codex, or use an earlier release of the server")
}

/// Goes by the names in the server's complaint. Trying again with every variable would hand it all of the user's secrets.
fn not_forwarded(server: &Server, failure: &Finding, said: &str, launch: &Launch) -> Option<Finding> {
    let words = said.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let is_stripped =
        |word: &&str| word.len() > 3 && !launch.environment.contains_key(*word) && std::env::var_os(word).is_some();
    let names: BTreeSet<_> = words.filter(is_stripped).collect();
    let message = format!("`{}` is set here, but Codex does not pass it on, and {}", names.first()?, failure.message);
    let forwarded = server.settings.env_vars.iter().map(|variable| variable.name()).chain(names);
    let finding = Finding { rule: NOT_FORWARDED.id, message, ..failure.clone() };
    Some(finding.hint(format!("forward it: `env_vars = {}`", toml_array(forwarded))))
}

/// For a server that exits and names nothing: the stripped variables that bear its name.
fn perhaps_not_forwarded(server: &Server, failure: &Finding, launch: &Launch) -> Option<Finding> {
    let prefix = format!("{}_", server.name.split(['-', '_', '.']).next()?.to_uppercase());
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let names: BTreeSet<_> =
        names.filter(|name| name.starts_with(&prefix) && !launch.environment.contains_key(name)).collect();
    let hint = format!(
        "{}\nit may need a variable that is set here and that Codex strips: add {} to `env_vars`",
        failure.hint.as_deref()?,
        toml_array(&names)
    );
    (failure.rule == EXITED.id && !names.is_empty()).then(|| failure.clone().hint(hint))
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
    let finding = MUTE.high(format!("the server never answered `{method}`; we waited {}", seconds(probe.elapsed)));
    if server.settings.is_http() {
        return finding
            .hint("it takes the connection and then says nothing: check its log, and any proxy or VPN on the way");
    }
    let hint = "it may be waiting for a login or a prompt, serving HTTP instead of stdio, or not flushing stdout; \
                if it is still downloading, run it once by hand";
    let stray = &probe.transcript.stray;
    Finding { evidence: (!stray.is_empty()).then(|| start_of_stdout(stray, redactor)), ..finding }.hint(hint)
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
    let finding = FRAMING.high(message).evidence(start_of_stdout(&seen.stray, redactor));
    finding.hint("over stdio each message is one line of JSON, ended by a newline")
}

pub(super) fn stray(severity: Severity, message: &str, seen: &Transcript, redactor: &Redactor) -> Finding {
    let finding = STRAY.finding(severity, message).evidence(start_of_stdout(&seen.stray, redactor));
    finding.hint("stdout is for messages only: send banners and logs to stderr, or look for a `--quiet` flag")
}
