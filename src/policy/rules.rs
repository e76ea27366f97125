//! Which lines of the policy govern a tool, and whether its arguments break one.

use std::time::Duration;

use globset::GlobMatcher;
use regex::Regex;
use serde_json::Value;

use super::{Action, Policy, Tier};

/// One line of `[servers.NAME.tools]`.
#[derive(Clone, Debug)]
pub(super) struct ToolRule {
    pub key: String,
    /// Absent for an exact name.
    pub pattern: Option<GlobMatcher>,
    pub line: usize,
    pub tier: Option<Tier>,
    pub action: Option<Action>,
    pub deny_if: Vec<ArgumentRule>,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub max_result_tokens: Option<usize>,
    pub timeout: Option<Duration>,
}

/// One pattern of a `deny_if`.
#[derive(Clone, Debug)]
pub struct ArgumentRule {
    /// A name, a dotted path of names, or `*`.
    pub argument: String,
    pub pattern: Regex,
    /// The key of the line that holds it.
    pub tool: String,
    pub line: usize,
}

/// All that the policy says about one tool.
#[derive(Clone, Debug)]
pub struct Verdict<'a> {
    pub action: Action,
    pub tier: Option<Tier>,
    /// The key and the line that chose the action; absent when nothing matched.
    pub rule: Option<(&'a str, usize)>,
    pub deny_if: Vec<&'a ArgumentRule>,
    pub limits: Limits,
}

impl Policy {
    /// An exact name beats a pattern, and a pattern beats one that contains it. Otherwise the stricter wins.
    /// Every matching line's `deny_if` applies, whichever wins.
    pub fn verdict(&self, server: &str, tool: &str) -> Verdict<'_> {
        let server = self.server(server);
        let matching: Vec<_> =
            server.iter().flat_map(|server| &server.tools).flatten().filter(|rule| rule.covers(tool)).collect();
        let action = |rule: &ToolRule| rule.action.or(rule.tier.map(|tier| self.action(tier)));
        let winner = narrowest(&matching, |rule| action(rule).is_some()).max_by_key(|rule| (action(rule), rule.tier));
        let inherited = server.map(|server| server.limits).unwrap_or_default();
        Verdict {
            action: winner.and_then(action).unwrap_or(Action::Ask),
            tier: winner.and_then(|rule| rule.tier),
            rule: winner.map(|rule| (rule.key.as_str(), rule.line)),
            deny_if: matching.iter().flat_map(|rule| &rule.deny_if).collect(),
            limits: Limits {
                max_result_tokens: limit(&matching, |limits| limits.max_result_tokens).or(inherited.max_result_tokens),
                timeout: limit(&matching, |limits| limits.timeout).or(inherited.timeout),
            },
        }
    }
}

fn limit<T: Ord>(rules: &[&ToolRule], field: fn(&Limits) -> Option<T>) -> Option<T> {
    narrowest(rules, |rule| field(&rule.limits).is_some()).filter_map(|rule| field(&rule.limits)).min()
}

/// The rules that have a say, less those that a narrower one overrides.
fn narrowest<'a>(rules: &[&'a ToolRule], has_a_say: impl Fn(&ToolRule) -> bool) -> impl Iterator<Item = &'a ToolRule> {
    let rules: Vec<_> = rules.iter().copied().filter(|rule| has_a_say(rule)).collect();
    let overridden = |wide: &ToolRule| rules.iter().any(|other| wide.covers(&other.key) && !other.covers(&wide.key));
    rules.iter().copied().filter(|rule| !overridden(rule)).collect::<Vec<_>>().into_iter()
}

impl ToolRule {
    pub(super) fn covers(&self, name: &str) -> bool {
        self.key == name || self.pattern.as_ref().is_some_and(|pattern| pattern.is_match(name))
    }
}

impl Verdict<'_> {
    pub fn broken_by(&self, arguments: &Value) -> Option<&ArgumentRule> {
        self.deny_if.iter().copied().find(|rule| rule.finds(&mut String::from("."), arguments, Search::Match))
    }

    /// Whether any of these arguments is one that a `deny_if` looks into.
    pub fn reads(&self, arguments: &Value) -> bool {
        self.deny_if.iter().any(|rule| rule.finds(&mut String::from("."), arguments, Search::Anything))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Search {
    Anything,
    Match,
    /// Inside JSON that came as a string. No server decodes a second time.
    MatchDecoded,
}

impl ArgumentRule {
    /// The name counts at any depth and in any case, because some servers read their arguments that loosely.
    fn finds(&self, path: &mut String, value: &Value, search: Search) -> bool {
        let wanted = format!(".{}.", fold(&self.argument));
        let applies = self.argument == "*" || path.contains(&wanted);
        let is_match = |text: &str| search == Search::Anything || self.pattern.is_match(text);
        match value {
            Value::Null => false,
            Value::String(text) if applies && is_match(text) => true,
            // Models often send an object or a list as a string, and FastMCP servers decode it.
            Value::String(text) => {
                let leads_there = || wanted.match_indices('.').skip(1).any(|(at, _)| path.ends_with(&wanted[..=at]));
                search != Search::MatchDecoded
                    && (applies || leads_there())
                    && (search == Search::Anything
                        || serde_json::from_str(text).is_ok_and(|inner| self.finds(path, &inner, Search::MatchDecoded)))
            }
            Value::Bool(_) | Value::Number(_) => applies && is_match(&value.to_string()),
            Value::Array(items) => {
                // A command is often given as a list of words.
                let words = || items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
                items.iter().any(|item| self.finds(path, item, search))
                    || (items.len() > 1 && items[0].is_string() && applies && is_match(&words()))
            }
            Value::Object(members) => {
                let inside = applies && path != ".";
                members.iter().any(|(name, member)| {
                    let length = path.len();
                    path.extend([&fold(name), "."]);
                    let broken = (inside && is_match(name)) || self.finds(path, member, search);
                    path.truncate(length);
                    broken
                })
            }
        }
    }
}

/// Through upper case, so that `ſ` is `s` here as it is to Go's JSON reader.
fn fold(name: &str) -> String {
    name.to_uppercase().to_lowercase()
}
