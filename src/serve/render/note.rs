//! The second text block: what a caller that sees only text must know besides the answer.

use crate::jobs::{Report, Status};

pub(super) fn note(report: &Report, next_offset: Option<usize>) -> String {
    let mut lines = Vec::new();
    if let Some(failure) = &report.error {
        lines.push(if report.status == Status::Failed { format!("Error: {failure}") } else { failure.to_string() });
    }
    if report.status == Status::Running {
        let activity = report.activity.as_deref().unwrap_or("Starting");
        lines.push(format!("Status: running ({activity}). Call `wait` with the jobId for the result."));
    }
    if let Some(next) = next_offset {
        lines.push(format!("The answer is cut here. Call `wait` with the jobId and offset {next} for the rest."));
    }
    let job_id_is_of_use = report.status == Status::Running || next_offset.is_some() || report.details.isolated;
    let place = report.sandbox.zip(report.cwd.as_ref()).map(|(sandbox, cwd)| format!("{} in {cwd}", sandbox.as_str()));
    let included = Some(report.details.files_included.join(", ")).filter(|files| !files.is_empty());
    for (label, value) in [
        ("threadId", report.thread_id.as_ref()),
        ("sessionId", report.session_id.as_ref()),
        ("jobId", report.job_id.as_ref().filter(|_| job_id_is_of_use)),
        ("Sandbox", place.as_ref()),
        ("Files included", included.as_ref()),
    ] {
        lines.extend(value.map(|value| format!("{label}: {value}")));
    }
    if let Some(changes) = &report.changes {
        let files: Vec<_> =
            changes.files.iter().map(|file| format!("{} ({})", file.path, file.kind.as_str())).collect();
        let cut = if changes.truncated { ". The list or the diff is cut" } else { "" };
        lines.push(format!("Changed: {}{cut}", if files.is_empty() { "nothing".to_owned() } else { files.join(", ") }));
    }
    if report.details.isolated && report.status != Status::Running {
        lines.push("The work is in a worktree. Call `apply` with the jobId to bring it into the real tree, or to `discard` it.".into());
    }
    if let Some(sources) = report.sources.as_ref().filter(|sources| !sources.is_empty()) {
        lines.push(format!("Sources: {}", sources.join(" ")));
    }
    lines.extend(report.declined.iter().map(|declined| format!("Declined: {declined}")));
    lines.extend(report.warnings.iter().map(|warning| format!("Note: {warning}")));
    lines.join("\n")
}
