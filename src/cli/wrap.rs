//! `codex-link wrap` and `codex-link unwrap`.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, ensure};

use super::servers::{configured, load_config};
use super::{findings, progress, until_stopped};
use crate::check::finding::Severity;
use crate::check::probe::Guarding;
use crate::check::review::{Proposal, propose, record};
use crate::check::survey::{Inventory, Survey};
use crate::codex::config::{Server, Standing};
use crate::policy::Guarded;
use crate::process::Orphans;
use crate::setup::wrap::{self, Approvals, Line, Wrapping, ensure_allowed, ensure_writable, forget, in_undoing_order};
use crate::text::{excerpt, printable};

/// Codex allows no longer name.
const NAME_CHARS: usize = 128;

#[derive(clap::Args)]
pub struct Arguments {
    /// The servers, by their names in config.toml
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
    /// Print what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Add this Codex profile's settings, as `codex --profile` does
    #[arg(long, short)]
    profile: Option<String>,
}

/// Either every server is fit to be wrapped, or nothing is written.
pub fn wrap(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let _orphans = Orphans::adopt();
    let (plans, survey) = until_stopped(async {
        let mut inventory = Inventory::load(&arguments.names, arguments.profile.as_deref()).await?;
        ensure!(inventory.codex_starts, "Codex cannot load its configuration; `codex-link check` shows why");
        let codex = inventory.codex.as_ref().context("Codex could not be run; `codex-link check` shows why")?;
        // So that the same command finishes a run that was cut short.
        let is_wrapped = |server: &mut Server| inventory.guards.contains_key(&server.name) || is_guard(server);
        let wrapped: Vec<_> = inventory.servers.extract_if(.., is_wrapped).collect();
        pass_over(&wrapped, "is already wrapped", !inventory.servers.is_empty())?;
        let plan = |server: &Server| {
            Wrapping::plan(server, &inventory.config).with_context(|| format!("cannot wrap `{}`", server.name))
        };
        let plans = inventory.servers.iter().map(plan).collect::<anyhow::Result<Vec<_>>>()?;
        ensure_allowed(&plans, codex).await?;
        for plan in &plans {
            inventory.guards.insert(plan.name.clone(), Guarding::planned(&plan.name, &plan.policy_file)?);
        }
        Ok((plans, progress::probe(inventory).await))
    })?;
    let (mut out, subjects) = (anstream::stdout(), survey.subjects());
    let proposals = propose(&subjects, &survey.redactor)?;
    let reviewed = proposals.iter().flat_map(|proposal| proposal.changes.iter().chain(&proposal.findings));
    let found: Vec<_> = survey.findings.iter().chain(reviewed).cloned().collect();
    let shown = findings::render(&found, &survey.redactor, Severity::Medium);
    write!(out, "{shown}{}", if shown.is_empty() { "" } else { "\n" })?;
    if let Some(why) = obstacle(&survey, &proposals) {
        eprintln!("error: nothing was written: {}", printable(&why));
        return Ok(ExitCode::FAILURE);
    }

    let steps = || plans.iter().zip(&proposals);
    let lines = steps().map(|(plan, proposal)| plan.lines(proposal.catalog)).collect::<anyhow::Result<Vec<_>>>()?;
    if !arguments.dry_run {
        ensure_writable(&plans).context("nothing was written")?;
        steps().try_for_each(|(plan, proposal)| plan.write_policy(proposal.catalog))?;
        record(&Vec::from_iter(&proposals), &survey.redactor)?;
    }
    for ((plan, proposal), lines) in steps().zip(lines) {
        if !arguments.dry_run {
            plan.write_entry()?;
        }
        writeln!(out, "{}", printable(&survey.redactor.mask(&summary(plan, proposal, &lines, arguments.dry_run))))?;
        if plan.program_is_missing {
            eprintln!(
                "warning: a project's entry runs `codex-link` from PATH, and it is not on the one that this entry gets\n"
            );
        }
    }
    writeln!(
        out,
        "{}",
        if arguments.dry_run { "Nothing was written." } else { "Review the tiers, then start Codex again." }
    )?;
    Ok(ExitCode::SUCCESS)
}

fn obstacle(survey: &Survey, proposals: &[Proposal]) -> Option<String> {
    if let Some(silent) = survey.servers.iter().find(|examined| examined.catalog().is_none()) {
        return Some(format!("`{}` did not list its tools", silent.server.name));
    }
    proposals.iter().find_map(Proposal::refusal)
}

fn summary(plan: &Wrapping, proposal: &Proposal, lines: &[Line], dry_run: bool) -> String {
    let names: Vec<_> = lines.iter().map(|line| excerpt(&line.tool, NAME_CHARS)).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or_default();
    let mut text = format!("{} {}\n", if dry_run { "Would wrap" } else { "Wrapped" }, plan.name);
    for (Line { tier, action, why, .. }, name) in lines.iter().zip(names) {
        text += &format!("  {action:5}  {:7}  {name:width$}  {why}\n", tier.map_or("-", |tier| tier.as_str()));
    }
    let (policy, lock, entry) = (plan.policy_file.display(), proposal.lock_file.display(), plan.file.display());
    text + &format!(
        "\n  policy  {policy}\n  lock    {lock}\n  entry   {entry}\n  runs    {}\n",
        plan.command_line().join(" ")
    )
}

pub fn unwrap(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let names = BTreeSet::from_iter(arguments.names.iter().map(String::as_str));
    let (config, mut wrapped, mut plain) = (load_config(arguments.profile.as_deref())?, Vec::new(), Vec::new());
    for server in configured(&config, names)? {
        // Whether such an entry is wrapped is not known, so its receipt must stay.
        let (name, file) = (&server.name, server.origin.display());
        ensure!(
            server.standing != Standing::Unreadable,
            "`{name}` in {file} is not valid TOML; `codex-link check` shows why"
        );
        // A higher layer may have taken the guard's place.
        match config.stages(name).into_iter().chain([server.clone()]).rfind(is_guard) {
            Some(guarded) => wrapped.push(guarded),
            None => plain.push(server),
        }
    }
    let finished = plain.iter().filter(|server| !arguments.dry_run && forget(server)).count();
    pass_over(&plain, "is not wrapped", !wrapped.is_empty() || finished > 0)?;
    in_undoing_order(&mut wrapped);
    for server in &wrapped {
        let outcome = if arguments.dry_run { wrap::plan_unwrap(server) } else { wrap::unwrap(server) };
        let did = if arguments.dry_run { "Would unwrap" } else { "Unwrapped" };
        let mut text = format!("{did} {} in {}. Its policy and lock stay.", server.name, server.origin.display());
        if outcome.with_context(|| format!("cannot unwrap `{}`", server.name))? == Approvals::Guessed {
            text += "\nIts earlier approval settings are not known here, so they are now `prompt`.";
        }
        writeln!(anstream::stdout(), "{}", printable(&text))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn is_guard(server: &Server) -> bool {
    Guarded::of(&server.settings).is_some()
}

/// Names the servers that need nothing done, which is an error only where that is all of them.
fn pass_over(servers: &[Server], why: &str, has_other_work: bool) -> anyhow::Result<()> {
    for server in servers {
        let note = printable(&format!("`{}` {why} in {}", server.name, server.origin.display())).into_owned();
        ensure!(has_other_work, note);
        eprintln!("note: {note}");
    }
    Ok(())
}
