//! The manual agrees with `--help`, its links lead somewhere, and its examples work.

mod examples;
mod reader;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

use crate::support::BINARY;

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = [root.to_owned(), root.join("docs")].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let pages = files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|kind| kind == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The help of the longest start of `words` that is a command.
fn help(words: &[&str]) -> Option<String> {
    (1..=words.len().min(2)).rev().find_map(|length| {
        let output = Command::new(BINARY).arg("help").args(&words[..length]).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    })
}

#[test]
fn every_command_line_names_a_real_command_and_its_real_options() {
    let command_line = Regex::new(r"(?m)(?:^(?:\$ )?|`)codex-link ([a-z][^`#|\n]*)").unwrap();
    let mut checked = 0;
    for (path, text) in pages() {
        // A sentence that starts with the product's name is prose, unless it is in a code block.
        let parts = text
            .split("```")
            .enumerate()
            .map(|(index, part)| if index % 2 == 1 { part.to_owned() } else { part.replace('\n', " ") });
        for found in
            parts.flat_map(|part| Vec::from_iter(command_line.captures_iter(&part).map(|found| found[1].to_owned())))
        {
            let words: Vec<_> = found.split_whitespace().take_while(|word| *word != "--").collect();
            let help = help(&words).unwrap_or_else(|| panic!("{}: `codex-link {found}` is no command", path.display()));
            for option in
                words.iter().map(|word| word.trim_matches(['[', ']', '(', ')'])).filter(|word| word.starts_with("--"))
            {
                assert!(help.contains(option), "{}: `{option}` in `codex-link {found}`", path.display());
            }
            checked += 1;
        }
    }
    assert!(checked > 20, "{checked}");
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let anchor = |heading: &str| {
        heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-").replace(['`', ',', '\'', ':'], "")
    };
    for (path, text) in pages() {
        for found in link.captures_iter(&text) {
            let target = if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            let headings = fs::read_to_string(&target).unwrap_or_default();
            let has_heading = |wanted: regex::Match| {
                headings.lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            assert!(target.exists() && found.get(2).is_none_or(has_heading), "{}: {}", path.display(), &found[0]);
        }
    }
}
