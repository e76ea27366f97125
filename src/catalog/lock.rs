//! `codex-link.lock`: the definitions that someone reviewed, as sorted JSON that reads well in a diff.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Cursor, ErrorKind};
use std::path::Path;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::tool::masked;
use super::{Catalog, Fingerprint, Tool, ensure_parsable};
use crate::disk::{read_bounded, write_atomically};
use crate::text::{Redactor, printable_json};

/// The lock's name; it sits beside the config.toml that defines its servers.
pub const LOCK_FILE: &str = "codex-link.lock";

const FORMAT_VERSION: u64 = 1;
/// Room for some 30,000 usual tools.
const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    version: u64,
    servers: BTreeMap<String, LockedServer>,
}

/// One server as it was reviewed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockedServer {
    /// Tools are sorted by name, and secrets are masked.
    #[serde(flatten)]
    pub catalog: Catalog,
    /// Fingerprints of the originals of whatever had a secret masked, so that the mask cannot hide a change.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    masked: BTreeSet<Fingerprint>,
}

impl Default for Lock {
    fn default() -> Self {
        Self { version: FORMAT_VERSION, servers: BTreeMap::new() }
    }
}

impl Lock {
    /// `None` only when there is no such file: a damaged lock is an error, never an empty one.
    pub fn read(path: &Path) -> anyhow::Result<Option<Self>> {
        let lock = match read_bounded(path, MAX_FILE_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            content => content.map_err(anyhow::Error::from).and_then(|content| Self::parse(&content)),
        };
        lock.map(Some).with_context(|| format!("cannot use the lock {}", path.display()))
    }

    fn parse(content: &[u8]) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        const DAMAGED: &str =
            "it is damaged (restore it from version control, or delete it and review again with `codex-link lock`)";

        let text = str::from_utf8(content).context(DAMAGED)?.trim_start_matches('\u{feff}');
        ensure_parsable(text)?;
        let lock = serde_json::from_str::<Self>(text);
        // A later format may not parse as ours, and is then read for its version alone.
        let version = match &lock {
            Ok(lock) => lock.version,
            Err(_) => serde_json::from_str::<Header>(text).context(DAMAGED)?.version,
        };
        ensure!(
            version == FORMAT_VERSION,
            "it has format {version}, and this codex-link reads format {FORMAT_VERSION}; upgrade codex-link"
        );
        let mut lock = lock.context(DAMAGED)?;
        for (name, server) in &mut lock.servers {
            server.catalog.name.clone_from(name);
        }
        Ok(lock)
    }

    /// Edits the lock at `path`, or a new one, and writes it if that changed anything.
    pub fn update(path: &Path, edit: impl FnOnce(&mut Self)) -> anyhow::Result<()> {
        // Writers take turns on the folder, since the file itself is replaced. Where a folder cannot be locked, the last wins.
        let _turn = path.parent().and_then(|folder| File::open(folder).ok()).filter(|folder| folder.lock().is_ok());
        let before = Self::read(path)?;
        let mut lock = before.clone().unwrap_or_default();
        edit(&mut lock);
        if before.as_ref() == Some(&lock) { Ok(()) } else { lock.write(path) }
    }

    /// Replaces the file in one step.
    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        let text = self.render().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(write_atomically(path, text.as_bytes())?)
    }

    /// Invisible characters are written as escapes, so that a diff shows them. Fails where [`Lock::read`] would.
    fn render(&self) -> anyhow::Result<String> {
        let too_large = || format!("it would be over {} MiB; lock fewer servers in it", MAX_FILE_BYTES >> 20);
        // Indentation can multiply the size of a deep definition by a hundred, so the writer stops at the limit.
        let mut json = Cursor::new(vec![0; MAX_FILE_BYTES as usize].into_boxed_slice());
        serde_json::to_writer_pretty(&mut json, self).ok().with_context(too_large)?;
        let text = printable_json(str::from_utf8(&json.get_ref()[..json.position() as usize])?).into_owned() + "\n";
        ensure!(text.len() as u64 <= MAX_FILE_BYTES, too_large());
        ensure_parsable(&text)?;
        serde_json::from_str::<Self>(&text).context("a tool definition is nested too deeply to be locked")?;
        Ok(text)
    }

    pub fn server(&self, name: &str) -> Option<&LockedServer> {
        self.servers.get(name)
    }

    /// Records `catalog` as reviewed, in place of any earlier entry.
    pub fn record(&mut self, catalog: &Catalog, redactor: &Redactor) {
        let mut stored = Catalog {
            name: catalog.name.clone(),
            protocol_version: catalog.protocol_version.clone(),
            server_info: catalog.server_info.as_ref().map(|info| masked(info, redactor)),
            capabilities: catalog.capabilities.as_ref().map(|capabilities| masked(capabilities, redactor)),
            instructions: catalog.instructions.as_deref().map(|text| redactor.mask(text).into_owned()),
            tools: catalog.tools.iter().map(|tool| tool.masked(redactor)).collect(),
            is_partial: false,
        };
        let pairs = catalog.tools.iter().zip(&stored.tools);
        let mut masked: BTreeSet<_> =
            pairs.filter(|(original, stored)| original != stored).map(|(original, _)| original.fingerprint()).collect();
        if stored.instructions != catalog.instructions {
            masked.insert(Fingerprint::of(catalog.instructions.as_deref().into()));
        }
        stored.tools.sort_by(|left, right| left.name().cmp(right.name()));
        self.servers.insert(catalog.name.clone(), LockedServer { catalog: stored, masked });
    }

    pub fn remove(&mut self, name: &str) -> Option<LockedServer> {
        self.servers.remove(name)
    }
}

impl LockedServer {
    /// Whether exactly this definition was reviewed. Key order is no difference.
    pub fn holds(&self, tool: &Tool) -> bool {
        let namesakes: Vec<_> = self.catalog.tools.iter().filter(|locked| locked.name() == tool.name()).collect();
        !namesakes.is_empty() && self.is_among(&namesakes, tool)
    }

    pub fn holds_instructions(&self, instructions: Option<&str>) -> bool {
        self.catalog.instructions.as_deref().unwrap_or_default() == instructions.unwrap_or_default()
            || self.masked.contains(&Fingerprint::of(instructions.into()))
    }

    pub(super) fn is_among(&self, locked: &[&Tool], live: &Tool) -> bool {
        locked.contains(&live) || (!self.masked.is_empty() && self.masked.contains(&live.fingerprint()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn locked(catalog: &Catalog) -> Lock {
        let mut lock = Lock::default();
        lock.record(catalog, &Redactor::off());
        lock
    }

    #[test]
    fn a_lock_that_could_not_be_read_back_is_not_written() {
        let nested = (0..125).fold(json!(1), |inner, _| json!([inner]));
        let catalog = Catalog::parse("deep", &json!([{"name": "a", "inputSchema": nested}]).to_string()).unwrap();
        assert!(locked(&catalog).render().unwrap_err().to_string().contains("nested too deeply"));
    }

    proptest! {
        #![proptest_config(testkit::seeded())]
        #[test]
        fn whatever_is_locked_reads_back_without_drift(
            text in r"(.|[\n\x7f\u{200b}\u{202e}\u{e0041}]){0,30}",
            number in any::<f64>(),
        ) {
            let saved = json!({"instructions": text, "tools": [{"name": text, "inputSchema": {&text: number}}]});
            let catalog = Catalog::parse(&text, &saved.to_string()).unwrap();
            let written = locked(&catalog).render().unwrap();
            prop_assert!(!written.contains(crate::text::is_invisible));
            let read = Lock::parse(&format!("\u{feff}{}", written.replace('\n', "\r\n")).into_bytes()).unwrap();
            prop_assert_eq!(read.server(&text).unwrap().drift(&catalog), []);
        }
    }
}
