//! Bearer tokens. They are long and random, so a plain hash is enough to store.

use std::path::PathBuf;

use anyhow::ensure;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::store::{Store, StoreError, TokenRow, now};

/// The name under which the token in the environment owns its threads.
pub const FIXED_NAME: &str = "env";
/// A name becomes part of a folder's.
const MAX_NAME_CHARS: usize = 64;

/// Returns the token, which is never seen again.
pub async fn create(store: &Store, name: &str, roots: Vec<PathBuf>) -> anyhow::Result<String> {
    let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'));
    ensure!(
        is_plain && (1..=MAX_NAME_CHARS).contains(&name.len()) && name != FIXED_NAME,
        "a token's name is 1 to {MAX_NAME_CHARS} lower-case letters, digits, `-` and `_`, and not `{FIXED_NAME}`"
    );
    let token = format!("cxl_{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple());
    let row = TokenRow { name: name.to_owned(), hash: Sha256::digest(&token).to_vec(), roots, created_at: now() };
    ensure!(
        store.run(move |database| database.add_token(&row)).await?,
        "there is a token `{name}` already; remove it first"
    );
    Ok(token)
}

/// Reads the database each time, so that a revoked token stops working at once.
pub(super) async fn identify(
    store: &Store,
    fixed: Option<&str>,
    presented: &str,
) -> Result<Option<String>, StoreError> {
    let hash = Sha256::digest(presented);
    if fixed.is_some_and(|fixed| Sha256::digest(fixed)[..].ct_eq(&hash).into()) {
        return Ok(Some(FIXED_NAME.to_owned()));
    }
    let tokens = store.run(|database| database.tokens()).await?;
    Ok(tokens.into_iter().find(|token| token.hash.ct_eq(&hash).into()).map(|token| token.name))
}
