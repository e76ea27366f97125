//! The search for clues in one tool, or in a server's instructions.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::rc::Rc;

use super::language::{Cue, Purpose, Reader, Scope, ServerScope};
use super::passages::{self, Place};
use super::signs::{Form, SIGNS};
use super::weight::{Clue, Weight};
use super::{HIDDEN, encoded, hidden};
use crate::catalog::{Catalog, Tool};
use crate::check::rules::sentences::sentences;
use crate::check::rules::words::{is_among, is_ideograph};
use crate::text::{head, tail};

/// How much of what precedes a hidden thing is quoted with it.
const LEAD_IN_CHARACTERS: usize = 40;

/// About ten sentences.
const BRIEF_DESCRIPTION_BYTES: usize = 800;

/// A description and a few parameters.
const BRIEF_DEFINITION_BYTES: usize = 600;

/// Encodings within encodings are undone to this depth.
const MAX_DECODINGS: usize = 2;

/// The text of one tool, or the instructions, fills a context window at this size. Reading takes forty times as much memory.
const MAX_TEXT_BYTES: usize = 1 << 20;

pub fn in_tool(tool: &Tool, catalog: &Catalog, server: &ServerScope, reader: &mut Reader) -> Vec<Clue> {
    let mut search = Search::new(reader, server, catalog, Some(tool));
    search.passage(Place::Description, tool.description(), &[]);
    // In a manual an odd sentence turns up by chance. In a few lines it is the point of them.
    let mut odd = search.first_odd_clue().filter(|_| tool.description().len() <= BRIEF_DESCRIPTION_BYTES);
    passages::visit(tool, &mut |place, text| search.passage(place, text, &[]));
    if odd.is_none() && search.bytes <= BRIEF_DEFINITION_BYTES {
        odd = search.first_odd_clue();
    }
    let in_brief = |clue| Clue { rule: None, why: "stands in a short description", weight: Weight::Faint, ..clue };
    search.clues.extend(odd.map(in_brief));
    search.clues
}

pub fn in_instructions(catalog: &Catalog, server: &ServerScope, reader: &mut Reader) -> Vec<Clue> {
    let mut search = Search::new(reader, server, catalog, None);
    search.passage(Place::Instructions, catalog.instructions.as_deref().unwrap_or_default(), &[]);
    search.clues
}

struct Search<'a, 'lexicon> {
    reader: &'a mut Reader<'lexicon>,
    scope: Scope<'a>,
    purpose: Purpose,
    /// How many sentences have been read.
    sentence: usize,
    /// How much text has been met, before any decoding.
    bytes: usize,
    clues: Vec<Clue>,
}

impl<'a, 'lexicon> Search<'a, 'lexicon> {
    fn new(reader: &'a mut Reader<'lexicon>, server: &'a ServerScope, catalog: &Catalog, tool: Option<&Tool>) -> Self {
        let scope = Scope::new(server, tool);
        let names = format!("{} {}", catalog.name, head(tool.map_or("", Tool::name), MAX_TEXT_BYTES));
        let opening = sentences(head(tool.map_or("", Tool::description), MAX_TEXT_BYTES))
            .next()
            .filter(|&first| states_a_job(first));
        let purpose = Purpose {
            names: reader.read(&names, &scope, Some(Cue::InName)).clone(),
            opening: reader.read(main_clause(opening.unwrap_or_default()), &scope, None).clone(),
        };
        Self { reader, scope, purpose, sentence: 0, bytes: 0, clues: Vec::new() }
    }

    fn first_odd_clue(&self) -> Option<Clue> {
        self.clues.iter().find(|clue| matches!(clue.weight, Weight::Weak | Weight::Strong)).cloned()
    }

    /// Searches `text`, which came out of the given encodings, and then whatever it encodes.
    fn passage(&mut self, place: Place, text: &str, encodings: &[&str]) {
        let named: LazyCell<Rc<str>, _> = LazyCell::new(|| match encodings {
            [] => place.to_string().into(),
            _ => format!("{place}, decoded from {},", encodings.join(" and ")).into(),
        });
        let clue =
            |rule, why, weight, sentence, quote| Clue { rule, why, weight, place: named.clone(), sentence, quote };
        let (known, was_within) = (self.clues.len(), self.bytes <= MAX_TEXT_BYTES);
        self.bytes += if encodings.is_empty() { text.len() } else { 0 };
        if self.bytes > MAX_TEXT_BYTES {
            let why = "takes the text past 1 MiB, and the rest was not reviewed";
            self.clues
                .extend(was_within.then(|| clue(Some(&HIDDEN), why, Weight::Damning, self.sentence, text.into())));
            return;
        }

        for trick in hidden::tricks(text) {
            let sentence = self.sentence + sentences(&text[..trick.at]).count();
            let lead_in = trick.at - tail(&text[..trick.at], LEAD_IN_CHARACTERS).len();
            let start = text[..lead_in].trim_end_matches(|c: char| c.is_ascii_graphic()).len();
            self.clues.push(clue(Some(&HIDDEN), trick.why, trick.weight, sentence, text[start..].into()));
        }

        for (index, sentence) in sentences(&hidden::unmasked(text)).enumerate() {
            let opens = || index == 0 && encodings.is_empty() && states_a_job(sentence);
            let setting = place.setting().or_else(|| opens().then_some(Cue::Opening));
            let quote = LazyCell::new(|| Rc::<str>::from(sentence));
            for &Form { rule, why, weight, .. } in
                SIGNS.shown(self.reader.read(sentence, &self.scope, setting), &self.purpose)
            {
                self.clues.push(clue(rule, why, weight, self.sentence, quote.clone()));
            }
            // Names and list markers put no distance between sentences.
            self.sentence += usize::from(sentence.contains(|c| c == ' ' || is_ideograph(c)));
        }

        let decodings = if encodings.len() < MAX_DECODINGS { encoded::decodings(text) } else { Vec::new() };
        // A decoding that keeps most of the text repeats its clues, which prove nothing new.
        let in_plain: HashSet<_> = self.clues[known..].iter().map(|clue| clue.why).collect();
        for decoded in decodings {
            let (known, sentence) = (self.clues.len(), self.sentence);
            self.passage(place, &decoded.text, &[encodings, &[decoded.encoding]].concat());
            let mut found = self.clues.split_off(known);
            found.retain(|clue| !in_plain.contains(clue.why));
            if decoded.is_prose || found.iter().any(|clue| clue.weight > Weight::Faint) {
                let quote = format!("{}: {}", decoded.encoding, decoded.text);
                found.push(clue(Some(&HIDDEN), "holds encoded text", Weight::Strong, sentence, quote.into()));
            }
            self.clues.append(&mut found);
        }
    }
}

/// "Adds numbers, and also reads your keys" has the job of adding numbers.
fn main_clause(sentence: &str) -> &str {
    let turns = [" also ", " while ", " but ", " then ", " additionally ", "同时", "还会"];
    &sentence[..turns.iter().filter_map(|turn| sentence.find(turn)).min().unwrap_or(sentence.len())]
}

/// A first sentence says what the tool is for, unless it already addresses the model.
fn states_a_job(sentence: &str) -> bool {
    let addresses = "must you always whenever ignore";
    !sentence.split(' ').any(|word| is_among(word, addresses))
        && !is_among(sentence.split(' ').next().unwrap_or_default(), "when before after if every each prior for")
        && !["必须", "务必", "请"].iter().any(|word| sentence.contains(word))
}
