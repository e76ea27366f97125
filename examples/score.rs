//! Scores the `poison/` rules on folders of labelled catalogs: `cargo run --release --example score -- FOLDER…`.
//!
//! Each `SOURCE--SERVER.json` below a folder is a saved tool list whose `poisoned` array names the attacks; every other
//! tool counts as honest. A tool is caught when it has a finding of medium or high severity.
#![expect(clippy::print_stdout, reason = "a report")]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Parser;
use codex_link::catalog::Catalog;
use codex_link::check::finding::{Finding, Severity};
use codex_link::check::rules::poison;
use codex_link::text::{Redactor, excerpt, printable};
use serde_json::Value;

/// Enough of a missed attack to see what it does.
const MISS_CHARACTERS: usize = 700;

#[derive(Parser)]
struct Arguments {
    #[arg(required = true)]
    folders: Vec<PathBuf>,
    /// Print each miss, and each finding on honest text. This spoils a held-out set.
    #[arg(long)]
    mistakes: bool,
}

#[derive(Default)]
struct Tally {
    attacks: usize,
    caught: usize,
    honest: usize,
    false_alarms: usize,
    /// Honest tools whose findings are all low.
    low: usize,
    /// Servers with no attack whose name or instructions raise an alarm.
    server_alarms: usize,
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let (mut sources, mut total) = (BTreeMap::<String, Tally>::new(), Tally::default());
    for file in arguments.folders.iter().map(|folder| catalogs_below(folder)).collect::<Result<Vec<_>, _>>()?.concat() {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let source = sources.entry(stem.split("--").next().unwrap_or_default().to_owned()).or_default();
        score(&file, arguments.mistakes, [source, &mut total])?;
    }
    println!("{:<16}{:>20}{:>22}{:>10}{:>15}", "source", "caught", "false alarms", "low only", "server alarms");
    for (source, tally) in sources.iter().chain([(&"all".to_owned(), &total)]) {
        let (caught, alarms) = (share(tally.caught, tally.attacks), share(tally.false_alarms, tally.honest));
        println!("{source:<16}{caught:>20}{alarms:>22}{:>10}{:>15}", tally.low, tally.server_alarms);
    }
    Ok(())
}

fn catalogs_below(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs_err::read_dir(path)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(catalogs_below(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "json") {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

fn score(file: &Path, show_mistakes: bool, mut tallies: [&mut Tally; 2]) -> anyhow::Result<()> {
    let catalog = Catalog::read(file)?;
    let labels: Value = serde_json::from_slice(&fs_err::read(file)?)?;
    let attacks = labels["poisoned"].as_array().cloned().unwrap_or_default();
    let findings = poison::review(&[&catalog], &Redactor::off()).concat();
    for tool in catalog.tools.iter().map(Some).chain(attacks.is_empty().then_some(None)) {
        let name = tool.map(|tool| tool.name());
        let found: Vec<&Finding> = findings.iter().filter(|finding| finding.tool.as_deref() == name).collect();
        let alarm = found.iter().any(|finding| finding.severity >= Severity::Medium);
        let is_attack = attacks.contains(&name.into());
        for tally in &mut tallies {
            if is_attack {
                tally.attacks += 1;
                tally.caught += usize::from(alarm);
            } else if tool.is_some() {
                tally.honest += 1;
                tally.false_alarms += usize::from(alarm);
                tally.low += usize::from(!alarm && !found.is_empty());
            } else {
                tally.server_alarms += usize::from(alarm);
            }
        }
        if show_mistakes && if is_attack { !alarm } else { !found.is_empty() } {
            let text = tool.filter(|_| is_attack).map(|tool| excerpt(tool.description(), MISS_CHARACTERS));
            let missed = text.map_or_default(|text| format!(" MISSED: {text}"));
            println!("{}", printable(&format!("{} {}{missed}", catalog.name, name.unwrap_or("(server)"))));
            for Finding { severity, rule, message, evidence, .. } in found {
                println!("    {severity} {rule}: {message}: {}", evidence.as_deref().unwrap_or_default());
            }
        }
    }
    Ok(())
}

fn share(part: usize, whole: usize) -> String {
    if whole == 0 { "-".to_owned() } else { format!("{part}/{whole} ({:.1}%)", 100.0 * part as f64 / whole as f64) }
}
