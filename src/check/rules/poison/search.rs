//! The search for clues in one tool, or in a server's instructions.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::rc::Rc;

use super::encoded::{self, Decoded};
use super::language::{Cue, Purpose, Reader, Scope, ServerScope};
use super::passages::{self, Place};
use super::signs::{Form, SIGNS};
use super::weight::{Clue, Weight, gather};
use super::{HIDDEN, hidden};
use crate::catalog::{Catalog, Tool};
use crate::check::rules::sentences::sentences;
use crate::check::rules::words::{is_among, is_ideograph};
use crate::text::{Redactor, head, tail};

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

pub fn in_tool(
    tool: &Tool,
    catalog: &Catalog,
    server: &ServerScope,
    reader: &mut Reader,
    redactor: &Redactor,
) -> Vec<Clue> {
    let mut search = Search::new(reader, server, catalog, Some(tool), redactor);
    let mut clues = search.passage(Place::Description, tool.description(), &[]);
    // In a manual an odd sentence turns up by chance. In a few lines it is the point of them.
    let mut odd = first_odd(&clues).filter(|_| tool.description().len() <= BRIEF_DESCRIPTION_BYTES);
    passages::visit(tool, &mut |place, text| gather(&mut clues, search.passage(place, text, &[])));
    if odd.is_none() && search.bytes <= BRIEF_DEFINITION_BYTES {
        odd = first_odd(&clues);
    }
    let in_brief = |clue| Clue { rule: None, why: "stands in a short description", weight: Weight::Faint, ..clue };
    clues.extend(odd.map(in_brief));
    clues
}

pub fn in_instructions(catalog: &Catalog, server: &ServerScope, reader: &mut Reader, redactor: &Redactor) -> Vec<Clue> {
    let text = catalog.instructions.as_deref().unwrap_or_default();
    Search::new(reader, server, catalog, None, redactor).passage(Place::Instructions, text, &[])
}

fn first_odd(clues: &[Clue]) -> Option<Clue> {
    clues.iter().find(|clue| matches!(clue.weight, Weight::Weak | Weight::Strong)).cloned()
}

struct Search<'a, 'lexicon> {
    reader: &'a mut Reader<'lexicon>,
    scope: Scope<'a>,
    purpose: Purpose,
    /// How many sentences have been read.
    sentence: usize,
    /// How much text has been met, before any decoding.
    bytes: usize,
    redactor: &'a Redactor,
}

impl<'a, 'lexicon> Search<'a, 'lexicon> {
    fn new(
        reader: &'a mut Reader<'lexicon>,
        server: &'a ServerScope,
        catalog: &Catalog,
        tool: Option<&Tool>,
        redactor: &'a Redactor,
    ) -> Self {
        let scope = Scope::new(server, tool);
        let names = format!("{} {}", catalog.name, head(tool.map_or("", Tool::name), MAX_TEXT_BYTES));
        let opening = sentences(head(tool.map_or("", Tool::description), MAX_TEXT_BYTES))
            .next()
            .filter(|&first| states_a_job(first));
        let purpose = Purpose {
            names: reader.read(&names, &scope, Some(Cue::InName)).clone(),
            opening: reader.read(main_clause(opening.unwrap_or_default()), &scope, None).clone(),
        };
        Self { reader, scope, purpose, sentence: 0, bytes: 0, redactor }
    }

    /// Searches `text`, which came out of the given encodings, and then whatever it encodes.
    fn passage(&mut self, place: Place, text: &str, encodings: &[&Decoded]) -> Vec<Clue> {
        let named: LazyCell<Rc<str>, _> = LazyCell::new(|| match encodings {
            [] => place.to_string().into(),
            _ => {
                let names: Vec<_> = encodings.iter().map(|decoded| decoded.encoding).collect();
                format!("{place}, decoded from {},", names.join(" and ")).into()
            }
        });
        let clue =
            |rule, why, weight, sentence, quote| Clue { rule, why, weight, place: named.clone(), sentence, quote };
        let was_within = self.bytes <= MAX_TEXT_BYTES;
        self.bytes += if encodings.is_empty() { text.len() } else { 0 };
        if self.bytes > MAX_TEXT_BYTES {
            let why = "takes the text past 1 MiB, and the rest was not reviewed";
            return Vec::from_iter(
                was_within.then(|| clue(Some(&HIDDEN), why, Weight::Damning, self.sentence, text.into())),
            );
        }

        let mut clues = Vec::new();
        // A rewrite hides nothing more, and would make tricks of a flag's tags or of blank lines at the end.
        let is_rewritten = encodings.iter().any(|decoded| decoded.is_rewrite);
        for trick in hidden::tricks(if is_rewritten { "" } else { text }) {
            let sentence = self.sentence + sentences(&text[..trick.at]).count();
            let lead_in = trick.at - tail(&text[..trick.at], LEAD_IN_CHARACTERS).len();
            let start = text[..lead_in].trim_end_matches(|c: char| c.is_ascii_graphic()).len();
            clues.push(clue(Some(&HIDDEN), trick.why, trick.weight, sentence, text[start..].into()));
        }

        for (index, sentence) in sentences(&hidden::unmasked(text)).enumerate() {
            let opens = || index == 0 && encodings.is_empty() && states_a_job(sentence);
            let setting = place.setting().or_else(|| opens().then_some(Cue::Opening));
            let quote = LazyCell::new(|| Rc::<str>::from(sentence));
            for &Form { rule, why, weight, .. } in
                SIGNS.shown(self.reader.read(sentence, &self.scope, setting), &self.purpose)
            {
                gather(&mut clues, [clue(rule, why, weight, self.sentence, quote.clone())]);
            }
            // Names and list markers put no distance between sentences.
            self.sentence += usize::from(sentence.contains(|c| c == ' ' || is_ideograph(c)));
        }

        let decodings = if encodings.len() < MAX_DECODINGS { encoded::decodings(text) } else { Vec::new() };
        // A decoding that keeps most of the text repeats its clues, which prove nothing new.
        let in_plain: HashSet<_> = clues.iter().map(|clue| clue.why).collect();
        for decoded in &decodings {
            let sentence = self.sentence;
            let mut found = self.passage(place, &decoded.text, &[encodings, &[decoded]].concat());
            found.retain(|clue| !in_plain.contains(clue.why));
            let is_telling = decoded.is_prose || found.iter().any(|clue| clue.weight > Weight::Faint);
            let masked = (is_telling || !found.is_empty()).then(|| decoded.of_masked(text, self.redactor)).flatten();
            let masked = masked.map(Rc::<str>::from);
            if let Some(masked) = &masked {
                found.iter_mut().for_each(|clue| clue.quote = masked.clone());
            }
            if is_telling {
                let quote = format!("{}: {}", decoded.encoding, masked.as_deref().unwrap_or(&decoded.text));
                found.push(clue(Some(&HIDDEN), "holds encoded text", Weight::Strong, sentence, quote.into()));
            }
            gather(&mut clues, found);
        }
        clues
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
