//! `cost/`: tokens that a setting, or the server's author, could save.

use std::cmp::Reverse;

use super::quote::toml_array;
use crate::check::cost::{Cost, LINE_CHARS};
use crate::check::finding::{Finding, Severity, rules};
use crate::check::view::{Exposure, View};
use crate::text::{Redactor, excerpt};

rules! {
    HEAVY = "cost/heavy": "A server takes many tokens, and a tool filter would save about half",
    NOT_DEFERRED = "cost/not-deferred": "`omit_tools_from` puts a server's tools in every request",
    REPEATED = "cost/repeated-instructions": "Code mode repeats a server's instructions for each tool",
    FIRST_LINE = "cost/first-line":
        "The first line of the instructions, which is all that the model sees at first, does not stand alone",
}

/// Smaller savings are not worth a reader's time.
const WORTH_SAVING: usize = 200;
/// About one part in a hundred of a context window.
const HEAVY_LOOKUP: usize = 2500;
/// Lower, since it is paid whether or not a tool is used.
const HEAVY_REQUEST: usize = 1000;
/// Waste of this size is a medium finding.
const SERIOUS_TOKENS: usize = 5000;
/// A longer list of names is of no use in a hint.
const MAX_NAMES: usize = 60;

pub fn review(view: &View, cost: &Cost, redactor: &Redactor) -> Vec<Finding> {
    let findings = [not_deferred(view, cost), heavy(view, cost), repeated(view, cost), first_line(view, redactor)];
    findings.into_iter().flatten().filter(|_| view.has_tools()).map(|finding| finding.server(view.server)).collect()
}

fn by_size(tokens: usize) -> Severity {
    if tokens >= SERIOUS_TOKENS { Severity::Medium } else { Severity::Low }
}

fn not_deferred(view: &View, cost: &Cost) -> Option<Finding> {
    let could_defer = matches!(view.usual_exposure, Exposure::Code | Exposure::Search) && cost.on_lookup == 0;
    let message = format!("`omit_tools_from` puts {} tokens in every request", cost.per_request);
    let finding = NOT_DEFERRED
        .finding(by_size(cost.per_request), message)
        .hint("remove it, and the server costs one line until the model looks its tools up");
    (could_defer && cost.per_request >= WORTH_SAVING).then_some(finding)
}

/// We cannot know which tools are needed, so the hint drops the few that make up half of the cost.
fn heavy(view: &View, cost: &Cost) -> Option<Finding> {
    let (total, when) =
        if cost.on_lookup > 0 { (cost.on_lookup, "to look up") } else { (cost.per_request, "in every request") };
    if (cost.on_lookup < HEAVY_LOOKUP && cost.per_request < HEAVY_REQUEST) || view.tools.len() < 2 {
        return None;
    }
    let mut tools: Vec<_> = view.tools.iter().map(|tool| tool.tool.name()).zip(cost.tools.iter().copied()).collect();
    tools.sort_by_key(|(_, tokens)| Reverse(*tokens));
    let (mut count, mut saved) = (0, 0);
    while saved < total / 2 && count < MAX_NAMES.min(tools.len() - 1) {
        (count, saved) = (count + 1, saved + tools[count].1);
    }
    let (dearest, rest) = tools.split_at(count);
    let (key, named) = if rest.len() <= MAX_NAMES { ("enabled_tools", rest) } else { ("disabled_tools", dearest) };
    let hint = format!(
        "keep only the tools that you use; this saves {saved}:\n{key} = {}",
        toml_array(named.iter().map(|(name, _)| name))
    );
    let prices: Vec<_> = dearest.iter().map(|(name, tokens)| format!("{name} {tokens}")).collect();
    let message = format!(
        "its tools take {total} tokens {when}; dropping the dearest {count} of {} with `{key}` saves {saved}",
        tools.len()
    );
    Some(HEAVY.finding(by_size(cost.per_request), message).evidence(prices.join(", ")).hint(hint))
}

fn repeated(view: &View, cost: &Cost) -> Option<Finding> {
    let (copies, each) = (view.tools.len(), cost.instructions);
    let waste = each * copies.saturating_sub(1);
    let message = format!(
        "its instructions ({each} tokens) are repeated for each of {copies} tools, which adds {waste} to a full look-up"
    );
    let finding = REPEATED
        .finding(by_size(waste), message)
        .hint("offer fewer tools with `enabled_tools`, or ask the server's author to shorten them");
    (view.exposure == Exposure::Code && waste >= WORTH_SAVING).then_some(finding)
}

fn first_line(view: &View, redactor: &Redactor) -> Option<Finding> {
    let (line, next) = (view.first_line(), view.instructions.lines().nth(1).unwrap_or_default().trim_start());
    let why = if line.chars().count() > LINE_CHARS {
        &format!("is cut after {LINE_CHARS} characters")
    } else if line.starts_with(['#', '<', '*', '=', '-']) {
        "is only a heading"
    } else if line.ends_with([':', ',', '：', '，']) || (next.starts_with(char::is_lowercase) && !line.ends_with('.'))
    {
        "breaks off"
    } else {
        return None;
    };
    let finding =
        FIRST_LINE.low(format!("until it looks, the model sees only the first line of the instructions, which {why}"));
    let finding = finding
        .evidence(excerpt(&redactor.mask(line), LINE_CHARS))
        .hint("the server's author should open with one sentence on when to use it");
    matches!(view.exposure, Exposure::Code | Exposure::Search).then_some(finding)
}
