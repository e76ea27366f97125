//! Findings for a terminal, in the manner of rustc. Nothing that a server or a file says can drive the terminal.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Origin, Patch, Renderer, Snippet};
use anstyle::Style;

use crate::check::finding::{Finding, Severity, Source};
use crate::text::{Redactor, excerpt, printable};

/// A value that runs over more lines than this is shown by its first.
const MAX_SOURCE_LINES: usize = 6;
/// Enough to recognise a finding that is shown in one line.
const BRIEF_CHARS: usize = 160;

/// Findings below `in_full` get one line for each rule and server, and so do the repeats of a remark on design, unless
/// everything is wanted in full. Write the text through `anstream`: it has colours.
pub fn render(findings: &[Finding], redactor: &Redactor, in_full: Severity) -> String {
    let mut remarks = HashSet::new();
    let (full, brief): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| {
        let is_repeat = finding.rule.starts_with("design/") && !remarks.insert((finding.rule, &finding.server));
        in_full == Severity::Low || (finding.severity >= in_full && !is_repeat)
    });
    let mut parts: Vec<_> =
        full.into_iter().map(|finding| in_detail(&finding.clone().masked(redactor), redactor)).collect();
    parts.extend((!brief.is_empty()).then(|| in_brief(&brief, redactor)));
    parts.join("\n")
}

/// A name that cannot start a line of its own.
pub(super) fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

fn title(finding: &Finding) -> String {
    let subject: Vec<_> = finding.server.iter().chain(&finding.tool).map(String::as_str).collect();
    one_line(&if subject.is_empty() {
        finding.message.clone()
    } else {
        format!("{}: {}", subject.join("/"), finding.message)
    })
}

fn in_brief(findings: &[&Finding], redactor: &Redactor) -> String {
    let mut counts: HashMap<_, usize> = HashMap::new();
    findings.iter().for_each(|finding| *counts.entry((finding.rule, &finding.server)).or_default() += 1);
    let (bold, dim, mut text) = (Style::new().bold(), Style::new().dimmed(), String::new());
    for finding in findings {
        let Some(count) = counts.remove(&(finding.rule, &finding.server)) else { continue };
        let more = if count > 1 { format!(" (and {} more)", count - 1) } else { String::new() };
        let title = excerpt(&title(&(*finding).clone().masked(redactor)), BRIEF_CHARS);
        text += &format!("{bold}{}[{}]{bold:#}: {title}{more}\n", finding.severity, finding.rule);
    }
    text + &format!("{dim}`codex-link check --verbose` shows these in full, with their fixes.{dim:#}\n")
}

fn in_detail(finding: &Finding, redactor: &Redactor) -> String {
    let level = match finding.severity {
        Severity::High => Level::ERROR.with_name("high"),
        Severity::Medium => Level::WARNING.with_name("medium"),
        Severity::Low => Level::INFO.with_name("low"),
    };
    let safe = |text: &str| printable(text).into_owned();
    let mut group = annotate_snippets::Group::with_title(level.primary_title(title(finding)).id(finding.rule));
    let quoted = finding.source.as_ref().map(|source| Quoted::new(source, redactor));
    match &quoted {
        Some(quoted) if quoted.lines.is_empty() => group = group.element(Origin::path(&quoted.file)),
        Some(quoted) => {
            group = group.element(
                quoted.snippet().path(&quoted.file).annotation(AnnotationKind::Primary.span(quoted.span.clone())),
            )
        }
        None => {}
    }
    group =
        group.elements(finding.evidence.iter().map(|evidence| Level::NOTE.with_name("seen").message(safe(evidence))));
    let hint = finding.hint.as_deref().map(safe);
    let groups = match (&quoted, &finding.replacement) {
        (Some(quoted), Some(replacement)) if quoted.is_whole => {
            let patch = quoted.snippet().patch(Patch::new(quoted.span.clone(), safe(replacement)));
            vec![group, Level::HELP.secondary_title(hint.unwrap_or_else(|| "write".to_owned())).element(patch)]
        }
        (_, replacement) => {
            let advice = hint.into_iter().chain(replacement.iter().map(|text| format!("write {}", safe(text))));
            vec![group.elements(advice.map(|text| Level::HELP.message(text)))]
        }
    };
    let mut text = Renderer::styled().render(&groups) + "\n";
    // Not indented, so that it can be pasted as it is.
    if let Some(lines) = &finding.accept {
        let file = match &finding.policy_file {
            Some(file) => one_line(&file.to_string_lossy()),
            None => "a codex-link.toml that you name with `--policy`".to_owned(),
        };
        text += &format!("If you have reviewed this and it is harmless, add to {file}:\n{}\n", safe(lines.trim_end()));
    }
    text
}

/// The lines of a file that a span touches, masked and escaped, with the span moved to fit.
struct Quoted {
    file: String,
    first_line: usize,
    lines: String,
    span: Range<usize>,
    /// Whether all of the span is shown.
    is_whole: bool,
}

impl Quoted {
    fn new(source: &Source, redactor: &Redactor) -> Self {
        let text = &*source.text;
        let (start, whole_end) =
            (text.floor_char_boundary(source.span.start), text.ceil_char_boundary(source.span.end));
        let line_end = |from: usize| text[from..].find(['\r', '\n']).map_or(text.len(), |at| from + at);
        let is_whole = text[start..whole_end].lines().count() <= MAX_SOURCE_LINES;
        let end = if is_whole { whole_end } else { line_end(start) };
        let from = text[..start].rfind('\n').map_or(0, |at| at + 1);
        let safe = |range: Range<usize>| printable(&redactor.mask(&text[range]).replace("\r\n", "\n")).into_owned();
        let (before, after, lines) = (safe(from..start), safe(end..line_end(end)), safe(from..line_end(end)));
        // A mask that reaches across an end of the span moves it, and then the whole line is marked.
        let fits = lines.starts_with(&before) && lines[before.len()..].ends_with(&after);
        let span = if fits { before.len()..lines.len() - after.len() } else { 0..lines.len() };
        let file = one_line(&source.file.to_string_lossy());
        Self { file, first_line: source.position().0, lines, span, is_whole: is_whole && fits }
    }

    fn snippet<T: Clone>(&self) -> Snippet<'_, T> {
        Snippet::source(&self.lines).line_start(self.first_line)
    }
}
