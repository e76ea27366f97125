//! How a model takes its tools, by Codex's catalog of models.

use serde::Deserialize;

use super::ask::ANSWER_BYTES;
use super::{CodexCli, Config};
use crate::disk::read_bounded;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ModelTraits {
    pub name: String,
    pub runs_code: bool,
    pub searches: bool,
    /// Codex's catalog was read, and has no such model.
    pub is_unknown: bool,
}

#[derive(Deserialize)]
struct ModelCatalog {
    models: Vec<ModelEntry>,
}

#[derive(Deserialize)]
struct ModelEntry {
    slug: String,
    tool_mode: Option<String>,
    #[serde(default)]
    supports_search_tool: bool,
    #[serde(default)]
    priority: i64,
    visibility: Option<String>,
}

impl ModelTraits {
    /// Looks `model` up as Codex does, without the network: in the user's catalog, the cached one, then the built-in one.
    pub async fn look_up(model: Option<&str>, config: &Config, codex: Option<&CodexCli>) -> Self {
        let model = model.or_else(|| config.text("model"));
        let parse = |json: Vec<u8>| serde_json::from_slice::<ModelCatalog>(&json).ok();
        let file = config.home.join(config.text("model_catalog_json").unwrap_or("models_cache.json"));
        if let Some(traits) =
            read_bounded(&file, ANSWER_BYTES).ok().and_then(parse).and_then(|stored| stored.traits(model))
        {
            return traits;
        }
        let bundled = match codex {
            Some(codex) => codex.output(&["debug", "models", "--bundled"]).await.ok().and_then(parse),
            None => None,
        };
        // With no catalog to ask, nearly all of OpenAI's models run code and search; a stranger's does neither.
        let is_current = bundled.is_none() && model.is_none_or(|model| model.starts_with("gpt-"));
        let name = model.unwrap_or_default().to_owned();
        let guess = Self { name, runs_code: is_current, searches: is_current, is_unknown: bundled.is_some() };
        bundled.and_then(|bundled| bundled.traits(model)).unwrap_or(guess)
    }
}

impl ModelCatalog {
    /// The longest entry that the name starts with, after any `provider/`. Without a name, the first that is offered.
    fn traits(&self, model: Option<&str>) -> Option<ModelTraits> {
        let entries = self.models.iter();
        let entry = match model.and_then(|model| model.rsplit('/').next()) {
            Some(name) => entries.filter(|entry| name.starts_with(&entry.slug)).max_by_key(|entry| entry.slug.len()),
            None => {
                entries.filter(|entry| entry.visibility.as_deref() == Some("list")).min_by_key(|entry| entry.priority)
            }
        }?;
        Some(ModelTraits {
            name: model.unwrap_or(&entry.slug).to_owned(),
            runs_code: entry.tool_mode.as_deref().is_some_and(|mode| mode.starts_with("code_mode")),
            searches: entry.supports_search_tool,
            is_unknown: false,
        })
    }
}
