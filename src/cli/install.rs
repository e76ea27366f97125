//! `codex-link install` and `codex-link uninstall`.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use clap::{Args, ValueEnum};
use serde_json::json;

use super::paths::existing_directory;
use super::{serve, until_stopped};
use crate::setup::install::{
    Client, DEFAULT_NAME, Entry, Runs, Scope, ServerList, Wanted, Wishes, anchored, as_the_client_expands, ping,
};
use crate::text::{Redactor, printable};

/// Clients put it in front of each tool's name, and models allow 64 characters for both.
const MAX_NAME_CHARS: usize = 40;

#[derive(clap::Args)]
pub struct Arguments {
    /// Without one, list the clients found
    client: Option<Client>,
    #[command(flatten)]
    target: Target,
    /// The Codex home of the account to use [default: $CODEX_HOME, unless --portable]
    #[arg(long, value_name = "DIR")]
    codex_home: Option<String>,
    /// Print the entry, and write and start nothing
    #[arg(long, requires = "client")]
    print: bool,
    /// Take over a `codex mcp-server` or codex-mcp-bridge entry without asking
    #[arg(long, requires = "client")]
    replace: bool,
    /// Leave this machine's paths out, for a file that others share; their PATH must have codex-link and codex
    #[arg(long, requires = "client")]
    portable: bool,
    /// Options for `serve`
    #[arg(last = true, value_name = "SERVE_OPTIONS", requires = "client")]
    options: Vec<String>,
}

#[derive(clap::Args)]
pub struct Removal {
    client: Client,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
struct Target {
    /// Which of the client's lists of servers
    #[arg(long, default_value = "user")]
    scope: Scope,
    /// The entry's name [default: codex-link, or that of the entry already there]
    #[arg(long, value_parser = entry_name)]
    name: Option<String>,
}

pub fn install(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let Some(client) = arguments.client else { return list_clients() };
    let (scope, wishes) = (arguments.target.scope, arguments.wishes(client)?);
    let place = client.place(scope)?;
    if arguments.print {
        let entry = json!({arguments.target.name.as_deref().unwrap_or(DEFAULT_NAME): wishes.entry(&Entry::default())?});
        say(&format!("{:#}", place.keys.iter().rfold(entry, |inner, key| json!({key: inner}))))?;
        return Ok(ExitCode::SUCCESS);
    }

    let wanted = Wanted {
        name: arguments.target.name.as_deref(),
        account: wishes.codex_home.as_deref(),
        shells_account: shells_account().and_then(|home| existing_directory(&home).ok()),
    };
    let may_replace = |question: &str| Ok(arguments.replace || confirm(question)?);
    let (name, old) = wanted.choose(&ServerList::read(&place)?.entries(), may_replace)?;
    let entry = wishes.entry(&old)?;
    // A project's file may come from anyone, and the variables and options in it could make us run anything.
    let tried = if scope == Scope::Project { wishes.entry(&Entry::default())? } else { entry.clone() };
    let answer = until_stopped(ping(&tried, client));
    let answer = answer.map_err(|error| anyhow::anyhow!("{}", shown(&format!("{error:#}"))));
    let answer = answer.context("nothing was written, since the entry does not start")?;
    ServerList::edit(&place, |list| {
        let now = list.entries().into_iter().find(|(taken, _)| *taken == name).map(|(_, now)| now);
        let is_ours_to_write = now.is_none_or(|now| now.runs() != Runs::SomethingElse && (now == old || now == entry));
        ensure!(is_ours_to_write, "`{}` was changed meanwhile; run the command again", printable(&name));
        list.set(&name, &entry)
    })?;

    let did = match old.runs() {
        Runs::SomethingElse => "Added",
        Runs::Us => "Updated",
        Runs::CodexMcpServer | Runs::Bridge => "Replaced",
    };
    let line = format!("{} {}", entry.command, entry.args.join(" "));
    say(&shown(&format!("{did} `{name}` in {}\n  {line}\n\n{}\n", place.file.display(), answer.text)))?;
    if scope == Scope::Project && !arguments.portable {
        say("The entry holds this machine's paths. For a file that you commit, run this again with --portable.")?;
    }
    mention_predecessors(client)?;
    if !answer.is_ready {
        eprintln!("warning: Codex is not ready. Install it or run `codex login`, then run this command again.");
        return Ok(ExitCode::FAILURE);
    }
    say(&format!("Restart {} to use it.", client.title()))?;
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn wishes(&self, client: Client) -> anyhow::Result<Wishes> {
        let options = if self.portable { self.options.clone() } else { anchored(&self.options)? };
        let project = std::env::current_dir()?;
        let parser = serve::Arguments::augment_args(clap::Command::new("codex-link serve").no_binary_name(true));
        let expanded = options.iter().map(|word| as_the_client_expands(word, &project));
        let parsed = parser.try_get_matches_from(expanded).unwrap_or_else(|error| error.exit());
        ensure!(!parsed.contains_id("http"), "--http has no place in an entry: the client talks to it over stdio");
        let home = self.codex_home.clone().or_else(|| shells_account().filter(|_| !self.portable));
        let home = home.as_deref().filter(|home| !home.is_empty());
        let codex_home: Option<PathBuf> =
            home.map(|home| existing_directory(home).map_err(|why| anyhow::anyhow!("{home}: {why}"))).transpose()?;
        Ok(Wishes { client, options, codex_home, portable: self.portable })
    }
}

fn shells_account() -> Option<String> {
    std::env::var("CODEX_HOME").ok()
}

fn confirm(question: &str) -> anyhow::Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Ok(false);
    }
    eprint!("{} [y/N] ", printable(question));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn mention_predecessors(client: Client) -> anyhow::Result<()> {
    for (scope, name, runs) in codex_entries(client) {
        if let Some(program) = runs.predecessor() {
            let command = format!("codex-link install {} --scope {} --replace", spelled(&client), spelled(&scope));
            say(&printable(&format!("`{name}` still runs {program}. `{command}` takes it over.")))?;
        }
    }
    Ok(())
}

/// The entries that serve Codex, in each of the client's lists that can be read.
fn codex_entries(client: Client) -> Vec<(Scope, String, Runs)> {
    let mut places: Vec<_> =
        Scope::value_variants().iter().filter_map(|scope| Some((*scope, client.place(*scope).ok()?))).collect();
    // In the home folder, the project's file is the user's.
    places.dedup_by(|later, earlier| later.1 == earlier.1);
    let entries = places.iter().flat_map(|(scope, place)| {
        let entries = ServerList::read(place).map_or_default(|list| list.entries());
        entries.into_iter().map(|(name, entry)| (*scope, name, entry.runs()))
    });
    entries.filter(|(.., runs)| *runs != Runs::SomethingElse).collect()
}

fn list_clients() -> anyhow::Result<ExitCode> {
    let mut missing = Vec::new();
    for client in Client::value_variants() {
        let (entries, place) = (codex_entries(*client), client.place(Scope::User)?);
        if entries.is_empty() && !client.is_found() {
            missing.push(spelled(client));
            continue;
        }
        let mut lines = vec![format!("{:16}{}", spelled(client), place.file.display())];
        lines.extend(ServerList::read(&place).err().map(|error| format!("cannot be read: {}", error.root_cause())));
        lines.extend(entries.iter().map(|(scope, name, runs)| {
            format!("`{name}` runs {} ({} scope)", runs.predecessor().unwrap_or(DEFAULT_NAME), spelled(scope))
        }));
        say(&printable(&lines.join(&format!("\n{:16}", ""))))?;
    }
    if !missing.is_empty() {
        say(&format!("Not found: {}", missing.join(", ")))?;
    }
    say("Add Codex to one with `codex-link install CLIENT`.")?;
    Ok(ExitCode::SUCCESS)
}

pub fn uninstall(Removal { client, target }: &Removal) -> anyhow::Result<ExitCode> {
    let place = client.place(target.scope)?;
    let (entries, file) = (ServerList::read(&place)?.entries(), place.file.display());
    let ours = entries.into_iter().filter(|(_, entry)| entry.runs() == Runs::Us).map(|(name, _)| name);
    let names: Vec<_> = ours.filter(|name| target.name.as_ref().is_none_or(|asked| asked == name)).collect();
    let name = match names.as_slice() {
        [] => {
            let called = target.name.as_ref().map_or_default(|name| format!(" called `{name}`"));
            say(&printable(&format!("No entry{called} in {file} runs codex-link; nothing was changed.")))?;
            return Ok(ExitCode::SUCCESS);
        }
        [name] => name,
        several => bail!("several entries run codex-link; choose with --name: {}", printable(&several.join(", "))),
    };
    ServerList::edit(&place, |list| list.remove(name))?;
    say(&printable(&format!("Removed `{name}` from {file}")))?;
    Ok(ExitCode::SUCCESS)
}

fn entry_name(text: &str) -> Result<String, String> {
    let is_plain = text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
    let name = (is_plain && (1..=MAX_NAME_CHARS).contains(&text.len())).then(|| text.to_owned());
    name.ok_or_else(|| format!("use up to {MAX_NAME_CHARS} letters, digits, `-` and `_`"))
}

/// As it is typed on the command line.
fn spelled(value: &impl ValueEnum) -> String {
    value.to_possible_value().map_or_default(|value| value.get_name().to_owned())
}

fn shown(text: &str) -> String {
    printable(&Redactor::shapes_only().mask(text)).into_owned()
}

fn say(text: &str) -> std::io::Result<()> {
    writeln!(anstream::stdout(), "{text}")
}
