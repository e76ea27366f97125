//! One tool definition, and the fingerprint that tells whether it changed.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::text::Redactor;

/// A tool as its server sent it. Unknown keys are kept, because a change to any of them is drift.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Tool(Value);

impl TryFrom<Value> for Tool {
    type Error = anyhow::Error;

    fn try_from(definition: Value) -> anyhow::Result<Self> {
        anyhow::ensure!(definition["name"].is_string(), "a tool must be an object with a `name` that is a string");
        Ok(Self(definition))
    }
}

impl Tool {
    pub fn name(&self) -> &str {
        self.0["name"].as_str().unwrap_or_default()
    }

    /// Empty when the tool has none.
    pub fn description(&self) -> &str {
        self.0["description"].as_str().unwrap_or_default()
    }

    /// Null when the tool has none.
    pub fn input_schema(&self) -> &Value {
        &self.0["inputSchema"]
    }

    /// The top-level parameters, each with its schema.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, &Value)> {
        let properties = self.input_schema()["properties"].as_object();
        properties.into_iter().flatten().map(|(name, schema)| (name.as_str(), schema))
    }

    /// An annotation such as `readOnlyHint`. It is the server's own claim, and proves nothing.
    pub fn hint(&self, annotation: &str) -> Option<bool> {
        self.0["annotations"][annotation].as_bool()
    }

    pub fn definition(&self) -> &Value {
        &self.0
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(self.0.clone())
    }

    /// The same tool with its keys sorted and its secrets masked.
    pub fn masked(&self, redactor: &Redactor) -> Self {
        let mut definition = masked(&self.0, redactor);
        definition["name"] = self.name().into();
        Self(definition)
    }
}

/// A copy of `value` with its keys sorted and its secrets masked.
pub(super) fn masked(value: &Value, redactor: &Redactor) -> Value {
    let mut copy = value.clone();
    redactor.mask_json(&mut copy);
    copy.sort_all_objects();
    copy
}

/// The SHA-256, in hex, of a value as compact JSON with sorted keys. Users store these, so the recipe is fixed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fingerprint(String);

impl Fingerprint {
    pub fn of(mut value: Value) -> Self {
        value.sort_all_objects();
        Self(Sha256::digest(value.to_string()).iter().map(|byte| format!("{byte:02x}")).collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
