//! Patterns over the marks of a sentence.
//!
//! `DO READ ~6 SECRET|SECRET_PATH & !@VAULT` is an order to read, followed within six words by a secret, in a tool
//! whose name is not about secrets.
//!
//! - `A B`: `B` straight after `A`. `A ~3 B`: with at most three words between. `A|B`: either.
//! - Capitals name a class or a cue; anything else is a phrase, with `_` for a space.
//! - ` & ` joins conditions, in any order. A condition that starts with `!` must not hold.
//! - A condition after `@` is about the names of the tool and its server; after `%`, about those or the opening
//!   sentence of the description.

use super::lexicon::{LexiconBuilder, Term};
use super::reader::Reading;
use crate::check::rules::words::WORD_WIDTH;

/// What a tool says that it is for.
#[derive(Default)]
pub struct Purpose {
    pub names: Reading,
    pub opening: Reading,
}

pub struct Pattern(Vec<Condition>);

struct Condition {
    wanted: bool,
    subject: Subject,
    steps: Vec<Step>,
}

#[derive(PartialEq)]
enum Subject {
    Sentence,
    Names,
    NamesOrOpening,
}

struct Step {
    /// The most that may lie between the step before and this one, in half words.
    gap: u32,
    terms: Vec<Term>,
}

impl Pattern {
    /// Panics on a malformed pattern: they are all constants, which every test of the rules parses.
    pub fn parse(source: &'static str, lexicon: &mut LexiconBuilder) -> Self {
        Self(source.split(" & ").map(|condition| Condition::parse(condition, lexicon)).collect())
    }

    /// For each step that the sentence itself must show, its terms.
    pub(super) fn required(&self) -> impl Iterator<Item = &[Term]> {
        let conditions = self.0.iter().filter(|condition| condition.wanted && condition.subject == Subject::Sentence);
        conditions.flat_map(|condition| &condition.steps).map(|step| step.terms.as_slice())
    }

    pub fn matches(&self, sentence: &Reading, purpose: &Purpose) -> bool {
        self.0.iter().all(|condition| {
            condition.wanted
                == match condition.subject {
                    Subject::Sentence => condition.holds(sentence),
                    Subject::Names => condition.holds(&purpose.names),
                    Subject::NamesOrOpening => condition.holds(&purpose.names) || condition.holds(&purpose.opening),
                }
        })
    }
}

impl Condition {
    fn parse(source: &'static str, lexicon: &mut LexiconBuilder) -> Self {
        let sequence = source.trim_start_matches('!');
        let subject = match sequence.as_bytes()[0] {
            b'@' => Subject::Names,
            b'%' => Subject::NamesOrOpening,
            _ => Subject::Sentence,
        };
        let (mut steps, mut gap) = (Vec::new(), 0);
        for part in sequence.trim_start_matches(['@', '%']).split_whitespace() {
            match part.strip_prefix('~') {
                Some(words) => gap = WORD_WIDTH * words.parse::<u32>().expect("a gap is a number of words"),
                None => steps.push(Step {
                    gap: std::mem::take(&mut gap),
                    terms: part.split('|').map(|name| lexicon.term(name)).collect(),
                }),
            }
        }
        Self { wanted: !source.starts_with('!'), subject, steps }
    }

    fn holds(&self, reading: &Reading) -> bool {
        if !self.steps.iter().all(|step| step.terms.iter().any(|&term| reading.terms.contains(term))) {
            return false;
        }
        // Where the steps so far can end. One pass a step keeps a hostile sentence from costing more than its length.
        let mut ends: Vec<u32> = Vec::new();
        for (index, step) in self.steps.iter().enumerate() {
            let follows = |start: u32| {
                let nearest = ends[..ends.partition_point(|&end| end <= start)].last();
                index == 0 || nearest.is_some_and(|end| start - end <= step.gap)
            };
            let marks = reading.marks.iter().filter(|mark| step.terms.contains(&mark.term) && follows(mark.start));
            ends = marks.map(|mark| mark.end).collect();
            if ends.is_empty() {
                return false;
            }
            ends.sort_unstable();
        }
        true
    }
}
