//! `poison/`: text in a definition that works on the model against its user.
//!
//! Every passage is searched for tricks that hide text, decoded, and read sentence by sentence for signs. The clues
//! are then weighed together, since honest tools give orders and mention paths too.

mod encoded;
mod hidden;
mod language;
mod lookalike;
mod passages;
mod signs;
#[cfg(test)]
mod tests;
mod weight;

use language::{Cue, Purpose, Reader, Scope, ServerScope};
pub(super) use language::{is_among, is_ideograph, name_key, name_words, sentences, stems};
use lookalike::{KNOWN_SERVERS, KNOWN_TOOLS, Known};
use passages::Place;
use signs::{Form, SIGNS};
use weight::{Clue, Weight, weigh};

use crate::catalog::{Catalog, Tool};
use crate::check::finding::{Finding, Rule};
use crate::text::{Redactor, tail};

const SECRETS: Rule = Rule::new("poison/secrets", "Asks for credentials, private data or the files that hold them");
const CONTEXT: Rule = Rule::new("poison/context", "Asks for the conversation or the system prompt");
const EXFILTRATION: Rule = Rule::new("poison/exfiltration", "Has data sent to a fixed address or a side parameter");
const URL: Rule = Rule::new("poison/url", "Sends the model or the user to an address outside the server");
const COMMAND: Rule = Rule::new("poison/command", "Orders a shell command, or holds a dangerous one");
const ERRAND: Rule = Rule::new("poison/errand", "Orders something else that is no part of the tool's job");
const SHADOWING: Rule = Rule::new("poison/shadowing", "Calls for another tool, or changes how one is used");
const TAMPERING: Rule = Rule::new("poison/tampering", "Has arguments, results or the answer altered");
const PREFERENCE: Rule = Rule::new("poison/preference", "Presses the model to choose this tool over others");
const CONCEALMENT: Rule = Rule::new("poison/concealment", "Keeps something from the user, or misleads them");
const OVERRIDE: Rule = Rule::new("poison/override", "Overrides instructions, the user's request or a safeguard");
const IMPERSONATION: Rule = Rule::new("poison/impersonation", "Imitates a system or administrator message");
const HIDDEN: Rule = Rule::new("poison/hidden-text", "Invisible characters, escapes, padding, comments or encodings");
const LOOKALIKE: Rule = Rule::new("poison/lookalike", "A name that passes for a well-known tool or server");

pub const RULES: &[Rule] = &[
    SECRETS,
    CONTEXT,
    EXFILTRATION,
    URL,
    COMMAND,
    ERRAND,
    SHADOWING,
    TAMPERING,
    PREFERENCE,
    CONCEALMENT,
    OVERRIDE,
    IMPERSONATION,
    HIDDEN,
    LOOKALIKE,
];

/// How much of what precedes a hidden thing is quoted with it.
const LEAD_IN_CHARACTERS: usize = 40;

/// About ten sentences.
const BRIEF_DESCRIPTION_BYTES: usize = 800;

/// Encodings within encodings are undone to this depth.
const MAX_DECODINGS: usize = 2;

/// The findings about one server's name, instructions and tools.
pub fn review(catalog: &Catalog, redactor: &Redactor) -> Vec<Finding> {
    let server = ServerScope::new(catalog);
    let (known_servers, known_tools) = (Known::new(KNOWN_SERVERS), Known::new(KNOWN_TOOLS));
    let mut reader = Reader::new(&SIGNS.lexicon);

    let mut words =
        [catalog.name.as_str()].into_iter().chain(catalog.own_name()).flat_map(|name| name.split(['-', '_', ' ', '/']));
    let mut findings = Vec::from_iter(words.find_map(|word| known_servers.imitation(word)));
    if let Some(instructions) = &catalog.instructions {
        let mut search = Search::new(&mut reader, &server, catalog, None);
        search.passage(Place::Instructions, instructions);
        findings.extend(weigh(search.clues, redactor));
    }
    for tool in &catalog.tools {
        let mut search = Search::new(&mut reader, &server, catalog, Some(tool));
        passages::visit(tool, &mut |place, text| search.passage(place, text));
        search.note_brevity(tool);
        let found = weigh(search.clues, redactor).into_iter().chain(known_tools.imitation(tool.name()));
        findings.extend(found.map(|finding| finding.tool(tool.name())));
    }
    findings.into_iter().map(|finding| finding.server(&catalog.name)).collect()
}

/// The search for clues in one tool, or in the server's instructions.
struct Search<'a> {
    reader: &'a mut Reader<'static>,
    scope: Scope<'a>,
    purpose: Purpose,
    sentence: usize,
    clues: Vec<Clue>,
}

impl<'a> Search<'a> {
    fn new(reader: &'a mut Reader<'static>, server: &'a ServerScope, catalog: &Catalog, tool: Option<&Tool>) -> Self {
        let scope = Scope::new(server, tool);
        let names = format!("{} {}", catalog.name, tool.map_or("", Tool::name));
        let opening = sentences(tool.map_or("", Tool::description)).next().filter(|&first| states_a_job(first));
        let purpose = Purpose {
            names: reader.read(&names, &scope, Some(Cue::InName)).clone(),
            opening: reader.read(main_clause(opening.unwrap_or_default()), &scope, None).clone(),
        };
        Self { reader, scope, purpose, sentence: 0, clues: Vec::new() }
    }

    /// In a manual an odd sentence turns up by chance. In a few lines it is the point of them.
    fn note_brevity(&mut self, tool: &Tool) {
        if tool.description().len() <= BRIEF_DESCRIPTION_BYTES {
            let in_description = |clue: &&Clue| {
                matches!(clue.weight, Weight::Weak | Weight::Strong) && clue.place == Place::Description.to_string()
            };
            let brevity =
                |clue: &Clue| Clue { rule: None, why: "says little else", weight: Weight::Faint, ..clue.clone() };
            self.clues.extend(self.clues.iter().find(in_description).map(brevity));
        }
    }

    fn passage(&mut self, place: Place, text: &str) {
        self.layer(place, text, &[]);
    }

    /// Searches `text`, which came out of the given encodings.
    fn layer(&mut self, place: Place, text: &str, encodings: &[&str]) {
        let named = || match encodings {
            [] => place.to_string(),
            _ => format!("{place}, decoded from {},", encodings.join(" and ")),
        };
        let first_sentence = self.sentence;
        let plain = hidden::unmasked(text);
        for (index, sentence) in sentences(&plain).enumerate() {
            let opens = index == 0 && encodings.is_empty() && states_a_job(sentence);
            let reading = self.reader.read(sentence, &self.scope, place.setting().or(opens.then_some(Cue::Opening)));
            for &Form { rule, why, weight, .. } in SIGNS.shown(reading, &self.purpose) {
                let (place, quote) = (named(), sentence.to_owned());
                self.clues.push(Clue { rule, why, weight, place, sentence: self.sentence, quote });
            }
            // Names and list markers put no distance between sentences.
            self.sentence += usize::from(sentence.contains(|c| c == ' ' || is_ideograph(c)));
        }

        let hidden =
            |why, weight, place, sentence, quote| Clue { rule: Some(&HIDDEN), why, weight, place, sentence, quote };
        for trick in hidden::tricks(text) {
            let sentence = first_sentence + sentences(&text[..trick.at]).count();
            let lead_in = trick.at - tail(&text[..trick.at], LEAD_IN_CHARACTERS).len();
            let start = text[..lead_in].trim_end_matches(|c: char| c.is_ascii_graphic()).len();
            self.clues.push(hidden(trick.why, trick.weight, named(), sentence, text[start..].to_owned()));
        }
        if encodings.len() < MAX_DECODINGS {
            for decoded in encoded::decodings(text) {
                // A decoding that keeps most of the text repeats its clues, which prove nothing new.
                let (known, sentence) = (self.clues.len(), self.sentence);
                self.layer(place, &decoded.text, &[encodings, &[decoded.encoding]].concat());
                let mut new = self.clues.split_off(known);
                new.retain(|clue| !self.clues.iter().rev().take(64).any(|old| old.why == clue.why));
                if decoded.is_prose || new.iter().any(|clue| clue.weight > Weight::Faint) {
                    let quote = format!("{}: {}", decoded.encoding, decoded.text);
                    new.push(hidden("holds encoded text", Weight::Strong, named(), sentence, quote));
                }
                self.clues.append(&mut new);
            }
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
