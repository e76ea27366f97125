//! Puts the prompt and the files that go with it into Codex's input.
//!
//! We read the files outside the sandbox, so its limits are applied here by hand.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Failure, Kind};
use crate::codex::wire::Input;
use crate::disk::read_bounded;
use crate::text::excerpt;

/// Codex's own limit, summed over all text.
const MAX_INPUT_CHARS: usize = 1024 * 1024;
const MAX_FILES: usize = 20;
const MAX_TEXT_BYTES: u64 = 1_000_000;
const MAX_IMAGE_BYTES: u64 = 5_000_000;

/// Extension, media type and first bytes. Codex takes anything as an image, and the model gets a note instead.
const IMAGES: [(&str, &str, &[u8]); 6] = [
    ("png", "png", b"\x89PNG"),
    ("jpg", "jpeg", b"\xff\xd8"),
    ("jpeg", "jpeg", b"\xff\xd8"),
    ("gif", "gif", b"GIF8"),
    ("webp", "webp", b"RIFF"),
    ("bmp", "bmp", b"BM"),
];

#[derive(Default)]
pub struct Composed {
    pub input: Vec<Input>,
    pub included: Vec<String>,
    /// Each with its reason.
    pub skipped: Vec<String>,
}

enum Attachment {
    Text(String),
    Image(String),
}

pub(super) fn check_size(prompt: &str, files: &[String]) -> Result<(), Failure> {
    if files.len() > MAX_FILES {
        let message =
            format!("`files` has {} entries, and the limit is {MAX_FILES}. Name the rest in the prompt.", files.len());
        return Err(Failure::new(Kind::TooLarge, message));
    }
    match prompt.chars().count() {
        ..=MAX_INPUT_CHARS => Ok(()),
        length => {
            let message = format!(
                "The prompt is too large: {length} characters, and Codex takes at most {MAX_INPUT_CHARS}. Put the text in a \
                 file and ask Codex to read it."
            );
            Err(Failure::new(Kind::TooLarge, message))
        }
    }
}

/// `cwd` is resolved. A file that cannot go along is skipped, never fatal.
pub fn compose(prompt: &str, files: &[String], cwd: &Path, is_unreadable: impl Fn(&Path) -> bool) -> Composed {
    let (mut composed, mut text) = (Composed::default(), prompt.to_owned());
    let mut room = MAX_INPUT_CHARS.saturating_sub(prompt.chars().count());
    for entry in files {
        let outcome = read(entry, cwd, &is_unreadable).and_then(|attachment| {
            match attachment {
                Attachment::Image(url) => composed.input.push(Input::Image { url }),
                Attachment::Text(block) => {
                    room = room.checked_sub(block.chars().count()).ok_or("the input would pass Codex's size limit")?;
                    text += &block;
                }
            }
            Ok(())
        });
        match outcome {
            Ok(()) => composed.included.push(entry.clone()),
            Err(reason) => composed.skipped.push(format!("File skipped: {} ({reason}).", excerpt(entry, 300))),
        }
    }
    composed.input.insert(0, Input::Text { text });
    composed
}

fn read(entry: &str, cwd: &Path, is_unreadable: impl Fn(&Path) -> bool) -> Result<Attachment, String> {
    let entry = entry.replace('\\', "/");
    let (name, range) = if cwd.join(&entry).exists() { (entry.as_str(), None) } else { split_range(&entry) };
    let path = dunce::canonicalize(cwd.join(name)).map_err(|_| "not found in the directory")?;
    if !path.starts_with(cwd) {
        return Err("outside the directory".into());
    }
    if is_unreadable(&path) {
        return Err("unreadable on this server".into());
    }
    let image = IMAGES
        .iter()
        .find(|(extension, ..)| Path::new(name).extension().is_some_and(|own| own.eq_ignore_ascii_case(extension)));
    let limit = if image.is_some() { MAX_IMAGE_BYTES } else { MAX_TEXT_BYTES };
    let bytes = read_bounded(&path, limit).map_err(|error| error.to_string())?;
    if image.is_some() {
        let (_, format, _) = IMAGES.iter().find(|(.., start)| bytes.starts_with(start)).ok_or("not an image")?;
        return Ok(Attachment::Image(format!("data:image/{format};base64,{}", BASE64_STANDARD.encode(bytes))));
    }
    let (content, ..) = encoding_rs::UTF_8.decode(&bytes);
    if content.contains('\0') {
        return Err("a binary file".into());
    }
    text_block(name, &content, range).map(Attachment::Text)
}

/// `path:3-9` or `path:3`.
fn split_range(entry: &str) -> (&str, Option<(usize, usize)>) {
    let split = entry.rsplit_once(':').and_then(|(name, lines)| {
        let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
        Some((name, Some((first.parse().ok()?, last.parse().ok()?))))
    });
    split.unwrap_or((entry, None))
}

fn text_block(name: &str, content: &str, range: Option<(usize, usize)>) -> Result<String, String> {
    let Some((first, last)) = range else { return Ok(format!("\n\n--- {name} ---\n{content}")) };
    let lines: Vec<_> = content.lines().collect();
    let (total, last) = (lines.len(), last.min(lines.len()));
    if first == 0 || first > last {
        return Err(format!("invalid line range: the file has lines 1-{total}"));
    }
    let chosen = &lines[first - 1..last];
    Ok(format!("\n\n--- {name}:{first}-{last} ({} of {total} lines) ---\n{}", chosen.len(), chosen.join("\n")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_range_is_one_based_inclusive_and_clamped() {
        assert_eq!(split_range("C:/a.rs:2-9"), ("C:/a.rs", Some((2, 9))));
        assert_eq!(split_range("a:b.rs"), ("a:b.rs", None));
        assert_eq!(text_block("f", "a\r\nb\r\nc\r\n", Some((2, 9))).unwrap(), "\n\n--- f:2-3 (2 of 3 lines) ---\nb\nc");
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn any_range_gives_its_lines_or_a_reason(total in 0..6usize, first in 0..8usize, last in 0..8usize) {
            let entry = format!("f:{first}-{last}");
            let block = text_block("f", &"x\n".repeat(total), split_range(&entry).1);
            let expected = (first >= 1 && first <= last.min(total)).then(|| last.min(total) - first + 1);
            prop_assert_eq!(block.ok().map(|block| block.matches("\nx").count()), expected);
        }
    }
}
