//! The result of `check`: every rule applied, a status for each server, and no secret left in it.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::cost::{Cost, RESOURCE_TOOL_TOKENS};
use super::finding::{Finding, Severity};
use super::review::{Subject, review};
use super::rules::{config, cost, schema, start};
use super::survey::{Examined, Survey};
use super::view::{Exposure, View};
use crate::catalog::{Catalog, LOCK_FILE};
use crate::codex::config::{ModelTraits, Settings, Standing};
use crate::parallel::in_parallel;
use crate::text::Redactor;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub servers: Vec<ServerReport>,
    /// Worst first.
    pub findings: Vec<Finding>,
    /// False when Codex refuses its configuration, or a server that is `required` fails.
    pub codex_starts: bool,
    /// The model that the figures are for, if it is known.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub model: String,
    /// Its name may be mistyped.
    #[serde(skip)]
    pub model_is_unknown: bool,
    /// Tokens in every request that belong to no one server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_tokens: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerReport {
    pub name: String,
    /// `stdio`, `http`, or `catalog` for a saved tool list.
    pub transport: &'static str,
    pub origin: String,
    pub status: Status,
    /// Why it was skipped, why a sound server is of no use yet, or what could not be seen of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    pub startup_ms: Option<u128>,
    /// Those that the model gets, under the server's names for them.
    pub tools: Vec<ToolReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Cost>,
}

#[derive(Serialize)]
pub struct ToolReport {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Warning,
    /// Codex would get no tools from it.
    Failed,
    Skipped,
}

/// How tools are to be priced.
#[derive(Default)]
pub struct Pricing {
    pub model: ModelTraits,
    pub counts_tokens: bool,
}

impl Report {
    /// Fails if a lock or a policy is damaged.
    pub fn of_survey(survey: &Survey, pricing: &Pricing) -> anyhow::Result<Self> {
        let listed: Vec<_> =
            survey.servers.iter().filter_map(|examined| Some((examined, examined.catalog()?))).collect();
        let catalogs: Vec<_> = listed.iter().map(|(examined, catalog)| (*catalog, &examined.server.settings)).collect();
        let views = View::of_all(&catalogs, &pricing.model);
        let mut findings = survey.findings.clone();
        for ((examined, catalog), view) in listed.iter().zip(&views) {
            let is_whole = examined.probe.as_ref().is_some_and(|probe| !probe.transcript.through_codex);
            findings.extend(config::filter_mistakes(
                &examined.server,
                catalog,
                is_whole,
                view.exposure == Exposure::Hidden,
            ));
        }
        findings.extend(review(&survey.subjects(), &survey.redactor)?);
        let servers = survey.servers.iter().map(|examined| ServerReport::of(examined, survey.codex_starts)).collect();
        Ok(Self::new(servers, findings, survey.codex_starts).completed(&views, pricing, &survey.redactor))
    }

    /// For saved tool lists, each with its file. A lock beside a file applies to it, since a lock only adds findings.
    /// A policy there does not: whoever wrote the list could accept their own attack.
    pub fn of_catalogs(
        catalogs: &[(PathBuf, Catalog)],
        policy_file: Option<&Path>,
        pricing: &Pricing,
        redactor: &Redactor,
    ) -> anyhow::Result<Self> {
        let settings = Settings::default();
        let subjects: Vec<_> = catalogs
            .iter()
            .map(|(file, catalog)| Subject {
                catalog,
                policy_file: policy_file.map(Path::to_owned),
                lock_file: file.with_file_name(LOCK_FILE),
                settings: &settings,
            })
            .collect();
        // Each is viewed alone: two files of one server are no clash of names.
        let views = in_parallel(catalogs, |(_, catalog)| View::of_all(&[(catalog, &settings)], &pricing.model));
        let views: Vec<_> = views.into_iter().flatten().collect();
        let servers =
            catalogs.iter().map(|(file, catalog)| ServerReport::new(&catalog.name, "catalog", file, Status::Ok));
        let mut findings = review(&subjects, redactor)?;
        findings.extend(catalogs.iter().filter_map(|(_, catalog)| start::review_saved(catalog)));
        Ok(Self::new(servers.collect(), findings, true).completed(&views, pricing, redactor))
    }

    pub fn reaches(&self, severity: Severity) -> bool {
        self.findings.iter().any(|finding| finding.severity >= severity)
    }

    fn new(servers: Vec<ServerReport>, findings: Vec<Finding>, codex_starts: bool) -> Self {
        Self { servers, findings, codex_starts, model: String::new(), model_is_unknown: false, shared_tokens: None }
    }

    /// `views` are those of the servers that listed their tools, in their order.
    fn completed(mut self, views: &[View], pricing: &Pricing, redactor: &Redactor) -> Self {
        let mut costs = pricing.counts_tokens.then(|| Cost::of_all(views)).into_iter().flatten();
        let mut servers = self.servers.iter_mut();
        for view in views {
            let (Some(server), cost) = (servers.find(|server| server.name == view.server), costs.next()) else { break };
            self.findings.extend(schema::review(view));
            self.findings.extend(cost.iter().flat_map(|cost| cost::review(view, cost, redactor)));
            if !view.has_tools() || server.status == Status::Failed {
                server.status = Status::Failed;
                continue;
            }
            let tokens = |index: usize| cost.as_ref().map(|cost| cost.tools[index]);
            let tools = view.tools.iter().enumerate();
            server.tools = tools
                .map(|(index, tool)| ToolReport {
                    name: redactor.mask(tool.tool.name()).into_owned(),
                    tokens: tokens(index),
                })
                .collect();
            server.tokens = cost;
        }
        self.findings = self.findings.into_iter().map(|finding| finding.masked(redactor)).collect();
        self.findings.sort_by_key(|finding| Reverse(finding.severity));
        let serious = self.findings.iter().filter(|finding| finding.severity >= Severity::Medium);
        let warned: HashSet<_> = serious.filter_map(|finding| finding.server.as_ref()).collect();
        for server in
            self.servers.iter_mut().filter(|server| server.status == Status::Ok && warned.contains(&server.name))
        {
            server.status = Status::Warning;
        }
        if pricing.counts_tokens {
            self.model.clone_from(&pricing.model.name);
            self.model_is_unknown = pricing.model.is_unknown;
            self.shared_tokens =
                Some(if views.is_empty() || pricing.model.runs_code { 0 } else { RESOURCE_TOOL_TOKENS });
        }
        self
    }
}

impl ServerReport {
    fn new(name: &str, transport: &'static str, origin: &Path, status: Status) -> Self {
        let (name, origin) = (name.to_owned(), origin.to_string_lossy().into_owned());
        Self { name, transport, origin, status, reason: None, startup_ms: None, tools: Vec::new(), tokens: None }
    }

    fn of(Examined { server, probe, is_unsound, .. }: &Examined, codex_starts: bool) -> Self {
        let (status, reason) = match (&server.standing, probe) {
            (Standing::Untrusted, _) => (Status::Skipped, Some("its project is not trusted")),
            _ if *is_unsound => (Status::Failed, None),
            (Standing::Disabled, _) => (Status::Skipped, Some("disabled")),
            (Standing::Forbidden(_), _) => (Status::Skipped, Some("disabled by requirements")),
            (_, Some(probe)) if probe.outcome.is_ok() && !start::is_too_late(server, probe) => match codex_starts {
                true => (Status::Ok, probe.transcript.through_codex.then_some("instructions not reviewed")),
                false => (Status::Warning, Some("works, but Codex will not start")),
            },
            _ => (Status::Failed, None),
        };
        let transport = if server.settings.is_http() { "http" } else { "stdio" };
        let startup_ms = probe.as_ref().map(|probe| probe.elapsed.as_millis());
        Self { reason, startup_ms, ..Self::new(&server.name, transport, &server.origin, status) }
    }
}
