//! The servers in a client's JSON file, edited so that comments, layout and all other settings stay as they are.

use anyhow::{Context, bail, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::{Entry, Place};
use crate::setup::text_file::{self, BOM};

/// The most that any of the clients reads: JSON with comments and trailing commas.
const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub struct ServerList {
    root: CstRootNode,
    servers: CstObject,
}

impl ServerList {
    /// A missing file or list is an empty one.
    pub fn read(place: &Place) -> anyhow::Result<Self> {
        Self::parse(place, &text_file::read(&place.file)?)
    }

    /// Reads the file afresh, since a running client saves it often.
    pub fn edit(place: &Place, change: impl FnOnce(&Self) -> anyhow::Result<()>) -> anyhow::Result<()> {
        fs_err::create_dir_all(place.file.with_file_name(""))?;
        text_file::edit(&place.file, |text| Self::edited(place, text, change))
    }

    fn edited(place: &Place, text: &str, change: impl FnOnce(&Self) -> anyhow::Result<()>) -> anyhow::Result<String> {
        let list = Self::parse(place, text)?;
        change(&list)?;
        Ok(format!("{}{}", if text.starts_with(BOM) { BOM } else { "" }, list.root))
    }

    fn parse(place: &Place, text: &str) -> anyhow::Result<Self> {
        let parse = || {
            let root = CstRootNode::parse(text.trim_start_matches(BOM), &DIALECT).context("it is not valid JSON")?;
            let mut servers = root.object_value_or_create().context("it does not hold a JSON object")?;
            for key in &place.keys {
                only(&servers, key)?;
                servers = servers.object_value_or_create(key).with_context(|| format!("`{key}` is not an object"))?;
            }
            anyhow::Ok(Self { root, servers })
        };
        parse().with_context(|| format!("{} needs mending first", place.file.display()))
    }

    /// Each server by name. One that starts no program, or that we cannot read, has an empty entry.
    pub fn entries(&self) -> Vec<(String, Entry)> {
        let read = |property: &CstObjectProp| serde_json::from_value(property.value()?.to_serde_value()?).ok();
        let properties = self.servers.properties().into_iter();
        properties
            .filter_map(|property| Some((property.decoded_name()?, read(&property).unwrap_or_default())))
            .collect()
    }

    /// Keeps the keys that are not ours. The entry's `env` is all the variables that it is to have.
    pub fn set(&self, name: &str, entry: &Entry) -> anyhow::Result<()> {
        assign(&self.servers, name, &serde_json::to_value(entry)?)?;
        let variables = self.servers.object_value(name).and_then(|written| written.object_value("env"));
        for variable in variables.iter().flat_map(CstObject::properties) {
            if variable.decoded_name().is_some_and(|name| !entry.env.contains_key(&name)) {
                variable.remove();
            }
        }
        Ok(())
    }

    pub fn remove(&self, name: &str) -> anyhow::Result<()> {
        only(&self.servers, name)?.with_context(|| format!("there is no entry `{name}`"))?.remove();
        Ok(())
    }
}

/// Clients read the last of two equal keys and the library edits the first, so a repeat is refused.
fn only(object: &CstObject, key: &str) -> anyhow::Result<Option<CstObjectProp>> {
    let mut matching =
        object.properties().into_iter().filter(|property| property.decoded_name().as_deref() == Some(key));
    let first = matching.next();
    ensure!(matching.next().is_none(), "`{key}` is there twice");
    Ok(first)
}

/// Merges key by key, and touches only what differs.
fn assign(object: &CstObject, key: &str, value: &Value) -> anyhow::Result<()> {
    let Some(property) = only(object, key)? else {
        object.append(key, input(value)?);
        return Ok(());
    };
    match (property.object_value(), value) {
        (Some(inner), Value::Object(fields)) => {
            return fields.iter().try_for_each(|(key, value)| assign(&inner, key, value));
        }
        _ if property.value().and_then(|old| old.to_serde_value()).as_ref() == Some(value) => {}
        _ => property.set_value(input(value)?),
    }
    Ok(())
}

fn input(value: &Value) -> anyhow::Result<CstInputValue> {
    Ok(match value {
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect::<anyhow::Result<_>>()?),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| Ok((key.clone(), input(value)?)));
            CstInputValue::Object(fields.collect::<anyhow::Result<_>>()?)
        }
        other => bail!("an entry holds only text, not {other}"),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn edit(text: &str, change: impl FnOnce(&ServerList) -> anyhow::Result<()>) -> anyhow::Result<String> {
        let place = Place { file: "mcp.json".into(), keys: vec!["servers".to_owned()] };
        ServerList::edited(&place, text, change)
    }

    fn running(command: &str) -> Entry {
        Entry { command: command.to_owned(), ..Entry::default() }
    }

    #[test]
    fn adding_and_removing_restores_every_byte() {
        for text in [
            "\u{feff}// mine\r\n{\r\n\t\"servers\": {\r\n\t\t\"a\": {}, // why\r\n\t},\r\n\t\"n\": 1.50e3\r\n}",
            "{\n  \"servers\": {\n    \"a\": {} // why\n  }\n}\n",
            "{\n  \"servers\": {\n    \"a\": {}\n    // \"b\": {}\n  }\n}\n",
            "{\n  \"servers\": {\n    // \"b\": {}\n  }\n}\n",
        ] {
            let added = edit(text, |list| list.set("ours", &running("x"))).unwrap();
            assert_eq!(added.matches('\r').count() == added.matches('\n').count(), text.contains('\r'), "{added:?}");
            assert_eq!(edit(&added, |list| list.remove("ours")).unwrap(), text, "{added}");
        }
    }

    #[test]
    fn what_no_client_would_read_is_refused() {
        for (text, why) in [
            ("{\"a\": 1\n \"b\": 2}", "line 1"),
            ("{'a': 1}", "not valid JSON"),
            ("[]", "not hold a JSON object"),
            (r#"{"servers": []}"#, "`servers` is not an object"),
            (r#"{"servers": {}, "servers": {}}"#, "`servers` is there twice"),
            (&"[".repeat(100_000), "not valid JSON"),
        ] {
            let error = format!("{:#}", edit(text, |_| Ok(())).unwrap_err());
            assert!(error.contains(why), "{error}");
        }
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn any_name_and_command_stay_text(name in "(?s).{0,12}", command in "(?s).{0,12}") {
            let written: Value = serde_json::from_str(&edit("", |list| list.set(&name, &running(&command))).unwrap())?;
            prop_assert_eq!(&written["servers"][&name]["command"], &Value::from(command));
        }
    }
}
