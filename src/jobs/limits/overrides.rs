//! Which keys a caller may set in `config`. Others, such as `notify` or a server's `command`, run programs unsandboxed.

use serde_json::Value;

use super::Table;
use crate::jobs::{Failure, Kind};
use crate::text::{did_you_mean, excerpt};

const QUOTED_CHARS: usize = 200;

/// Any value only changes how the model works.
const TUNING: &[&str] = &[
    "compact_prompt",
    "developer_instructions",
    "hide_agent_reasoning",
    "include_environment_context",
    "instructions",
    "model",
    "model_auto_compact_token_limit",
    "model_context_window",
    "model_reasoning_effort",
    "model_reasoning_summary",
    "model_supports_reasoning_summaries",
    "model_verbosity",
    "personality",
    "project_doc_max_bytes",
    "review_model",
    "service_tier",
    "show_raw_agent_reasoning",
    "tool_output_token_limit",
    "tools.update_plan.enabled",
];

/// Allowed only as `false`. Not every feature: switching off `hooks` or `network_proxy` would widen access.
const SWITCHES: &[&str] = &[
    "agents.enabled",
    "features.apps",
    "features.image_generation",
    "features.memories",
    "features.multi_agent",
    "features.plugins",
    "features.shell_snapshot",
    "features.shell_tool",
    "features.unified_exec",
    "features.view_image",
    "mcp_servers.*.enabled",
    "sandbox_workspace_write.network_access",
    "skills.include_instructions",
];

/// Allowed only as `true`.
const EXCLUSIONS: &[&str] =
    &["sandbox_workspace_write.exclude_slash_tmp", "sandbox_workspace_write.exclude_tmpdir_env_var"];

/// `config` is nested. An entry of `allowed` admits that key and everything below it.
pub fn screen_overrides(config: &Table, allowed: &[String]) -> Result<(), Failure> {
    let mut pending: Vec<_> = config.iter().map(|(key, value)| (vec![key.as_str()], value)).collect();
    while let Some((path, value)) = pending.pop() {
        if allowed.iter().any(|key| matches(key, &path)) {
            continue;
        }
        match value {
            Value::Object(table) => {
                pending.extend(table.iter().map(|(key, value)| ([&path[..], &[key]].concat(), value)))
            }
            _ if is_safe(&path, value) => {}
            _ => return Err(refusal(&excerpt(&path.join("."), QUOTED_CHARS))),
        }
    }
    Ok(())
}

fn is_safe(path: &[&str], value: &Value) -> bool {
    let listed = |keys: &[&str]| keys.iter().any(|key| matches(key, path));
    listed(TUNING)
        || (listed(SWITCHES) && *value == false)
        || (listed(EXCLUSIONS) && *value == true)
        || (path == ["web_search"] && *value == "disabled")
}

fn matches(key: &str, path: &[&str]) -> bool {
    key.split('.').count() == path.len() && key.split('.').zip(path).all(|(part, name)| part == "*" || part == *name)
}

fn refusal(key: &str) -> Failure {
    let suggestion = did_you_mean(key, TUNING.iter().copied());
    let message = format!(
        "`{key}` is not allowed in `config` with that value: a caller may only tune the model or narrow access.\
         {suggestion} The operator can permit it with `--allow-config {key}`, or set it with `-c`."
    );
    Failure::new(Kind::NotAllowed, message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::jobs::limits::nest;

    fn screen(config: Value) -> Option<String> {
        let refused =
            screen_overrides(&nest(config.as_object().unwrap().clone()), &["model_providers.local".into()]).err();
        refused.map(|failure| failure.message.split('`').nth(1).unwrap().to_owned())
    }

    #[test]
    fn tuning_and_narrowing_pass() {
        for config in [
            json!({"model_verbosity": "low", "web_search": "disabled", "features": {}}),
            json!({"features.shell_tool": false, "mcp_servers": {"a.b": {"enabled": false}}}),
            json!({"model_providers.local.base_url": "x"}),
        ] {
            assert_eq!(screen(config), None);
        }
    }

    #[test]
    fn anything_else_is_refused_by_name_in_either_spelling() {
        for (config, key) in [
            (json!({"notify": ["sh"]}), "notify"),
            (json!({"mcp_servers.x.command": "sh"}), "mcp_servers.x.command"),
            (json!({"mcp_servers": {"x": {"enabled": false, "command": "sh"}}}), "mcp_servers.x.command"),
            (json!({"mcp_servers.x": {"enabled": true}}), "mcp_servers.x.enabled"),
            (json!({"features": {"hooks": false}}), "features.hooks"),
            (json!({"web_search": "live"}), "web_search"),
            (json!({"model": {"x": 1}}), "model.x"),
            (json!({"model_providers.other.base_url": "x"}), "model_providers.other.base_url"),
        ] {
            assert_eq!(screen(config).as_deref(), Some(key));
        }
    }
}
