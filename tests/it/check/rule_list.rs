//! Keeps `docs/rules.md` the same as the rules in the code. `UPDATE_DOCS=1` rewrites it.

use codex_link::check::rules::{config, cost, design, drift, http, poison, schema, start};

const INTRODUCTION: &str = "# Rules

Every finding of `codex-link check` names one of these rules. An id never changes. Severity depends on the case, so it is
given with each finding. [Troubleshooting](troubleshooting.md) explains the report.

This page is made from the code: `UPDATE_DOCS=1 cargo test --test it rule_list`.
";

#[test]
fn the_rule_list_is_current() {
    let families = [
        ("Configuration", config::RULES),
        ("Starting a server", start::RULES),
        ("HTTP", http::RULES),
        ("Schemas", schema::RULES),
        ("Cost", cost::RULES),
        ("Poisoning", poison::RULES),
        ("Design", design::RULES),
        ("Drift", drift::RULES),
    ];
    let mut page = INTRODUCTION.to_owned();
    for (title, rules) in families {
        page += &format!("\n## {title}\n\n| Rule | Finds |\n|---|---|\n");
        page.extend(rules.iter().map(|rule| format!("| `{}` | {} |\n", rule.id, rule.summary)));
    }
    testkit::assert_generated("docs/rules.md", &page);
}
