//! Codex config as nested JSON tables.

use serde_json::{Map, Value};

pub type Table = Map<String, Value>;

/// Key by key, as Codex merges its own layers: tables are merged, and anything else is replaced.
pub fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Object(base)), Value::Object(over)) => merge(base, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

/// Far deeper than any key of Codex's. Tables are merged and dropped by recursion, so more would overflow the stack.
const MAX_KEY_PARTS: usize = 16;

/// `a.b = 1` as `{a: {b: 1}}`. What is too deep stays one name, which no list of allowed keys has.
pub fn dotted(key: &str, value: Value) -> Table {
    let mut names = key.rsplitn(MAX_KEY_PARTS, '.');
    let leaf = Table::from_iter([(names.next().unwrap_or_default().to_owned(), value)]);
    names.fold(leaf, |inner, name| Table::from_iter([(name.to_owned(), inner.into())]))
}

/// Spells dotted keys as tables, and drops nulls. Like Codex it splits only the outermost keys: inner ones are names.
pub fn nest(config: Table) -> Table {
    let mut nested = Table::new();
    for (key, mut value) in config.into_iter().filter(|(_, value)| !value.is_null()) {
        drop_nulls(&mut value);
        merge(&mut nested, dotted(&key, value));
    }
    nested
}

fn drop_nulls(value: &mut Value) {
    if let Value::Object(table) = value {
        table.retain(|_, inner| !inner.is_null());
        table.values_mut().for_each(drop_nulls);
    }
}

pub fn parse_toml(text: &str) -> Result<Table, toml_edit::de::Error> {
    toml_edit::de::from_str(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn dotted_and_nested_spellings_become_one_table() {
        let Value::Object(config) =
            json!({"features": {"a": 1, "z": null}, "features.b": 2, "s": {"x.y": 3}, "n": null})
        else {
            unreachable!()
        };
        assert_eq!(Value::from(nest(config)), json!({"features": {"a": 1, "b": 2}, "s": {"x.y": 3}}));
    }
}
