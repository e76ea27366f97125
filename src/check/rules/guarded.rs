//! Findings about a server behind `guard`.

use super::config::UNMATCHED_POLICY;
use super::place::{about, at_key};
use super::start::{GUARD, SANDBOX, SLOW};
use crate::check::finding::Finding;
use crate::check::probe::{Guarding, Probe};
use crate::codex::config::Server;

pub fn unstartable(server: &Server, why: &anyhow::Error) -> Finding {
    let why = format!("{why:#}");
    let (first, rest) = why.split_once('\n').unwrap_or((&why, ""));
    let finding = GUARD.high(format!("the guard in front of this server cannot start: {first}"));
    let finding = Finding { evidence: (!rest.is_empty()).then(|| rest.to_owned()), ..finding };
    about(server, "", finding.hint("correct that, or take the guard away with `codex-link unwrap`"))
}

/// `findings` were made as if the server had an entry of its own, so their places and corrections do not fit this one.
pub fn adapt(findings: &mut Vec<Finding>, server: &Server, guarding: &Guarding, probe: &Probe) {
    findings.retain(|finding| !(guarding.is_pinned && finding.rule == SLOW.id));
    for finding in findings.iter_mut() {
        (finding.source, finding.replacement) = (server.entry.as_ref().map(at_key), None);
    }
    for (line, typo) in probe.outcome.iter().flat_map(|catalog| guarding.typos(catalog)) {
        let finding = UNMATCHED_POLICY.medium(typo).server(&server.name);
        findings.push(finding.hint(format!("correct {}:{line}", guarding.policy_file.display())));
    }
    if guarding.is_sandboxed() && probe.outcome.is_err() {
        let hint = format!(
            "it may need the network or a folder to write in, as `npx` and many Python servers do: in {} set \
             `network = true` or `sandbox = \"workspace-write\"`, or remove `sandbox`",
            guarding.policy_file.display()
        );
        let finding = SANDBOX.high("the server does not work inside Codex's sandbox");
        findings.push(about(server, "", finding.hint(hint)));
    }
}
