//! One server's entry, and whether it is ours or one that we replace.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::process::{behind_runners, has_our_name, program_name};

pub(super) const ACCOUNT_VARIABLE: &str = "CODEX_HOME";

/// The keys that we write. An entry's other keys are the user's.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Entry {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub transport: Option<String>,
    pub command: String,
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub env: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Runs {
    Us,
    CodexMcpServer,
    Bridge,
    SomethingElse,
}

impl Runs {
    /// What to call it, if `serve` can take its place.
    pub fn predecessor(self) -> Option<&'static str> {
        match self {
            Self::CodexMcpServer => Some("`codex mcp-server`"),
            Self::Bridge => Some("codex-mcp-bridge"),
            Self::Us | Self::SomethingElse => None,
        }
    }
}

impl Entry {
    pub fn runs(&self) -> Runs {
        self.recognise().0
    }

    pub fn account(&self) -> Option<&str> {
        self.env.get(ACCOUNT_VARIABLE)?.as_str()
    }

    /// The arguments that mean the same to us: those in front of `serve`, and those after it.
    pub(super) fn carried_arguments(&self) -> (&[String], &[String]) {
        split_at_serve(self.recognise().1).unwrap_or_default()
    }

    /// Also returns the arguments of that program itself.
    fn recognise(&self) -> (Runs, &[String]) {
        let words = [std::slice::from_ref(&self.command), &self.args].concat();
        let Some((program, rest)) = behind_runners(&words).split_first() else { return (Runs::SomethingElse, &[]) };
        let rest = &self.args[self.args.len() - rest.len()..];
        let serves = split_at_serve(rest).is_some();
        match program {
            _ if serves && has_our_name(program) && rest[0] != "guard" => (Runs::Us, rest),
            _ if serves && program_name(program) == "codex" => (Runs::CodexMcpServer, rest),
            _ if program.split(['/', '\\', '@']).any(is_bridge) => (Runs::Bridge, &[]),
            _ => (Runs::SomethingElse, &[]),
        }
    }
}

fn is_bridge(name: &str) -> bool {
    program_name(name) == "codex-mcp-bridge"
}

fn split_at_serve(arguments: &[String]) -> Option<(&[String], &[String])> {
    let at = arguments.iter().position(|word| word == "serve" || word == "mcp-server")?;
    Some((&arguments[..at], &arguments[at + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_recognised_however_they_are_launched() {
        for (line, runs, carried) in [
            ("/opt/bin/codex-link serve --network", Runs::Us, "|--network"),
            ("codex-link-linux-x64 serve", Runs::Us, "|"),
            ("codex -m o3 mcp-server -c a=1", Runs::CodexMcpServer, "-m o3|-c a=1"),
            ("npx -y @openai/codex@0.153.4 mcp-server", Runs::CodexMcpServer, "|"),
            (r"cmd /c C:\npm\Codex.CMD mcp-server", Runs::CodexMcpServer, "|"),
            ("npx -y codex-mcp-bridge@latest", Runs::Bridge, "|"),
            ("node /src/codex-mcp-bridge/dist/index.js", Runs::Bridge, "|"),
            ("cmd /c npx --package @openai/codex codex mcp-server", Runs::CodexMcpServer, "|"),
            ("npx -y server-filesystem /src/codex-mcp-bridge", Runs::SomethingElse, "|"),
            ("docker run image codex mcp-server", Runs::SomethingElse, "|"),
            ("codex-link guard --name x -- tool serve", Runs::SomethingElse, "|"),
            ("npx codex-mcp-server", Runs::SomethingElse, "|"),
            ("codex", Runs::SomethingElse, "|"),
        ] {
            let mut words = line.split(' ').map(str::to_owned);
            let entry = Entry { command: words.next().unwrap(), args: words.collect(), ..Entry::default() };
            let (before, after) = entry.carried_arguments();
            assert_eq!((entry.runs(), [before.join(" "), after.join(" ")].join("|")), (runs, carried.into()), "{line}");
        }
    }
}
