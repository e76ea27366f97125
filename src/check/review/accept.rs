//! Applies `[[accept]]`: a reviewed finding stays silent until the definition that it is about changes.

use std::collections::HashMap;

use serde_json::json;

use super::Subject;
use crate::catalog::{Fingerprint, Tool};
use crate::check::finding::Finding;
use crate::policy::{Accepted, Policy};

/// Drops the findings that `policy` accepts, and gives each of the others the lines that would accept it.
pub fn apply(findings: &mut Vec<Finding>, subject: &Subject, policy: &Policy) {
    let catalog = subject.catalog;
    let mut definitions: HashMap<&str, Vec<&Tool>> = HashMap::new();
    for tool in &catalog.tools {
        definitions.entry(tool.name()).or_default().push(tool);
    }

    let mut fingerprints = HashMap::new();
    findings.retain_mut(|finding| {
        let fingerprint = fingerprints.entry(finding.tool.clone()).or_insert_with(|| {
            match finding.tool.as_deref().and_then(|name| definitions.get(name)).map(Vec::as_slice) {
                Some([tool]) => tool.fingerprint(),
                Some(namesakes) => Fingerprint::of(json!(namesakes)),
                None => Fingerprint::of(json!([catalog.own_name(), catalog.instructions])),
            }
        });
        if policy.accepts(&catalog.name, finding.tool.as_deref(), finding.rule, fingerprint.as_str()) {
            return false;
        }
        let is_about_it =
            |entry: &Accepted| entry.server == catalog.name && entry.tool == finding.tool && entry.rule == finding.rule;
        if policy.accepted.iter().any(is_about_it) {
            finding.message += "; its `[[accept]]` is void, because the definition has changed";
        }
        let entry = Accepted {
            server: catalog.name.clone(),
            tool: finding.tool.clone(),
            rule: finding.rule.to_owned(),
            fingerprint: fingerprint.to_string(),
            reason: "say why this is safe".to_owned(),
        };
        finding.accept = Some(entry.to_toml());
        finding.policy_file.clone_from(&subject.policy_file);
        true
    });
}
