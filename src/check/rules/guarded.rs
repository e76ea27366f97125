//! Findings about a server behind `guard`.

use super::config::{BYPASSED, UNMATCHED_POLICY};
use super::place::{about, at_key};
use super::start::{GUARD, REQUIRED, SANDBOX, SLOW};
use crate::check::finding::Finding;
use crate::check::probe::{Guarding, Probe};
use crate::codex::config::{Config, Server, Standing};
use crate::policy::Guarded;

/// Layers merge key by key, so a higher one can take the guard away and keep the approvals that were given to it.
pub fn bypassed(server: &Server, config: &Config) -> Option<Finding> {
    let is_guarded = |server: &Server| Guarded::of(&server.settings).is_some();
    if server.standing != Standing::Enabled || is_guarded(server) {
        return None;
    }
    let wrapped = config.stages(&server.name).into_iter().rfind(is_guarded)?;
    let file_of = |server: &Server, key| Some(server.key(key)?.file.path.clone());
    let key = ["command", "args"].into_iter().find(|key| file_of(server, key) != file_of(&wrapped, key))?;
    let unasked = if server.settings.approves_any() { ", and Codex still runs its tools without asking" } else { "" };
    let finding = BYPASSED.high(format!(
        "this `{key}` replaces the guard that {} puts in front of the server, so no policy or lock applies{unasked}",
        wrapped.origin.display()
    ));
    let hint = "remove the line, or give this entry a name of its own and `codex-link wrap` that";
    Some(about(server, key, finding.hint(hint)))
}

pub fn unstartable(server: &Server, why: &anyhow::Error) -> Finding {
    let why = format!("{why:#}");
    let (first, rest) = why.split_once('\n').unwrap_or((&why, ""));
    let finding = GUARD.high(format!("the guard in front of this server cannot start: {first}"));
    let finding = Finding { evidence: (!rest.is_empty()).then(|| rest.to_owned()), ..finding };
    about(server, "", finding.hint("correct that, or take the guard away with `codex-link unwrap`"))
}

/// `findings` were made as if the server had an entry of its own, so their places and corrections do not fit this one.
pub fn adapt(findings: &mut Vec<Finding>, server: &Server, guarding: &Guarding, probe: &Probe) {
    // Codex gets the tools from the lock, and does not wait for the server.
    findings.retain(|finding| !(guarding.is_pinned && [SLOW.id, REQUIRED.id].contains(&finding.rule)));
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
