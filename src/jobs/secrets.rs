//! The secret values that this server has come across, so that they are masked wherever they turn up.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::lock;
use crate::codex::config::secrets_in_words;
use crate::text::{Redactor, is_secret_name};

pub(super) struct Secrets {
    enabled: bool,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    values: BTreeSet<String>,
    /// Built at first use, and again after something new is learnt.
    redactor: Option<Arc<Redactor>>,
}

impl Secrets {
    pub(super) fn new(enabled: bool) -> Self {
        let secrets = Self { enabled, known: Mutex::default() };
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        secrets.learn(variables.filter(|(name, _)| is_secret_name(name)).map(|(_, value)| value));
        secrets
    }

    pub(super) fn redactor(&self) -> Arc<Redactor> {
        let Known { values, redactor } = &mut *lock(&self.known);
        let build = || Arc::new(if self.enabled { Redactor::new(&*values) } else { Redactor::off() });
        redactor.get_or_insert_with(build).clone()
    }

    pub(super) fn learn(&self, values: impl IntoIterator<Item = String>) {
        let mut known = lock(&self.known);
        for value in values.into_iter().filter(|value| could_be_secret(value)) {
            if known.values.insert(value) {
                known.redactor = None;
            }
        }
    }

    /// From Codex's effective config.
    pub(super) fn learn_config(&self, config: &Value) {
        let entries =
            ["mcp_servers", "model_providers"].into_iter().filter_map(|key| config[key].as_object()).flatten();
        self.learn(entries.flat_map(|(_, entry)| literal_secrets(entry)));
    }

    /// From `auth.json`.
    pub(super) fn learn_login(&self, login: &[u8]) {
        let login: Value = serde_json::from_slice(login).unwrap_or_default();
        let fields = [&login, &login["tokens"]].into_iter().filter_map(Value::as_object).flatten();
        let secret = fields.filter(|(name, _)| name.ends_with("KEY") || name.ends_with("token"));
        self.learn(secret.filter_map(|(_, value)| value.as_str().map(str::to_owned)));
    }
}

fn literal_secrets(entry: &Value) -> impl Iterator<Item = String> {
    let tables =
        ["env", "http_headers"].into_iter().filter_map(|key| entry[key].as_object()).flat_map(|table| table.values());
    let single = [&entry["experimental_bearer_token"], &entry["oauth"]["client_secret"]];
    let words = entry["args"].as_array().into_iter().flatten().chain([&entry["url"]]).filter_map(Value::as_str);
    tables.chain(single).filter_map(Value::as_str).chain(secrets_in_words(words)).map(str::to_owned)
}

/// Masking `production`, `30000` or a folder wherever it occurs would spoil answers and protect nothing.
fn could_be_secret(value: &str) -> bool {
    let is_plain_word =
        value.len() < 12 && (value.bytes().all(|byte| byte.is_ascii_alphabetic()) || value.parse::<f64>().is_ok());
    let is_path = value.starts_with('/') && std::path::Path::new(value).exists();
    !is_plain_word && !is_path
}
