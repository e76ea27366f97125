//! The findings of a review come from its text, and come back the same when they are rendered as Codex renders them.

use codex_link::jobs::findings_in;

pub const SEEDS: &[&str] = &[
    "Fine.\n\nReview comment:\n\n- [P1] Title — /a/b.rs:10-12\n  The body.\n\n  More.\n",
    "Full review comments:\n\n- a — b — C:\\x — y.rs:1-1\n  - [P0] t — /p:1-2\n\n- [P3]x — /é:0-4294967295\r\n",
];

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut findings = findings_in(&text);
    assert!(findings.len() <= text.lines().filter(|line| line.starts_with("- ")).count());
    assert!(findings.iter().all(|finding| text.contains(&finding.title) && text.contains(&finding.path)));

    // Codex renders absolute paths alone.
    findings.retain(|finding| finding.path.starts_with('/'));
    let mut rendered = "Full review comments:\n".to_owned();
    for finding in &findings {
        // The space stands where a title that is not tagged had its own.
        let tag = finding.priority.map_or_default(|priority| format!("[P{priority}]"));
        let place = format!("{}:{}-{}", finding.path, finding.start_line, finding.end_line);
        let body = finding.body.replace('\n', "\r\n  ");
        rendered += &format!("\n- {tag} {} — {place}\n  {body}\n", finding.title);
    }
    assert_eq!(findings_in(&rendered), findings);
}
