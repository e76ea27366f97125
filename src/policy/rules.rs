//! Which lines of the policy govern a tool.

use std::time::Duration;

use serde_json::Value;

use super::arguments::ArgumentRule;
use super::pattern::Pattern;
use super::{Action, Policy, Tier};

/// One line of `[servers.NAME.tools]`.
#[derive(Clone, Debug)]
pub(super) struct ToolRule {
    pub key: String,
    /// Absent for an exact name.
    pub pattern: Option<Pattern>,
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
        let inherited = server.map_or_default(|server| server.limits);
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
    let overridden = |wide: &ToolRule| {
        rules.iter().any(|other| other.key != wide.key && wide.contains(other) && !other.contains(wide))
    };
    rules.iter().copied().filter(|rule| !overridden(rule)).collect::<Vec<_>>().into_iter()
}

impl ToolRule {
    pub(super) fn covers(&self, name: &str) -> bool {
        self.key == name || self.pattern.as_ref().is_some_and(|pattern| pattern.is_match(name))
    }

    /// Of two lines that cover one tool, whether this one covers all that the other does.
    fn contains(&self, other: &Self) -> bool {
        match (&self.pattern, &other.pattern) {
            (Some(wide), Some(narrow)) => wide.contains(narrow),
            (_, narrow) => narrow.is_none(),
        }
    }
}

impl Verdict<'_> {
    /// `schema` is the tool's `inputSchema`, or null where it is not known.
    pub fn broken_by(&self, arguments: &Value, schema: &Value) -> Option<&ArgumentRule> {
        self.deny_if.iter().copied().find(|rule| rule.is_broken_by(arguments, schema))
    }

    /// Whether a `deny_if` looks into any of these arguments. `outline` is `json` with only the start of each string.
    pub fn reads(&self, outline: &Value, json: &str) -> bool {
        self.deny_if.iter().any(|rule| rule.reads(outline) && rule.may_be_named_in(json))
    }
}
