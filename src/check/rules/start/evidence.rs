//! What a server printed, masked and cut to fit a finding.

use crate::check::finding::Finding;
use crate::text::{Redactor, head};

/// Holds an error with its context, and still fits on a screen beside other findings.
const EVIDENCE_LINES: usize = 12;
const EVIDENCE_LINE_CHARS: usize = 240;

pub(super) fn with_stderr(finding: Finding, stderr: &str, redactor: &Redactor) -> Finding {
    let stderr = (!stderr.is_empty()).then(|| quote("stderr", stderr, redactor));
    let evidence = finding.evidence.iter().cloned().chain(stderr).reduce(|first, second| format!("{first}\n{second}"));
    Finding { evidence, ..finding }
}

/// The start of stdout, or the end of stderr without the frames of a stack trace.
pub(super) fn quote(stream: &str, text: &str, redactor: &Redactor) -> String {
    let text = redactor.mask(text);
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("    at ")).collect();
    let skipped = if stream == "stderr" { lines.len().saturating_sub(EVIDENCE_LINES) } else { 0 };
    let quoted = lines
        .iter()
        .skip(skipped)
        .take(EVIDENCE_LINES)
        .map(|line| format!("{stream}: {}", head(line, EVIDENCE_LINE_CHARS)));
    quoted.collect::<Vec<_>>().join("\n")
}
