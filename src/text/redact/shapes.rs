//! What credentials look like. Ordinary code, hashes and UUIDs must match nothing here.

use std::ops::Range;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::bytes::{Regex, RegexBuilder};

/// Keys whose issuer gave them a prefix and an alphabet.
const ISSUED: &[&str] = &[
    r"(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    r"gh[pousr]_[A-Za-z0-9]{20,}",
    r"github_pat_\w{22,}",
    r"glpat-[\w.-]{19,}[\w-]",
    r"xox[abeoprs]-\d[\w-]{9,}",
    r"xapp-\d[\w-]{9,}",
    r"AIza[\w-]{30,}",
    r"ya29\.[\w-]{20,}",
    r"GOCSPX-[\w-]{20,}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    r"whsec_[A-Za-z0-9+/=]{24,}",
    r"(?:npm|hf|ntn|lin_api)_[A-Za-z0-9]{32,}",
    r"pypi-Ag[\w-]{30,}",
    r"SG\.[\w-]{22}\.[\w-]{20,}",
];
/// Its first part matches alone too. Otherwise a long one would be read again after each key that it holds.
const WEB_TOKEN: &str = r"eyJ[\w-]{8,}(?:\.eyJ[\w-]{8,}(?:\.[\w-]{8,})?)?";

/// What may stand between the lines of a private key in a file, a diff, a quotation or a string literal.
const KEY_GAP: &str = r#"(?:[\s"',+>-]|\\[nr])*"#;
const BASE64: &str = "[A-Za-z0-9+/=]";

/// A name like this in front of a value says that the value is a secret.
const LABEL: &str = "(?i:token|secret|(?:api|access|secret|private)[_-]?key)";
const PASSWORD_LABEL: &str = "(?i:pass(?:w(?:or)?d|phrase))";
const ASSIGNED: &str = r#"\\?["']?[ \t]*[:=][ \t]*\\?["']?"#;
const LABELLED_VALUE: &str = r"(?:[\w+/=.~-]|%[[:xdigit:]]{2}){16,}";
/// As in the two patterns around it.
const MIN_LABELLED_BYTES: usize = 16;
/// Generated passwords hold punctuation. The operators of a shell are left out, as for a URL's password.
const PASSWORD: &str = r"[\w+/=.~!#%*?@^-]{16,}";

/// A key starts a word, also where an escape or a terminal's colour code ends in a letter or a digit.
const WORD_START: &str = r"(?:\b|\\[nrt]|%[[:xdigit:]]{2}|\[[\d;]{0,20}m)";

/// The shortest text that can hold any shape: `://:x@`.
const MIN_SHAPE_BYTES: usize = 6;

/// From here on, several searches for fixed words are faster than one pass of the whole pattern.
const LONG_BYTES: usize = 1024;

type IsSecret = fn(&str) -> bool;

/// The pattern's capture groups, in order, each with the test that its text must also pass.
const GROUPS: [IsSecret; 8] = [
    |issued| !issued.starts_with("eyJ") || issued.matches('.').count() == 2,
    |_private_key| true,
    |sk_key| has_digit(sk_key) || !reads_as_words(sk_key),
    |bearer| has_digit(bearer) || !reads_as_words(bearer),
    |basic| BASE64_STANDARD.decode(basic).is_ok_and(|pair| pair.is_ascii() && pair.contains(&b':')),
    |url_password| !is_placeholder(url_password) && !is_port_and_query(url_password),
    is_opaque,
    is_opaque,
];

static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let private_key = format!(
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:{KEY_GAP}[A-Za-z-]+: [\w ,.-]+){{0,3}}(?:{KEY_GAP}{BASE64}{{16,}})+(?:(?:{KEY_GAP}{BASE64}+){{0,2}}{KEY_GAP}-----END [A-Z ]*-----)?"
    );
    compile(
        &[
            format!("{WORD_START}({}|{WEB_TOKEN})", ISSUED.join("|")),
            format!("({private_key})"),
            format!(r"{WORD_START}(sk-[\w-]{{20,}})"),
            r"\b[Bb]earer +([\w+/=.~-]{15,}[\w=])".to_owned(),
            format!(r"\bBasic +({BASE64}{{12,}})"),
            // Without a shell's operators, so that the mask cannot hide a command from whoever approves it.
            r#"://[^\s/:@"'`<>\\]*:([^\s/"'`<>\\,;|&()]+)@"#.to_owned(),
            format!("{LABEL}{ASSIGNED}({LABELLED_VALUE})"),
            format!("{PASSWORD_LABEL}{ASSIGNED}({PASSWORD})"),
        ]
        .join("|"),
    )
});

fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("the patterns are fixed")
}

/// Every match starts and ends beside an ASCII character, so the ranges fall on character boundaries.
pub(super) fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    // `is_match` first: it needs no allocation, and most text holds nothing.
    let suspect = text.len() >= MIN_SHAPE_BYTES
        && (text.len() < LONG_BYTES || has_a_sign(text))
        && SHAPES.is_match(text.as_bytes());
    suspect.then(|| SHAPES.captures_iter(text.as_bytes())).into_iter().flatten().filter_map(|groups| {
        let (found, is_secret) = groups.iter().skip(1).zip(GROUPS).find_map(|(found, test)| Some((found?, test)))?;
        let (before, matched) = text.split_at(groups.get_match().start());
        let value = &text[found.range()];
        ((is_secret(value) && !is_bookmark(before, matched)) || holds_a_key(value)).then(|| found.range())
    })
}

/// Whatever its label or its other words suggest, as in `SYNC_TOKEN=ghp_…`. A web token may well be a bookmark.
fn holds_a_key(value: &str) -> bool {
    static KEY: LazyLock<Regex> = LazyLock::new(|| compile(&format!("{WORD_START}(?:{})", ISSUED.join("|"))));
    KEY.is_match(value.as_bytes()) || (value.starts_with("sk-") && has_digit(value))
}

/// Every shape holds one of these. Each pattern starts with a few fixed words, for which `regex` searches with SIMD.
fn has_a_sign(text: &str) -> bool {
    static SIGNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            format!("{}|{WEB_TOKEN}", ISSUED.join("|")),
            format!(r"PRIVATE KEY|sk-[\w-]{{20}}|earer +[\w+/=.~-]{{15}}|Basic +{BASE64}{{12}}"),
            format!("(?i:token|secret|key|{PASSWORD_LABEL}){ASSIGNED}{PASSWORD}"),
        ]
        .map(|sign| compile(&sign))
    });
    let text = text.as_bytes();
    // A URL's password stands between a colon and the first `@`.
    let has_login =
        |at: usize| text[..at].iter().rev().take_while(|byte| !b"/@\" ".contains(byte)).any(|byte| *byte == b':');
    SIGNS.iter().any(|sign| sign.is_match(text)) || memchr::memchr_iter(b'@', text).any(has_login)
}

/// Where a secret starts that the text breaks off, found by carrying the text on as a key would.
pub(super) fn unfinished_start(text: &str) -> Option<usize> {
    let continued = format!("{text}Q8ZR3LMX0VTB7YCK2NWD5HSJ9PFG4AEU");
    find(&continued).find(|secret| secret.end > text.len() && secret.start < text.len()).map(|secret| secret.start)
}

pub(super) fn is_named_secret(name: &str, value: &str) -> bool {
    static KINDS: LazyLock<[[Regex; 2]; 2]> = LazyLock::new(|| {
        [(LABEL, LABELLED_VALUE), (PASSWORD_LABEL, PASSWORD)]
            .map(|(label, value)| [compile(&format!("{label}$")), compile(&format!("^{value}$"))])
    });
    let is_label = |label: regex::bytes::Match| !is_bookmark(&name[..label.start()], &name[label.start()..]);
    let is_of = |[label, shape]: &[Regex; 2]| {
        label.find(name.as_bytes()).is_some_and(is_label) && shape.is_match(value.as_bytes())
    };
    value.len() >= MIN_LABELLED_BYTES && KINDS.iter().any(is_of) && is_opaque(value)
}

/// A `nextPageToken` opens nothing, and its reader needs it to ask for the next page.
pub fn is_bookmark(before: &str, label: &str) -> bool {
    const KINDS: [&str; 8] = ["page", "next", "pagination", "continuation", "cursor", "sync", "skip", "delta"];
    let before = before.trim_suffix(['_', '-']).as_bytes();
    let follows = |kind: &str| before[before.len().saturating_sub(kind.len())..].eq_ignore_ascii_case(kind.as_bytes());
    label.get(..5).is_some_and(|word| word.eq_ignore_ascii_case("token")) && KINDS.into_iter().any(follows)
}

/// A blockchain's "token" is a public address: `0x` and forty hex digits. A row of stars is someone else's mask.
fn is_opaque(value: &str) -> bool {
    let is_address = value.len() == 42 && value.starts_with("0x");
    !is_address && value.bytes().any(|byte| byte.is_ascii_alphanumeric()) && !reads_as_words(value)
}

/// As in `http://localhost:3000?to=a@b.example`.
fn is_port_and_query(password: &str) -> bool {
    password.split_once(['?', '#']).is_some_and(|(port, _)| port.parse::<u16>().is_ok())
}

fn has_digit(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit())
}

/// Identifiers and paths break into words of a few letters. Random keys break into crumbs, or not at all.
fn reads_as_words(value: &str) -> bool {
    // Names in capitals often run several words together.
    let longest = |word: &[u8]| if word.iter().all(u8::is_ascii_uppercase) { 24 } else { 18 };
    let same_word = |a: &u8, b: &u8| {
        (a.is_ascii_alphabetic() && b.is_ascii_lowercase())
            || (a.is_ascii_uppercase() && b.is_ascii_uppercase())
            || (a.is_ascii_digit() && b.is_ascii_digit())
    };
    let words: Vec<_> = value.as_bytes().chunk_by(same_word).filter(|word| word[0].is_ascii_alphanumeric()).collect();
    let is_word = |word: &[u8]| {
        (3..=longest(word)).contains(&word.len())
            && word.iter().any(|letter| b"aeiouyAEIOUY".contains(letter))
            && !word.iter().all(u8::is_ascii_hexdigit)
    };
    let letters_in_words: usize = words.iter().filter(|word| is_word(word)).map(|word| word.len()).sum();
    let total: usize = words.iter().map(|word| word.len()).sum();
    let mostly_crumbs = words.len() * 3 > total;
    letters_in_words * 2 > total && !mostly_crumbs
}

fn is_placeholder(password: &str) -> bool {
    password.starts_with(['$', '{', '%', '*', '['])
        || password.ends_with(']')
        || ["password", "pass", "passwd", "pwd", "token"].iter().any(|word| password.eq_ignore_ascii_case(word))
}
