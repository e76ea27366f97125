//! Which of a client's entries `install` writes.

use std::path::{Path, PathBuf};

use anyhow::bail;

use super::{Entry, Runs};

pub const DEFAULT_NAME: &str = "codex-link";

pub struct Wanted<'a> {
    pub name: Option<&'a str>,
    pub account: Option<&'a Path>,
    /// `--portable` leaves it out of `account`, but an earlier run from this shell wrote it.
    pub shells_account: Option<PathBuf>,
}

impl Wanted<'_> {
    /// The name to write under, and what is there now. A predecessor keeps its name, on which permission rules depend.
    pub fn choose(
        &self,
        entries: &[(String, Entry)],
        may_replace: impl Fn(&str) -> anyhow::Result<bool>,
    ) -> anyhow::Result<(String, Entry)> {
        let (asked, account) = (self.name, self.account);
        let shells = self.shells_account.as_deref().filter(|_| account.is_none());
        let same_account = |entry: &Entry| {
            let theirs = entry.account().map(AsRef::as_ref);
            theirs == account || (shells.is_some() && theirs == shells)
        };
        let eligible = || entries.iter().filter(|(name, _)| asked.is_none_or(|asked| asked == name));
        for (name, entry) in eligible().filter(|(_, entry)| account.is_none() || asked.is_some() || same_account(entry))
        {
            if let Some(program) = entry.runs().predecessor()
                && may_replace(&format!("`{name}` runs {program}. Replace it?"))?
            {
                return Ok((name.clone(), entry.clone()));
            }
        }
        let ours = eligible().filter(|(_, entry)| entry.runs() == Runs::Us && (asked.is_some() || same_account(entry)));
        if let Some(found) = ours.min_by_key(|(name, _)| name != DEFAULT_NAME) {
            return Ok(found.clone());
        }
        let name = asked.unwrap_or(DEFAULT_NAME);
        match entries.iter().find(|(taken, _)| taken == name).map(|(_, entry)| entry.runs()) {
            None => Ok((name.to_owned(), Entry::default())),
            Some(Runs::Us) => bail!("`{name}` uses another account; add one with --name NAME, or pass --name {name}"),
            Some(Runs::SomethingElse) => bail!("`{name}` is another server; choose a name with --name"),
            Some(Runs::CodexMcpServer | Runs::Bridge) => bail!("`{name}` is taken; pass --replace, or another --name"),
        }
    }
}
