//! `unwrap`: undoes the rewrite line by line where it can, and otherwise rebuilds the entry from the guard's arguments.

use std::cmp::Reverse;

use anyhow::{Context, bail, ensure};
use similar::TextMerge;
use toml_edit::{Array, InlineTable, Item, TableLike, Value};

use super::entry::{self, DEFAULT_MODE, edit_list, set, tools_with_a_mode};
use super::receipt::Receipt;
use crate::codex::config::{STDIO_KEYS, Server, Settings};
use crate::policy::{CLIENT_SECRET_VARIABLE, FOR_GUARD, FOR_HTTP, Guarded, PAGER_TOOL};
use crate::process::{behind_runners, has_our_name};
use crate::setup::toml_file::TomlFile;

/// Whether Codex's earlier way of asking is known. If not, it will now ask about every call.
#[derive(Clone, Copy, PartialEq)]
pub enum Approvals {
    Restored,
    Guessed,
}

/// Writes nothing.
pub fn plan_unwrap(server: &Server) -> anyhow::Result<Approvals> {
    Ok(unwrapped(&TomlFile::read(&server.origin)?, server)?.1)
}

/// The policy and the lock stay, for `check` and for a later `wrap`.
pub fn unwrap(server: &Server) -> anyhow::Result<Approvals> {
    let mut approvals = Approvals::Restored;
    TomlFile::edit(&server.origin, |file| {
        let text;
        (text, approvals) = unwrapped(file, server)?;
        Ok(text)
    })?;
    forget(server);
    Ok(approvals)
}

fn unwrapped(file: &TomlFile, server: &Server) -> anyhow::Result<(String, Approvals)> {
    let (name, receipt) = (&server.name, Receipt::read(&file.path, &server.name));
    if let Some(receipt) = receipt.as_ref().filter(|receipt| receipt.after == file.text) {
        return Ok((receipt.before.clone(), Approvals::Restored));
    }
    let mut document = file.document()?;
    let entry = entry::find(&mut document, name)?;
    let guarded = Guarded::of(&server.settings).context("it is not wrapped")?;
    ensure!(entry::starts(entry, &server.settings), "it was changed meanwhile; run the command again");
    if let Some(variable) = guarded.url_env_var.as_ref().filter(|name| !server.settings.env.contains_key(*name)) {
        bail!("its address is in the variable {variable}, which Codex cannot read; write its `url` by hand");
    }

    let entry_in = |text: &String| Some(entry::find(&mut file.with(text.clone()).document().ok()?, name).ok()?.clone());
    let undone = receipt.as_ref().map(|receipt| TextMerge::from_lines(&receipt.after, &file.text, &receipt.before));
    let undone = undone.filter(|merge| !merge.is_conflicted()).map(|merge| merge.to_string());
    let before = receipt.as_ref().and_then(|receipt| entry_in(&receipt.before));
    let inner = guarded.server(&server.settings);
    // A merge of lines knows no TOML, and could have undone the like lines of a neighbouring entry.
    let is_restored = |entry: Item| {
        let word = |entry: Option<&Item>, key: &str| Some(entry?.get(key)?.as_str()?.to_owned());
        ["command", "url", DEFAULT_MODE].map(|key| word(Some(&entry), key))
                == [inner.command.clone(), inner.url.clone(), word(before.as_ref(), DEFAULT_MODE)]
            // Codex would not start with one of these beside a `url`.
            && (inner.url.is_none() || STDIO_KEYS.iter().all(|key| entry.get(key).is_none()))
    };
    if let Some(text) = undone.filter(|text| entry_in(text).is_some_and(is_restored)) {
        return Ok((text, Approvals::Restored));
    }

    let table = entry.as_table_like_mut().context("its entry is gone")?;
    if let Some(launcher) = behind_runners(&server.settings.words()).first().filter(|program| !has_our_name(program)) {
        bail!("the guard runs behind `{launcher}`, which the server may need; take the guard out by hand");
    }
    if inner.url.is_some() {
        ensure_no_variable_is_lost(&guarded, &server.settings)?;
    }
    rebuild_transport(table, &guarded, &inner, before.as_ref());
    let approvals = restore_approvals(table, before.as_ref());
    Ok((file.restyled(&document.to_string()), approvals))
}

/// The one that was wrapped last comes first, since each is then undone exactly.
pub fn in_undoing_order(servers: &mut [Server]) {
    servers.sort_by_cached_key(|server| Reverse(Receipt::rank(&server.origin, &server.name)));
}

/// Removes the receipt of a server that is not wrapped, since it holds a copy of the config. Says if there was one.
pub fn forget(server: &Server) -> bool {
    Receipt::discard(&server.origin, &server.name)
}

/// An entry with a `url` can have no `env`.
fn ensure_no_variable_is_lost(guarded: &Guarded, entry: &Settings) -> anyhow::Result<()> {
    let headers = guarded.env_http_header.iter().map(|(_, variable)| variable);
    let carried: Vec<_> = headers.chain(&guarded.url_env_var).chain(&guarded.bearer_token_env_var).collect();
    match entry.env.keys().find(|name| !carried.contains(name) && *name != CLIENT_SECRET_VARIABLE) {
        Some(name) => bail!("Codex allows no `env` beside a `url`; remove `env.{name}` from the entry first"),
        None => Ok(()),
    }
}

fn rebuild_transport(entry: &mut dyn TableLike, guarded: &Guarded, server: &Settings, before: Option<&Item>) {
    if let Some(tools) = entry.get_mut("enabled_tools").and_then(Item::as_array_mut) {
        tools.retain(|tool| tool.as_str() != Some(PAGER_TOOL));
    }
    let Some(command) = &server.command else { return rebuild_http(entry, server) };
    set(entry, "command", command);
    server.cwd.iter().filter(|_| guarded.cwd.is_some()).for_each(|cwd| set(entry, "cwd", cwd));
    edit_list(entry, "args", |args| entry::keep_last(args, server.args.len()));
    let earlier = before.and_then(|before| before.get("env_vars")?.as_array());
    let is_ours = |name: &str| {
        FOR_GUARD.contains(&name) && !earlier.is_some_and(|own| own.iter().any(|it| it.as_str() == Some(name)))
    };
    edit_list(entry, "env_vars", |names| names.retain(|name| !name.as_str().is_some_and(is_ours)));
    for key in ["args", "env_vars"] {
        if entry.get(key).and_then(Item::as_array).is_some_and(Array::is_empty) {
            entry.remove(key);
        }
    }
}

fn rebuild_http(entry: &mut dyn TableLike, server: &Settings) {
    STDIO_KEYS.iter().for_each(|key| drop(entry.remove(key)));
    let texts = [
        ("url", &server.url),
        ("bearer_token_env_var", &server.bearer_token_env_var),
        ("http_headers_helper", &server.http_headers_helper),
    ];
    texts.into_iter().for_each(|(key, text)| text.iter().for_each(|text| set(entry, key, text)));
    let oauth = server.oauth.iter().flatten().filter_map(|(key, value)| {
        Some((key, value.as_i64().map(Value::from).or_else(|| value.as_str().map(Value::from))?))
    });
    let tables: [(_, InlineTable); 3] = [
        ("http_headers", server.http_headers.iter().collect()),
        ("env_http_headers", server.env_http_headers.iter().collect()),
        ("oauth", oauth.collect()),
    ];
    tables.into_iter().filter(|(_, table)| !table.is_empty()).for_each(|(key, table)| set(entry, key, table));

    let tokens: Vec<_> =
        server.bearer_token_env_var.iter().chain(server.env_http_headers.values()).map(String::as_str).collect();
    let names = server.env_vars.iter().map(|variable| variable.name());
    let for_helper: Array =
        names.filter(|name| ![&FOR_GUARD[..], &FOR_HTTP, &tokens].concat().contains(name)).collect();
    if server.http_headers_helper.is_some() && !for_helper.is_empty() {
        set(entry, "http_headers_helper_env_vars", for_helper);
    }
}

/// With the guard gone, an `approve` that only `wrap` wrote would let every call through.
fn restore_approvals(entry: &mut dyn TableLike, before: Option<&Item>) -> Approvals {
    let mut guessed = false;
    let mut restore = |table: &mut dyn TableLike, key: &str, earlier: Option<&Item>| {
        if table.get(key).and_then(Item::as_str) == Some("approve") {
            guessed |= before.is_none();
            match earlier.map(|earlier| earlier.get(key).and_then(Item::as_str)) {
                Some(None) => drop(table.remove(key)),
                mode => set(table, key, mode.flatten().unwrap_or("prompt")),
            }
        }
    };
    restore(entry, DEFAULT_MODE, before);
    for (name, tool) in tools_with_a_mode(entry) {
        let earlier = before.and_then(|before| before.get("tools")?.get(&name));
        // A mode that is not in the receipt was added by the user afterwards.
        if before.is_none() || earlier.is_some() {
            restore(tool, "approval_mode", earlier);
        }
    }
    if guessed { Approvals::Guessed } else { Approvals::Restored }
}
