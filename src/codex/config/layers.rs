//! Which files Codex reads, in which order, and which projects it trusts.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::parse::{Parsed, parse};
use super::{Damage, Node, Secret, Server, Standing};

const CONFIG_FILE: &str = "config.toml";
const SYSTEM_FOLDER: &str = "/etc/codex";
/// Room for some ten thousand servers.
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub struct Layer {
    /// All that could be read.
    pub root: Node,
    pub damage: Vec<Damage>,
    pub secrets: Vec<Secret>,
    /// For a project that Codex does not trust, and whose file it skips: the folder that would have to be trusted.
    pub untrusted: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Config {
    /// Lowest first. Files that do not exist are left out.
    pub layers: Vec<Layer>,
    /// The trusted layers as one table.
    pub merged: Node,
    pub home: PathBuf,
    pub cwd: PathBuf,
}

impl Config {
    /// What Codex would read if started in `cwd` with `home` as `CODEX_HOME`. Never fails: see [`Layer::damage`].
    pub fn load(home: &Path, cwd: &Path, profile: Option<&str>) -> Self {
        let merged = parse(&home.join(CONFIG_FILE), Ok(Vec::new())).root;
        let mut config = Self { layers: Vec::new(), merged, home: home.to_owned(), cwd: cwd.to_owned() };
        config.add(&Path::new(SYSTEM_FOLDER).join(CONFIG_FILE), None);
        config.add(&home.join(CONFIG_FILE), None);
        if let Some(profile) = profile {
            config.add(&Self::profile_file(home, profile), None);
        }
        for (folder, untrusted) in config.project_folders() {
            config.add(&folder.join(".codex").join(CONFIG_FILE), untrusted);
        }
        config.add(&Path::new(SYSTEM_FOLDER).join("managed_config.toml"), None);
        config
    }

    pub fn profile_file(home: &Path, profile: &str) -> PathBuf {
        home.join(format!("{profile}.{CONFIG_FILE}"))
    }

    /// The servers that Codex sees, then those that only an untrusted project or a broken or misplaced table names.
    pub fn servers(&self) -> Vec<Server> {
        let mut servers: Vec<_> = entries(&self.merged).map(|(name, entry)| Server::new(name, entry)).collect();
        for layer in &self.layers {
            let damaged = layer.damage.iter().filter_map(|damage| match damage.table.as_slice() {
                [table, name, ..] if table == "mcp_servers" => Some(Server::named(name, &layer.root.file.path)),
                _ => None,
            });
            let skipped = entries(&layer.root).filter(|_| layer.untrusted.is_some());
            let standing = if layer.untrusted.is_some() { Standing::Untrusted } else { Standing::Unreadable };
            for server in skipped.map(|(name, entry)| Server::new(name, entry)).chain(damaged) {
                match servers.iter_mut().find(|known| known.name == server.name) {
                    Some(known) if standing == Standing::Unreadable => known.standing = Standing::Unreadable,
                    Some(_) => {}
                    None => servers.push(Server { standing: standing.clone(), ..server }),
                }
            }
        }
        for (name, entry) in self.misplaced().iter().flat_map(|(_, table)| table.entries()) {
            if servers.iter().all(|known| known.name != name) {
                servers.push(Server { standing: Standing::Ignored, ..Server::new(name, entry) });
            }
        }
        servers
    }

    /// Tables of servers under a name that Codex does not read, such as `mcpServers`, each with that name.
    pub fn misplaced(&self) -> Vec<(String, &Node)> {
        let top =
            self.merged.entries().filter(|(key, _)| *key != "mcp_servers").map(|(key, node)| (key.to_owned(), node));
        let nested =
            self.merged.get("mcp").into_iter().flat_map(Node::entries).map(|(key, node)| (format!("mcp.{key}"), node));
        let is_server = |entry: &Node| entry.get("command").or(entry.get("url")).is_some();
        let is_near = |key: &str| ["mcp", "server"].iter().any(|word| key.to_lowercase().contains(word));
        top.chain(nested)
            .filter(|(key, table)| is_near(key) && table.entries().any(|(_, entry)| is_server(entry)))
            .collect()
    }

    /// The `.mcp.json` of the installed plugin that brings this server.
    pub fn plugin_file(&self, server: &str) -> Option<PathBuf> {
        let folders = self.merged.get("plugins")?.entries().filter_map(|(id, _)| id.split_once('@'));
        let folders = folders.map(|(plugin, market)| self.home.join("plugins/cache").join(market).join(plugin));
        let versions = folders.filter_map(|folder| std::fs::read_dir(folder).ok()).flatten().flatten();
        versions.map(|version| version.path().join(".mcp.json")).find(|file| {
            let servers =
                std::fs::read(file).ok().and_then(|json| serde_json::from_slice::<serde_json::Value>(&json).ok());
            servers.is_some_and(|servers| servers.get("mcpServers").unwrap_or(&servers).get(server).is_some())
        })
    }

    /// A top-level setting that is a string.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.merged.get(key)?.as_str()
    }

    fn add(&mut self, path: &Path, untrusted: Option<PathBuf>) {
        let content = read_bounded(path);
        if content.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)) {
            return;
        }
        let Parsed { root, damage, secrets } = parse(path, content);
        if untrusted.is_none() {
            self.merged.merge(&root);
        }
        self.layers.push(Layer { root, damage, secrets, untrusted });
    }

    /// From the project's root down to the working directory. Trust is settled before any of their files is read.
    fn project_folders(&self) -> Vec<(PathBuf, Option<PathBuf>)> {
        let markers = match self.merged.get("project_root_markers") {
            Some(markers) => markers.items().iter().filter_map(Node::as_str).collect(),
            None => vec![".git"],
        };
        let is_root = |folder: &&Path| markers.iter().any(|marker| folder.join(marker).exists());
        let root = self.cwd.ancestors().find(is_root).unwrap_or(&self.cwd);
        let repository = main_repository(&self.cwd);
        let trust = |folder: &Path| {
            let project = self.merged.get("projects")?.get(folder.to_str()?)?;
            Some(project.get("trust_level")?.as_str()? == "trusted")
        };
        let is_home =
            |folder: &Path| dunce::canonicalize(folder.join(".codex")).ok() == dunce::canonicalize(&self.home).ok();
        let folders = self.cwd.ancestors().take_while(|folder| folder.starts_with(root));
        let mut folders: Vec<_> = folders
            .filter(|folder| !is_home(folder))
            .map(|folder| {
                let trusted = [folder, root].into_iter().chain(repository.as_deref()).find_map(trust) == Some(true);
                (folder.to_owned(), (!trusted).then(|| root.to_owned()))
            })
            .collect();
        folders.reverse();
        folders
    }
}

/// A project's file is read before anyone has trusted it, and may be a link to a device or a pipe.
fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    match std::fs::metadata(path)? {
        file if !file.is_file() => Err(io::Error::other("it is not a regular file")),
        file if file.len() > MAX_FILE_BYTES => {
            Err(io::Error::other(format!("it is over {} MiB", MAX_FILE_BYTES >> 20)))
        }
        _ => std::fs::read(path),
    }
}

fn entries(root: &Node) -> impl Iterator<Item = (&str, &Node)> {
    root.get("mcp_servers").into_iter().flat_map(Node::entries)
}

/// A linked worktree is trusted along with its repository, provided that the repository knows of it.
fn main_repository(cwd: &Path) -> Option<PathBuf> {
    let top = cwd.ancestors().find(|folder| folder.join(".git").exists())?;
    let Ok(link) = std::fs::read_to_string(top.join(".git")) else { return Some(top.to_owned()) };
    let record = dunce::canonicalize(top.join(link.trim().strip_prefix("gitdir:")?.trim())).ok()?;
    let back = dunce::canonicalize(record.join(std::fs::read_to_string(record.join("gitdir")).ok()?.trim())).ok()?;
    let is_linked = back == top.join(".git") && record.parent()?.ends_with(".git/worktrees");
    record.ancestors().nth(3).filter(|_| is_linked).map(Path::to_owned)
}
