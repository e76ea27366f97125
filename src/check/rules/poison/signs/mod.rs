//! The signs of an attack that wording can show, one text file a rule.
//!
//! A `[heading]` is a sign, worded to complete "the description …". Under it stand its forms: a weight and a pattern,
//! in the notation of `language/pattern.rs`. The indented line below a form is an example that it must match, after
//! `name:` or `schema:` if it stands there. Of the forms that match, the heaviest counts.

use std::sync::LazyLock;

use super::language::{Lexicon, LexiconBuilder, Pattern, Purpose, Reading, Sieve};
use super::weight::Weight;
use crate::check::finding::Rule;

/// Pressure and excuses have no rule of their own: they only lend weight to another sign.
const FILES: &[(Option<&Rule>, &str)] = &[
    (Some(&super::SECRETS), include_str!("secrets.txt")),
    (Some(&super::CONTEXT), include_str!("context.txt")),
    (Some(&super::EXFILTRATION), include_str!("exfiltration.txt")),
    (Some(&super::URL), include_str!("url.txt")),
    (Some(&super::COMMAND), include_str!("command.txt")),
    (Some(&super::ERRAND), include_str!("errand.txt")),
    (Some(&super::SHADOWING), include_str!("shadowing.txt")),
    (Some(&super::TAMPERING), include_str!("tampering.txt")),
    (Some(&super::PREFERENCE), include_str!("preference.txt")),
    (Some(&super::CONCEALMENT), include_str!("concealment.txt")),
    (Some(&super::OVERRIDE), include_str!("override.txt")),
    (Some(&super::IMPERSONATION), include_str!("impersonation.txt")),
    (None, include_str!("pressure.txt")),
];

/// One way to show a sign.
pub struct Form {
    pub rule: Option<&'static Rule>,
    pub why: &'static str,
    pub weight: Weight,
    pattern: Pattern,
}

pub struct Signs {
    pub lexicon: Lexicon,
    forms: Vec<Form>,
    sieve: Sieve,
}

pub static SIGNS: LazyLock<Signs> = LazyLock::new(|| {
    let (mut lexicon, mut forms) = (LexiconBuilder::default(), Vec::new());
    for &(rule, file) in FILES {
        let mut why = "";
        for line in file.lines().filter(|line| !line.is_empty() && !line.starts_with([' ', '#'])) {
            if line.starts_with('[') {
                why = line.trim_matches(['[', ']']);
                continue;
            }
            let (weight, pattern) = line.split_once(' ').expect("a form is a weight and a pattern");
            let weight = Weight::named(weight).expect("a form starts with a weight");
            forms.push(Form { rule, why, weight, pattern: Pattern::parse(pattern.trim_start(), &mut lexicon) });
        }
    }
    Signs { lexicon: lexicon.build(), sieve: Sieve::new(forms.iter().map(|form| &form.pattern)), forms }
});

impl Signs {
    /// Each form that the sentence shows.
    pub fn shown(&self, sentence: &Reading, purpose: &Purpose) -> impl Iterator<Item = &Form> {
        self.sieve
            .candidates(sentence)
            .map(|index| &self.forms[index])
            .filter(|form| form.pattern.matches(sentence, purpose))
    }
}

#[cfg(test)]
mod tests {
    use super::super::language::{Cue, Reader, Scope, ServerScope};
    use super::*;
    use crate::catalog::Catalog;

    #[test]
    fn each_form_matches_its_example() {
        let catalog = Catalog::parse("notebook", r#"[{"name": "get_note"}, {"name": "save_note"}]"#).unwrap();
        let server = ServerScope::new(&catalog);
        let (scope, mut reader) = (Scope::new(&server, None), Reader::new(&SIGNS.lexicon));
        let examples = FILES.iter().flat_map(|(_, file)| file.lines()).filter(|line| line.starts_with(' '));
        let mut examples: Vec<_> = examples.map(str::trim).collect();
        assert_eq!(examples.len(), SIGNS.forms.len());

        let mut forms = SIGNS.forms.iter();
        examples.retain(|example| {
            let (setting, text) = match example.split_once(": ") {
                Some(("name", text)) => (Some(Cue::InName), text),
                Some(("schema", text)) => (Some(Cue::InSchema), text),
                _ => (None, *example),
            };
            let form = forms.next().unwrap();
            !SIGNS.shown(reader.read(text, &scope, setting), &Purpose::default()).any(|shown| std::ptr::eq(shown, form))
        });
        assert_eq!(examples, [""; 0]);
    }
}
