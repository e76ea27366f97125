//! A TOML value that remembers where it was written, also after layers have been merged.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use serde_json::Value;

#[derive(Debug)]
pub struct File {
    pub path: PathBuf,
    /// Set once the whole file has been read, since only then are its secrets known.
    pub(super) shown: OnceLock<Arc<str>>,
}

impl File {
    /// The text with each byte of a secret replaced by `*`, so that spans still fit.
    pub fn shown(&self) -> Arc<str> {
        self.shown.get().cloned().unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub data: Data,
    pub file: Arc<File>,
    /// For an array's item, the same as `span`.
    pub key_span: Range<usize>,
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Data {
    Scalar(Value),
    Array(Vec<Node>),
    Table(IndexMap<String, Node>),
}

impl Node {
    pub(super) fn from_item(item: &toml_edit::Item, key_span: Range<usize>, file: &Arc<File>) -> Self {
        let data = match item {
            toml_edit::Item::Value(value) => return Self::from_value(value, key_span, file),
            toml_edit::Item::Table(table) => table_data(table, file),
            toml_edit::Item::ArrayOfTables(tables) => {
                let item = |table| Self::new(table_data(table, file), key_span.clone(), None, file);
                Data::Array(tables.iter().map(|table| item(table)).collect())
            }
            toml_edit::Item::None => Data::Table(IndexMap::new()),
        };
        Self::new(data, key_span, None, file)
    }

    fn from_value(value: &toml_edit::Value, key_span: Range<usize>, file: &Arc<File>) -> Self {
        use toml_edit::Value as Toml;
        let data = match value {
            Toml::String(text) => Data::Scalar(text.value().as_str().into()),
            Toml::Integer(number) => Data::Scalar((*number.value()).into()),
            Toml::Float(number) => Data::Scalar((*number.value()).into()),
            Toml::Boolean(flag) => Data::Scalar((*flag.value()).into()),
            Toml::Datetime(time) => Data::Scalar(time.value().to_string().into()),
            Toml::InlineTable(table) => table_data(table, file),
            Toml::Array(items) => Data::Array(
                items.iter().map(|item| Self::from_value(item, item.span().unwrap_or_default(), file)).collect(),
            ),
        };
        Self::new(data, key_span, value.span(), file)
    }

    fn new(data: Data, key_span: Range<usize>, span: Option<Range<usize>>, file: &Arc<File>) -> Self {
        Self { data, file: file.clone(), span: span.unwrap_or_else(|| key_span.clone()), key_span }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.table()?.get(key)
    }

    /// Empty unless this is a table.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        self.table().into_iter().flatten().map(|(key, node)| (key.as_str(), node))
    }

    fn table(&self) -> Option<&IndexMap<String, Self>> {
        if let Data::Table(entries) = &self.data { Some(entries) } else { None }
    }

    /// Empty unless this is an array.
    pub fn items(&self) -> &[Self] {
        if let Data::Array(items) = &self.data { items } else { &[] }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Data::Scalar(value) = &self.data { value.as_str() } else { None }
    }

    /// Whether this table has a transport, as a server's entry does.
    pub fn is_server(&self) -> bool {
        self.get("command").or(self.get("url")).is_some()
    }

    pub fn is_table(&self) -> bool {
        matches!(self.data, Data::Table(_))
    }

    pub fn to_json(&self) -> Value {
        match &self.data {
            Data::Scalar(value) => value.clone(),
            Data::Array(items) => items.iter().map(Self::to_json).collect(),
            Data::Table(_) => self.entries().map(|(key, node)| (key, node.to_json())).collect(),
        }
    }

    /// As Codex merges layers: tables key by key, and anything else is replaced.
    pub(super) fn merge(&mut self, higher: &Self) {
        let (Data::Table(entries), true) = (&mut self.data, higher.is_table()) else {
            return self.clone_from(higher);
        };
        for (key, node) in higher.entries() {
            entries.entry(key.to_owned()).and_modify(|lower| lower.merge(node)).or_insert_with(|| node.clone());
        }
    }
}

fn table_data(table: &dyn toml_edit::TableLike, file: &Arc<File>) -> Data {
    let key_span = |key| table.key(key).and_then(toml_edit::Key::span).unwrap_or_default();
    Data::Table(table.iter().map(|(key, item)| (key.to_owned(), Node::from_item(item, key_span(key), file))).collect())
}
