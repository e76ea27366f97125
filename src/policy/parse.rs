//! Reads the file strictly: a key that was ignored would be a rule that does not hold.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use toml_edit::{Document, Item, TableLike};

use super::arguments::ArgumentRule;
use super::pattern::Compiler;
use super::rules::ToolRule;
use super::{Accepted, Action, FORMAT_VERSION, Limits, Policy, Sandbox, ServerPolicy, Tier};
use crate::text::{did_you_mean, head, printable};

/// The note that marks a cut takes about half of this.
const MIN_RESULT_TOKENS: i64 = 100;
const SHOWN_LINE_CHARS: usize = 200;
/// A message may quote a key or a pattern of any length.
const SHOWN_MESSAGE_CHARS: usize = 1000;

pub(super) struct Mistake {
    offset: usize,
    message: String,
}

type Parsed<T> = Result<T, Mistake>;

impl Mistake {
    pub(super) fn render(&self, text: &str, path: &Path) -> String {
        let number = LineEnds::of(text).line_at(self.offset);
        let line = head(text.lines().nth(number - 1).unwrap_or_default(), SHOWN_LINE_CHARS);
        // A pasted no-break space looks like any other.
        let is_odd = |space: &char| space.is_whitespace() && !space.is_ascii();
        let line = line
            .chars()
            .filter(is_odd)
            .fold(line.to_owned(), |line, odd| line.replace(odd, &odd.escape_unicode().to_string()));
        let message = head(&self.message, SHOWN_MESSAGE_CHARS);
        printable(&format!("{}:{number}: {message}\n  {number} | {line}", path.display())).into_owned()
    }
}

struct LineEnds(Vec<usize>);

impl LineEnds {
    fn of(text: &str) -> Self {
        Self(memchr::memchr_iter(b'\n', text.as_bytes()).collect())
    }

    fn line_at(&self, offset: usize) -> usize {
        self.0.partition_point(|end| *end < offset) + 1
    }
}

/// What the rules of one file share.
struct File {
    lines: LineEnds,
    patterns: Compiler,
}

/// A key and its value, with the place to blame.
#[derive(Clone, Copy)]
struct Entry<'a> {
    key: &'a str,
    item: &'a Item,
    offset: usize,
}

pub(super) fn policy(text: &str) -> Parsed<Policy> {
    let document = Document::parse(text)
        .map_err(|error| Mistake { offset: start(error.span()), message: error.message().to_owned() })?;
    let top = entries(document.as_table());
    if let Some(version) = top.iter().find(|entry| entry.key == "version")
        && version.item.as_integer() != Some(FORMAT_VERSION)
    {
        return version
            .fail(format!("this codex-link reads `version = {FORMAT_VERSION}`; a higher number needs an upgrade"));
    }
    let (mut policy, mut file) = (Policy::default(), File { lines: LineEnds::of(text), patterns: Compiler::default() });
    for entry in top {
        match entry.key {
            "version" => {}
            "tiers" => {
                for tier in entry.table()? {
                    policy.tiers.insert(tier.choose("tier", tier.key, Tier::ALL)?, tier.word("action", Action::ALL)?);
                }
            }
            "servers" => {
                for named in entry.table()? {
                    policy.servers.insert(named.key.to_owned(), server(named, &mut file)?);
                }
            }
            "accept" => policy.accepted = accepted(entry)?,
            _ => return entry.unknown(&["version", "tiers", "servers", "accept"]),
        }
    }
    Ok(policy)
}

fn server(table: Entry, file: &mut File) -> Parsed<ServerPolicy> {
    let mut server = ServerPolicy::default();
    for entry in table.table()? {
        match entry.key {
            "sandbox" => server.sandbox = Some(entry.word("sandbox", Sandbox::ALL)?),
            "network" => server.network = entry.flag()?,
            "redact" => server.shows_secrets = !entry.flag()?,
            "tools" => {
                server.tools = Some(entry.table()?.into_iter().map(|rule| tool(rule, file)).collect::<Parsed<_>>()?)
            }
            _ => limit(entry, &mut server.limits, &["sandbox", "network", "redact", "tools"])?,
        }
    }
    match table.table()?.iter().find(|entry| entry.key == "network") {
        Some(network) if server.sandbox.is_none() => network.fail("`network` has no effect without `sandbox`"),
        _ => Ok(server),
    }
}

fn tool(line: Entry, file: &mut File) -> Parsed<ToolRule> {
    let glob = line.key.contains(['*', '?', '[', '{']).then(|| file.patterns.glob(line.key)).transpose();
    let mut rule = ToolRule {
        key: line.key.to_owned(),
        pattern: glob.or_else(|why| line.fail(why))?,
        line: file.lines.line_at(line.offset),
        tier: None,
        action: None,
        deny_if: Vec::new(),
        limits: Limits::default(),
    };
    if let Some(word) = line.item.as_str() {
        rule.action = Action::ALL.iter().find(|(name, _)| *name == word).map(|(_, action)| *action);
        rule.tier = rule.action.is_none().then(|| line.word("tier", Tier::ALL)).transpose()?;
        return Ok(rule);
    }
    let Ok(settings) = line.table() else { return line.expected("a tier such as \"read\", or a table") };
    for entry in settings {
        match entry.key {
            "tier" => rule.tier = Some(entry.word("tier", Tier::ALL)?),
            "action" => rule.action = Some(entry.word("action", Action::ALL)?),
            "deny_if" => deny_if(entry, "", file, &mut rule)?,
            _ => limit(entry, &mut rule.limits, &["tier", "action", "deny_if"]).map_err(|mut mistake| {
                if line.item.as_table_like().is_some_and(TableLike::is_dotted) {
                    mistake.message +=
                        &format!(" A tool name with a dot needs quotes: \"{}.{}\".", line.key, entry.key);
                }
                mistake
            })?,
        }
    }
    Ok(rule)
}

fn deny_if(table: Entry, prefix: &str, file: &mut File, rule: &mut ToolRule) -> Parsed<()> {
    for entry in table.table()? {
        let argument = format!("{prefix}{}", entry.key);
        if entry.item.is_table_like() {
            deny_if(entry, &format!("{argument}."), file, rule)?;
            continue;
        }
        let patterns: Vec<_> = match entry.item.as_array() {
            Some(list) => list.iter().map(|pattern| pattern.as_str()).collect(),
            None => vec![entry.item.as_str()],
        };
        for pattern in patterns {
            let Some(pattern) = pattern else { return entry.expected("a regular expression, or a list of them") };
            if pattern.contains('\u{8}') {
                return entry.fail("between double quotes `\\b` is a backspace; put the pattern in single quotes");
            }
            let pattern = file.patterns.regex(pattern).or_else(|why| entry.fail(why))?;
            let (argument, tool) = (argument.clone(), rule.key.clone());
            rule.deny_if.push(ArgumentRule::new(argument, pattern, tool, file.lines.line_at(entry.offset)));
        }
    }
    Ok(())
}

/// The keys that a server and a tool share; `others` are the rest of those that the table may hold.
fn limit(entry: Entry, limits: &mut Limits, others: &[&str]) -> Parsed<()> {
    match entry.key {
        "max_result_tokens" => match entry.item.as_integer().filter(|tokens| *tokens >= MIN_RESULT_TOKENS) {
            Some(tokens) => limits.max_result_tokens = Some(usize::try_from(tokens).unwrap_or(usize::MAX)),
            None => return entry.expected(&format!("a whole number, {MIN_RESULT_TOKENS} or more")),
        },
        "timeout_sec" => {
            let seconds = entry.item.as_float().or(entry.item.as_integer().map(|seconds| seconds as f64));
            match seconds.filter(|seconds| *seconds > 0.0 && *seconds <= f64::from(u32::MAX)) {
                Some(seconds) => limits.timeout = Some(Duration::from_secs_f64(seconds)),
                None => return entry.expected("a number of seconds above 0"),
            }
        }
        _ => return entry.unknown(&[others, &["max_result_tokens", "timeout_sec"]].concat()),
    }
    Ok(())
}

fn accepted(list: Entry) -> Parsed<Vec<Accepted>> {
    const KEYS: [&str; 5] = ["server", "tool", "rule", "fingerprint", "reason"];
    let Some(tables) = list.item.as_array_of_tables() else { return list.expected("written as `[[accept]]`") };
    let read = |table: &toml_edit::Table| {
        let fields = entries(table);
        if let Some(stranger) = fields.iter().find(|entry| !KEYS.contains(&entry.key)) {
            return stranger.unknown(&KEYS);
        }
        let optional = |key| fields.iter().find(|entry| entry.key == key).map(|entry| entry.text().map(str::to_owned));
        let missing = |key| Mistake { offset: start(table.span()), message: format!("this entry has no `{key}`") };
        let required = |key| optional(key).unwrap_or_else(|| Err(missing(key)));
        Ok(Accepted {
            server: required("server")?,
            tool: optional("tool").transpose()?,
            rule: required("rule")?,
            fingerprint: required("fingerprint")?,
            reason: optional("reason").transpose()?.unwrap_or_default(),
        })
    };
    tables.iter().map(read).collect()
}

fn entries(table: &dyn TableLike) -> Vec<Entry<'_>> {
    let entry = |(key, item)| Entry { key, item, offset: start(table.key(key).and_then(|key| key.span())) };
    table.iter().map(entry).collect()
}

fn start(span: Option<Range<usize>>) -> usize {
    span.map_or(0, |span| span.start)
}

impl<'a> Entry<'a> {
    fn table(self) -> Parsed<Vec<Entry<'a>>> {
        self.item.as_table_like().map_or_else(|| self.expected("a table"), |table| Ok(entries(table)))
    }

    fn text(self) -> Parsed<&'a str> {
        self.item.as_str().map_or_else(|| self.expected("a string"), Ok)
    }

    fn flag(self) -> Parsed<bool> {
        self.item.as_bool().map_or_else(|| self.expected("true or false"), Ok)
    }

    fn word<T: Copy>(self, kind: &str, choices: &[(&str, T)]) -> Parsed<T> {
        self.choose(kind, self.text()?, choices)
    }

    fn choose<T: Copy>(self, kind: &str, word: &str, choices: &[(&str, T)]) -> Parsed<T> {
        match choices.iter().find(|(name, _)| *name == word) {
            Some((_, choice)) => Ok(*choice),
            None => self.fail(unknown(kind, word, &choices.iter().map(|(name, _)| *name).collect::<Vec<_>>())),
        }
    }

    fn unknown<T>(self, known: &[&str]) -> Parsed<T> {
        self.fail(unknown("key", self.key, known))
    }

    fn expected<T>(self, what: &str) -> Parsed<T> {
        self.fail(format!("`{}` must be {what}", self.key))
    }

    fn fail<T>(self, message: impl Into<String>) -> Parsed<T> {
        Err(Mistake { offset: self.offset, message: message.into() })
    }
}

fn unknown(kind: &str, word: &str, known: &[&str]) -> String {
    format!(
        "unknown {kind} `{word}`; expected one of {}.{}",
        known.join(", "),
        did_you_mean(word, known.iter().copied())
    )
}
