//! The rewrite of one `[mcp_servers.NAME]` table.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use toml_edit::{Array, Decor, DocumentMut, Item, RawString, TableLike, Value};

use crate::codex::config::{Auth, HTTP_KEYS, Server, Settings, secrets_in_words};
use crate::policy::{CLIENT_SECRET_VARIABLE, FOR_GUARD, FOR_HTTP, Guarded, HEADER_VARIABLE_PREFIX, PAGER_TOOL};

pub(super) const DEFAULT_MODE: &str = "default_tools_approval_mode";
const URL_VARIABLE: &str = "CODEX_LINK_URL";

pub(super) struct Rewrite {
    pub program: String,
    pub guarded: Guarded,
    /// Values that may be secret. They stay off the command line, which other users of the machine can read.
    env: BTreeMap<String, String>,
    forwarded: Vec<String>,
}

impl Rewrite {
    pub fn new(server: &Server, program: String, policy: PathBuf) -> anyhow::Result<Self> {
        let settings = &server.settings;
        let is_local = settings.environment_id.as_deref().is_none_or(|id| id == "local");
        ensure!(is_local, "it runs in another environment, where the guard's files are not");
        let mut guarded = Guarded { name: server.name.clone(), policy, ..Guarded::default() };
        let (mut env, mut forwarded) = (BTreeMap::new(), FOR_GUARD.map(str::to_owned).to_vec());
        let Some(url) = settings.url.clone().filter(|_| settings.is_http()) else {
            guarded.command = settings.words();
            // The guard must start inside the project to find a relative policy.
            guarded.cwd = settings.cwd.clone().filter(|_| guarded.policy.is_relative());
            return Ok(Self { program, guarded, env, forwarded });
        };
        ensure!(settings.auth.is_none_or(|auth| auth == Auth::Oauth), "only Codex itself can sign in with its `auth`");
        ensure!(
            settings.oauth_resource.is_none(),
            "`codex-link login` has no `oauth_resource`; remove it to use the server's own"
        );
        if secrets_in_words([url.as_str()]).is_empty() {
            guarded.url = Some(url);
        } else {
            guarded.url_env_var = Some(URL_VARIABLE.to_owned());
            env.insert(URL_VARIABLE.to_owned(), url);
        }
        for (number, (header, value)) in (1..).zip(&settings.http_headers) {
            let variable = format!("{HEADER_VARIABLE_PREFIX}{number}");
            env.insert(variable.clone(), value.clone());
            guarded.env_http_header.push((header.clone(), variable));
        }
        for (key, value) in settings.oauth.iter().flatten() {
            match (key.as_str(), value.as_str()) {
                ("client_id", Some(id)) => guarded.oauth_client_id = Some(id.to_owned()),
                ("client_secret", Some(secret)) => _ = env.insert(CLIENT_SECRET_VARIABLE.to_owned(), secret.to_owned()),
                ("callback_port", _) => {
                    guarded.oauth_callback_port = value.as_u64().and_then(|port| port.try_into().ok())
                }
                _ => bail!("`codex-link login` has no `oauth.{key}`; remove it first"),
            }
        }
        guarded.env_http_header.extend(settings.env_http_headers.clone());
        guarded.bearer_token_env_var.clone_from(&settings.bearer_token_env_var);
        guarded.http_headers_helper.clone_from(&settings.http_headers_helper);
        let tokens = settings.bearer_token_env_var.iter().chain(settings.env_http_headers.values());
        forwarded
            .extend(tokens.chain(&settings.http_headers_helper_env_vars).cloned().chain(FOR_HTTP.map(str::to_owned)));
        Ok(Self { program, guarded, env, forwarded })
    }

    /// Codex stops asking about this server's calls, because the policy asks from now on.
    pub fn apply(&self, entry: &mut Item) {
        let takes_comments = entry.is_table();
        let Some(entry) = entry.as_table_like_mut() else { return };
        let moved = HTTP_KEYS.iter().copied().chain(self.guarded.cwd.as_ref().map(|_| "cwd"));
        let comments: String = moved.map(|key| remove(entry, key)).collect();

        set(entry, "command", &self.program);
        let words = self.guarded.to_args();
        let own = words.len() - self.guarded.command.len().saturating_sub(1);
        edit_list(entry, "args", |args| prepend(args, &words[..own]));
        if let Some(mut key) = entry.key_mut("args").filter(|_| takes_comments && !comments.is_empty()) {
            let before = text(key.leaf_decor().prefix()).to_owned();
            key.leaf_decor_mut().set_prefix(comments + &before);
        }
        if !self.env.is_empty() {
            set(entry, "env", self.env.iter().collect::<toml_edit::InlineTable>());
        }
        edit_list(entry, "env_vars", |names| self.forwarded.iter().for_each(|name| add(names, name)));
        if entry.contains_key("enabled_tools") {
            edit_list(entry, "enabled_tools", |tools| add(tools, PAGER_TOOL));
        }
        set(entry, DEFAULT_MODE, "approve");
        for (_, tool) in tools_with_a_mode(entry) {
            set(tool, "approval_mode", "approve");
        }
    }
}

pub(super) fn find<'a>(document: &'a mut DocumentMut, name: &str) -> anyhow::Result<&'a mut Item> {
    let servers = document.as_table_mut().get_mut("mcp_servers").and_then(Item::as_table_like_mut);
    servers.and_then(|servers| servers.get_mut(name)).filter(|entry| entry.is_table_like()).context("its entry is gone")
}

/// Whether the entry reaches the same server in the same way, as far as a rewrite depends on that.
pub(super) fn starts(entry: &Item, settings: &Settings) -> bool {
    let word = |key| entry.get(key).and_then(Item::as_str);
    let arguments = entry.get("args").and_then(Item::as_array).into_iter().flatten().filter_map(Value::as_str);
    let header = |name: &String| entry.get("http_headers")?.get(name)?.as_str();
    (word("command"), word("url")) == (settings.command.as_deref(), settings.url.as_deref())
        && arguments.eq(&settings.args)
        && settings.http_headers.iter().all(|(name, value)| header(name) == Some(value))
}

pub(super) fn tools_with_a_mode(entry: &mut dyn TableLike) -> impl Iterator<Item = (String, &mut dyn TableLike)> {
    let tools = entry.get_mut("tools").and_then(Item::as_table_like_mut).into_iter().flat_map(|tools| tools.iter_mut());
    let tools = tools.filter_map(|(name, tool)| Some((name.get().to_owned(), tool.as_table_like_mut()?)));
    tools.filter(|(_, tool)| tool.contains_key("approval_mode"))
}

/// Keeps the spacing and the comment of a value that is replaced.
pub(super) fn set(table: &mut dyn TableLike, key: &str, value: impl Into<Value>) {
    let mut value = value.into();
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => _ = table.insert(key, Item::Value(value)),
    }
}

pub(super) fn edit_list(table: &mut dyn TableLike, key: &str, edit: impl FnOnce(&mut Array)) {
    if !table.contains_key(key) {
        set(table, key, Array::new());
    }
    table.get_mut(key).and_then(Item::as_array_mut).map(edit);
}

fn prepend(list: &mut Array, words: &[String]) {
    let indent = list
        .get(0)
        .and_then(|first| text(first.decor().prefix()).rsplit_once('\n'))
        .map(|(_, indent)| format!("\n{indent}"));
    if let (None, Some(first)) = (&indent, list.get_mut(0)) {
        first.decor_mut().set_prefix(" ");
    }
    for (at, word) in words.iter().enumerate() {
        let before = if at == 0 { indent.as_deref().unwrap_or_default() } else { " " };
        list.insert_formatted(at, Value::from(word).decorated(before, ""));
    }
}

/// Undoes [`prepend`], with the space that it put before the first of the `kept` words.
pub(super) fn keep_last(list: &mut Array, kept: usize) {
    (kept..list.len()).for_each(|_| drop(list.remove(0)));
    if let Some(first) = list.get_mut(0).filter(|first| text(first.decor().prefix()) == " ") {
        first.decor_mut().set_prefix("");
    }
}

fn add(list: &mut Array, name: &str) {
    if list.iter().all(|listed| listed.as_str() != Some(name)) {
        list.push(name);
    }
}

/// Returns the comments that stood with the key, as whole lines.
fn remove(table: &mut dyn TableLike, key: &str) -> String {
    fn around(decor: &Decor) -> String {
        format!("{}\n{}\n", text(decor.prefix()), text(decor.suffix()))
    }
    fn notes(table: &dyn TableLike, key: &str) -> String {
        let Some((name, item)) = table.get_key_value(key) else { return String::new() };
        let own = item.as_value().map(Value::decor).or(item.as_table().map(|table| table.decor()));
        let inside = item.as_table_like().into_iter().flat_map(|inner| inner.iter().map(|(key, _)| notes(inner, key)));
        [name.leaf_decor()].into_iter().chain(own).map(around).chain(inside).collect()
    }
    let notes = notes(table, key);
    table.remove(key);
    notes.lines().map(str::trim).filter(|line| line.starts_with('#')).flat_map(|line| [line, "\n"]).collect()
}

fn text(raw: Option<&RawString>) -> &str {
    raw.and_then(RawString::as_str).unwrap_or_default()
}
