//! `[[accept]]`: a finding of `check` that someone reviewed.

use super::Policy;
use crate::text::is_invisible;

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
        let lines = fields.into_iter().filter_map(|(key, value)| Some(format!("\n{key} = {}", quoted(value?))));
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

/// A TOML string on one line with nothing invisible in it, so that it reads the same after a trip through a terminal.
pub fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        ' '..='~' => character.to_string(),
        _ if character.is_alphanumeric() && !is_invisible(character) => character.to_string(),
        _ => format!("\\U{:08X}", u32::from(character)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// A TOML key, in quotes only where it needs them.
pub fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_bare { name.to_owned() } else { quoted(name) }
}
