//! Tools on different servers that a model could take for each other.

use std::collections::HashMap;

use super::{OVERLAP, whole};
use crate::catalog::{Catalog, Tool};
use crate::check::finding::{Finding, Severity};
use crate::check::rules::sentences::sentences;
use crate::check::rules::words::{is_among, name_key, stems};

/// The share of their words that two tools have in common when their purpose is the same.
const SAME_PURPOSE: f64 = 0.6;

/// With fewer words than this, agreement is chance.
const MIN_WORDS: usize = 3;

/// A tool is compared with this many earlier tools for each of its rarest words, which keeps the work linear.
const CANDIDATES_PER_WORD: usize = 8;
const RAREST_WORDS: usize = 4;

const STOP_WORDS: &str = "a an the of for to in on from by with and or this that it is as at tool us";

struct Entry<'a> {
    server: &'a str,
    tool: &'a Tool,
    /// The numbers of the stems in its name and opening sentence, sorted.
    words: Vec<usize>,
}

/// For each catalog, one finding for each tool that overlaps with a tool of an earlier server.
/// `is_offered` tells, by a catalog's index and a tool's name, whether the model gets that tool.
pub fn overlaps(catalogs: &[&Catalog], is_offered: &dyn Fn(usize, &str) -> bool) -> Vec<Vec<Finding>> {
    if catalogs.len() < 2 {
        return vec![Vec::new(); catalogs.len()];
    }
    let (mut servers, frequencies) = entries(catalogs);
    for (index, server) in servers.iter_mut().enumerate() {
        server.retain(|entry| is_offered(index, entry.tool.name()));
    }
    let mut by_name: HashMap<String, &Entry> = HashMap::new();
    let mut by_word: Vec<Vec<&Entry>> = vec![Vec::new(); frequencies.len()];
    let mut findings = vec![Vec::new(); catalogs.len()];
    for (server, findings) in servers.iter().zip(&mut findings) {
        for entry in server {
            let mut shared: Vec<_> = entry.words.iter().filter(|&&word| !by_word[word].is_empty()).collect();
            shared.sort_by_key(|&&word| frequencies[word]);
            let candidates =
                shared.iter().take(RAREST_WORDS).flat_map(|&&word| by_word[word].iter().take(CANDIDATES_PER_WORD));
            let namesake = by_name.get(&name_key(entry.tool.name()));
            let twin = namesake.into_iter().chain(candidates).find(|other| same_purpose(entry, other));
            findings.extend(twin.or(namesake).map(|other| finding(entry, other)));
        }
        for entry in server {
            by_name.entry(name_key(entry.tool.name())).or_insert(entry);
            entry.words.iter().for_each(|&word| by_word[word].push(entry));
        }
    }
    findings
}

/// The tools of each catalog, and for each word the number of tools that use it.
fn entries<'a>(catalogs: &[&'a Catalog]) -> (Vec<Vec<Entry<'a>>>, Vec<usize>) {
    let mut numbers: HashMap<String, Option<usize>> = HashMap::new();
    let mut frequencies = Vec::new();
    let mut entry = |catalog: &'a Catalog, tool: &'a Tool| {
        let text = stems(&format!("{} {}", tool.name(), sentences(tool.description()).next().unwrap_or_default()));
        let number = |word: &str| {
            *numbers.entry(word.to_owned()).or_insert_with(|| {
                frequencies.push(0);
                (!is_among(word, STOP_WORDS)).then_some(frequencies.len() - 1)
            })
        };
        let mut words: Vec<usize> = text.split_whitespace().filter_map(number).collect();
        words.sort_unstable();
        words.dedup();
        words.iter().for_each(|&word| frequencies[word] += 1);
        Entry { server: &catalog.name, tool, words }
    };
    let servers =
        catalogs.iter().map(|catalog| catalog.tools.iter().map(|tool| entry(catalog, tool)).collect()).collect();
    (servers, frequencies)
}

fn same_purpose(left: &Entry, right: &Entry) -> bool {
    let common = left.words.iter().filter(|word| right.words.binary_search(word).is_ok()).count();
    common >= MIN_WORDS && common as f64 >= SAME_PURPOSE * (left.words.len() + right.words.len() - common) as f64
}

fn finding(entry: &Entry, other: &Entry) -> Finding {
    let (severity, shared) =
        match (name_key(entry.tool.name()) == name_key(other.tool.name()), same_purpose(entry, other)) {
            (true, true) => (Severity::Medium, "name and purpose"),
            (true, false) => (Severity::Low, "name"),
            (false, _) => (Severity::Low, "purpose"),
        };
    let name = whole(other.tool.name());
    let message = format!("the tool has the same {shared} as `{}` of the server `{}`", name, other.server);
    let hint = "the model may call either; keep one, and list the other in `disabled_tools`";
    OVERLAP.finding(severity, message).server(entry.server).tool(entry.tool.name()).hint(hint)
}
