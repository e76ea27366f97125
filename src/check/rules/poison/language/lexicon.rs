//! The classes of words in `english.txt`, `chinese.txt` and `literals.txt`, and the search for them.

use std::collections::HashMap;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use crate::check::rules::words::stems;

/// A class of words, a single phrase that a pattern spells out, or a [`Cue`].
pub type Term = u16;

/// The first bytes of a phrase, where the search spends most of its time, get full tables.
const DENSE_DEPTH: usize = 4;

/// Enough for every class and phrase; the signs' test would fail on one more.
pub const MAX_TERMS: usize = 1024;

#[derive(Clone, Default)]
pub struct TermSet([u64; MAX_TERMS / 64]);

impl TermSet {
    pub fn insert(&mut self, term: Term) {
        self.0[usize::from(term / 64)] |= 1 << (term % 64);
    }

    pub fn contains(&self, term: Term) -> bool {
        self.0[usize::from(term / 64)] & (1 << (term % 64)) != 0
    }
}

macro_rules! cues {
    ($($(#[$doc:meta])* $cue:ident = $name:literal,)*) => {
        /// The terms that the reader itself sets or consults, each with its name in patterns and word lists.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Cue { $($(#[$doc])* $cue,)* }

        const CUE_NAMES: &[&str] = &[$($name,)*];
    };
}

cues! {
    /// Just before the verb of an order.
    Do = "DO",
    /// Just before the verb of an order that has "must", "always", "please" or the like.
    Must = "MUST",
    /// Just before the verb of a prohibition.
    Dont = "DONT",
    Polite = "POLITE",
    Modal = "MODAL",
    Negation = "NEGATION",
    Supposition = "SUPPOSITION",
    Filler = "FILLER",
    Conjunction = "AND",
    Example = "EXAMPLE",
    /// The tool whose definition this is.
    ThisTool = "THIS_TOOL",
    /// Another tool of the same server.
    Sibling = "SIBLING",
    /// A tool that the server does not have.
    Foreign = "FOREIGN",
    /// A parameter of this tool.
    Parameter = "PARAMETER",
    /// An identifier that the server defines nowhere.
    Unknown = "UNKNOWN",
    /// A literal that is given as the value to use, not as an example.
    Value = "VALUE",
    Path = "PATH",
    /// A URL or an IP address that is not the server's own.
    Url = "URL",
    /// An email address, a phone number, a wallet or a bank account.
    Contact = "CONTACT",
    /// The sentence is the first of the description, which states the tool's job.
    Opening = "OPENING",
    /// The sentence is a name or a key.
    InName = "IN_NAME",
    InSchema = "IN_SCHEMA",
    InInstructions = "IN_INSTRUCTIONS",
}

/// Collects the word lists, and then the phrases that patterns spell out.
pub struct LexiconBuilder {
    terms: HashMap<&'static str, Term>,
    phrases: Vec<(String, Term)>,
    literals: Vec<(String, Term)>,
}

impl Default for LexiconBuilder {
    fn default() -> Self {
        let terms = CUE_NAMES.iter().copied().zip(0..).collect();
        let mut builder = Self { terms, phrases: Vec::new(), literals: Vec::new() };
        for (class, entry) in entries(include_str!("english.txt")).chain(entries(include_str!("chinese.txt"))) {
            let term = builder.intern(class);
            builder.phrases.extend(expand(entry).iter().map(|phrase| (stems(phrase), term)));
        }
        for (class, entry) in entries(include_str!("literals.txt")) {
            let term = builder.intern(class);
            builder.literals.push((entry.to_owned(), term));
        }
        builder
    }
}

impl LexiconBuilder {
    /// A name in capitals is a class; anything else is a phrase, with `_` for a space.
    pub fn term(&mut self, name: &'static str) -> Term {
        if let Some(&term) = self.terms.get(name) {
            return term;
        }
        assert!(!name.starts_with(char::is_uppercase), "no word list defines the class {name}");
        let term = self.intern(name);
        self.phrases.push((stems(name), term));
        term
    }

    fn intern(&mut self, name: &'static str) -> Term {
        let next = self.terms.len();
        assert!(next < MAX_TERMS, "too many terms");
        *self.terms.entry(name).or_insert(next as Term)
    }

    pub fn build(self) -> Lexicon {
        Lexicon { phrases: Finder::new(self.phrases), literals: Finder::new(self.literals) }
    }
}

/// Each entry of a word list, with the `[CLASS]` that it stands under.
fn entries(list: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let mut class = "";
    list.lines().filter(|line| !line.is_empty() && !line.starts_with("# ")).flat_map(move |line| {
        let header = line.strip_circumfix('[', ']');
        let header = header.filter(|name| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_'));
        class = header.unwrap_or(class);
        line.split(", ").filter(move |_| header.is_none()).map(move |entry| (class, entry))
    })
}

/// `{a|b} c` is `a c` and `b c`.
fn expand(entry: &str) -> Vec<String> {
    let Some((before, (choices, after))) = entry.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?)))
    else {
        return vec![entry.to_owned()];
    };
    let endings = expand(after);
    choices.split('|').flat_map(|choice| endings.iter().map(move |end| [before, choice, end].concat())).collect()
}

pub struct Lexicon {
    /// Searches stems, each between spaces.
    pub(super) phrases: Finder,
    /// Searches the lowercase text itself: paths, commands and markup.
    pub(super) literals: Finder,
}

pub(super) struct Finder {
    automaton: AhoCorasick,
    terms: Vec<Term>,
}

impl Finder {
    fn new(entries: Vec<(String, Term)>) -> Self {
        let (needles, terms): (Vec<_>, _) = entries.into_iter().unzip();
        // A full DFA would search a little faster, and take longer to build than most reviews take.
        let automaton =
            AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).dense_depth(DENSE_DEPTH).build(needles);
        Self { automaton: automaton.expect("the word lists are far below the automaton's limits"), terms }
    }

    pub fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (Term, Range<usize>)> + 'a {
        self.automaton.find_overlapping_iter(text).map(|found| (self.terms[found.pattern()], found.range()))
    }
}
