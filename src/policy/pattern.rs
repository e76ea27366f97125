//! A policy's patterns for tool names and for arguments, compiled within one budget for the file.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use globset::Glob;
use regex_automata::meta::Regex;
use regex_automata::util::syntax;

/// Room for a list of a thousand host names.
const MAX_REGEX_CHARS: usize = 32 * 1024;
/// Comparing two globs takes the product of their lengths.
const MAX_GLOB_CHARS: usize = 4096;
/// Each is compiled at every start. Exact names do not count, nor does a repeat of a regular expression.
const MAX_PATTERNS: usize = 2000;
/// An ordinary pattern takes a few kilobytes, but `\w{100}` takes megabytes.
const MAX_COMPILED_BYTES: usize = 32 << 20;
/// The ways through a pattern's braces that are followed to compare it with another.
const MAX_ALTERNATIVES: usize = 256;
/// Stands for a character that only a wildcard matches.
const ANY: &str = "\0";

#[derive(Clone, Debug)]
pub struct Pattern {
    written: String,
    compiled: Arc<Regex>,
}

#[derive(Default)]
pub(super) struct Compiler {
    patterns: usize,
    bytes: usize,
    /// The same one often stands on many lines.
    regexes: HashMap<String, Pattern>,
}

impl Compiler {
    pub fn regex(&mut self, written: &str) -> Result<Pattern, String> {
        if let Some(pattern) = self.regexes.get(written) {
            return Ok(pattern.clone());
        }
        self.admit(written, MAX_REGEX_CHARS)?;
        let pattern = self.compile(written, written, syntax::Config::new())?;
        self.regexes.insert(written.to_owned(), pattern.clone());
        Ok(pattern)
    }

    /// Globset's own matcher takes a name for a path, and panics on a pattern that is too large.
    pub fn glob(&mut self, written: &str) -> Result<Pattern, String> {
        self.admit(written, MAX_GLOB_CHARS)?;
        let glob = Glob::new(written).map_err(|error| format!("mistaken pattern: {}", error.kind()))?;
        self.compile(written, glob.regex(), syntax::Config::new().utf8(false).dot_matches_new_line(true))
    }

    fn admit(&mut self, written: &str, max_chars: usize) -> Result<(), String> {
        self.patterns += 1;
        if written.chars().count() > max_chars {
            return Err(format!("the pattern is over {max_chars} characters; split it in several"));
        }
        if self.patterns > MAX_PATTERNS {
            return Err(format!("the file has over {MAX_PATTERNS} patterns; join some, or use exact names"));
        }
        Ok(())
    }

    fn compile(&mut self, written: &str, regex: &str, syntax: syntax::Config) -> Result<Pattern, String> {
        let too_large = || {
            format!(
                "the patterns take over {} MiB once compiled; write `+` for a long `{{n}}`",
                MAX_COMPILED_BYTES >> 20
            )
        };
        let room = Regex::config().nfa_size_limit(Some(MAX_COMPILED_BYTES / 2)).utf8_empty(syntax.get_utf8());
        let compiled = Regex::builder().configure(room).syntax(syntax).build(regex);
        let compiled = compiled.map_err(|error| error.syntax_error().map_or_else(too_large, ToString::to_string))?;
        self.bytes += compiled.memory_usage();
        if self.bytes > MAX_COMPILED_BYTES {
            Err(too_large())
        } else {
            Ok(Pattern { written: written.to_owned(), compiled: compiled.into() })
        }
    }
}

impl Pattern {
    pub(super) fn is_match(&self, text: &str) -> bool {
        self.compiled.is_match(text)
    }

    /// Whether this glob matches every name that `narrow` does. In doubt it does not, and the stricter line wins.
    pub(super) fn contains(&self, narrow: &Self) -> bool {
        static ONE_CHARACTER: LazyLock<regex::Regex> = LazyLock::new(|| fixed(r"(?s)\\.|\?|\[[!^]?.[^\]]*\]"));
        // Such a class would match `ANY`, and not all that it stands for.
        let has_negated_class = ["[!", "[^"].iter().any(|class| self.written.contains(class));
        // The long run is more than this glob's `?`s can match.
        let runs = [String::new(), ANY.repeat(self.written.len())];
        let matches = |name: &String| runs.iter().all(|run| self.is_match(&name.replace('*', run)));
        !has_negated_class
            && alternatives(&ONE_CHARACTER.replace_all(&narrow.written, ANY)).is_some_and(|all| all.iter().all(matches))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.written)
    }
}

/// `a{b,c}` gives `ab` and `ac`.
fn alternatives(glob: &str) -> Option<Vec<String>> {
    static INNERMOST: LazyLock<regex::Regex> = LazyLock::new(|| fixed(r"\{[^{}]*\}"));
    let (mut open, mut done) = (vec![glob.to_owned()], Vec::new());
    while let Some(glob) = open.pop() {
        match INNERMOST.find(&glob).map(|braces| braces.range()) {
            Some(braces) => {
                let choices = glob[braces.start + 1..braces.end - 1].split(',');
                open.extend(choices.map(|choice| [&glob[..braces.start], choice, &glob[braces.end..]].concat()));
            }
            None => done.push(glob),
        }
        if open.len() + done.len() > MAX_ALTERNATIVES {
            return None;
        }
    }
    Some(done)
}

fn fixed(pattern: &str) -> regex::Regex {
    regex::Regex::new(pattern).expect("the pattern is fixed")
}
