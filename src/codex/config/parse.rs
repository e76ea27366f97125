//! Reads one config file. A table that does not parse is set aside, so that the others can still be examined.

use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use toml_edit::{Document, Key, TomlError};

use super::secrets::{self, Secret};
use super::{File, Node};

/// Each clash between tables costs one more parse of the file; a file with more of them is given up on.
const MAX_CLASHES: usize = 20;
/// Two bytes of text can take hundreds in memory, so keys and values are counted first, by their punctuation.
const MAX_VALUES: usize = 100_000;

/// A reason why Codex cannot load a file.
#[derive(Clone, Debug)]
pub struct Damage {
    pub kind: DamageKind,
    pub span: Range<usize>,
    /// The keys in the header of the table that holds it.
    table: Vec<String>,
}

impl Damage {
    /// The server in whose entry it is.
    pub fn server(&self) -> Option<&str> {
        self.table.get(1).filter(|_| self.table[0] == "mcp_servers").map(String::as_str)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DamageKind {
    Syntax(String),
    NotUtf8,
    Unreadable(String),
    /// For us. Codex has no such limit.
    TooLarge(String),
}

pub(super) struct Parsed {
    pub root: Node,
    pub damage: Vec<Damage>,
    pub secrets: Vec<Secret>,
}

pub(super) fn parse(path: &Path, content: std::io::Result<Vec<u8>>) -> Parsed {
    let whole_file = |kind| vec![Damage { kind, span: 0..0, table: Vec::new() }];
    let (text, mut damage) = match content.map(String::from_utf8) {
        Ok(Ok(text)) if text.matches(['=', ',', '.', '[']).nth(MAX_VALUES).is_some() => {
            (String::new(), whole_file(DamageKind::TooLarge(format!("it has over {MAX_VALUES} keys and values"))))
        }
        Ok(Ok(text)) => (text.trim_start_matches('\u{feff}').to_owned(), Vec::new()),
        Ok(Err(_)) => (String::new(), whole_file(DamageKind::NotUtf8)),
        Err(error) if error.kind() == ErrorKind::FileTooLarge => {
            (String::new(), whole_file(DamageKind::TooLarge(error.to_string())))
        }
        Err(error) => (String::new(), whole_file(DamageKind::Unreadable(error.to_string()))),
    };
    let (document, set_aside) = match Document::parse(text.clone()) {
        Ok(document) => (document, Vec::new()),
        Err(_) => recover(&text, &mut damage),
    };
    let file = Arc::new(File { path: path.to_owned(), shown: OnceLock::new() });
    let root = Node::from_item(document.as_item(), 0..0, &file);
    let secrets = secrets::find(&root);
    file.shown.get_or_init(|| secrets::hide(&text, &secrets, &set_aside).into());
    Parsed { root, damage, secrets }
}

/// Blanks each table that is broken by itself, then each that clashes with an earlier one.
fn recover(text: &str, damage: &mut Vec<Damage>) -> (Document<String>, Vec<Range<usize>>) {
    let sections = sections(text);
    let (mut sound, mut set_aside) = (text.to_owned(), Vec::new());
    let mut discard = |sound: &mut String, section: &Range<usize>, error: &TomlError, offset: usize| {
        let span = error.span().map_or(section.start..section.start, |span| span.start + offset..span.end + offset);
        let table = text[section.clone()].lines().next().and_then(header_keys).unwrap_or_default();
        damage.push(Damage { kind: DamageKind::Syntax(error.message().to_owned()), span, table });
        sound.replace_range(section.clone(), &"\n".repeat(section.len()));
        set_aside.push(section.clone());
    };
    for section in &sections {
        if let Err(error) = Document::parse(&text[section.clone()]) {
            discard(&mut sound, section, &error, section.start);
        }
    }
    for clashes in 0.. {
        match Document::parse(sound.clone()) {
            Ok(document) => return (document, set_aside),
            Err(error) => {
                let at = error.span().filter(|_| clashes < MAX_CLASHES).map(|span| span.start);
                let section = sections.iter().find(|section| at.is_some_and(|at| section.contains(&at)));
                discard(&mut sound, section.unwrap_or(&(0..text.len())), &error, 0);
            }
        }
    }
    unreachable!("a file that is blank all over parses")
}

/// Splits the text before each line that looks like a table's header.
fn sections(text: &str) -> Vec<Range<usize>> {
    let (mut starts, mut offset, mut in_long_string) = (vec![0], 0, false);
    for line in text.split_inclusive('\n') {
        let is_header = header_keys(line).is_some() || line.trim_start().starts_with("[mcp");
        if offset > 0 && is_header && (!in_long_string || line.starts_with("[mcp_servers.")) {
            starts.push(offset);
            in_long_string = false;
        }
        in_long_string ^= (line.matches(r#"""""#).count() + line.matches("'''").count()) % 2 == 1;
        offset += line.len();
    }
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    starts.iter().zip(ends).map(|(start, end)| *start..end).collect()
}

pub(super) fn header_keys(line: &str) -> Option<Vec<String>> {
    let inside = line.trim_start().strip_prefix('[')?.trim_start_matches('[').split(']').next()?;
    let keys = Key::parse(inside.trim()).ok().filter(|_| !inside.trim_start().starts_with('"'))?;
    Some(keys.iter().map(|key| key.get().to_owned()).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn parsed(text: &str) -> Parsed {
        parse(Path::new("config.toml"), Ok(text.into()))
    }

    #[test]
    fn broken_and_repeated_tables_are_set_aside_and_the_rest_is_read() {
        let file = parsed("[s.a]\nargs = [\"x\",\n[s.b]\nn = 1\n[s.b]\nn = 2\n[s.c]\nn = 3\n");
        assert_eq!(file.root.to_json(), json!({"s": {"b": {"n": 1}, "c": {"n": 3}}}));
        assert_eq!(file.damage.iter().map(|damage| damage.table.join(".")).collect::<Vec<_>>(), ["s.a", "s.b"]);
    }

    #[test]
    fn secrets_are_hidden_in_sound_and_in_broken_tables() {
        let file = parsed(concat!(
            "[mcp_servers.a]\nargs = ['--api-key', 'hunter2', '--port', '80']\nenv = { PIN = 1234, PATH = '/bin' }\n",
            "[mcp_servers.b]\ncommand = \"C:\\Users\"\nenv = { A = \"x\\yz\" }\n",
        ));
        let expected = concat!(
            "[mcp_servers.a]\nargs = ['--api-key', '*******', '--port', '80']\nenv = { PIN = ****, PATH = '/bin' }\n",
            "[mcp_servers.b]\ncommand = \"C:\\Users\"\nenv = { * = \"*\\**\" }\n",
        );
        assert_eq!(&*file.root.file.shown(), expected);
    }

    #[test]
    fn nothing_private_shows_in_lines_that_were_pasted_badly() {
        for text in [
            "[mcp_servers.a] env = { A = \"hunter2\" }",
            "command = \"x\" env.A = \"hunter2\"",
            "args = [\n\"hunter2==\",",
            "{ \"env\": {\n\"A\": \"hunter2\" }",
            "[mcp_servers.a]\renv.A = 'hunter2'\r",
        ] {
            assert!(!parsed(text).root.file.shown().contains("hunter2"), "{text}");
        }
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn any_text_is_read_and_every_span_fits_it(
            pieces in prop::collection::vec(r#"\[mcp_servers\.[aé]\]\n|(env\.A|args|url) = |["'\[\]{},=\\#é\r\n]|"é--key x"\n|'''"#, 0..14),
        ) {
            let text = pieces.concat();
            let file = parsed(&text);
            prop_assert_eq!(file.root.file.shown().len(), text.len());
            prop_assert_eq!(file.damage.is_empty(), Document::parse(text.as_str()).is_ok());
            prop_assert!(file.damage.iter().all(|damage| damage.span.start <= text.len()));
        }
    }
}
