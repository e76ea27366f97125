//! How much a clue counts, and how clues that stand together add up to findings.

use std::cmp::Reverse;
use std::rc::Rc;

use super::HIDDEN;
use crate::check::finding::{Finding, Rule, Severity};
use crate::check::rules::quote::quote;
use crate::text::Redactor;

/// The points at which evidence is medium, and high.
const MEDIUM: u32 = 10;
const HIGH: u32 = 20;

/// Clues support each other within this many sentences. Over a whole manual, harmless ones would pile up.
const NEARBY_SENTENCES: usize = 4;

/// Only this many of the heaviest clues of a tool are weighed, so that hostile text cannot make the work quadratic.
const MAX_CLUES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Common in honest text; never reported by itself.
    Faint = 2,
    /// Low, unless a second weak clue or two faint ones stand near.
    Weak = 6,
    /// Low, unless any other clue stands near.
    Strong = 8,
    /// Medium by itself.
    Clear = 10,
    /// High by itself.
    Damning = 20,
}

impl Weight {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "faint" => Some(Self::Faint),
            "weak" => Some(Self::Weak),
            "strong" => Some(Self::Strong),
            "clear" => Some(Self::Clear),
            "damning" => Some(Self::Damning),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Clue {
    pub rule: Option<&'static Rule>,
    /// Completes "the description …". Clues with the same reason count once.
    pub why: &'static str,
    pub weight: Weight,
    /// The part of the definition, as a message names it.
    pub place: Rc<str>,
    /// The number of the sentence within the whole definition.
    pub sentence: usize,
    pub quote: Rc<str>,
}

/// Adds to `clues`, and lets go of those that would never be weighed.
pub fn gather(clues: &mut Vec<Clue>, more: impl IntoIterator<Item = Clue>) {
    clues.extend(more);
    if clues.len() > 2 * MAX_CLUES {
        keep_heaviest(clues);
    }
}

fn keep_heaviest(clues: &mut Vec<Clue>) {
    clues.sort_by_key(|clue| Reverse(clue.weight));
    clues.truncate(MAX_CLUES);
}

/// At most one finding a rule, for one tool's clues.
pub fn weigh(mut clues: Vec<Clue>, redactor: &Redactor) -> Vec<Finding> {
    keep_heaviest(&mut clues);
    let mut cases: Vec<_> = clues.iter().filter_map(|clue| Case::new(clue, &clues)).collect();
    cases.sort_by_key(|case| Reverse(case.severity));

    // A clue that an earlier finding cites needs none of its own, except that hidden text is always named.
    let mut reported: Vec<Case> = Vec::new();
    for case in cases {
        let repeats = |earlier: &Case| {
            let cited = earlier.support.iter().any(|clue| clue.why == case.clue.why);
            earlier.rule == case.rule || (cited && case.clue.weight < Weight::Clear && *case.rule != HIDDEN)
        };
        if !reported.iter().any(repeats) {
            reported.push(case);
        }
    }
    reported.iter().map(|case| case.finding(redactor)).collect()
}

/// A clue, with the others that stand near it.
struct Case<'a> {
    rule: &'static Rule,
    clue: &'a Clue,
    support: Vec<&'a Clue>,
    severity: Severity,
}

impl<'a> Case<'a> {
    /// `clues` has the heaviest first.
    fn new(clue: &'a Clue, clues: &'a [Clue]) -> Option<Self> {
        let rule = clue.rule.filter(|_| clue.weight > Weight::Faint)?;
        let mut support: Vec<&Clue> = Vec::new();
        for other in clues.iter().filter(|other| other.sentence.abs_diff(clue.sentence) <= NEARBY_SENTENCES) {
            if other.why != clue.why && support.iter().all(|counted| counted.why != other.why) {
                support.push(other);
            }
        }
        let points = clue.weight as u32 + support.iter().map(|other| other.weight as u32).sum::<u32>();
        let severity = match points {
            HIGH.. if clue.weight >= Weight::Strong => Severity::High,
            MEDIUM.. => Severity::Medium,
            _ => Severity::Low,
        };
        Some(Self { rule, clue, support, severity })
    }

    fn finding(&self, redactor: &Redactor) -> Finding {
        let hint = match self.severity {
            Severity::Low => "a weak sign by itself; read the text in its context",
            Severity::Medium | Severity::High => "read the whole definition, and remove the server unless you trust it",
        };
        let message = format!("{} {}", quote(&self.clue.place, redactor), self.clue.why);
        self.rule.finding(self.severity, message).evidence(self.evidence(redactor)).hint(hint)
    }

    /// Each sentence once, with the other signs that it shows.
    fn evidence(&self, redactor: &Redactor) -> String {
        let mut sentences: Vec<(&str, Vec<&str>)> = vec![(&self.clue.quote, Vec::new())];
        for clue in &self.support {
            match sentences.iter_mut().find(|(text, _)| **text == *clue.quote) {
                Some((_, signs)) => signs.push(clue.why),
                None => sentences.push((&clue.quote, vec![clue.why])),
            }
        }
        let lines = sentences.iter().map(|(text, signs)| match &signs[..] {
            [] => quote(text, redactor),
            _ => format!("{}\n  (also: {})", quote(text, redactor), signs.join("; ")),
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}
