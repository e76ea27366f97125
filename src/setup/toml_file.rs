//! Edits a user's TOML file and keeps the rest of it: comments, order, a byte-order mark and each line's ending.

use std::path::{Path, PathBuf};

use anyhow::Context;
use similar::{Algorithm, DiffOp, capture_diff_slices};
use toml_edit::DocumentMut;

use super::text_file::{self, BOM};

pub struct TomlFile {
    pub path: PathBuf,
    /// As it was read; empty if there was no file.
    pub text: String,
}

impl TomlFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        Ok(Self { path: path.to_owned(), text: text_file::read(path)? })
    }

    /// See [`text_file::edit`].
    pub fn edit(path: &Path, change: impl FnOnce(&Self) -> anyhow::Result<String>) -> anyhow::Result<()> {
        text_file::edit(path, |text| change(&Self { path: path.to_owned(), text: text.to_owned() }))
    }

    /// The same file with other text.
    pub fn with(&self, text: String) -> Self {
        Self { path: self.path.clone(), text }
    }

    pub fn document(&self) -> anyhow::Result<DocumentMut> {
        // The parser's own message quotes the line, which may hold a secret.
        let parsed = self.text.trim_start_matches(BOM).parse().ok();
        parsed.with_context(|| format!("{} is not valid TOML; `codex-link check` shows where", self.path.display()))
    }

    /// `edited`, written the way this file is. `toml_edit` drops carriage returns and the mark, and ends the last line.
    pub fn restyled(&self, edited: &str) -> String {
        let old: Vec<_> = self.text.trim_start_matches(BOM).split_inclusive('\n').collect();
        let bare = |line: &&str| line.trim_end_matches(['\r', '\n']).to_owned();
        let new: Vec<_> = edited.trim_start_matches(BOM).split_inclusive('\n').map(|line| bare(&line)).collect();
        let usual = if old.first().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" };
        let mut endings = vec![usual; new.len()];
        for change in capture_diff_slices(Algorithm::Myers, &old.iter().map(bare).collect::<Vec<_>>(), &new) {
            if let DiffOp::Equal { old_index, new_index, len } = change {
                let kept = old[old_index..old_index + len].iter().zip(&mut endings[new_index..]);
                for (line, ending) in kept.filter(|(line, _)| line.ends_with('\n')) {
                    *ending = &line[bare(line).len()..];
                }
            }
        }
        if let Some(last) = endings.last_mut().filter(|_| old.last().is_some_and(|line| !line.ends_with('\n'))) {
            *last = "";
        }
        let mark = if self.text.starts_with(BOM) { BOM } else { "" };
        std::iter::once(mark)
            .chain(new.iter().zip(endings).flat_map(|(line, ending)| [line.as_str(), ending]))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_the_mark_and_every_line_ending() {
        let file =
            TomlFile { path: PathBuf::new(), text: "\u{feff}# mine\r\na = 1\nb = '''\r\nx'''\r\nc = 3".to_owned() };
        let mut document = file.document().unwrap();
        assert_eq!(file.restyled(&document.to_string()), file.text);
        document["d"] = toml_edit::value(4);
        assert_eq!(file.restyled(&document.to_string()), format!("{}\r\nd = 4", file.text));
    }
}
