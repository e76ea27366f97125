//! A config file before and after one server was wrapped, kept in the state folder so that `unwrap` can be exact.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::catalog::Fingerprint;
use crate::disk::{StateFolder, write_atomically};

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    version: u32,
    pub before: String,
    pub after: String,
}

impl Receipt {
    pub fn new(before: &str, after: &str) -> Self {
        Self { version: FORMAT_VERSION, before: before.to_owned(), after: after.to_owned() }
    }

    /// `unwrap` can do without one, so a receipt that cannot be read is none.
    pub fn read(config: &Path, server: &str) -> Option<Self> {
        Self::parse(&std::fs::read_to_string(path(config, server).ok()?).ok()?)
    }

    fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok().filter(|receipt: &Self| receipt.version == FORMAT_VERSION)
    }

    pub fn write(&self, config: &Path, server: &str) -> anyhow::Result<()> {
        StateFolder::locate()?.subfolder(StateFolder::RECEIPTS)?;
        Ok(write_atomically(&path(config, server)?, &serde_json::to_vec(self)?)?)
    }

    /// Rises from one `wrap` to the next. The clock can be too coarse for that, but each receipt holds a longer file.
    pub fn rank(config: &Path, server: &str) -> Option<(SystemTime, u64)> {
        let file = path(config, server).ok()?.metadata().ok()?;
        Some((file.modified().ok()?, file.len()))
    }

    /// False if there was none.
    pub fn discard(config: &Path, server: &str) -> bool {
        path(config, server).is_ok_and(|path| std::fs::remove_file(path).is_ok())
    }
}

fn path(config: &Path, server: &str) -> anyhow::Result<PathBuf> {
    let name = Fingerprint::of(json!([dunce::canonicalize(config)?.to_string_lossy(), server]));
    Ok(StateFolder::locate()?.path().join(StateFolder::RECEIPTS).join(format!("{name}.json")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn format_1_opens() {
        let receipt = super::Receipt::parse(include_str!("../../../tests/fixtures/formats/receipt-1.json")).unwrap();
        assert!(receipt.before.contains("\"docs\"") && receipt.after.contains("guard"));
    }
}
