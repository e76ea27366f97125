//! Whether an answer's violations can be listed. The validator remembers verdicts, but reports along every path through
//! the schema, and a few `$ref`s that each lead to the next twice make more paths than memory holds.

use serde_json::Value;

/// Pairs of a subschema and a value. Each may cost a violation of about a kilobyte.
const MAX_STEPS: usize = 50_000;
/// The validator recurses as deep.
const MAX_DEPTH: usize = 200;

/// Errs on the side of no: it follows every branch, and no reference but a JSON pointer.
pub fn is_affordable(schema: &Value, answer: &Value) -> bool {
    Walk { root: schema, steps: 0 }.apply(schema, answer, 0)
}

struct Walk<'a> {
    root: &'a Value,
    steps: usize,
}

impl Walk<'_> {
    fn apply(&mut self, schema: &Value, value: &Value, depth: usize) -> bool {
        self.steps += 1;
        if self.steps > MAX_STEPS || depth > MAX_DEPTH {
            return false;
        }
        let root = self.root;
        let mut apply = |schema: &Value, value: &Value| self.apply(schema, value, depth + 1);
        members(schema).all(|(keyword, inner)| match keyword.as_str() {
            "$ref" => {
                let target = inner.as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
                target.is_some_and(|target| apply(target, value))
            }
            "$dynamicRef" | "$recursiveRef" => false,
            // Pointers below it start from there.
            "$id" | "id" => std::ptr::eq(schema, root),
            "not" | "if" | "then" | "else" => apply(inner, value),
            "allOf" | "anyOf" | "oneOf" | "dependentSchemas" | "dependencies" => {
                children(inner).all(|branch| apply(branch, value))
            }
            "properties" => members(value).all(|(name, member)| inner.get(name).is_none_or(|own| apply(own, member))),
            "prefixItems" | "items" if inner.is_array() => {
                children(inner).zip(children(value)).all(|(own, item)| apply(own, item))
            }
            "patternProperties" => children(inner).all(|own| children(value).all(|member| apply(own, member))),
            "items"
            | "additionalItems"
            | "unevaluatedItems"
            | "contains"
            | "additionalProperties"
            | "unevaluatedProperties"
            | "propertyNames" => children(value).all(|child| apply(inner, child)),
            _ => true,
        })
    }
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// An object's members, or an array's items.
pub fn children(value: &Value) -> impl Iterator<Item = &Value> {
    members(value).map(|(_, member)| member).chain(value.as_array().into_iter().flatten())
}
