//! Runs the fenced blocks of README.md and docs/, page by page and in order, as a [`Reader`] who follows them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use codex_link::policy::Policy;
use regex::Regex;
use serde_json::Value;

use super::reader::Reader;

/// The page, how a command or a whole block starts, and why it cannot be run here.
const NOT_RUN: &[(&str, &str, &str)] = &[
    ("README.md", "cargo ", "it builds this project, as `.ci/run` does"),
    ("README.md", "npm install -g @openai/codex", "it needs a package manager and an account"),
    ("clients.md", "mkdir -p ~/.codex-work && CODEX_HOME=~/.codex-work codex login", "it needs an account"),
    ("guard.md", "codex-link login ", "it needs a browser, whose part `guard::login` plays"),
    ("http.md", "location ", "it needs nginx"),
    ("http.md", "map", "it needs nginx"),
    ("install.md", "cargo install ", "it makes a release build"),
    ("install.md", "npm install ", "it needs the packages, which `packaging/test` builds and installs"),
    ("install.md", "pip install ", "it needs the packages, which `packaging/test` builds and installs"),
    ("performance.md", "cargo bench ", "it takes minutes"),
    ("review.md", "cargo run --release --example score", "it needs labelled tool lists, and a release build"),
];

/// A command of a shell block, or any other block as a whole.
struct Example {
    line: usize,
    language: String,
    text: String,
}

#[test]
fn every_example_works_or_is_listed_with_the_reason_why_it_is_not_run() {
    let mut ran = 0;
    for (path, text) in super::pages() {
        let page = path.file_name().unwrap().to_str().unwrap();
        if !(page == "README.md" || path.parent().unwrap().ends_with("docs")) {
            continue;
        }
        let is_listed =
            |example: &Example| NOT_RUN.iter().any(|(on, start, _)| *on == page && example.text.starts_with(start));
        let mut reader = None;
        for example in examples(&text).iter().filter(|example| !is_listed(example)) {
            let outcome = catch_unwind(AssertUnwindSafe(|| run(example, reader.get_or_insert_with(Reader::new))));
            assert!(
                outcome.is_ok(),
                "The example at {}:{} failed, for the reason above:\n\n{}\n\n\
                 If it is wrong, correct the page. If it names a server, a file or an id that the reader is meant to \
                 have, add that to `Reader::new` in tests/it/docs/reader.rs. If it cannot be run in a test, add \
                 ({page:?}, \"HOW IT STARTS\", \"WHY\") to NOT_RUN in tests/it/docs/examples.rs.",
                path.display(),
                example.line,
                example.text,
            );
            ran += 1;
        }
    }
    assert!(ran > 30, "{ran}");
}

fn examples(page: &str) -> Vec<Example> {
    let fence = Regex::new(r"(?ms)^ *```(\w*)\n(.*?)^ *```$").unwrap();
    let command = Regex::new(r"(?m)^ *([^#\s](?:.*\\\n)*.*?)(?: +# .*)?$").unwrap();
    let mut examples = Vec::new();
    for block in fence.captures_iter(page) {
        let (language, body) = (&block[1], block.get(2).unwrap());
        let mut add = |offset: usize, text: &str| {
            let line = page[..body.start() + offset].lines().count() + 1;
            examples.push(Example { line, language: language.to_owned(), text: text.to_owned() });
        };
        if language == "sh" {
            command.captures_iter(body.as_str()).for_each(|found| add(found.get_match().start(), &found[1]));
        } else {
            add(0, body.as_str().trim());
        }
    }
    examples
}

fn run(Example { language, text, .. }: &Example, reader: &Reader) {
    let shown_rule = Regex::new(r"(?m)^(?:high|medium|low)\[(.*?)\]").unwrap();
    match language.as_str() {
        "sh" => reader.types(text),
        "toml" if text.contains("mcp_servers") => reader.configures_codex(text),
        "toml" => drop(Policy::parse(text, Path::new("the example")).unwrap()),
        "json" => match serde_json::from_str::<Value>(text).unwrap() {
            report if report["findings"].is_array() => assert_fields_exist(&report, &reader.report(), ""),
            settings => reader.configures_client(&settings),
        },
        "text" if Regex::new(r"^[\w-]+ +\{").unwrap().is_match(text) => reader.calls_tools(text),
        // What a command prints depends on the machine, but the command and the rules must be real.
        "text" if text.starts_with("$ ") || shown_rule.is_match(text) => {
            text.lines().filter_map(|line| line.strip_prefix("$ ")).for_each(|command| reader.types(command));
            for rule in shown_rule.captures_iter(text) {
                assert!(include_str!("../../../docs/rules.md").contains(&format!("`{}`", &rule[1])), "{}", &rule[0]);
            }
        }
        _ => panic!("this is no kind of block that the test can run"),
    }
}

fn assert_fields_exist(shown: &Value, real: &Value, path: &str) {
    let field = |name: &str| real.get(name).unwrap_or_else(|| panic!("the real output has no {path}.{name}: {real}"));
    match shown {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, shown)| assert_fields_exist(shown, field(name), &format!("{path}.{name}")))
        }
        Value::Array(items) => items.iter().for_each(|shown| assert_fields_exist(shown, &real[0], path)),
        _ => {}
    }
}
