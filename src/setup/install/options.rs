//! The options of `serve`, as they must stand in a client's config.

use std::path::Path;

use crate::setup::program::path_text;

const PATH_OPTIONS: [&str; 4] = ["--root", "--deny-read", "--allow-read", "--codex-cli-path"];

/// Makes paths absolute, since a client starts its servers in a directory of its own choice.
pub fn anchored(options: &[String]) -> anyhow::Result<Vec<String>> {
    let mut words: Vec<String> = Vec::new();
    for word in options {
        match (word.split_once('=').filter(|(option, _)| PATH_OPTIONS.contains(option)), words.last()) {
            (Some((option, path)), _) => words.extend([option.to_owned(), absolute(option, path)?]),
            (None, Some(option)) if PATH_OPTIONS.contains(&option.as_str()) => words.push(absolute(option, word)?),
            (None, _) => words.push(word.clone()),
        }
    }
    Ok(words)
}

/// `serve` expands a leading `~` and looks a bare program up on `PATH`; the client expands a variable.
fn absolute(option: &str, path: &str) -> anyhow::Result<String> {
    let is_bare_program = option == "--codex-cli-path" && !path.contains(std::path::is_separator);
    if is_bare_program || path.starts_with(['~', '$']) {
        Ok(path.to_owned())
    } else {
        path_text(&std::path::absolute(path)?)
    }
}

/// What the server will get when the client has `project` open.
pub fn as_the_client_expands(word: &str, project: &Path) -> String {
    word.replace("${workspaceFolder}", &project.to_string_lossy())
}

/// Adds `--detach-after`, unless the options set it or leave out the `wait` tool that it needs.
pub(super) fn with_detach(mut options: Vec<String>, seconds: Option<u32>) -> Vec<String> {
    let tools = values_of(&options, "--tools");
    let can_wait = tools.is_empty() || tools.iter().flat_map(|list| list.split(',')).any(|tool| tool == "wait");
    if let Some(seconds) = seconds.filter(|_| can_wait && values_of(&options, "--detach-after").is_empty()) {
        options.extend(["--detach-after".to_owned(), seconds.to_string()]);
    }
    options
}

fn values_of<'a>(options: &'a [String], option: &str) -> Vec<&'a str> {
    let apart = options.windows(2).filter(|pair| pair[0] == option).map(|pair| pair[1].as_str());
    apart.chain(options.iter().filter_map(|word| word.strip_prefix(option)?.strip_prefix('='))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_program_is_no_relative_path() {
        let options = anchored(&["--codex-cli-path=codex".to_owned(), "--root=src".to_owned()]).unwrap();
        assert!(options[1] == "codex" && Path::new(&options[3]).is_absolute());
    }

    #[test]
    fn detach_is_added_only_where_it_is_missing_and_can_work() {
        for (given, added) in [
            ("--network", " --detach-after 45"),
            ("--tools codex,wait", " --detach-after 45"),
            ("--tools=codex", ""),
            ("--detach-after=9", ""),
        ] {
            let options = with_detach(given.split(' ').map(str::to_owned).collect(), Some(45));
            assert_eq!(options.join(" "), format!("{given}{added}"));
        }
    }
}
