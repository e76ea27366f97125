//! Which of the user's MCP servers a thread gets: `CODEX_MCP_SERVERS`.

use std::path::Path;
use std::str::FromStr;

use serde_json::Value;

use super::{Table, parse_toml};
use crate::process::has_our_name;

#[derive(Clone, Debug, PartialEq)]
pub enum ServerChoice {
    /// These and the `required` ones.
    Only(Vec<String>),
    /// All, with this table laid over `mcp_servers`.
    Inherit(Table),
}

impl FromStr for ServerChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let toml = match text.trim() {
            "inherit" => return Ok(Self::Inherit(Table::new())),
            inline if inline.starts_with('{') => format!("mcp_servers = {inline}"),
            tables if tables.starts_with('[') => tables.to_owned(),
            names => {
                let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
                return Ok(Self::Only(names.map(str::to_owned).collect()));
            }
        };
        let mut table = parse_toml(&toml).map_err(|error| format!("it is not valid TOML: {}", error.message()))?;
        Ok(Self::Inherit(match table.remove("mcp_servers") {
            Some(Value::Object(servers)) => servers,
            _ => table,
        }))
    }
}

impl ServerChoice {
    /// `required` counts only where the user or the operator said so: a project must not switch itself on.
    pub(in crate::jobs) fn keeps(&self, name: &str, server: &Value, required: bool) -> bool {
        let chosen = match self {
            Self::Only(names) => required || names.iter().any(|kept| kept == name),
            Self::Inherit(_) => true,
        };
        chosen && server["enabled"] != false && !is_ourselves(server)
    }
}

/// Whether the entry runs `codex-link serve`, directly or through `npx`, a shell or `guard`.
pub(in crate::jobs) fn is_ourselves(server: &Value) -> bool {
    let arguments = server["args"].as_array().into_iter().flatten();
    let words = std::iter::once(&server["command"]).chain(arguments).filter_map(Value::as_str);
    let (this_program, mut after_our_name) = (std::env::current_exe().ok(), false);
    for word in words.flat_map(str::split_whitespace).map(|word| word.trim_matches(['"', '\'', ';'])) {
        match word {
            "serve" | "mcp-server" if after_our_name => return true,
            "guard" => after_our_name = false,
            _ => after_our_name |= has_our_name(word) || Some(Path::new(word)) == this_program.as_deref(),
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_grammar() {
        let docs = ServerChoice::Inherit(json!({"docs": {"enabled": false}}).as_object().unwrap().clone());
        for (text, choice) in [
            (" ", ServerChoice::Only(Vec::new())),
            (" inherit ", ServerChoice::Inherit(Table::new())),
            ("a, inherit,", ServerChoice::Only(vec!["a".into(), "inherit".into()])),
            ("{docs = {enabled = false}}", docs.clone()),
            ("[docs]\nenabled = false", docs.clone()),
            ("[mcp_servers.docs]\nenabled = false", docs),
        ] {
            assert_eq!(text.parse(), Ok(choice), "{text}");
        }
        assert!("{broken".parse::<ServerChoice>().is_err());
    }

    #[test]
    fn we_are_recognised_but_a_guarded_server_is_not() {
        for (command, args, ours) in [
            ("/bin/codex-link", json!(["serve"]), true),
            ("npx", json!(["-y", "codex-link@1", "-c", "a=b", "mcp-server"]), true),
            ("sh", json!(["-c", "exec codex-link serve"]), true),
            ("codex-link", json!(["guard", "--name", "x", "--", "codex-link", "serve"]), true),
            ("codex-link", json!(["guard", "--name", "x", "--", "docs", "serve"]), false),
            ("docs", json!(["serve"]), false),
        ] {
            assert_eq!(is_ourselves(&json!({"command": command, "args": args})), ours, "{args}");
        }
    }
}
