//! `codex-link lock`.

use std::process::ExitCode;

use super::{findings, print, progress, stoppable, until_stopped};
use crate::check::finding::{Finding, Severity};
use crate::check::review::{Proposal, Standing, propose, record};
use crate::check::rules::config::hides_servers;
use crate::check::survey::{Examined, Inventory, Survey};
use crate::codex::config;
use crate::policy::POLICY_FILE;
use crate::process::Orphans;
use crate::text::{excerpt, printable};

/// Enough of a description to recognise the tool by; the lock has all of it.
const SUMMARY_CHARACTERS: usize = 100;

#[derive(clap::Args)]
pub struct Arguments {
    /// The servers to lock; all that Codex would start by default
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Add this Codex profile's settings, as `codex --profile` does
    #[arg(long, short)]
    profile: Option<String>,
    /// Show what would be accepted, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    until_stopped(async {
        let survey = {
            let _orphans = Orphans::adopt();
            progress::probe(Inventory::load(&arguments.names, arguments.profile.as_deref()).await?).await
        };
        stoppable(move || lock(&survey, &arguments)).await
    })
}

fn lock(survey: &Survey, arguments: &Arguments) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(!survey.servers.is_empty(), "found no MCP server to lock; `codex-link check` shows what Codex has");

    let proposals = propose(&survey.subjects(), &survey.redactor)?;
    let sound: Vec<_> = proposals.iter().filter(|proposal| proposal.obstacles().next().is_none()).collect();
    if !arguments.dry_run {
        record(&sound, &survey.redactor)?;
    }

    let mut parts: Vec<_> = proposals.iter().map(|proposal| describe(proposal, survey, arguments.dry_run)).collect();
    let mut complete = sound.len() == proposals.len();
    for examined in survey.servers.iter().filter(|examined| examined.catalog().is_none()) {
        let (text, failed) = describe_unlisted(examined, survey);
        complete &= !failed && arguments.names.is_empty();
        parts.push(text);
    }
    // Codex may have servers that it could not tell us of.
    let general: Vec<_> = survey.findings.iter().filter(|finding| hides_servers(finding)).cloned().collect();
    complete &= general.is_empty() || !arguments.names.is_empty();
    parts.push(findings::render(&general, &survey.redactor, Severity::Medium));
    print(&parts.concat())?;
    Ok(ExitCode::from(u8::from(!complete)))
}

/// What is accepted or refused for one server, and then the verdict.
fn describe(proposal: &Proposal, survey: &Survey, dry_run: bool) -> String {
    let line = |text: &str| printable(&survey.redactor.mask(text)).replace('\n', " ") + "\n";
    let summary = |text: &str| excerpt(&survey.redactor.mask(text), SUMMARY_CHARACTERS);
    let (catalog, lock_file) = (proposal.catalog, proposal.lock_file.display());
    let name = &catalog.name;
    let tools = format!("{} tool{}", catalog.tools.len(), if catalog.tools.len() == 1 { "" } else { "s" });

    let obstacles: Vec<Finding> = proposal.obstacles().cloned().collect();
    if !obstacles.is_empty() {
        let policy = proposal.lock_file.with_file_name(POLICY_FILE);
        let verdict = format!("{name}: not locked; each high finding needs an [[accept]] in {}", policy.display());
        return findings::render(&obstacles, &survey.redactor, Severity::High) + &line(&verdict);
    }
    if proposal.standing == Standing::Unchanged {
        return line(&format!("{name}: unchanged, {tools} in {lock_file}"));
    }

    let mut text = String::new();
    if proposal.standing == Standing::New {
        text += &line(&format!("{name}: new, version {}", catalog.version().unwrap_or("unknown")));
        text.extend(catalog.instructions.iter().map(|text| line(&format!("  + instructions: {}", summary(text)))));
        text.extend(
            catalog.tools.iter().map(|tool| line(&format!("  + {}: {}", tool.name(), summary(tool.description())))),
        );
    } else {
        text += &line(&format!("{name}: changed"));
    }
    for change in &proposal.changes {
        text +=
            &line(&format!("  {}{}", change.tool.as_ref().map_or_default(|tool| format!("{tool}: ")), change.message));
        text.extend(change.evidence.iter().flat_map(|diff| diff.lines()).map(|diff| line(&format!("    {diff}"))));
    }
    let doubts: Vec<_> =
        proposal.findings.iter().filter(|finding| finding.rule.starts_with("poison/")).cloned().collect();
    text += &findings::render(&doubts, &survey.redactor, Severity::Low);
    text + &line(&format!("{name}: {} {tools} in {lock_file}", if dry_run { "would lock" } else { "locked" }))
}

/// Why a server has no tools to lock, and whether that is a failure.
fn describe_unlisted(examined: &Examined, survey: &Survey) -> (String, bool) {
    let name = &examined.server.name;
    let (reason, failed) = match examined.server.standing {
        config::Standing::Disabled => ("it is disabled", false),
        config::Standing::Untrusted => ("its project is not trusted", false),
        config::Standing::Forbidden(_) | config::Standing::Ignored => ("Codex does not start it", false),
        config::Standing::Enabled if !examined.is_unsound => ("it listed no tools", true),
        config::Standing::Enabled | config::Standing::Unreadable => ("its entry has a mistake", true),
    };
    let is_cause =
        |finding: &&Finding| failed && finding.server.as_ref() == Some(name) && finding.severity == Severity::High;
    let causes: Vec<_> = survey.findings.iter().filter(is_cause).cloned().collect();
    let text = findings::render(&causes, &survey.redactor, Severity::High);
    (format!("{text}{}: not locked; {reason}\n", printable(name)), failed)
}
