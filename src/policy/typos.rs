//! Lines that look like rules and hold for nothing, because a name in them is not the server's.

use std::collections::HashSet;

use super::Policy;
use super::schema::has_property;
use crate::catalog::{Catalog, Tool};
use crate::text::nearest;

impl Policy {
    /// Each such line's number, and what is wrong with it. A line for a tool that is simply gone is no fault.
    pub fn typos(&self, server: &str, catalog: &Catalog) -> Vec<(usize, String)> {
        let rules = || self.server(server).into_iter().flat_map(|server| server.tools.iter().flatten());
        let listed: HashSet<_> = rules().map(|rule| rule.key.as_str()).collect();
        let unlisted = || catalog.tools.iter().map(Tool::name).filter(|tool| !listed.contains(tool));
        let mut typos = Vec::new();
        for rule in rules() {
            let covered: Vec<_> = catalog.tools.iter().filter(|tool| rule.covers(tool.name())).collect();
            if covered.is_empty() {
                let meant = rule.pattern.is_none().then(|| nearest(&rule.key, unlisted())).flatten();
                typos.extend(
                    meant.map(|meant| (rule.line, format!("there is no tool `{}`; did you mean `{meant}`?", rule.key))),
                );
                continue;
            }
            for denial in rule.deny_if.iter().filter(|denial| denial.argument != "*") {
                let name = denial.first_name();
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
