//! Mistakes that Codex passes over in silence, and entries that are unsafe as written.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::fatal::token_variable;
use super::{
    BACKSLASH, FORBIDDEN, INVALID_NAME, LITERAL_SECRET, MISPLACED, NOT_LOCAL, REMOVED_COMMAND, UNEXPANDED, UNKNOWN_KEY,
    UNPINNED, UNSET_VARIABLE, UNTRUSTED,
};
use crate::check::finding::{Finding, Severity};
use crate::check::rules::place::{about, at, at_key, at_value, is_blotted, written};
use crate::check::rules::quote::{command_lines, toml_path, toml_string, with_home};
use crate::codex::config::{Config, Node, Secret, Server, Settings, Standing, is_variable_name};
use crate::policy::{FOR_GUARD, FOR_HTTP};
use crate::text::nearest;

/// What other clients, and guesses, call Codex's keys.
const FOREIGN_KEYS: [(&str, &str); 8] = [
    ("startup_timeout", "startup_timeout_sec"),
    ("headers", "http_headers"),
    ("environment", "env"),
    ("arguments", "args"),
    ("timeout", "tool_timeout_sec"),
    ("working_directory", "cwd"),
    ("includeTools", "enabled_tools"),
    ("excludeTools", "disabled_tools"),
];
/// These expand what is in their arguments themselves.
const SHELLS: [&str; 8] = ["sh", "bash", "zsh", "dash", "fish", "cmd", "pwsh", "powershell"];

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\$\{(?:env:)?(\w+)[[:ascii:]--}]*\}|\$([A-Z_][A-Z0-9_]{2,})\b|^%(\w+)%")
        .expect("the pattern is fixed")
});

/// Servers that Codex never sees.
pub fn file_advice(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (table, servers) in config.misplaced() {
        for (name, entry) in servers.entries() {
            let message = format!("Codex ignores `[{table}.{name}]`: its servers are under `mcp_servers`");
            let finding = MISPLACED.high(message).server(name).hint(format!("write `[mcp_servers.{name}]`"));
            let before = entry.file.shown()[..entry.key_span.start].ends_with(&format!("{table}."));
            findings.push(match before {
                true => finding
                    .source(at(entry, entry.key_span.start - table.len() - 1..entry.key_span.start - 1))
                    .replacement("mcp_servers"),
                false => finding.source(at_key(servers)),
            });
        }
    }
    for layer in &config.layers {
        let (Some(project), Some(servers)) = (&layer.untrusted, layer.root.get("mcp_servers")) else { continue };
        let hint = format!(
            "read the file first; if you trust it, add this to {}:\n[projects.{}]\ntrust_level = \"trusted\"",
            config.home.join("config.toml").display(),
            toml_path(project)
        );
        findings.extend(servers.entries().map(|(name, entry)| {
            let message = "the project is not trusted, so Codex skips this entry; it was not started";
            UNTRUSTED.medium(message).server(name).source(at_key(entry)).hint(&hint)
        }));
    }
    findings
}

pub fn entry_advice(server: &Server, config: &Config) -> Vec<Finding> {
    let mut findings = literal_secrets(server, config);
    if let Standing::Forbidden(reason) = &server.standing {
        let finding = FORBIDDEN.medium(format!("Codex disables this server: {reason}"));
        findings.push(finding.hint("ask your administrator to allow it, under this name and with this command or URL"));
    }
    if server.standing == Standing::Enabled {
        findings.extend(
            [invalid_name(server), not_local(server), removed_command(server), unpinned(server)].into_iter().flatten(),
        );
        findings.extend(unset_variables(server));
        for (key, node) in server.entry.iter().flat_map(Node::entries) {
            findings.extend(unknown_keys(key, node));
            let values = [node].into_iter().chain(node.items()).map(|value| (key, value)).chain(node.entries());
            findings.extend(values.filter_map(|(name, value)| {
                swallowed_backslash(value).or_else(|| unexpanded(server, key, name, value))
            }));
        }
    }
    findings.into_iter().map(|finding| about(server, "", finding)).collect()
}

fn invalid_name(server: &Server) -> Option<Finding> {
    let is_invalid = |letter: char| !letter.is_ascii_alphanumeric() && !"_:@/.-".contains(letter);
    let message = "Codex loads this entry but never starts it: a name may hold only ASCII letters, digits and `_:@/.-`";
    let finding = INVALID_NAME.high(message).hint("rename the server");
    let corrected = toml_edit::Key::new(server.name.replace(is_invalid, "_")).to_string();
    (server.name.is_empty() || server.name.contains(is_invalid)).then(|| finding.replacement(corrected))
}

fn not_local(server: &Server) -> Option<Finding> {
    let (key, hint) = if server.settings.environment_id.as_ref().is_some_and(|id| id != "local") {
        ("environment_id", "remove `environment_id` to run it on this machine")
    } else if server.settings.env_vars.iter().any(|variable| variable.is_remote()) {
        ("env_vars", "remove `source = \"remote\"`")
    } else {
        return None;
    };
    let message = format!("`{key}` needs a remote environment, so Codex does not start this server here");
    Some(about(server, key, NOT_LOCAL.high(message).hint(hint)))
}

fn program(server: &Server) -> &str {
    let command = server.settings.command.as_deref().unwrap_or_default();
    Path::new(command).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

fn removed_command(server: &Server) -> Option<Finding> {
    let arguments = &server.settings.args;
    let runs_codex = program(server) == "codex" || arguments.iter().any(|word| word.starts_with("@openai/codex"));
    let serves =
        arguments.iter().any(|word| word == "mcp-server") || arguments.last().is_some_and(|word| word == "mcp");
    let finding = REMOVED_COMMAND.high("current Codex has no `codex mcp-server`");
    let hint = format!("codex-link offers the same tools:\n{}", command_lines(&["codex-link", "serve"]));
    (runs_codex && serves).then(|| about(server, "args", finding.hint(hint)))
}

fn unpinned(server: &Server) -> Option<Finding> {
    let arguments = server.key("args")?.items();
    let words = || [program(server)].into_iter().chain(arguments.iter().map(|word| word.as_str().unwrap_or_default()));
    let (runner_at, runner) =
        words().enumerate().find(|(_, word)| ["npx", "bunx", "pnpx", "dlx", "uvx"].contains(word))?;
    let mut rest = arguments[runner_at..].iter();
    let package = loop {
        let word = rest.next()?;
        match word.as_str()? {
            "--python" | "--with" | "--registry" | "--index" | "--index-url" => drop(rest.next()),
            "-p" if runner == "uvx" => drop(rest.next()),
            flag if flag.starts_with("--from=") || flag.starts_with("--package=") || !flag.starts_with('-') => {
                break word;
            }
            "--no-install" | "--offline" => return None,
            _ => {}
        }
    };
    let spec = package.as_str()?.trim_start_matches("--from=").trim_start_matches("--package=");
    let (name, version) =
        spec.split_once("==").or(spec.rsplit_once('@').filter(|(name, _)| !name.is_empty())).unwrap_or((spec, ""));
    let is_pinned = version.starts_with(|first: char| first.is_ascii_digit()) && version.contains('.');
    let message = format!("`{runner}` runs whichever `{name}` is newest, so its tools can change without review");
    let finding = UNPINNED.low(message).source(at_value(package));
    (!is_pinned && !spec.starts_with(['.', '/']) && !spec.contains(':'))
        .then(|| finding.hint(format!("name a version: `{name}@VERSION`")))
}

fn unset_variables(server: &Server) -> impl Iterator<Item = Finding> {
    let names = server.settings.env_vars.iter().map(|variable| variable.name());
    // `wrap` forwards these in case they are ever set.
    let names = names.filter(|name| !FOR_GUARD.contains(name) && !FOR_HTTP.contains(name));
    names.filter(|name| !server.settings.env.contains_key(*name) && std::env::var_os(name).is_none()).map(|name| {
        let finding = match is_variable_name(name) {
            true => UNSET_VARIABLE
                .low(format!("`{name}` is not set, and Codex starts the server without it"))
                .hint(format!("export `{name}` in the shell that starts Codex")),
            false => UNSET_VARIABLE
                .medium("an item of `env_vars` is not a variable's name, so Codex ignores it")
                .hint("list names only; a value goes in `env`"),
        };
        about(server, "env_vars", finding)
    })
}

fn unknown_keys(key: &str, node: &Node) -> Vec<Finding> {
    const TOOL_KEYS: [&str; 2] = ["approval_mode", "output_token_limit"];
    let unknown = |key: &str, node: &Node, meant: Option<&str>| {
        let finding = UNKNOWN_KEY.medium(format!("Codex ignores the key `{key}`")).source(at_key(node));
        match (key, meant) {
            ("type" | "transport", _) => Finding { severity: Severity::Low, ..finding }
                .hint("remove it: `command` or `url` selects the transport"),
            ("disabled", _) => finding.hint("to switch a server off, write `enabled = false`"),
            ("enabled", _) => finding.hint("to switch a tool off, name it in the server's `disabled_tools`"),
            (_, Some(meant)) => finding.hint(format!("did you mean `{meant}`?")).replacement(meant),
            (_, None) => finding.hint("remove it; a setting for all of Codex belongs above the file's first table"),
        }
    };
    if key == "tools" {
        let settings = node.entries().flat_map(|(_, tool)| tool.entries()).filter(|(key, _)| !TOOL_KEYS.contains(key));
        return settings.map(|(key, node)| unknown(key, node, nearest(key, TOOL_KEYS))).collect();
    }
    // A table with a transport of its own is a name with a dot in it, which has its own finding.
    if Settings::keys().any(|known| known == key) || (key != "transport" && node.is_server()) {
        return Vec::new();
    }
    let foreign = FOREIGN_KEYS.iter().find(|(theirs, _)| *theirs == key).map(|(_, ours)| *ours);
    vec![unknown(key, node, foreign.or_else(|| nearest(key, Settings::keys())))]
}

/// `"C:\new\tools"` is valid TOML, with a newline and a tab in it.
fn swallowed_backslash(node: &Node) -> Option<Finding> {
    let (value, text) = (node.as_str()?, written(node));
    let inside = text.strip_circumfix('"', '"').filter(|inside| !inside.starts_with('"'))?;
    let rest = value.get(1..)?.strip_prefix(':').or_else(|| value.strip_prefix('.'))?;
    let is_path = rest.starts_with(|first: char| first == '\\' || first.is_control());
    let message = "in double quotes `\\n` and `\\t` are a newline and a tab, and Codex passes them on as such";
    let finding = BACKSLASH.high(message).source(at_value(node)).hint("use single quotes");
    let replacement = (!is_blotted(node)).then(|| format!("'{}'", inside.replace(r"\\", r"\")));
    (is_path && value.contains(char::is_control)).then_some(Finding { replacement, ..finding })
}

/// The first placeholder in a value, as it may be printed, and its variable.
fn placeholder<'a>(value: &'a str, shown: &str) -> Option<(String, &'a str)> {
    PLACEHOLDER.captures_iter(value).find_map(|found| {
        let (whole, variable) = (found.get_match(), found.iter().skip(1).flatten().next()?.as_str());
        if whole.as_str().ends_with('}') {
            // What follows the name is a default, which may be the secret itself.
            return Some((format!("${{{variable}}}"), variable));
        }
        if shown.contains(whole.as_str()) {
            return Some((whole.as_str().to_owned(), variable));
        }
        // In a hidden value this may be part of a password, so it must stand apart, and is not named.
        let (before, after) = (value[..whole.start()].chars().next_back(), value[whole.end()..].chars().next());
        let stands_apart = [before, after].into_iter().flatten().all(|next| r" /\:;,=".contains(next));
        stands_apart.then(|| (whole.as_str().replace(variable, "…"), "VARIABLE"))
    })
}

/// `name` is the variable or header that holds `node`. A bad `command` or `cwd` is reported when the start fails.
fn unexpanded(server: &Server, key: &str, name: &str, node: &Node) -> Option<Finding> {
    let expands_itself =
        SHELLS.contains(&program(server)) || server.settings.args.iter().any(|word| word.starts_with("mcp-remote"));
    let applies = ["env", "http_headers", "url"].contains(&key) || (key == "args" && !expands_itself);
    let value = node.as_str().filter(|_| applies)?;
    let literal = |what: &str| {
        UNEXPANDED
            .medium(format!("Codex expands nothing: the server gets `{what}` as literal text"))
            .source(at_value(node))
    };
    if let Some(path) = with_home(value) {
        let finding = literal(value.split('/').next()?).hint("write the whole path");
        return Some(Finding { replacement: (!is_blotted(node)).then(|| toml_string(path)), ..finding });
    }
    let (placeholder, variable) = placeholder(value, &written(node))?;
    Some(literal(&placeholder).hint(match key {
        "env" if variable == name => format!("remove it, and forward the variable with `env_vars = [\"{name}\"]`"),
        "env" => {
            format!("write the value itself, or export it as `{name}` and forward it with `env_vars = [\"{name}\"]`")
        }
        "http_headers" if name.eq_ignore_ascii_case("authorization") => {
            format!("remove it, and write `bearer_token_env_var = \"{variable}\"`")
        }
        "http_headers" => format!("remove it, and write `env_http_headers = {{ \"{name}\" = \"{variable}\" }}`"),
        "args" => format!(
            "write the value itself, or forward it with `env_vars = [\"{variable}\"]` if the server reads the variable"
        ),
        _ => "write the value itself".to_owned(),
    }))
}

fn literal_secrets(server: &Server, config: &Config) -> Vec<Finding> {
    let is_ours = |secret: &&Secret| matches!(secret.path.as_slice(), [table, name, _, ..] if **table == *"mcp_servers" && **name == *server.name);
    let mut findings = Vec::new();
    for layer in config.trusted_layers() {
        for secret in layer.secrets.iter().filter(is_ours).filter(|secret| secret.is_credential) {
            let name = secret.path.last().map_or("", AsRef::as_ref);
            let token = token_variable(&server.name);
            let hint = match &*secret.path[2] {
                "bearer_token" | "oauth" => continue,
                "env" | "environment" => format!("export it in your shell, and forward it with `env_vars = [\"{name}\"]`"),
                "http_headers" | "headers" if name.eq_ignore_ascii_case("authorization") => format!("export it, and write `bearer_token_env_var = \"{token}\"`"),
                "http_headers" | "headers" => format!("export it, and write `env_http_headers = {{ \"{name}\" = \"{token}\" }}`"),
                "url" => "if the server takes a header instead, use `bearer_token_env_var` or `env_http_headers`".to_owned(),
                "command" | "args" => "other users can read a command line too; if the server reads a variable instead, forward it with `env_vars`".to_owned(),
                _ => "remove it from the file, and keep it in a variable".to_owned(),
            };
            let message = format!("`{}` holds a credential in plain text", secret.path[2..].join("."));
            findings.push(LITERAL_SECRET.medium(message).source(at(&layer.root, secret.span.clone())).hint(hint));
        }
    }
    findings.dedup();
    findings
}
