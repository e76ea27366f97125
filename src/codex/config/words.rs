//! Finds secrets among the words of a command line, a header or a URL.

use std::path::Path;

use crate::rpc::json::{is_valid, literals};
use crate::text::is_secret_name;

/// A part of a URL or a variable's name that is this long and holds digits is taken for a token.
const TOKEN_CHARS: usize = 24;
const QUOTES: [char; 2] = ['"', '\''];

/// `--token X`, `--token=X`, `API_KEY=X`, `Authorization: Bearer X`, `{"apiKey":"X"}`, and the secrets of a URL.
pub fn secrets_in_words<'a>(parts: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let (mut found, mut announced, mut previous) = (Vec::new(), false, "");
    for part in parts {
        if announced && previous.starts_with('-') && part.trim().contains(' ') && !part.starts_with('-') {
            found.push(without_scheme(part));
            announced = false;
        }
        let (part, json) =
            part.find('{').map(|at| part.split_at(at)).filter(|(_, json)| is_valid(json)).unwrap_or((part, ""));
        found.extend(secrets_in_json(json));
        for word in part.split_whitespace().map(|word| word.trim_matches(['"', '\'', ','])) {
            let before = std::mem::replace(&mut previous, word);
            // The guard's `NAME=VARIABLE` holds no value.
            if before == "--env-http-header" {
                continue;
            }
            if ["Bearer", "Basic"].contains(&word) || (announced && before.contains([':', '=']) && is_scheme(word)) {
                announced = true;
            } else if std::mem::take(&mut announced) && !word.starts_with('-') {
                found.push(word);
            } else if word.contains("://") {
                found.extend(secrets_in_url(word));
                found.extend(word.split_once(';').into_iter().flat_map(|(_, settings)| named_values(settings)));
            } else if word == "=" {
                announced = is_secret_name(before);
            } else if word.contains(['=', ':']) {
                found.extend(named_values(word));
                let mut pieces = word.rsplit(['=', ':']);
                announced = pieces.next().is_some_and(awaits_its_value) && pieces.next().is_some_and(names_a_secret);
            } else if let Some(flag) = word.strip_prefix('-') {
                announced =
                    is_secret_name(flag.trim_start_matches('-')) && !flag.contains("no-") && !flag.contains("env");
            }
        }
    }
    found.retain(|secret| !is_harmless(secret));
    found
}

fn secrets_in_json(json: &str) -> Vec<&str> {
    let (mut found, mut key) = (Vec::new(), None);
    for literal in literals(json) {
        let text = &json[literal.range.start + 1..literal.range.end - 1];
        let is_its_value = |(_, end): &(&str, usize)| json[*end..literal.range.start].trim() == ":";
        match key.filter(is_its_value) {
            _ if literal.is_key => key = Some((text, literal.range.end)),
            Some((name, _)) if is_secret_name(name) => found.push(without_scheme(text)),
            _ => found.extend(secrets_in_words([text])),
        }
    }
    found
}

/// Those under a secret's name in `A=b`, `--header=A:b` or `a=b;c=d`.
fn named_values(mut rest: &str) -> Vec<&str> {
    let mut found = Vec::new();
    while let Some((before, after)) = rest.split_once(['=', ':']) {
        let is_assigned = rest[before.len()..].starts_with('=');
        let name = before.rsplit([',', ';']).next().filter(|_| is_assigned).unwrap_or(before);
        rest = after;
        if names_a_secret(name) && !awaits_its_value(after) {
            let end = match after.strip_prefix(QUOTES) {
                Some(quoted) => quoted.split_once(QUOTES),
                None => after.split_once(';').filter(|(_, more)| more.is_empty() || more.contains('=')),
            };
            let (value, more) = end.unwrap_or((after.trim_matches(QUOTES), ""));
            found.push(value);
            rest = more;
        }
    }
    found
}

/// Not the path of a volume, nor an item in a list.
fn names_a_secret(name: &str) -> bool {
    !name.contains(['/', ',']) && is_secret_name(name.trim_matches(['-', '"', '\'', '{'])) && !name.ends_with("env-var")
}

fn awaits_its_value(after_name: &str) -> bool {
    after_name.is_empty() || is_scheme(after_name.trim_matches(QUOTES))
}

fn secrets_in_url(url: &str) -> Vec<&str> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    let mut segments = address.split('/');
    let user = segments.next().and_then(|host| host.rsplit_once('@')).map(|(user, _)| user);
    let password = user.and_then(|user| {
        user.split_once(':').map(|(_, password)| password).or(Some(user).filter(|user| looks_random(user)))
    });
    let parameters = query.split('&').filter_map(|pair| pair.split_once('='));
    let parameters = parameters.filter(|(name, value)| is_secret_name(name) || *name == "sig" || looks_random(value));
    password
        .into_iter()
        .chain(segments.filter(|segment| looks_random(segment)))
        .chain(parameters.map(|(_, value)| value))
        .collect()
}

/// `TOKEN` or `my_token`, but not a token that happens to be spelt like one.
pub fn is_variable_name(text: &str) -> bool {
    let is_word = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_word && !text.is_empty() && !(looks_random(text) && text.bytes().any(|byte| byte.is_ascii_lowercase()))
}

fn looks_random(text: &str) -> bool {
    text.len() >= TOKEN_CHARS && text.bytes().filter(u8::is_ascii_digit).count() > 2
}

fn is_scheme(word: &str) -> bool {
    ["bearer", "basic", "token", "apikey", "bot"].iter().any(|scheme| word.eq_ignore_ascii_case(scheme))
}

/// The token in a header's `Bearer TOKEN`, and any other value as it is.
pub fn without_scheme(value: &str) -> &str {
    value.split_once(' ').filter(|(scheme, _)| is_scheme(scheme)).map_or(value, |(_, token)| token)
}

/// A switch, a placeholder such as `${TOKEN}`, or a path.
pub(super) fn is_harmless(value: &str) -> bool {
    let is_placeholder = value.strip_prefix('$').is_some_and(|name| {
        let name = name.trim_matches(['{', '}']).trim_start_matches("env:");
        is_variable_name(name) && (value.ends_with('}') || name == name.to_uppercase())
    });
    ["", "true", "false", "0", "1"].contains(&value) || is_placeholder || is_path(value.as_ref())
}

/// A place on this machine. One base64 key in 64 starts with a slash too, so the root alone proves nothing.
pub fn is_path(path: &Path) -> bool {
    let is_in_a_folder = || path.parent().is_some_and(|folder| folder.parent().is_some() && folder.exists());
    path.starts_with("~") || (path.is_absolute() && (path.exists() || is_in_a_folder()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_found_on_command_lines_and_in_urls() {
        for (parts, secrets) in [
            ("run --api-key one --token=two -e GITHUB_PAT=three --port 80", "one|two|three"),
            ("--header Authorization: Bearer one --header X-Api-Key:two", "one|two"),
            ("Authorization: Token one|authorization:bearer two|--mode basic server.js", "one|two"),
            ("postgres://me:one@db/app https://x.test/mcp?apiKey=two&page=1", "one|two"),
            ("--env=API_KEY=one Server=db;Password=two;Pool=5 --password=th;ree", "one|two|th;ree"),
            (
                r#"{"env":{"url":"https://a:one@x"},"apiKey":"two"}|--db={"auth": {"password": "three"}}"#,
                "one|two|three",
            ),
            ("jdbc:sqlserver://db;user=sa;password=one --header=X-Api-Key:two", "one|two"),
            (r#"-v /a/credentials:/b/credentials:ro --scopes=repo,auth:readonly|{"auth":{"type":"oauth"}}"#, ""),
            ("--password|one two|--name|a b", "one two"),
            ("old TOKEN = '/one+key'", "/one+key"),
            ("--token ${TOKEN} --no-auth stdio --key-file key.pem -e GITHUB_TOKEN --key /etc/absent.pem", ""),
        ] {
            assert_eq!(secrets_in_words(parts.split('|')).join("|"), secrets, "{parts}");
        }
    }
}
