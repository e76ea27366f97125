//! Puts `guard` in front of a configured server, or takes it away: first a plan to show, then the writes.

mod entry;
mod policy_text;
mod receipt;
mod requirements;
mod restore;
mod tiers;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use self::entry::Rewrite;
use self::receipt::Receipt;
pub use self::requirements::ensure_allowed;
pub use self::restore::{Approvals, forget, in_undoing_order, plan_unwrap, unwrap};
use super::program::{PROGRAM, our_path};
use super::toml_file::TomlFile;
use crate::audit::Writer;
use crate::catalog::Catalog;
use crate::codex::config::{Config, HTTP_KEYS, Node, Server, Standing};
use crate::disk::{Scratch, StateFolder, resolved};
use crate::policy::{Action, POLICY_FILE, Policy, Tier};
use crate::process::find_program;

/// One server's new entry. It does not depend on the server's tools, so it is settled before the server is started.
pub struct Wrapping {
    pub name: String,
    pub file: PathBuf,
    pub policy_file: PathBuf,
    /// A project's entry names us without a path, and here that would not start.
    pub program_is_missing: bool,
    server: Server,
    rewrite: Rewrite,
}

/// What the policy will say of one tool.
pub struct Line {
    pub tool: String,
    pub tier: Option<Tier>,
    pub action: Action,
    pub why: String,
}

impl Wrapping {
    /// Refuses whatever would leave the server broken, or guarded less than it seems. [`ensure_allowed`] comes next.
    pub fn plan(server: &Server, config: &Config) -> anyhow::Result<Self> {
        let entry = server.entry.as_ref().context("it is defined by a plugin, not in a config.toml")?;
        match &server.standing {
            Standing::Enabled => {}
            Standing::Disabled => bail!("it is disabled, and its tools can only be reviewed by starting it"),
            Standing::Untrusted => bail!("Codex does not trust its project, so it is not started"),
            Standing::Forbidden(why) => bail!("Codex has disabled it: {why}"),
            Standing::Unreadable | Standing::Ignored => {
                bail!("Codex cannot use its entry; `codex-link check` says why")
            }
        }
        ensure_one_file(server, entry, config)?;
        let folder = server.origin.parent().unwrap_or(Path::new(""));
        let in_project = folder != config.home && folder.ends_with(".codex");
        let policy_file = folder.join(POLICY_FILE);
        // Codex looks a command up on the entry's own `PATH`, if it has one.
        let path = server.settings.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
        let on_path = find_program(PROGRAM.as_ref(), path.as_deref(), &config.cwd).ok();
        let rewrite = if in_project {
            Rewrite::new(server, PROGRAM.to_owned(), format!(".codex/{POLICY_FILE}").into())?
        } else {
            Rewrite::new(server, our_path(on_path.as_deref())?, policy_file.clone())?
        };
        let (name, file) = (server.name.clone(), server.origin.clone());
        Ok(Self {
            name,
            file,
            policy_file,
            program_is_missing: in_project && on_path.is_none(),
            server: server.clone(),
            rewrite,
        })
    }

    /// The program and its arguments. The server's own may hold secrets.
    pub fn command_line(&self) -> Vec<String> {
        std::iter::once(self.rewrite.program.clone()).chain(self.rewrite.guarded.to_args()).collect()
    }

    /// What would become of each tool.
    pub fn lines(&self, catalog: &Catalog) -> anyhow::Result<Vec<Line>> {
        Ok(policy_text::extend(&TomlFile::read(&self.policy_file)?, &self.server, catalog)?.1)
    }

    pub fn write_policy(&self, catalog: &Catalog) -> anyhow::Result<()> {
        TomlFile::edit(&self.policy_file, |file| {
            let (text, _) = policy_text::extend(file, &self.server, catalog)?;
            Policy::parse(&text, &file.path)?;
            Ok(text)
        })
    }

    /// The last step, so that Codex never starts a guard whose policy is not there.
    pub fn write_entry(&self) -> anyhow::Result<()> {
        TomlFile::edit(&self.file, |file| {
            let mut document = file.document()?;
            let entry = entry::find(&mut document, &self.name)?;
            // Minutes may have passed since the plan, and another `wrap` may have been quicker.
            let is_as_planned = entry::starts(entry, &self.server.settings);
            ensure!(is_as_planned, "`{}` was changed meanwhile; run the command again", self.name);
            self.rewrite.apply(entry);
            let after = file.with(file.restyled(&document.to_string()));
            after.document()?;
            Receipt::new(&file.text, &after.text).write(&self.file, &self.name)?;
            Ok(after.text)
        })
    }
}

/// To be asked before the first write, so that a refusal leaves no policy or lock behind, nor a guard that cannot start.
pub fn ensure_writable(plans: &[Wrapping]) -> anyhow::Result<()> {
    let state = StateFolder::locate()?;
    Writer::open(&state)?;
    let files = plans.iter().flat_map(|plan| [resolved(&plan.file), plan.policy_file.clone()]);
    let folders = files.map(|file| file.with_file_name("")).chain([state.subfolder(StateFolder::RECEIPTS)?]);
    Ok(BTreeSet::from_iter(folders).iter().try_for_each(|folder| Scratch::new(folder).map(drop))?)
}

/// Layers merge key by key, so a key in another file would undo the rewrite or clash with it.
fn ensure_one_file(server: &Server, entry: &Node, config: &Config) -> anyhow::Result<()> {
    let modes = entry.get("tools").into_iter().flat_map(Node::entries);
    let modes = modes.filter_map(|(_, tool)| Some(("approval_mode", tool.get("approval_mode")?)));
    let replaced = ["command", "args", "cwd", "env_vars", "enabled_tools", "default_tools_approval_mode"];
    let winners = entry.entries().filter(|(key, _)| replaced.contains(key));
    let layers = config.layers.iter().filter(|layer| layer.untrusted.is_none());
    let entries = layers.filter_map(|layer| layer.root.get("mcp_servers")?.get(&server.name));
    let removed = entries.flat_map(Node::entries).filter(|(key, _)| HTTP_KEYS.contains(key));
    match winners.chain(modes).chain(removed).find(|(_, node)| node.file.path != server.origin) {
        Some((key, node)) => {
            bail!("its `{key}` is set in {}; move that into {}", node.file.path.display(), server.origin.display())
        }
        None => Ok(()),
    }
}
