//! Named bearer tokens, of which only hashes are kept.

use std::path::PathBuf;

use rusqlite::types::Type;
use rusqlite::{Error, Params, Result, params};

use super::Database;

#[derive(Clone, Debug)]
pub struct TokenRow {
    pub name: String,
    pub hash: Vec<u8>,
    /// Empty means the server's own.
    pub roots: Vec<PathBuf>,
    pub created_at: i64,
}

impl Database {
    /// False if the name is taken.
    pub fn add_token(&self, token: &TokenRow) -> Result<bool> {
        let roots = serde_json::to_string(&token.roots).map_err(|error| Error::ToSqlConversionFailure(error.into()))?;
        let add = "INSERT INTO tokens VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING";
        self.change_token(add, params![token.name, token.hash, roots, token.created_at])
    }

    /// False if there was none.
    pub fn remove_token(&self, name: &str) -> Result<bool> {
        self.change_token("DELETE FROM tokens WHERE name = ?1", [name])
    }

    /// Waits for the disk, so that a power cut cannot bring a revoked token back.
    fn change_token(&self, statement: &str, values: impl Params) -> Result<bool> {
        self.connection.pragma_update(None, "synchronous", "FULL")?;
        Ok(self.connection.execute(statement, values)? == 1)
    }

    pub fn tokens(&self) -> Result<Vec<TokenRow>> {
        let mut all =
            self.connection.prepare_cached("SELECT name, hash, roots, created_at FROM tokens ORDER BY name")?;
        all.query_map([], |row| {
            let roots = serde_json::from_str(row.get_ref(2)?.as_str()?)
                .map_err(|error| Error::FromSqlConversionFailure(2, Type::Text, error.into()))?;
            Ok(TokenRow { name: row.get(0)?, hash: row.get(1)?, roots, created_at: row.get(3)? })
        })?
        .collect()
    }
}
