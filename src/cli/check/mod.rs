//! `codex-link check`.

pub(super) mod findings;
pub(super) mod progress;
mod table;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use self::progress::Waiting;
use super::until_stopped;
use crate::catalog::Catalog;
use crate::check::finding::Severity;
use crate::check::report::{Pricing, Report};
use crate::check::survey::Inventory;
use crate::codex::config::{CodexCli, Config, ModelTraits};
use crate::process::Orphans;
use crate::text::{Redactor, printable_json};

#[derive(clap::Args)]
pub struct Arguments {
    /// The servers to check; all of them by default
    #[arg(value_name = "NAME", conflicts_with = "catalog")]
    names: Vec<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Exit with status 1 if a finding is at least this severe
    #[arg(long, value_name = "SEVERITY", default_value = "high")]
    fail_on: Severity,
    /// Price the tools for this model instead of the configured one
    #[arg(long, short)]
    model: Option<String>,
    /// Add this Codex profile's settings, as `codex --profile` does
    #[arg(long, short, conflicts_with = "catalog")]
    profile: Option<String>,
    /// Count no tokens
    #[arg(long)]
    no_cost: bool,
    /// Review saved tool lists instead, and start no server
    #[arg(long, value_name = "FILE", num_args = 1..)]
    catalog: Vec<PathBuf>,
    /// The codex-link.toml whose accepted findings apply to the saved tool lists
    #[arg(long, value_name = "FILE", requires = "catalog")]
    policy: Option<PathBuf>,
    /// Show every finding in full, and every tool with its cost
    #[arg(long, short)]
    verbose: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let _orphans = arguments.catalog.is_empty().then(Orphans::adopt);
    let (report, redactor) = until_stopped(async {
        if arguments.catalog.is_empty() { check_servers(&arguments).await } else { check_catalogs(&arguments).await }
    })?;
    let text = if arguments.json {
        printable_json(&serde_json::to_string_pretty(&report)?).into_owned() + "\n"
    } else {
        let in_full = if arguments.verbose { Severity::Low } else { arguments.fail_on.min(Severity::Medium) };
        let parts = [
            table::render(&report, arguments.verbose),
            findings::render(&report.findings, &redactor, in_full),
            table::summary(&report),
        ];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    };
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::from(u8::from(report.reaches(arguments.fail_on)))),
    }
}

async fn check_servers(arguments: &Arguments) -> anyhow::Result<(Report, Redactor)> {
    let inventory = Inventory::load(&arguments.names, arguments.profile.as_deref()).await?;
    let (codex, config) = (inventory.codex.clone(), inventory.config.clone());
    let model = CodexCli::model(codex.as_ref(), Some(&config), arguments.model.as_deref());
    let (survey, model) = tokio::join!(Waiting::show(async |progress| inventory.probe(progress).await), model);
    let report = Report::of_survey(&survey, &Pricing { model, counts_tokens: !arguments.no_cost })?;
    Ok((report, survey.redactor))
}

async fn check_catalogs(arguments: &Arguments) -> anyhow::Result<(Report, Redactor)> {
    let read = |file: &PathBuf| Ok((file.clone(), Catalog::read(file)?));
    let catalogs = arguments.catalog.iter().map(read).collect::<anyhow::Result<Vec<_>>>()?;
    if let Some(file) = &arguments.policy {
        anyhow::ensure!(file.exists(), "there is no such policy: {} does not exist", file.display());
    }
    let mut model = ModelTraits::default();
    if !arguments.no_cost {
        let config = Config::load(&crate::codex::home()?, &std::env::current_dir()?, None);
        let named = arguments.model.as_deref().or(config.text("model"));
        model = CodexCli::model(named.and_then(|_| CodexCli::find(None).ok()).as_ref(), Some(&config), named).await;
    }
    let redactor = Redactor::new([""; 0]);
    let pricing = Pricing { model, counts_tokens: !arguments.no_cost };
    let report = Report::of_catalogs(&catalogs, arguments.policy.as_deref(), &pricing, &redactor)?;
    Ok((report, redactor))
}
