//! One login's file.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rmcp::transport::auth::StoredCredentials;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::disk::{take_turn, write_atomically};
use crate::process::create_private_dir;

const FORMAT_VERSION: u32 = 1;
/// A token is replaced this long before it ends, or halfway through a shorter life.
const MARGIN_SECONDS: u64 = 30;

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    version: u32,
    pub client_secret: Option<String>,
    pub credentials: StoredCredentials,
}

pub(super) fn file_name(name: &str, url: &Url) -> String {
    format!("{}.json", BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(format!("{name}\n{url}"))))
}

/// Held until the file is dropped, or the process dies.
pub(super) async fn lock(path: &Path) -> anyhow::Result<File> {
    path.parent().map(create_private_dir).transpose()?;
    let lock = path.with_extension("lock");
    Ok(tokio::task::spawn_blocking(move || take_turn(&lock)).await??)
}

impl Stored {
    pub fn new(client_secret: Option<String>, credentials: StoredCredentials) -> Self {
        Self { version: FORMAT_VERSION, client_secret, credentials }
    }

    pub fn read(path: &Path) -> anyhow::Result<Option<Self>> {
        let text = match fs_err::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        // The parser's own message could quote a token.
        let stored: Self = serde_json::from_str(&text)
            .ok()
            .with_context(|| format!("{} is damaged; run `codex-link login` again", path.display()))?;
        ensure!(stored.version == FORMAT_VERSION, "{} was written by a later codex-link; upgrade", path.display());
        Ok(Some(stored))
    }

    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        Ok(write_atomically(path, &serde_json::to_vec_pretty(self)?)?)
    }

    pub fn access_token(&self) -> String {
        self.response()["access_token"].as_str().unwrap_or_default().to_owned()
    }

    /// A token that cannot be refreshed is used for as long as the server takes it.
    pub fn is_expiring(&self) -> bool {
        let (response, now) = (self.response(), jiff::Timestamp::now().as_second().unsigned_abs());
        let life = self.credentials.token_received_at.zip(response["expires_in"].as_u64());
        response["refresh_token"].is_string()
            && life.is_some_and(|(from, seconds)| from.saturating_add(seconds - MARGIN_SECONDS.min(seconds / 2)) <= now)
    }

    /// The token endpoint's answer, in the words of RFC 6749.
    fn response(&self) -> Value {
        json!(self.credentials.token_response)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/formats/login-1.json");
        let stored = Stored::read(Path::new(path)).unwrap().unwrap();
        assert_eq!((stored.access_token().as_str(), stored.is_expiring()), ("dummy-access", true));
        assert_eq!(stored.client_secret.as_deref(), Some("dummy-secret"));
    }
}
