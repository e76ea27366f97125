//! Tool lists that were saved to a file, as `check --catalog` takes them.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde_json::Value;

use super::{Catalog, Tool, ensure_parsable};

/// Twice what one message can hold.
const MAX_FILE_BYTES: u64 = 32 << 20;
/// Codex takes 2,048 from one server, but a saved list may be that of a whole registry.
const MAX_TOOLS: usize = 30_000;
/// Every finding repeats the server's name.
const MAX_NAME_BYTES: usize = 255;

impl Catalog {
    /// Reads an object with `tools`, a whole JSON-RPC reply, or a bare array.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        // The user names this file, and may well name a pipe.
        let (mut file, mut bytes) = (fs_err::File::open(path)?.take(MAX_FILE_BYTES + 1), Vec::new());
        file.read_to_end(&mut bytes)?;
        ensure!(file.limit() > 0, "{} is over {} MiB; split the list", path.display(), MAX_FILE_BYTES >> 20);
        // Goes by the byte order mark, since PowerShell saves redirected output as UTF-16.
        let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!is_garbled, "{} is not UTF-8, so its words cannot be reviewed; save it as UTF-8", path.display());
        Self::parse(&stem, &text).with_context(|| format!("cannot use {} as a saved tool list", path.display()))
    }

    /// The server is called `name` unless the text has a `server` field.
    pub fn parse(name: &str, text: &str) -> anyhow::Result<Self> {
        ensure_parsable(text)?;
        let mut saved: Value = serde_json::from_str(text).context("invalid JSON")?;
        let name = saved["server"].as_str().unwrap_or(name).to_owned();
        ensure!(name.len() <= MAX_NAME_BYTES, "its `server` is over {MAX_NAME_BYTES} bytes long");
        if let Some(result) = saved.get_mut("result") {
            saved = result.take();
        }
        let tools = match saved.get_mut("tools") {
            Some(tools) => tools.take(),
            None => saved.take(),
        };
        let Value::Array(tools) = tools else {
            bail!("expected an object with a `tools` array, a JSON-RPC reply to `tools/list`, or an array of tools");
        };
        ensure!(tools.len() <= MAX_TOOLS, "it has over {MAX_TOOLS} tools; split the list");
        let numbered = |(index, tool)| Tool::try_from(tool).with_context(|| format!("tool {index}"));
        let tools = (1..).zip(tools).map(numbered).collect::<Result<_, _>>()?;
        Ok(Self { is_partial: !saved["nextCursor"].is_null(), ..Self::new(name, &saved, tools) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_three_shapes_give_the_same_catalog() {
        let bare = Catalog::parse("docs", r#"[{"name": "a"}]"#).unwrap();
        assert_eq!(bare.tools[0].name(), "a");
        for text in [
            r#"{"tools": [{"name": "a"}]}"#,
            "{\"jsonrpc\": \"2.0\", \"id\": 1,\r\n\"result\": {\"tools\": [{\"name\": \"a\"}]}}\r\n",
        ] {
            assert_eq!(Catalog::parse("docs", text).unwrap(), bare);
        }
    }

    #[test]
    fn a_byte_order_mark_names_the_encoding() {
        let (folder, text) = (tempfile::tempdir().unwrap(), "\u{feff}[{\"name\": \"查询\"}]");
        let file = folder.path().join("docs.json");
        for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(Catalog::read(&file).unwrap().tools[0].name(), "查询");
        }
    }

    #[test]
    fn the_server_field_and_instructions_are_read() {
        let catalog = Catalog::parse("stem", r#"{"server": "docs", "instructions": "Hi", "tools": []}"#).unwrap();
        assert_eq!((catalog.name.as_str(), catalog.instructions.as_deref()), ("docs", Some("Hi")));
    }

    #[test]
    fn anything_else_is_an_error_that_names_the_cause() {
        let error = |text| format!("{:#}", Catalog::parse("docs", text).unwrap_err());
        assert!(error("{").starts_with("invalid JSON"));
        assert!(error(r#"{"error": {"code": -1}}"#).starts_with("expected an object with a `tools` array"));
        assert!(error(r#"[{"name": "a"}, 3]"#).starts_with("tool 2: a tool must be an object"));
    }
}
