//! What a server printed, masked and cut to fit a finding.

use crate::check::finding::Finding;
use crate::text::{Redactor, head};

/// Holds an error with its context, and still fits on a screen beside other findings.
const EVIDENCE_LINES: usize = 12;
const EVIDENCE_LINE_CHARS: usize = 240;

pub(super) fn with_stderr(finding: Finding, stderr: &str, redactor: &Redactor) -> Finding {
    let stderr = (!stderr.is_empty()).then(|| end_of_stderr(stderr, redactor));
    let evidence = finding.evidence.iter().cloned().chain(stderr).reduce(|first, second| format!("{first}\n{second}"));
    Finding { evidence, ..finding }
}

pub(super) fn start_of_stdout(stdout: &str, redactor: &Redactor) -> String {
    labelled("stdout", telling_lines(&redactor.mask(stdout)).take(EVIDENCE_LINES))
}

fn end_of_stderr(stderr: &str, redactor: &Redactor) -> String {
    let stderr = redactor.mask(stderr);
    let skipped = telling_lines(&stderr).count().saturating_sub(EVIDENCE_LINES);
    labelled("stderr", telling_lines(&stderr).skip(skipped))
}

/// Without blank lines and the frames of a stack trace.
fn telling_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("    at "))
}

fn labelled<'a>(stream: &str, lines: impl Iterator<Item = &'a str>) -> String {
    lines.map(|line| format!("{stream}: {}", head(line, EVIDENCE_LINE_CHARS))).collect::<Vec<_>>().join("\n")
}
