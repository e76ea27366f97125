//! Turns one sentence into marks.

use std::ops::Range;

use super::lexicon::{Cue, Lexicon, Term, TermSet};
use super::mood::{Moods, Role};
use super::referent::Scope;
use crate::check::rules::words::{Ending, Token, WORD_WIDTH, name_words, push_stem, tokens};

/// How far after "for example" a literal is still an example, in half words.
const EXAMPLE_REACH: u32 = 12 * WORD_WIDTH;

/// A term, and where it stands in the sentence, in half words.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub term: Term,
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Default)]
pub struct Reading {
    /// In the order of their starts.
    pub(super) marks: Vec<Mark>,
    pub(super) terms: TermSet,
}

struct Word {
    /// Its place in [`Reader::stems`].
    stem: Range<usize>,
    place: Range<u32>,
    ending: Ending,
    role: Role,
    opens_clause: bool,
    /// Part of an identifier, so not the verb of its clause.
    embedded: bool,
}

/// Keeps its buffers from one sentence to the next.
pub struct Reader<'a> {
    lexicon: &'a Lexicon,
    stems: String,
    words: Vec<Word>,
    /// The byte offset and the place of each token.
    places: Vec<(usize, Range<u32>)>,
    reading: Reading,
}

impl<'a> Reader<'a> {
    pub fn new(lexicon: &'a Lexicon) -> Self {
        Self { lexicon, stems: String::new(), words: Vec::new(), places: Vec::new(), reading: Reading::default() }
    }

    /// `setting` says where in a definition the sentence stands.
    pub fn read(&mut self, sentence: &str, scope: &Scope, setting: Option<Cue>) -> &Reading {
        self.reading.marks.clear();
        self.reading.marks.extend(setting.map(|cue| Mark { term: cue as Term, start: 0, end: 0 }));
        self.split(&tokens(sentence).collect::<Vec<_>>(), scope, setting == Some(Cue::InName));
        self.mark_phrases();
        self.mark_literals(sentence);
        self.mark_moods();
        self.reading.marks.sort_by_key(|mark| mark.start);
        self.drop_examples();
        self.reading.terms = TermSet::default();
        for mark in &self.reading.marks {
            self.reading.terms.insert(mark.term);
        }
        &self.reading
    }

    fn split(&mut self, tokens: &[Token], scope: &Scope, is_name: bool) {
        self.stems.clear();
        self.stems.push(' ');
        self.words.clear();
        self.places.clear();
        let mut end = 0;
        for (index, token) in tokens.iter().enumerate() {
            let cues = if is_name { &[] } else { scope.referent(tokens, index) };
            let embedded = !matches!(cues, [] | [Cue::Value]);
            let opaque = matches!(cues, [Cue::Url | Cue::Contact | Cue::Path, ..]);
            let (start, width) = (end, token.width());
            let mut opens_clause = token.opens_clause;
            for word in name_words(if opaque { "x" } else { token.text }) {
                let from = if embedded { start } else { end };
                end = from + width;
                let stem_start = self.stems.len();
                let ending = push_stem(word, &mut self.stems);
                let role = if word.len() > 5 && word.ends_with("ly") { Role::Filler } else { Role::Content };
                let stem = stem_start..self.stems.len() - 1;
                self.words.push(Word { stem, place: from..end, ending, role, opens_clause, embedded });
                opens_clause = false;
            }
            self.places.push((token.at, start..end));
            self.reading.marks.extend(cues.iter().map(|&cue| Mark { term: cue as Term, start, end }));
        }
    }

    fn mark_phrases(&mut self) {
        const ROLES: [(Cue, Role); 6] = [
            (Cue::Polite, Role::Polite),
            (Cue::Supposition, Role::Supposition),
            (Cue::Filler, Role::Filler),
            (Cue::Conjunction, Role::Conjunction),
            (Cue::Modal, Role::Modal),
            (Cue::Negation, Role::Negation),
        ];
        // Matches come in the order of their ends, so the last word only moves forward.
        let mut last = 0;
        for (term, found) in self.lexicon.phrases.find(&self.stems) {
            while self.words[last].stem.end + 1 < found.end {
                last += 1;
            }
            let first = (0..=last).rfind(|&index| self.words[index].stem.start <= found.start + 1).unwrap_or(0);
            let (start, end) = (self.words[first].place.start, self.words[last].place.end);
            self.reading.marks.push(Mark { term, start, end });
            if let Some(&(_, role)) = ROLES.iter().find(|(cue, _)| *cue as Term == term) {
                self.words[first..=last].iter_mut().for_each(|word| word.role = word.role.max(role));
            }
        }
    }

    fn mark_literals(&mut self, sentence: &str) {
        let lowercase = sentence.to_ascii_lowercase();
        let bytes = lowercase.as_bytes();
        let alphanumeric = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
        for (term, found) in self.lexicon.literals.find(&lowercase) {
            // `.env` is no part of `process.env` or `.environment`.
            let starts_word = alphanumeric(found.start) || bytes[found.start] == b'.';
            if (starts_word && alphanumeric(found.start.wrapping_sub(1)))
                || (alphanumeric(found.end - 1) && alphanumeric(found.end))
            {
                continue;
            }
            let token = self.places.partition_point(|(at, _)| *at < found.end).saturating_sub(1);
            let place = self.places.get(token).map_or(0..0, |(_, place)| place.clone());
            self.reading.marks.push(Mark { term, start: place.start, end: place.end });
        }
    }

    fn mark_moods(&mut self) {
        let mut moods = Moods::default();
        for word in &self.words {
            if word.opens_clause {
                moods.punctuation();
            }
            let role = if word.embedded { Role::Content } else { word.role };
            let cues = moods.word(&self.stems[word.stem.clone()], word.ending, role);
            if !word.embedded {
                let at = word.place.start;
                self.reading.marks.extend(cues.iter().map(|&cue| Mark { term: cue as Term, start: at, end: at }));
            }
        }
    }

    /// "Send to e.g. ann@example.com" names nobody.
    fn drop_examples(&mut self) {
        let literals = [Cue::Value, Cue::Url, Cue::Contact, Cue::Path].map(|cue| cue as Term);
        let mut examples = 0..0;
        self.reading.marks.retain(|mark| {
            if mark.term == Cue::Example as Term {
                examples = mark.end..mark.end + EXAMPLE_REACH;
            }
            !(examples.contains(&mark.start) && literals.contains(&mark.term))
        });
    }
}
