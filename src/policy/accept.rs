//! `[[accept]]`: a finding of `check` that someone reviewed.

use super::Policy;
use crate::text::toml_string;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Accepted {
    pub server: String,
    /// Absent for a finding about the server as a whole, such as its instructions.
    pub tool: Option<String>,
    pub rule: String,
    /// Of the definition that was reviewed: the entry is void once that changes.
    pub fingerprint: String,
    pub reason: String,
}

impl Accepted {
    /// The entry as lines to paste. Whatever the names hold, they stay inside their strings.
    pub fn to_toml(&self) -> String {
        let fields = [
            ("server", Some(&self.server)),
            ("tool", self.tool.as_ref()),
            ("rule", Some(&self.rule)),
            ("fingerprint", Some(&self.fingerprint)),
            ("reason", Some(&self.reason)),
        ];
        let lines = fields.into_iter().filter_map(|(key, value)| Some(format!("\n{key} = {}", toml_string(value?))));
        std::iter::once("[[accept]]".to_owned()).chain(lines).collect()
    }
}

impl Policy {
    pub fn accepts(&self, server: &str, tool: Option<&str>, rule: &str, fingerprint: &str) -> bool {
        self.accepted.iter().any(|entry| {
            (entry.server.as_str(), entry.tool.as_deref(), entry.rule.as_str(), entry.fingerprint.as_str())
                == (server, tool, rule, fingerprint)
        })
    }
}
