//! Which files Codex reads, in which order, and which projects it trusts.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::parse::{Parsed, parse};
use super::{Damage, Node, Secret, Server, Standing};
use crate::disk::read_bounded;

const CONFIG_FILE: &str = "config.toml";
const SYSTEM_FOLDER: &str = "/etc/codex";
/// Room for tens of thousands of trusted projects.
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
        let mut servers: IndexMap<_, _> =
            entries(&self.merged).map(|(name, entry)| (name, Server::new(name, entry))).collect();
        for layer in &self.layers {
            let standing = if layer.untrusted.is_some() { Standing::Untrusted } else { Standing::Unreadable };
            for (name, entry) in entries(&layer.root).filter(|_| layer.untrusted.is_some()) {
                servers
                    .entry(name)
                    .or_insert_with(|| Server { standing: Standing::Untrusted, ..Server::new(name, entry) });
            }
            for name in layer.damage.iter().filter_map(Damage::server) {
                let unread = || Server { standing: standing.clone(), ..Server::named(name, &layer.root.file.path) };
                let server = servers.entry(name).or_insert_with(unread);
                if standing == Standing::Unreadable {
                    server.standing = Standing::Unreadable;
                }
            }
        }
        for (name, entry) in self.misplaced().into_iter().flat_map(|(_, table)| table.entries()) {
            servers.entry(name).or_insert_with(|| Server { standing: Standing::Ignored, ..Server::new(name, entry) });
        }
        servers.into_values().collect()
    }

    /// Those that Codex reads.
    pub fn trusted_layers(&self) -> impl Iterator<Item = &Layer> {
        self.layers.iter().filter(|layer| layer.untrusted.is_none())
    }

    /// A server as it would be if the layers ended with each one that names it, lowest first.
    pub fn stages(&self, name: &str) -> Vec<Server> {
        let parts = self.trusted_layers().filter_map(|layer| layer.root.get("mcp_servers")?.get(name));
        let stage = |merged: &mut Option<Node>, part: &Node| {
            let entry = merged.get_or_insert_with(|| part.clone());
            entry.merge(part);
            Some(Server::new(name, entry))
        };
        parts.scan(None, stage).collect()
    }

    /// Tables of servers under a name that Codex does not read, such as `mcpServers`, each with that name.
    pub fn misplaced(&self) -> Vec<(String, &Node)> {
        let top =
            self.merged.entries().filter(|(key, _)| *key != "mcp_servers").map(|(key, node)| (key.to_owned(), node));
        let nested =
            self.merged.get("mcp").into_iter().flat_map(Node::entries).map(|(key, node)| (format!("mcp.{key}"), node));
        let is_near = |key: &str| ["mcp", "server"].iter().any(|word| key.to_lowercase().contains(word));
        top.chain(nested)
            .filter(|(key, table)| is_near(key) && table.entries().any(|(_, entry)| entry.is_server()))
            .collect()
    }

    /// The `.mcp.json` of the installed plugin that brings this server.
    pub fn plugin_file(&self, server: &str) -> Option<PathBuf> {
        let folders = self.merged.get("plugins")?.entries().filter_map(|(id, _)| id.split_once('@'));
        let folders = folders.map(|(plugin, market)| self.home.join("plugins/cache").join(market).join(plugin));
        let versions = folders.filter_map(|folder| std::fs::read_dir(folder).ok()).flatten().flatten();
        versions.map(|version| version.path().join(".mcp.json")).find(|file| {
            let servers = read_bounded(file, MAX_FILE_BYTES)
                .ok()
                .and_then(|json| serde_json::from_slice::<serde_json::Value>(&json).ok());
            servers.is_some_and(|servers| servers.get("mcpServers").unwrap_or(&servers).get(server).is_some())
        })
    }

    /// A top-level setting that is a string.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.merged.get(key)?.as_str()
    }

    /// Whether the files switch on a feature that is off by default.
    pub fn has_feature(&self, name: &str) -> bool {
        self.merged.get("features").and_then(|features| features.get(name)).is_some_and(|flag| flag.to_json() == true)
    }

    fn add(&mut self, path: &Path, untrusted: Option<PathBuf>) {
        let content = read_bounded(path, MAX_FILE_BYTES);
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

fn entries(root: &Node) -> impl Iterator<Item = (&str, &Node)> {
    root.get("mcp_servers").into_iter().flat_map(Node::entries)
}

/// A linked worktree is trusted along with its repository, provided that the repository knows of it.
fn main_repository(cwd: &Path) -> Option<PathBuf> {
    let top = cwd.ancestors().find(|folder| folder.join(".git").exists())?;
    let read = |file: PathBuf| String::from_utf8(read_bounded(&file, MAX_FILE_BYTES).ok()?).ok();
    let Some(link) = read(top.join(".git")) else { return Some(top.to_owned()) };
    let record = dunce::canonicalize(top.join(link.trim().strip_prefix("gitdir:")?.trim())).ok()?;
    let back = dunce::canonicalize(record.join(read(record.join("gitdir"))?.trim())).ok()?;
    let is_linked = back == top.join(".git") && record.parent()?.ends_with(".git/worktrees");
    record.ancestors().nth(3).filter(|_| is_linked).map(Path::to_owned)
}
