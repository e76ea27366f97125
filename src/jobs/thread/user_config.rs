//! Codex's effective config for one directory, with the operator's settings laid over it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::codex::wire::{AccountState, EffectiveConfig};
use crate::jobs::limits::{Limits, PARENT_VARIABLE, ServerChoice, Table, dotted, merge, variables_named_by};

pub(in crate::jobs) struct UserConfig {
    pub values: Value,
    /// The operator's settings, which Codex does not know yet and every thread must be given.
    pub overlay: Table,
    /// Servers that someone other than a project has marked `required`.
    required: BTreeSet<String>,
}

impl UserConfig {
    pub fn new(effective: EffectiveConfig, limits: &Limits) -> Self {
        let mut overlay = limits.overlay.clone();
        if let ServerChoice::Inherit(servers) = &limits.servers {
            merge(&mut overlay, Table::from_iter([("mcp_servers".to_owned(), json!(servers))]));
        }
        let mut values = effective.config.as_object().cloned().unwrap_or_default();
        merge(&mut values, overlay.clone());

        let layers = effective.layers.iter().flatten().filter(|layer| layer.name["type"] != "project");
        let tables = layers.map(|layer| &layer.config["mcp_servers"]).chain(overlay.get("mcp_servers"));
        let required = tables.filter_map(Value::as_object).flatten().filter(|(_, server)| server["required"] == true);
        Self { required: required.map(|(name, _)| name.clone()).collect(), values: values.into(), overlay }
    }

    pub fn servers(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.values["mcp_servers"].as_object().into_iter().flatten()
    }

    pub fn is_on(&self, name: &str, choice: &ServerChoice) -> bool {
        let server = &self.values["mcp_servers"][name];
        choice.keeps(name, server, server["required"] == true && self.required.contains(name))
    }

    /// The `mcp_servers` table that turns the others off. There is no single switch: each is turned off by name.
    pub fn with_only(&self, is_kept: impl Fn(&str) -> bool, mark: &str) -> Table {
        let switch = |name: &str, server: &Value| match server.get("command") {
            _ if !is_kept(name) => json!({"enabled": false}),
            // Codex strips the servers' environment, and one of them may be us behind a script.
            Some(_) => json!({"env": {PARENT_VARIABLE: mark}}),
            None => json!({}),
        };
        dotted("mcp_servers", self.servers().map(|(name, server)| (name.clone(), switch(name, server))).collect())
    }

    pub fn variables(&self, choice: &ServerChoice) -> BTreeSet<String> {
        variables_named_by(&self.values, |name| self.is_on(name, choice))
    }

    /// Codex answers for the provider in the user's file, which a profile may have replaced.
    pub fn needs_login(&self, account: &AccountState) -> bool {
        let required = match self.overlay.get("model_provider").and_then(Value::as_str) {
            Some(provider) => {
                provider == "openai" || self.values["model_providers"][provider]["requires_openai_auth"] == true
            }
            None => account.requires_openai_auth,
        };
        required && account.account.is_none()
    }
}
