//! The values that a report and a lock must not repeat.

use std::collections::BTreeSet;

use super::Examined;
use crate::codex::config::{Config, Server, Standing, is_path, secrets_in_words, without_scheme};
use crate::text::{Redactor, is_secret_name};

/// What the files hold, what plugins' entries hold, and the values of the variables that servers are given.
/// An untrusted project has no say, or it could blank out any words of the report and of the user's lock.
pub(super) fn configured_secrets(config: &Config, servers: &[Server]) -> Vec<String> {
    let written = config.trusted_layers().flat_map(|layer| &layer.secrets).map(|secret| secret.value.as_str());
    let mut secrets: Vec<_> = written.map(str::to_owned).collect();
    for settings in servers.iter().filter(|server| server.entry.is_none()).map(|server| &server.settings) {
        let words = secrets_in_words(settings.args.iter().chain(&settings.url).map(String::as_str));
        let values = settings.env.values().chain(settings.http_headers.values()).map(|value| without_scheme(value));
        secrets.extend(words.into_iter().chain(values).map(str::to_owned));
    }
    for name in servers
        .iter()
        .filter(|server| server.standing != Standing::Untrusted)
        .flat_map(|server| server.settings.variables())
    {
        let Ok(value) = std::env::var(name) else { continue };
        if is_secret_name(name) || !std::env::split_paths(&value).any(|path| is_path(&path)) {
            secrets.extend(secrets_in_words([value.as_str()]).into_iter().map(str::to_owned));
            secrets.push(value);
        }
    }
    secrets
}

/// Adds what came to light while probing.
pub(super) fn redactor(configured: &[String], servers: &[Examined]) -> Redactor {
    let public = words_of_names(servers);
    let learnt = servers.iter().flat_map(|examined| &examined.probe).flat_map(|probe| &probe.transcript.secrets);
    Redactor::new(configured.iter().filter(|secret| !public.contains(secret.as_str())).chain(learnt))
}

/// A value such as `TOOLSETS = "issues"` is no secret, and masking it would garble the name `list_issues`.
fn words_of_names(servers: &[Examined]) -> BTreeSet<&str> {
    let tools = servers.iter().filter_map(Examined::catalog).flat_map(|catalog| &catalog.tools).map(|tool| tool.name());
    let names = tools.chain(servers.iter().map(|examined| examined.server.name.as_str()));
    let words = names.flat_map(|name| name.split(['_', '-', '.']).chain([name]));
    words.filter(|word| word.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-".contains(&byte))).collect()
}
