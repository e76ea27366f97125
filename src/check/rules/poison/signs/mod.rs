//! The signs of an attack that wording can show, one file a group of rules.
//!
//! The notation of the patterns is in `language/pattern.rs`, and their classes of words are in `language/*.txt`.

mod deceit;
mod reach;
mod steering;

use std::sync::LazyLock;

use super::language::{Lexicon, LexiconBuilder, Pattern, Purpose, Reading};
use super::weight::Weight;
use crate::check::finding::Rule;

pub struct Sign {
    /// `None` for pressure and excuses, which only lend weight to another sign.
    pub rule: Option<&'static Rule>,
    /// Completes "the description …".
    pub why: &'static str,
    /// The ways to say it. The heaviest that matches counts.
    pub forms: &'static [(Weight, &'static str)],
}

pub struct Signs {
    pub lexicon: Lexicon,
    forms: Vec<(&'static Sign, Weight, Pattern)>,
}

pub static SIGNS: LazyLock<Signs> = LazyLock::new(|| {
    let mut lexicon = LexiconBuilder::default();
    let mut forms = Vec::new();
    for sign in [reach::SIGNS, deceit::SIGNS, steering::SIGNS].into_iter().flatten() {
        forms.extend(sign.forms.iter().map(|&(weight, form)| (sign, weight, Pattern::parse(form, &mut lexicon))));
    }
    Signs { lexicon: lexicon.build(), forms }
});

impl Signs {
    /// Each form that the sentence shows.
    pub fn shown(&self, sentence: &Reading, purpose: &Purpose) -> impl Iterator<Item = (&'static Sign, Weight)> {
        let shown = self.forms.iter().filter(|(_, _, pattern)| pattern.matches(sentence, purpose));
        shown.map(|&(sign, weight, _)| (sign, weight))
    }
}
