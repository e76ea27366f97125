//! The secret values that this server has come across, so that they are masked wherever they turn up.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::codex::config::GivenSecrets;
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
        let all = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        secrets.learn_variables(all.filter(|name| is_secret_name(name)));
        secrets
    }

    pub(super) fn redactor(&self) -> Arc<Redactor> {
        let Known { values, redactor } = &mut *self.known.lock();
        let build = || Arc::new(if self.enabled { Redactor::new(&*values) } else { Redactor::off() });
        redactor.get_or_insert_with(build).clone()
    }

    fn learn(&self, values: impl IntoIterator<Item = String>) {
        let mut known = self.known.lock();
        for value in values {
            if known.values.insert(value) {
                known.redactor = None;
            }
        }
    }

    pub(super) fn learn_variables(&self, names: impl IntoIterator<Item = String>) {
        let values = names.into_iter().filter_map(|name| std::env::var(&name).ok().map(|value| (name, value)));
        self.learn(GivenSecrets::find(values, &[]).certain);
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

/// Those in one server's or provider's entry. Masking a host or a region too would spoil answers and protect nothing.
fn literal_secrets(entry: &Value) -> Vec<String> {
    let tables = ["env", "http_headers"].into_iter().filter_map(|key| entry[key].as_object()).flatten();
    let single = [("token", &entry["experimental_bearer_token"]), ("secret", &entry["oauth"]["client_secret"])];
    let named = tables.map(|(name, value)| (name.as_str(), value)).chain(single);
    let named = named.filter_map(|(name, value)| Some((name.to_owned(), value.as_str()?.to_owned())));
    let words = entry["args"].as_array().into_iter().flatten().chain([&entry["url"]]).filter_map(Value::as_str);
    GivenSecrets::find(named, &words.map(str::to_owned).collect::<Vec<_>>()).certain
}
