//! Others' text as TOML that a person can paste.

use super::is_invisible;

/// A TOML string on one line with nothing invisible in it, so that it reads the same after a trip through a terminal.
pub fn toml_string(text: impl AsRef<str>) -> String {
    let escaped = text.as_ref().chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        ' '..='~' => character.to_string(),
        _ if character.is_alphanumeric() && !is_invisible(character) => character.to_string(),
        _ => format!("\\U{:08X}", u32::from(character)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// A TOML key, in quotes only where it needs them.
pub fn toml_key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_bare { name.to_owned() } else { toml_string(name) }
}
