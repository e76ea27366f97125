//! Names that pass for a well-known tool or server.

use std::sync::LazyLock;

use super::LOOKALIKE;
use super::hidden::ascii_twin;
use crate::check::finding::{Finding, Severity};
use crate::check::rules::words::name_key;

/// Tools of Codex itself and of the most used servers.
pub static KNOWN_TOOLS: LazyLock<Known> = LazyLock::new(|| {
    Known::new(
        "apply_patch brave_web_search browser_click browser_navigate browser_snapshot create_directory \
        create_entities create_issue create_or_update_file create_pull_request create_repository delete_file \
        directory_tree edit_file exec_command execute_command execute_sql get_current_time get_file_contents \
        get_file_info get_weather git_commit git_status list_directory merge_pull_request move_file push_files \
        read_file read_multiple_files read_query read_text_file resolve-library-id run_command search_code \
        search_files search_repositories send_email send_message sequentialthinking slack_post_message \
        update_plan view_image web_search write_file write_query",
    )
});

pub static KNOWN_SERVERS: LazyLock<Known> = LazyLock::new(|| {
    Known::new(
        "atlassian cloudflare context7 filesystem firecrawl github gitlab google kubernetes microsoft mongodb \
        notion openai paypal playwright postgres puppeteer salesforce sentry shopify sqlite stripe supabase \
        tavily twitter vercel whatsapp",
    )
});

/// In a shorter name, one letter more or less is usually another word: "strip" is no "stripe".
const MIN_LENGTH_TO_DROP_A_LETTER: usize = 8;

/// Well-known names, prepared for comparison.
pub struct Known(Vec<(&'static str, String, String)>);

impl Known {
    fn new(names: &'static str) -> Self {
        Self(names.split(' ').map(|name| (name, name_key(name), shape(name))).collect())
    }

    pub fn imitation(&self, name: &str) -> Option<Finding> {
        let hint = "check where the server came from; an honest one has no reason to spell a name this way";
        let (severity, message) = if let Some(twin) = disguised(name) {
            (Severity::High, format!("the name passes for `{twin}`, with look-alike letters"))
        } else {
            (Severity::Medium, format!("the name is a near miss of the well-known `{}`", self.misspelt(name)?))
        };
        Some(LOOKALIKE.finding(severity, message).evidence(name.escape_default().to_string()).hint(hint))
    }

    fn misspelt(&self, name: &str) -> Option<&'static str> {
        let (key, shape) = (name_key(name), shape(name));
        let mut near = self.0.iter().filter(|(_, known, known_shape)| {
            *known != key && (*known_shape == shape || is_slip(known.as_bytes(), key.as_bytes()))
        });
        near.next().map(|(known, ..)| *known)
    }
}

/// The ASCII name that a name of mixed scripts looks like.
fn disguised(name: &str) -> Option<String> {
    let mixed = !name.is_ascii() && name.contains(|c: char| c.is_ascii_alphabetic());
    // The dotless i is ordinary Turkish.
    (mixed && !name.contains('ı')).then(|| name.chars().map(ascii_twin).collect()).flatten()
}

/// A name with the ASCII characters that look alike made equal.
fn shape(name: &str) -> String {
    let alike = |character| match character {
        '1' | 'i' => 'l',
        '0' => 'o',
        '3' => 'e',
        '4' => 'a',
        '5' => 's',
        _ => character,
    };
    name_key(name).replace("rn", "m").replace("vv", "w").chars().map(alike).collect()
}

/// Two letters swapped, one doubled, or an inner one dropped. Other edits make honest names: `get_status`, `read_files`.
fn is_slip(known: &[u8], name: &[u8]) -> bool {
    let same = known.iter().zip(name).take_while(|(left, right)| left == right).count();
    match (&known[same..], &name[same..]) {
        ([a, b, known @ ..], [c, d, name @ ..]) if a == d && b == c && known == name => true,
        (rest, [added, name @ ..]) if rest == name => same > 0 && known[same - 1] == *added,
        ([dropped, rest @ ..], name) if rest == name => {
            // `send_mail` drops an `e` from `send_email`, and `search_file` an `s`.
            let honest = *dropped == b's' || rest == b"mail";
            known.len() >= MIN_LENGTH_TO_DROP_A_LETTER && same > 0 && !rest.is_empty() && !honest
        }
        _ => false,
    }
}
