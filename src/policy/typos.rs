//! Lines that look like rules and hold for nothing, because a name in them is not the server's.

use serde_json::Value;

use super::Policy;
use crate::catalog::{Catalog, Tool};
use crate::text::nearest;

impl Policy {
    /// Each such line's number, and what is wrong with it. A line for a tool that is simply gone is no fault.
    pub fn typos(&self, server: &str, catalog: &Catalog) -> Vec<(usize, String)> {
        let rules = || self.server(server).into_iter().flat_map(|server| server.tools.iter().flatten());
        let unlisted = || catalog.tools.iter().map(Tool::name).filter(|tool| rules().all(|rule| rule.key != *tool));
        let mut typos = Vec::new();
        for rule in rules() {
            let covered: Vec<_> = catalog.tools.iter().filter(|tool| rule.covers(tool.name())).collect();
            if covered.is_empty() {
                let meant = nearest(&rule.key, unlisted()).filter(|_| rule.pattern.is_none());
                typos.extend(
                    meant.map(|meant| (rule.line, format!("there is no tool `{}`; did you mean `{meant}`?", rule.key))),
                );
                continue;
            }
            for denial in rule.deny_if.iter().filter(|denial| denial.argument != "*") {
                let name = denial.argument.split('.').next().unwrap_or_default();
                if !covered.iter().any(|tool| has_property(tool.input_schema(), name)) {
                    typos.push((
                        denial.line,
                        format!("`{}` takes no argument `{name}`, so its `deny_if` denies nothing", rule.key),
                    ));
                }
            }
        }
        typos.dedup();
        typos
    }
}

fn has_property(schema: &Value, name: &str) -> bool {
    let mut names = schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
    let members = schema.as_object().into_iter().flat_map(|members| members.values());
    names.any(|found| found.eq_ignore_ascii_case(name))
        || members.chain(schema.as_array().into_iter().flatten()).any(|inner| has_property(inner, name))
}
