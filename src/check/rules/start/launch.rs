//! Why a server's program cannot be started at all.

use std::path::Path;

use super::{ARGUMENTS, NO_DIRECTORY, NOT_EXECUTABLE, NOT_FOUND, SHEBANG};
use crate::check::finding::Finding;
use crate::check::probe::{Launch, Unstartable};
use crate::check::rules::place::{about, at_pair, is_blotted, written};
use crate::check::rules::quote::{command_lines, shell_word, toml_path, toml_string, with_home};
use crate::codex::config::Server;

pub(super) fn unstartable(server: &Server, why: &Unstartable, launch: &Launch) -> Finding {
    let command = server.settings.command.as_deref().unwrap_or_default();
    let finding = match why {
        Unstartable::MissingDirectory(path) => {
            let finding = NO_DIRECTORY.high(format!("the directory `{}` does not exist", path.display()));
            let cwd = server.settings.cwd.as_deref().unwrap_or_default();
            return about(
                server,
                "cwd",
                unexpanded(finding.hint("correct `cwd`; a relative one starts wherever Codex is started"), cwd),
            );
        }
        Unstartable::ArgumentsInCommand(words) => {
            let finding =
                ARGUMENTS.high("`command` holds arguments, and Codex looks for one program with that whole name");
            let shown = server
                .key("command")
                .filter(|node| !is_blotted(node))
                .and_then(|node| Some((node, shlex::split(written(node).trim_matches(['"', '\'']))?)));
            match shown.filter(|_| server.key("args").is_none()) {
                Some((node, words)) => {
                    finding.source(at_pair(node)).hint("move them to `args`").replacement(command_lines(&words))
                }
                None => finding.hint(format!(
                    "write `command = {}`, and put the rest at the start of `args`",
                    toml_string(&words[0])
                )),
            }
        }
        Unstartable::HiddenByPath(found) => NOT_FOUND
            .high(format!("`{command}` is not on the PATH that `env.PATH` sets"))
            .hint("`env.PATH` replaces your PATH: add the program's folder to it, or give the whole path")
            .replacement(toml_path(found)),
        Unstartable::NotFound { searched, elsewhere, needed_path, similar } => {
            let finding = if searched.is_empty() {
                let base = Path::new(command).is_relative().then_some(&launch.directory);
                NOT_FOUND.high(format!(
                    "`{command}` does not exist{}",
                    base.map_or_default(|base| format!(" in {}", base.display()))
                ))
            } else {
                let folders: Vec<_> = searched.iter().map(|folder| folder.to_string_lossy()).collect();
                NOT_FOUND
                    .high(format!("`{command}` is not on PATH"))
                    .evidence(format!("looked in {}", folders.join(", ")))
            };
            let finding = match (elsewhere, similar) {
                (Some(found), _) => {
                    let also = needed_path
                        .iter()
                        .map(|path| format!(", and for its interpreter add\nenv.PATH = {}", toml_string(path)));
                    let hint = format!("it is installed elsewhere: give its whole path{}", also.collect::<String>());
                    finding.hint(hint).replacement(toml_path(found))
                }
                (None, Some(meant)) => finding.hint(format!("did you mean `{meant}`?")).replacement(toml_string(meant)),
                (None, None) => finding.hint("install it, or give its whole path"),
            };
            unexpanded(finding, command)
        }
        Unstartable::NotExecutable(file) => NOT_EXECUTABLE
            .high(format!("{} is not executable", file.display()))
            .hint(format!("run `chmod +x {}`", shell_word(&file.to_string_lossy()))),
        Unstartable::CrlfShebang(script) => SHEBANG
            .high(format!("the `#!` line of {} ends in CRLF", script.display()))
            .hint("the carriage return becomes part of the interpreter's name: save the script with LF line endings"),
        Unstartable::MissingInterpreter { script, interpreter } => SHEBANG
            .high(format!("{} needs the interpreter `{interpreter}`, which was not found", script.display()))
            .hint("install it, add its folder to PATH, or correct the script's `#!` line"),
        Unstartable::NoShebang(script) => SHEBANG
            .high(format!("{} has no `#!` line", script.display()))
            .hint("add one, or make its interpreter the `command` and the script the first of `args`"),
        Unstartable::Other(error) => NOT_EXECUTABLE
            .high(format!("`{command}` cannot be started: {error}"))
            .hint("`command` must be a program that is built for this machine"),
    };
    about(server, "command", finding)
}

/// Puts the blame on `~` or a variable in `path`, if it has one.
fn unexpanded(finding: Finding, path: &str) -> Finding {
    if !path.starts_with('~') && !path.contains('$') {
        return finding;
    }
    let message = format!("{}: Codex does not expand `~` or variables", finding.message);
    Finding { message, replacement: with_home(path).map(toml_string), ..finding }.hint("write the whole path")
}
