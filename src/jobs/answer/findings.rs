//! Reads findings back out of a review. Codex gives only the rendered text:
//!
//! ```text
//! Full review comments:
//!
//! - [P1] Title — /path/file.rs:10-12
//!   The body, indented.
//! ```

use serde::{Deserialize, Serialize};

const HEADINGS: [&str; 2] = ["Full review comments:", "Review comment:"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// 0 is the most urgent. Absent where the reviewer's title gives none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<u8>,
    pub title: String,
    pub body: String,
    pub path: String,
    pub start_line: u32,
    pub end_line: u32,
}

pub fn findings_in(review: &str) -> Vec<Finding> {
    let lines: Vec<_> = review.lines().collect();
    // Bodies are indented, so the last heading is Codex's own even if the explanation quotes one.
    let list = lines.iter().rposition(|line| HEADINGS.contains(line)).map_or(&[][..], |heading| &lines[heading + 1..]);
    let mut findings: Vec<Finding> = Vec::new();
    for line in list {
        match (header(line), findings.last_mut()) {
            (Some(finding), _) => findings.push(finding),
            (None, Some(finding)) => finding.body.extend([line.trim_prefix("  "), "\n"]),
            (None, None) => {}
        }
    }
    findings.iter_mut().for_each(|finding| finding.body.truncate(finding.body.trim_end().len()));
    findings
}

fn header(line: &str) -> Option<Finding> {
    let (rest, lines) = line.strip_prefix("- ")?.rsplit_once(':')?;
    let (first, last) = lines.split_once('-')?;
    // A title may hold the dash too, and so may a path; the path is absolute.
    let dash = rest.rfind(" — /").or_else(|| rest.rfind(" — "))?;
    let (title, path) = (&rest[..dash], &rest[dash + " — ".len()..]);
    let tagged = title.strip_prefix("[P").and_then(|rest| rest.split_once(']'));
    let (priority, title) =
        tagged.and_then(|(digit, title)| Some((Some(digit.parse().ok()?), title))).unwrap_or((None, title));
    let (title, path, body) = (title.trim().to_owned(), path.to_owned(), String::new());
    Some(Finding { priority, title, body, path, start_line: first.parse().ok()?, end_line: last.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_list_in_prose_is_no_finding() {
        assert_eq!(findings_in("Fine.\n- [P1] quoted — /a:1-2"), []);
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn rendered_findings_come_back(
            parts in prop::collection::vec(
                (prop::option::of(0..4u8), "[a-z](é| — |:|[a-z]){0,6}[a-z]", "x(\n|- \\[P0\\] t — /p:1-2|Review comment:| ){0,4}x", "/[a-z :]{1,8}", 1..99u32),
                1..4,
            ),
        ) {
            let (mut text, mut expected) = ("Verdict.\n\nFull review comments:\n".to_owned(), Vec::new());
            for (priority, title, body, path, line) in parts {
                let tag = priority.map_or_default(|priority| format!("[P{priority}] "));
                text += &format!("\n- {tag}{title} — {path}:{line}-{line}\n  {}\n", body.replace('\n', "\n  "));
                expected.push(Finding { priority, title, body, path, start_line: line, end_line: line });
            }
            prop_assert_eq!(findings_in(&text), expected);
        }
    }
}
