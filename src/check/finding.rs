//! What a rule reports. Findings are data: `cli/` renders them, and makes their text safe for a terminal.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use crate::text::Redactor;

/// How much a finding matters; the order is that of `--fail-on`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    High,
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        })
    }
}

/// A kind of finding. Each family declares its own with [`rules!`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    /// `family/name`. Users script against it, so it never changes.
    pub id: &'static str,
    /// What the rule looks for, in one line.
    pub summary: &'static str,
}

/// Declares a constant for each rule, and `RULES`, from which the docs are made.
macro_rules! rules {
    ($($name:ident = $id:literal: $summary:literal,)*) => {
        $(pub(super) const $name: $crate::check::finding::Rule =
            $crate::check::finding::Rule { id: $id, summary: $summary };)*

        pub const RULES: &[$crate::check::finding::Rule] = &[$($name),*];
    };
}
pub(super) use rules;

impl Rule {
    /// A finding of this rule, about nothing in particular until [`Finding::server`] says what.
    pub fn finding(&self, severity: Severity, message: impl Into<String>) -> Finding {
        Finding {
            rule: self.id,
            severity,
            server: None,
            tool: None,
            message: message.into(),
            hint: None,
            evidence: None,
            source: None,
            replacement: None,
            accept: None,
            policy_file: None,
        }
    }

    pub fn high(&self, message: impl Into<String>) -> Finding {
        self.finding(Severity::High, message)
    }

    pub fn medium(&self, message: impl Into<String>) -> Finding {
        self.finding(Severity::Medium, message)
    }

    pub fn low(&self, message: impl Into<String>) -> Finding {
        self.finding(Severity::Low, message)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub message: String,
    /// The way out.
    pub hint: Option<String>,
    /// What was seen: the end of stderr, the offending bytes, a word diff. May hold several lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// Corrected text for the span of `source`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replacement: Option<String>,
    /// The `[[accept]]` lines that would silence this finding, ready to paste into `codex-link.toml`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accept: Option<String>,
    /// The file that those lines go in. A saved tool list has none by default.
    #[serde(skip)]
    pub policy_file: Option<PathBuf>,
}

impl Finding {
    pub fn server(self, server: impl Into<String>) -> Self {
        Self { server: Some(server.into()), ..self }
    }

    pub fn tool(self, tool: impl Into<String>) -> Self {
        Self { tool: Some(tool.into()), ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn evidence(self, evidence: impl Into<String>) -> Self {
        Self { evidence: Some(evidence.into()), ..self }
    }

    pub fn source(self, source: Source) -> Self {
        Self { source: Some(source), ..self }
    }

    pub fn replacement(self, replacement: impl Into<String>) -> Self {
        Self { replacement: Some(replacement.into()), ..self }
    }

    /// With secrets masked in all that it says. The text of `source` is masked line by line, when it is shown.
    pub fn masked(mut self, redactor: &Redactor) -> Self {
        // With a mask in it, a correction would be a new mistake.
        self.replacement.take_if(|text| redactor.mask(text) != *text);
        let optional = [&mut self.tool, &mut self.hint, &mut self.evidence, &mut self.accept].into_iter().flatten();
        for text in optional.chain([&mut self.message]) {
            *text = redactor.mask(text).into_owned();
        }
        self
    }
}

/// A place in one of the user's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub file: PathBuf,
    /// The whole file, shared among its findings.
    pub text: Arc<str>,
    /// Byte offsets into `text`.
    pub span: Range<usize>,
}

impl Source {
    /// The line and the column at which the span starts, both counted from 1.
    pub fn position(&self) -> (usize, usize) {
        let before = &self.text[..self.text.floor_char_boundary(self.span.start)];
        let line = before.rsplit('\n').next().unwrap_or_default();
        (memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1, line.chars().count() + 1)
    }
}

/// Only the place is serialized: the file's text may hold secrets.
impl Serialize for Source {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (line, column) = self.position();
        serde_json::json!({"file": self.file.to_string_lossy(), "line": line, "column": column}).serialize(serializer)
    }
}
