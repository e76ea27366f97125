//! What a tool's input schema says about its arguments. A null schema says nothing.

use serde_json::Value;

/// More than any generator makes, and an end to a `$ref` that names itself.
const MAX_HOPS: usize = 4;

/// One place in a schema.
#[derive(Clone, Copy)]
pub(super) struct Declared<'a> {
    root: &'a Value,
    here: &'a Value,
}

impl<'a> Declared<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self { root, here: root }
    }

    pub fn member(self, name: &str) -> Self {
        self.at(&self.here["properties"][name])
    }

    pub fn item(self) -> Self {
        self.at(&self.here["items"])
    }

    pub fn is_text(self) -> bool {
        let kind = &self.here["type"];
        kind == "string" || kind.as_array().is_some_and(|all| all.iter().all(|one| one == "string" || one == "null"))
    }

    /// Follows a `$ref`, and an `anyOf` that only makes one type optional.
    fn at(self, start: &'a Value) -> Self {
        let next = |here: &&'a Value| {
            let target = || self.root.pointer(here["$ref"].as_str()?.strip_prefix('#')?);
            target().or_else(|| match here["anyOf"].as_array()?.as_slice() {
                [one, null] | [null, one] if null["type"] == "null" => Some(one),
                _ => None,
            })
        };
        Self { here: std::iter::successors(Some(start), next).take(MAX_HOPS).last().unwrap_or(start), ..self }
    }
}

/// At any depth and in any case.
pub(super) fn has_property(schema: &Value, name: &str) -> bool {
    let mut names = schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
    let members = schema.as_object().into_iter().flat_map(|members| members.values());
    names.any(|found| found.eq_ignore_ascii_case(name))
        || members.chain(schema.as_array().into_iter().flatten()).any(|inner| has_property(inner, name))
}
