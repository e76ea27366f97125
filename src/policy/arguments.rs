//! `deny_if`: finds an argument wherever a server might read it, and tries a pattern on its value.

use std::sync::OnceLock;

use regex::Regex;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::pattern::Pattern;
use super::schema::{Declared, has_property};
use crate::rpc::json::{count_values, unambiguous};
use crate::text::tail;

/// Each takes a hundred bytes or more once it is parsed.
const MAX_DECODED_VALUES: usize = 500_000;
/// Beyond ASCII, every character that [`fold`] turns into a letter of it.
const FOLDED_TO_ASCII: [&str; 19] =
    ["ß", "İ", "ı", "ŉ", "ſ", "ǰ", "ẖ", "ẗ", "ẘ", "ẙ", "ẚ", "\u{212a}", "ﬀ", "ﬁ", "ﬂ", "ﬃ", "ﬄ", "ﬅ", "ﬆ"];

/// One pattern of a `deny_if`.
#[derive(Clone, Debug)]
pub struct ArgumentRule {
    /// A name, a dotted path of names, or `*`.
    pub argument: String,
    pub pattern: Pattern,
    /// The key of the line that holds it.
    pub tool: String,
    pub line: usize,
    /// Matches any JSON that may spell the argument's name. Most rules never need it.
    mention: OnceLock<Option<Regex>>,
}

impl ArgumentRule {
    pub(super) fn new(argument: String, pattern: Pattern, tool: String, line: usize) -> Self {
        Self { argument, pattern, tool, line, mention: OnceLock::new() }
    }

    /// Much cheaper than a parse.
    pub(super) fn may_be_named_in(&self, json: &str) -> bool {
        let mention = self.mention.get_or_init(|| {
            let name = self.argument.rsplit('.').next()?;
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
            is_plain.then(|| Regex::new(&format!(r"(?i-u:{name})|\\u|{}", FOLDED_TO_ASCII.join("|"))).ok())?
        });
        mention.as_ref().is_none_or(|mention| mention.is_match(json))
    }

    pub(super) fn first_name(&self) -> &str {
        self.argument.split('.').next().unwrap_or_default()
    }

    /// Beside a declared argument, declared text is data, such as a file's content. The call itself has no say in that.
    pub(super) fn is_broken_by(&self, arguments: &Value, schema: &Value) -> bool {
        self.search(arguments, Goal::Match, if has_property(schema, self.first_name()) { schema } else { &Value::Null })
    }

    pub(super) fn reads(&self, arguments: &Value) -> bool {
        self.search(arguments, Goal::Anything, &Value::Null)
    }

    fn search(&self, arguments: &Value, goal: Goal, schema: &Value) -> bool {
        let wanted = &format!(".{}.", fold(&self.argument));
        Search { wanted, rule: self, goal, declared: Declared::new(schema) }.finds(arguments, ".", self.argument == "*")
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Anything,
    Match,
    /// Inside JSON that came as a string. No server decodes a second time.
    MatchDecoded,
}

/// The name counts at any depth and in any case, because some servers read their arguments that loosely.
#[derive(Clone, Copy)]
struct Search<'a> {
    wanted: &'a str,
    rule: &'a ArgumentRule,
    goal: Goal,
    /// For the value that is being searched.
    declared: Declared<'a>,
}

impl Search<'_> {
    /// `path` ends in the names that lead to `value`, each with a dot after it. The rule `applies` once they have
    /// spelt the wanted ones.
    fn finds(self, value: &Value, path: &str, applies: bool) -> bool {
        let is_match = |text: &str| applies && (self.goal == Goal::Anything || self.rule.pattern.is_match(text));
        match value {
            Value::Null => false,
            Value::String(text) => is_match(text) || self.finds_encoded(text, path, applies),
            Value::Bool(_) | Value::Number(_) => applies && is_match(&value.to_string()),
            Value::Array(items) => {
                // A command is often given as a list of words.
                let words = || items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
                let within = Self { declared: self.declared.item(), ..self };
                items.iter().any(|item| within.finds(item, path, applies))
                    || (applies && items.len() > 1 && items[0].is_string() && is_match(&words()))
            }
            Value::Object(members) => members.iter().any(|(name, member)| {
                let inner = format!("{}{}.", tail(path, self.wanted.len()), fold(name));
                let within = Self { declared: self.declared.member(name), ..self };
                (path != "." && is_match(name)) || within.finds(member, &inner, applies || inner.contains(self.wanted))
            }),
        }
    }

    /// Models often send an object or a list as a string, and FastMCP servers decode it.
    fn finds_encoded(self, text: &str, path: &str, applies: bool) -> bool {
        let may_be_json = text.trim_start().chars().next().is_none_or(|first| matches!(first, '{' | '[' | '"'));
        let leads_there = || self.wanted.match_indices('.').skip(1).any(|(at, _)| path.ends_with(&self.wanted[..=at]));
        may_be_json
            && (applies || !self.declared.is_text() || leads_there())
            && match self.goal {
                Goal::Anything => true,
                Goal::Match => (applies || self.rule.may_be_named_in(text)) && self.finds_decoded(text, path, applies),
                Goal::MatchDecoded => false,
            }
    }

    /// JSON that is too large, too deep or ambiguous counts as a match: the server may still read it.
    fn finds_decoded(self, json: &str, path: &str, applies: bool) -> bool {
        let is_small = count_values(json.as_bytes()) <= MAX_DECODED_VALUES;
        match is_small.then(|| unambiguous(json)).flatten() {
            Some(inner) => Self { goal: Goal::MatchDecoded, ..self }.finds(&inner, path, applies),
            // Python's reader knows these two numbers.
            None => serde_json::from_str::<IgnoredAny>(&json.replace("NaN", "0").replace("Infinity", "0")).is_ok(),
        }
    }
}

/// Through upper case, so that `ſ` is `s` here as it is to Go's JSON reader.
fn fold(name: &str) -> String {
    name.to_uppercase().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_other_character_folds_to_ascii() {
        let beyond_ascii = ('\u{80}'..='\u{ffff}').map(String::from);
        let found: Vec<_> = beyond_ascii.filter(|name| fold(name).bytes().any(|byte| byte.is_ascii())).collect();
        assert_eq!(found, FOLDED_TO_ASCII);
    }
}
