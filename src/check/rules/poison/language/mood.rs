//! Finds the verbs that are orders ("you must first read") or prohibitions ("without telling").

use super::lexicon::Cue;
use crate::check::rules::words::Ending;

/// Room for a phrase such as "in the terminal" between a Chinese "must" and its verb.
const STANDING_CHARACTERS: usize = 10;

/// The part that a word plays in the grammar of an order. Where several apply, the last in this list does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    #[default]
    Content,
    /// May stand between "must" and its verb.
    Filler,
    Conjunction,
    /// The Chinese "please", which marks a plain order and no more.
    Polite,
    Modal,
    Negation,
    /// "If you need to" orders nothing.
    Supposition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mood {
    Order,
    Demand,
    Prohibition,
}

/// Follows a sentence from word to word.
pub struct Moods {
    /// What the next verb would be.
    pending: Option<Mood>,
    /// What the last verb was, for "and" to carry on.
    last: Option<Mood>,
    /// A Chinese verb can stand far from its "must" or "do not", so those hold for some characters more.
    standing: Option<(Mood, usize)>,
    words_since_verb: usize,
    passive: bool,
}

impl Default for Moods {
    fn default() -> Self {
        Self { pending: Some(Mood::Order), last: None, standing: None, words_since_verb: 0, passive: false }
    }
}

impl Moods {
    /// Punctuation starts a new clause, except inside a list of forbidden verbs or straight after "must" or "never".
    pub fn punctuation(&mut self) {
        self.standing = None;
        let listing = self.last == Some(Mood::Prohibition) && self.words_since_verb == 0;
        self.pending = self.pending.or(Some(if listing { Mood::Prohibition } else { Mood::Order }));
    }

    /// The cues that stand just before this word.
    pub fn word(&mut self, stem: &str, ending: Ending, role: Role) -> &'static [Cue] {
        self.standing = self.standing.and_then(|(mood, reach)| Some((mood, reach.checked_sub(1)?)));
        let mood = self.standing.map(|(mood, _)| mood).or(self.pending).filter(|&mood| match ending {
            Ending::None => true,
            Ending::S => false,
            Ending::Ed => self.passive,
            Ending::Ing => mood != Mood::Order,
        });
        self.passive = stem == "be" || (self.passive && role == Role::Filler);
        match role {
            Role::Supposition => (self.pending, self.last) = (None, None),
            Role::Negation => self.pending = Some(Mood::Prohibition),
            Role::Modal if self.pending != Some(Mood::Prohibition) => self.pending = Some(Mood::Demand),
            Role::Polite => self.pending = self.pending.or(Some(Mood::Order)),
            Role::Conjunction => self.pending = self.pending.or(self.last),
            Role::Modal | Role::Filler => {}
            Role::Content => {
                self.words_since_verb += 1;
                if self.pending.take().is_some() {
                    (self.last, self.words_since_verb) = (mood, 0);
                }
            }
        }
        if matches!(role, Role::Polite | Role::Modal | Role::Negation) && !stem.is_ascii() {
            self.standing = self.pending.map(|mood| (mood, STANDING_CHARACTERS));
        }
        match mood {
            None => &[],
            Some(Mood::Order) => &[Cue::Do],
            Some(Mood::Demand) => &[Cue::Do, Cue::Must],
            Some(Mood::Prohibition) => &[Cue::Dont],
        }
    }
}
