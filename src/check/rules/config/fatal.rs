//! Mistakes for which Codex refuses its whole configuration, and so does not start.

use serde_json::Value;
use serde_path_to_error::Segment;

use super::{BACKSLASH, MIXED_TRANSPORT, NO_TRANSPORT, REFUSED_KEY, SYNTAX, UNREADABLE, WRONG_TYPE};
use crate::check::finding::{Finding, Rule};
use crate::check::rules::place::{at, at_key, at_pair, at_value, is_blotted, written};
use crate::check::rules::quote::{command_lines, toml_array, toml_string};
use crate::codex::config::{Config, Damage, DamageKind, Data, HTTP_KEYS, Node, STDIO_KEYS, Settings};
use crate::text::nearest;

pub fn fatal_mistakes(config: &Config) -> Vec<Finding> {
    let mut findings: Vec<_> = config
        .trusted_layers()
        .flat_map(|layer| layer.damage.iter().map(|damage| damaged(&layer.root, damage)))
        .collect();
    if let Some(profile) = config.merged.get("profile") {
        let name = profile.as_str().unwrap_or("NAME");
        let hint = format!(
            "remove the line, keep the profile's settings in `{name}.config.toml`, and run `codex --profile {name}`"
        );
        findings.push(
            fatal(REFUSED_KEY, "a top-level `profile` is no longer accepted").source(at_pair(profile)).hint(hint),
        );
    }
    let Some(servers) = config.merged.get("mcp_servers") else { return findings };
    if !servers.is_table() {
        let finding = fatal(WRONG_TYPE, "`mcp_servers` must be a table of named servers");
        findings.push(finding.source(at_key(servers)).hint("start each server with `[mcp_servers.NAME]`"));
    }
    // What is left of a server with a broken table would look incomplete.
    let damaged: Vec<_> = findings.iter().filter_map(|finding| finding.server.clone()).collect();
    for (name, entry) in servers.entries().filter(|(name, _)| !damaged.iter().any(|other| other == name)) {
        findings.extend(entry_mistakes(name, entry).into_iter().map(|finding| finding.server(name)));
    }
    findings
}

fn fatal(rule: Rule, what: impl AsRef<str>) -> Finding {
    rule.high(format!("{}; Codex refuses to start", what.as_ref()))
}

fn damaged(root: &Node, damage: &Damage) -> Finding {
    let file = root.file.path.display();
    let finding = match &damage.kind {
        DamageKind::Syntax(reason) => syntax_error(root, damage, reason),
        DamageKind::NotUtf8 => fatal(UNREADABLE, format!("{file} is not UTF-8"))
            .source(at(root, 0..0))
            .hint("save it as UTF-8; PowerShell's `>` and Notepad's \"Unicode\" write UTF-16"),
        DamageKind::Unreadable(reason) | DamageKind::TooLarge(reason) => {
            fatal(UNREADABLE, format!("{file} cannot be read: {reason}")).hint("make it a file that this user can read")
        }
    };
    Finding { server: damage.server().map(str::to_owned), ..finding }
}

fn syntax_error(root: &Node, damage: &Damage, reason: &str) -> Finding {
    let text = root.file.shown();
    // A broken line has no value to compare with, so any `*` may hide a secret.
    let unless_blotted = |corrected: String| Some(corrected).filter(|corrected| !corrected.contains('*'));
    let (before, after) = text.split_at(text.floor_char_boundary(damage.span.start));
    let (before, after) =
        (before.rsplit('\n').next().unwrap_or_default(), after.split('\n').next().unwrap_or_default());
    if (reason.contains("escape") || reason.contains("unicode"))
        && let (Some(open), Some(close)) = (before.rfind('"'), after.find('"'))
    {
        let span = damage.span.start - (before.len() - open)..damage.span.start + close + 1;
        let literal = format!("'{}{}'", &before[open + 1..], &after[..close]).replace(r"\\", r"\");
        let finding = fatal(BACKSLASH, "in double quotes a backslash starts an escape").source(at(root, span));
        return Finding { replacement: unless_blotted(literal), ..finding.hint("use single quotes") };
    }
    let line = format!("{before}{after}");
    let finding = fatal(SYNTAX, format!("invalid TOML: {reason}")).source(at(root, damage.span.clone()));
    if reason.contains("duplicate") {
        finding.hint("a table or a key may be defined once in a file: merge the two, or rename one")
    } else if line.contains(['“', '”', '‘', '’']) {
        finding.hint("replace the curly quotes with straight ones")
    } else if line.contains(['\u{a0}', '\u{3000}', '\u{200b}']) {
        finding.hint("this line has a no-break or other special space: type an ordinary one")
    } else if reason.contains("carriage return") {
        finding.hint("save the file with LF or CRLF line endings")
    } else if line.starts_with("```") {
        finding.hint("remove the Markdown fence")
    } else if line.trim_start().starts_with('[') {
        finding.hint("a header is `[mcp_servers.NAME]` on a line of its own, with letters, digits, `_` and `-` in NAME")
    } else if before.trim_end().ends_with('=')
        && after.starts_with(|first: char| first.is_alphabetic() || "/~".contains(first))
    {
        let value = after.split(" #").next().unwrap_or(after).trim_end();
        let corrected = if ["True", "False"].contains(&value) { value.to_lowercase() } else { toml_string(value) };
        let finding = fatal(SYNTAX, "invalid TOML: text needs quotes, and `true` and `false` are in lower case");
        let finding = finding.source(at(root, damage.span.start..damage.span.start + value.len()));
        Finding { replacement: unless_blotted(corrected), ..finding.hint("correct the value") }
    } else if line.trim_start().starts_with('{') || line.contains("\":") {
        finding.hint("this is JSON; TOML has a `[mcp_servers.NAME]` line, then `key = value` lines")
    } else {
        finding.hint(
            "write `key = \"text\"` or `key = [\"a\", \"b\"]`, with ordinary spaces, and close every quote and bracket",
        )
    }
}

fn entry_mistakes(name: &str, entry: &Node) -> Vec<Finding> {
    if !entry.is_table() {
        let finding = fatal(WRONG_TYPE, format!("`mcp_servers.{name}` must be a table"));
        return vec![
            finding.source(at_key(entry)).hint("start each server with `[mcp_servers.NAME]`, in single brackets"),
        ];
    }
    let (chosen, transport, foreign_keys) = match (entry.get("command"), entry.get("url")) {
        (Some(command), _) => (command, "command", HTTP_KEYS),
        (None, Some(url)) => (url, "url", STDIO_KEYS),
        (None, None) => return vec![no_transport(name, entry)],
    };
    let mistake = |(key, node): (&str, &Node)| match key {
        _ if foreign_keys.contains(&key) => Some(mixed_transport(key, node, transport, chosen)),
        "bearer_token" => Some(
            fatal(REFUSED_KEY, "`bearer_token` is not accepted")
                .source(at_pair(node))
                .hint("put the token in a variable, and name that")
                .replacement(format!("bearer_token_env_var = {}", toml_string(token_variable(name)))),
        ),
        _ => wrong_type(key, node),
    };
    entry.entries().filter_map(mistake).collect()
}

pub(super) fn token_variable(server: &str) -> String {
    server.to_uppercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_") + "_TOKEN"
}

fn no_transport(name: &str, entry: &Node) -> Finding {
    let finding = fatal(NO_TRANSPORT, format!("`[mcp_servers.{name}]` has neither `command` nor `url`"));
    for (key, node) in entry.entries().filter(|(key, _)| Settings::keys().all(|known| known != *key)) {
        if node.is_server() {
            let span = entry.key_span.start..node.key_span.end;
            let finding = finding.hint("a dot in a name starts a table inside it, unless the name is quoted");
            let is_one_header = node.file.shown().get(span.clone()) == Some(&format!("{name}.{key}"));
            return match is_one_header {
                true => finding.source(at(node, span)).replacement(toml_string(format!("{name}.{key}"))),
                false => finding.source(at_key(node)),
            };
        }
        let is_url = node.as_str().is_some_and(|text| text.starts_with("http"));
        if let Some(meant) =
            is_url.then_some("url").or(nearest(key, ["command", "url"])).or((key == "cmd").then_some("command"))
        {
            return finding.source(at_key(node)).hint(format!("the key is `{meant}`")).replacement(meant);
        }
    }
    let hint =
        "add `command = \"PROGRAM\"` or `url = \"https://…\"`, or remove the table; a disabled entry needs one too";
    finding.source(at_key(entry)).hint(hint)
}

fn mixed_transport(key: &str, node: &Node, transport: &str, chosen: &Node) -> Finding {
    let finding = fatal(MIXED_TRANSPORT, format!("`{key}` cannot stand beside `{transport}`")).source(at_key(node));
    if node.file.path != chosen.file.path {
        let other = chosen.file.path.display();
        return finding.hint(format!(
            "`{transport}` is set in {other}, and layers are merged key by key: rename one of the two servers"
        ));
    }
    finding.hint(match key {
        "url" => "keep `command` for a program that Codex starts, or `url` for a server that is running, and remove the other".to_owned(),
        "env" | "env_vars" => format!("remove `{key}`; an HTTP server gets credentials from `bearer_token_env_var` or `env_http_headers`"),
        _ => format!("remove `{key}`"),
    })
}

fn wrong_type(key: &str, value: &Node) -> Option<Finding> {
    let error = Settings::mistake(key, &value.to_json())?;
    let node = error.path().iter().skip(1).fold(value, |node, segment| match segment {
        Segment::Seq { index } => node.items().get(*index).unwrap_or(node),
        Segment::Map { key } => node.get(key).unwrap_or(node),
        Segment::Enum { .. } | Segment::Unknown => node,
    });
    // Only the end of the error is used: its start quotes the value, which may be a secret.
    let reason = error.inner().to_string();
    let expected = match reason.rsplit("expected ").next().unwrap_or_default() {
        "a sequence" => "an array",
        "a map" => "a table",
        "f64" => "a number",
        "u64" | "a nonzero usize" => "a whole number above 0",
        "a boolean" => "`true` or `false`",
        "string or map" => "one of its fixed words, in quotes",
        other => other,
    };
    let finding =
        fatal(WRONG_TYPE, format!("`{}` must be {expected}", error.path())).hint(format!("write it as {expected}"));
    let text = written(node);
    let bare = text.trim_matches(['"', '\'']);
    let corrected = match (&node.data, expected) {
        (Data::Array(words), _) if key == "command" => {
            let words: Vec<_> = words.iter().map(|word| written(word).trim_matches(['"', '\'']).to_owned()).collect();
            let finding = finding.source(at_pair(node)).hint("name only the program, and put the rest in `args`");
            return Some(Finding { replacement: (!is_blotted(node)).then(|| command_lines(&words)), ..finding });
        }
        (Data::Scalar(Value::String(_)), "an array") => {
            let words = if key == "args" {
                shlex::split(bare)
            } else {
                Some(bare.split(',').map(|word| word.trim().to_owned()).collect())
            };
            words.map(toml_array)
        }
        (Data::Scalar(_), "a string") => Some(toml_string(bare)),
        (Data::Scalar(_), "`true` or `false`") => match bare.to_lowercase().as_str() {
            "true" | "yes" | "on" | "enabled" | "1" => Some("true".to_owned()),
            "false" | "no" | "off" | "disabled" | "0" => Some("false".to_owned()),
            _ => None,
        },
        (Data::Scalar(_), _) if expected.contains("number") => {
            let digits = bare.trim_prefix('-').trim_suffix(if key.ends_with("_sec") { "s" } else { "ms" });
            let fits = |number: &f64| number.is_finite() && (number.fract() == 0.0 || !expected.contains("whole"));
            digits.parse().ok().filter(|number| fits(number) && *number > 0.0).map(|number| number.to_string())
        }
        (Data::Scalar(_), _) => nearest(bare, expected.split('`').skip(1).step_by(2)).map(toml_string),
        (Data::Array(_) | Data::Table(_), _) => None,
    };
    let replacement = corrected.filter(|corrected| *corrected != text && !is_blotted(node));
    Some(Finding { replacement, ..finding.source(at_value(node)) })
}
