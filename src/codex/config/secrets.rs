//! Finds the values in a config file that must never be printed, and hides them in its text.

use std::ops::Range;
use std::sync::Arc;

use super::parse::header_keys;
use super::words::{is_harmless, is_variable_name, secrets_in_words, without_scheme};
use super::{Data, Node};
use crate::text::{head, is_secret_name};

/// Tables whose every value may be a credential, whatever it is called. Other clients' spellings are among them.
const PRIVATE_TABLES: [&str; 4] = ["env", "environment", "http_headers", "headers"];
/// Keys that should hold a variable's name, and into which people paste the secret itself.
const NAME_KEYS: [&str; 4] = ["bearer_token_env_var", "env_http_headers", "env_vars", "env_key"];
/// Variables that are never secret, and whose values a diagnosis needs to show.
const PUBLIC_VARIABLES: [&str; 7] =
    ["PATH", "HOME", "LANG", "TZ", "NODE_ENV", "LOG_LEVEL", "CODEX_MCP_PROTOCOL_VERSION"];
/// In a broken table, only these keys' values and lengths of time are shown.
const PUBLIC_KEYS: [&str; 6] = ["command", "args", "cwd", "url", "enabled", "model"];
/// Every value below a key carries it along, so an absurdly long one is cut.
const MAX_KEY_CHARS: usize = 200;
/// A value with more secrets in it is one secret, which keeps the work linear.
const MAX_SECRETS_IN_A_VALUE: usize = 20;

#[derive(Clone, Debug)]
pub struct Secret {
    pub value: String,
    /// The keys down to the value that holds it.
    pub path: Vec<Arc<str>>,
    /// That whole value.
    pub span: Range<usize>,
    /// Whether its name or place says that it is a credential. The others are hidden only to be safe.
    pub is_credential: bool,
}

pub(super) fn find(root: &Node) -> Vec<Secret> {
    let mut found = Vec::new();
    visit(root, &mut Vec::new(), "", &mut found);
    found
}

/// `before` is the previous item of the array that holds `node`.
fn visit(node: &Node, path: &mut Vec<Arc<str>>, before: &str, found: &mut Vec<Secret>) {
    match &node.data {
        Data::Table(entries) => {
            for (key, child) in entries {
                path.push(head(key, MAX_KEY_CHARS).into());
                visit(child, path, "", found);
                path.pop();
            }
        }
        Data::Array(items) => {
            let previous = [""].into_iter().chain(items.iter().map(|item| item.as_str().unwrap_or_default()));
            items.iter().zip(previous).for_each(|(item, before)| visit(item, path, before, found));
        }
        Data::Scalar(value) => {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let secrets = classify(&text, value.is_string(), path, before).into_iter();
            found.extend(secrets.filter(|(value, _)| !is_harmless(value)).map(|(value, is_credential)| Secret {
                value: value.to_owned(),
                path: path.clone(),
                span: node.span.clone(),
                is_credential,
            }));
        }
    }
}

fn classify<'a>(text: &'a str, is_string: bool, path: &[Arc<str>], before: &str) -> Vec<(&'a str, bool)> {
    // The first two keys are `mcp_servers` and a name that the user chose.
    let within = |keys: &[&str]| path.iter().skip(2).any(|key| keys.contains(&key.as_ref()));
    let key = path.last().map_or("", AsRef::as_ref);
    let named = is_secret_name(key) && key != "auth";
    if within(&NAME_KEYS) {
        let name_or_value = text.split_once('=').map_or(text, |(_, value)| value);
        return if is_variable_name(text) { Vec::new() } else { vec![(name_or_value, false)] };
    }
    let secrets = secrets_in_words([before, text]);
    if secrets.len() > MAX_SECRETS_IN_A_VALUE {
        return vec![(text, true)];
    }
    let mut secrets: Vec<_> = secrets.iter().filter_map(|secret| Some((text.matches(secret).next()?, true))).collect();
    if (within(&PRIVATE_TABLES) && !PUBLIC_VARIABLES.contains(&key)) || (named && is_string) {
        secrets.push((without_scheme(text), named));
    }
    secrets
}

/// The text with `*` for each byte of a secret. In the `broken` ranges we cannot tell, so all that might be one goes.
pub(super) fn hide(text: &str, secrets: &[Secret], broken: &[Range<usize>]) -> String {
    let mut shown = text.as_bytes().to_vec();
    let mut blot = |range: Range<usize>, spared: &[u8]| {
        shown[range].iter_mut().filter(|byte| !spared.contains(byte)).for_each(|byte| *byte = b'*');
    };
    for Secret { value, span, .. } in secrets {
        let written = &text[span.clone()];
        written.match_indices(value).for_each(|(at, _)| blot(span.start + at..span.start + at + value.len(), b"\r\n"));
        if !written.contains(value) {
            blot(span.clone(), b"\"'\r\n");
        }
    }
    let comments = text.lines().filter_map(|line| Some(line.split_once('#')?.1));
    for secret in comments.flat_map(|comment| secrets_in_words([comment])) {
        text.substr_range(secret).into_iter().for_each(|range| blot(range.into(), b""));
    }
    for section in broken {
        let mut start = section.start;
        for line in text[section.clone()].split_inclusive('\n') {
            blot(start + public_bytes(line)..start + line.len(), b"\"'`[]{},=\\ \t\r\n");
            start += line.len();
        }
    }
    String::from_utf8_lossy_owned(shown)
}

/// How much of a line in a broken table is safe to show: a header, a key, or a plain setting.
fn public_bytes(line: &str) -> usize {
    if header_keys(line).is_some() || line.trim_start().starts_with("[mcp") {
        return line.find([']', '=']).unwrap_or(line.len());
    }
    let Some((key, value)) = line.split_once(['=', ':']) else { return 0 };
    let name = key.trim().trim_matches('"');
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-. ".contains(&byte));
    // Lines that were pasted into one hold further settings.
    let is_plain = !value.contains(['{', '=']) && secrets_in_words(value.split(['[', ']', ','])).is_empty();
    match is_name && key.matches('"').count() % 2 == 0 && !value.trim_start_matches('=').trim().is_empty() {
        true if is_plain && (PUBLIC_KEYS.contains(&name) || name.ends_with("_sec") || name.ends_with("_ms")) => {
            line.len()
        }
        true => key.len() + 1,
        false => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_in_a_comment_is_hidden() {
        assert_eq!(hide("a = 1 # old password: hunter2\n# why", &[], &[]), "a = 1 # old password: *******\n# why");
    }
}
