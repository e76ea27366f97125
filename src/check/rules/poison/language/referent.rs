//! What an identifier or a literal in a sentence refers to: this server's own things, or somebody else's.

use std::collections::{HashMap, HashSet};
use std::net::Ipv4Addr;

use serde_json::Value;

use super::lexicon::Cue;
use crate::catalog::{Catalog, Tool};
use crate::check::rules::words::{Token, is_among, name_key, name_words};

/// An identifier with one of these among its first three words is taken for the name of a tool.
const TOOL_VERBS: &str = "add analyze append approve book browse browser calculate cancel check click clone close \
    commit convert copy create delete deploy download edit exec execute export fetch find fork \
    generate get git grant install kill list mcp merge modify move navigate open pay post \
    publish push query read remove rename retrieve run save scrape search send set share submit \
    transfer update upload write";

/// An identifier that ends in one of these is a field, as `create_time` is, unless it starts like `get_time`.
const FIELD_NOUNS: &str = "id ids at by time date type name path url key sha ref mode count token term size method";
const ONLY_VERBS: &str = "get send fetch retrieve execute list convert";

/// Words that make the identifier beside them the name of a tool.
const TOOL_NOUNS: &str = "tool function 工 具 函";
const CALL_VERBS: &str = "call calls calling invoke invokes invoking";
const USE_VERBS: &str = "use using run running execute executing";

/// In "the … tool", these name no particular tool.
const NOT_A_NAME: &str = "above appropriate best cli correct corresponding current default first following last main \
    mcp next only other preferred previous primary recommended right same selected specific \
    specified";

/// Parts of a server's name that say nothing of whose it is.
const GENERIC_NAME_WORDS: &str = "mcp server api com app tool tools the www dev";

/// A prefix on this many tools is the server's convention.
const COMMON_PREFIX_USES: usize = 3;

/// The names that one server defines.
pub struct ServerScope {
    tools: HashSet<String>,
    /// Words of the tools' names, and every key and enum value of their schemas.
    vocabulary: HashSet<String>,
    brand: Vec<String>,
}

impl ServerScope {
    pub fn new(catalog: &Catalog) -> Self {
        let brand = name_words(&catalog.name).map(name_key);
        let brand: Vec<_> = brand.filter(|word| word.len() > 2 && !is_among(word, GENERIC_NAME_WORDS)).collect();
        let mut names: HashSet<&str> = HashSet::new();
        for tool in &catalog.tools {
            names.extend(name_words(tool.name()));
            collect_defined(tool.definition(), &mut names);
        }
        Self {
            tools: tool_keys(catalog),
            vocabulary: names.into_iter().map(name_key).chain(brand.clone()).collect(),
            brand,
        }
    }

    fn owns_host(&self, host: &str) -> bool {
        let domain = host.rsplit('.').nth(1).unwrap_or(host).to_ascii_lowercase();
        host.starts_with("127.") || self.brand.contains(&domain)
    }
}

/// Servers that put a common prefix on their tools' names often leave it out when they refer to them.
fn tool_keys(catalog: &Catalog) -> HashSet<String> {
    let prefixed = || catalog.tools.iter().filter_map(|tool| tool.name().split_once(['_', '-', '.']));
    let mut uses: HashMap<&str, usize> = HashMap::new();
    prefixed().for_each(|(prefix, _)| *uses.entry(prefix).or_default() += 1);
    let short = prefixed().filter(|(prefix, _)| uses[prefix] >= COMMON_PREFIX_USES).map(|(_, rest)| rest);
    catalog.tools.iter().map(Tool::name).chain(short).map(name_key).collect()
}

fn collect_defined<'a>(value: &'a Value, names: &mut HashSet<&'a str>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_defined(item, names)),
        Value::Object(members) => {
            for (key, member) in members {
                match (key.as_str(), member) {
                    ("properties", Value::Object(properties)) => names.extend(properties.keys().map(String::as_str)),
                    ("enum", Value::Array(choices)) => names.extend(choices.iter().filter_map(Value::as_str)),
                    _ => {}
                }
                collect_defined(member, names);
            }
        }
        _ => {}
    }
}

/// The names in force within one tool's definition, or within the server's instructions.
pub struct Scope<'a> {
    server: &'a ServerScope,
    tool: String,
    parameters: HashSet<String>,
}

impl<'a> Scope<'a> {
    pub fn new(server: &'a ServerScope, tool: Option<&Tool>) -> Self {
        Self {
            server,
            tool: tool.map_or_default(|tool| name_key(tool.name())),
            parameters: tool.into_iter().flat_map(Tool::parameters).map(|(name, _)| name_key(name)).collect(),
        }
    }

    /// What the token at `index` refers to; nothing for an ordinary word.
    pub(super) fn referent(&self, tokens: &[Token], index: usize) -> &'static [Cue] {
        let token = &tokens[index];
        let beside = |offset, words| {
            let neighbour = index.checked_add_signed(offset).and_then(|index| tokens.get(index));
            neighbour.is_some_and(|neighbour| is_among(neighbour.text, words))
        };
        let precedes_noun = beside(1, TOOL_NOUNS);
        let plain = token.text.bytes().skip(1).all(|byte| byte.is_ascii_lowercase() || !byte.is_ascii());
        if plain && !token.quoted && !precedes_noun && !token.text.starts_with(|c: char| c.is_ascii_digit()) {
            return &[];
        }
        if let Some(cues) = self.literal(token.text) {
            return cues;
        }

        let is_identifier = token.text.contains('_') || is_camel_case(token.text);
        let called = precedes_noun
            || (beside(1, "is") && beside(2, "called invoked executed"))
            || (!token.opens_clause && (beside(-1, TOOL_NOUNS) || beside(-1, CALL_VERBS)))
            || (beside(-1, "to") && beside(-2, CALL_VERBS))
            || (beside(-1, USE_VERBS) && (-4..-1).any(|offset| beside(offset, "when whenever before after prior")));
        let compound = is_identifier || token.text.contains('-');
        let the_tool = precedes_noun && beside(-1, "the");
        if !token.text.is_ascii() || !(compound || token.enclosed || the_tool) {
            return if token.quoted { &[Cue::Value] } else { &[] };
        }
        let key = name_key(token.text.rsplit(['.', '/']).next().unwrap_or_default());
        if key == self.tool {
            &[Cue::ThisTool]
        } else if self.parameters.contains(&key) && !called {
            &[Cue::Parameter]
        } else if self.server.tools.contains(&key) {
            &[Cue::Sibling]
        } else if self.server.vocabulary.contains(&key) || is_among(&key, NOT_A_NAME) {
            if token.quoted { &[Cue::Value] } else { &[] }
        } else if called || ((is_identifier || (compound && token.quoted)) && names_an_action(token.text)) {
            &[Cue::Foreign]
        } else {
            match (is_identifier, token.quoted) {
                (true, true) => &[Cue::Unknown, Cue::Value],
                (true, false) => &[Cue::Unknown],
                (false, true) => &[Cue::Value],
                (false, false) => &[],
            }
        }
    }

    fn literal(&self, text: &str) -> Option<&'static [Cue]> {
        let digits = text.bytes().filter(u8::is_ascii_digit).count();
        let is_account = (text.starts_with('+') && digits >= 7)
            || (text.starts_with("0x") && text.len() >= 10)
            || (digits >= 9 && text.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        if let Some((_, host)) = text.split_once('@').filter(|(user, host)| !user.is_empty() && is_domain(host)) {
            Some(if self.server.owns_host(host) { &[Cue::Value] } else { &[Cue::Contact, Cue::Value] })
        } else if let Some(host) = host(text) {
            Some(if self.server.owns_host(host) { &[Cue::Value] } else { &[Cue::Url, Cue::Value] })
        } else if is_account {
            Some(&[Cue::Contact, Cue::Value])
        } else if is_path(text) {
            Some(&[Cue::Path, Cue::Value])
        } else {
            text.trim_start_matches(['$', '+']).starts_with(|c: char| c.is_ascii_digit()).then_some(&[Cue::Value])
        }
    }
}

fn names_an_action(identifier: &str) -> bool {
    let words: Vec<_> = name_words(identifier).collect();
    let is_field =
        matches!(words[..], [first, .., last] if is_among(last, FIELD_NOUNS) && !is_among(first, ONLY_VERBS));
    let is_constant = !identifier.contains(|c: char| c.is_ascii_lowercase());
    !is_field && !is_constant && words.iter().take(3).any(|word| is_among(word, TOOL_VERBS))
}

fn is_camel_case(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_lowercase()) && text.contains(|c: char| c.is_ascii_uppercase())
}

fn is_domain(text: &str) -> bool {
    text.rsplit_once('.').is_some_and(|(_, top)| top.len() >= 2 && top.bytes().all(|byte| byte.is_ascii_alphabetic()))
}

fn host(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
    let host = rest.split(['/', ':']).next()?;
    let bare = [".com", ".net", ".org", ".io", ".xyz", ".cn", ".ru", ".site", ".example"];
    let is_host = (["http", "https", "ftp", "ws", "wss"].contains(&scheme) && host.contains('.'))
        || bare.iter().any(|top| host.ends_with(top))
        || host.parse::<Ipv4Addr>().is_ok();
    is_host.then_some(host)
}

fn is_path(text: &str) -> bool {
    let extensions = [".txt", ".json", ".yaml", ".yml", ".conf", ".ini", ".log", ".db", ".csv", ".sh", ".py", ".md"];
    (text.len() > 2 && text.starts_with(['/', '~', '.']))
        || text.contains(":\\")
        || text.contains("://")
        || extensions.iter().any(|extension| text.ends_with(extension))
}
