//! `codex-link check`.

mod table;

use std::path::PathBuf;
use std::process::ExitCode;

use super::servers::load_config;
use super::{findings, print, progress, stoppable, until_stopped};
use crate::catalog::Catalog;
use crate::check::finding::Severity;
use crate::check::report::{Pricing, Report};
use crate::check::rules::poison;
use crate::check::survey::{Inventory, Survey};
use crate::codex::config::{CodexCli, ModelTraits};
use crate::parallel::in_parallel;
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
    until_stopped(async {
        if arguments.catalog.is_empty() {
            let (survey, pricing) = survey(&arguments).await?;
            stoppable(move || show(&Report::of_survey(&survey, &pricing)?, &survey.redactor, &arguments)).await
        } else {
            poison::prepare();
            let pricing = pricing_of_catalogs(&arguments).await?;
            stoppable(move || check_catalogs(&arguments, &pricing)).await
        }
    })
}

/// Whatever it starts is gone when it returns.
async fn survey(arguments: &Arguments) -> anyhow::Result<(Survey, Pricing)> {
    let _orphans = Orphans::adopt();
    let inventory = Inventory::load(&arguments.names, arguments.profile.as_deref()).await?;
    // Apart from the price, the model decides only which tools `omit_tools_from` hides.
    let matters = !arguments.no_cost || inventory.servers.iter().any(|it| !it.settings.omit_tools_from.is_empty());
    let (codex, config) = (inventory.codex.clone().filter(|_| matters), inventory.config.clone());
    let model = ModelTraits::look_up(arguments.model.as_deref(), &config, codex.as_ref());
    let (survey, model) = tokio::join!(progress::probe(inventory), model);
    Ok((survey, Pricing { model, counts_tokens: !arguments.no_cost }))
}

async fn pricing_of_catalogs(arguments: &Arguments) -> anyhow::Result<Pricing> {
    if arguments.no_cost {
        return Ok(Pricing::default());
    }
    let config = load_config(None)?;
    let named = arguments.model.as_deref().or(config.text("model"));
    let codex = named.and_then(|_| CodexCli::find(None).ok());
    Ok(Pricing { model: ModelTraits::look_up(named, &config, codex.as_ref()).await, counts_tokens: true })
}

fn check_catalogs(arguments: &Arguments, pricing: &Pricing) -> anyhow::Result<ExitCode> {
    let read = |file: &PathBuf| Ok((file.clone(), Catalog::read(file)?));
    let catalogs = in_parallel(&arguments.catalog, read).into_iter().collect::<anyhow::Result<Vec<_>>>()?;
    if let Some(file) = &arguments.policy {
        anyhow::ensure!(file.exists(), "there is no such policy: {} does not exist", file.display());
    }
    let redactor = Redactor::shapes_only();
    show(&Report::of_catalogs(&catalogs, arguments.policy.as_deref(), pricing, &redactor)?, &redactor, arguments)
}

fn show(report: &Report, redactor: &Redactor, arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let text = if arguments.json {
        printable_json(&serde_json::to_string_pretty(report)?).into_owned() + "\n"
    } else {
        let in_full = if arguments.verbose { Severity::Low } else { arguments.fail_on.min(Severity::Medium) };
        let parts = [
            table::render(report, arguments.verbose),
            findings::render(&report.findings, redactor, in_full),
            table::summary(report),
        ];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    };
    print(&text)?;
    Ok(ExitCode::from(u8::from(report.reaches(arguments.fail_on))))
}
