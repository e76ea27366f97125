//! Which of our variables Codex gets.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::text::is_secret_name;

/// Marks everything below one Codex of ours: to end what it leaves behind, and to keep it from serving itself again.
pub const PARENT_VARIABLE: &str = "CODEX_LINK_PARENT";
/// The bearer token of `serve --http`, which Codex never gets.
pub const TOKEN_VARIABLE: &str = "CODEX_LINK_TOKEN";
/// Overrides the stored login.
pub(in crate::jobs) const API_KEY: &str = "CODEX_API_KEY";
/// Serves only where there is no login.
pub(in crate::jobs) const FALLBACK_API_KEY: &str = "OPENAI_API_KEY";

/// Compared without case: proxy variables come in both, and Windows ignores it. `*` stands for any start or end.
const BASICS: &str = "HOME PATH USER LOGNAME SHELL LANG LANGUAGE LC_* TERM COLORTERM NO_COLOR TZ TMPDIR TMP TEMP XDG_* CI \
    __CF_USER_TEXT_ENCODING DBUS_SESSION_BUS_ADDRESS \
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT USERPROFILE USERNAME USERDOMAIN HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA \
    PROGRAMDATA PROGRAMFILES* COMMONPROGRAMFILES* PSMODULEPATH PROCESSOR_ARCHITECTURE WSL_* \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_* *_CA_BUNDLE *_CAINFO NODE_EXTRA_CA_CERTS PIP_CERT NIX_* NPM_CONFIG_CAFILE \
    CODEX_HOME CODEX_SQLITE_HOME CODEX_CA_CERTIFICATE CODEX_OSS_* OPENAI_BASE_URL OPENAI_ORG_ID OPENAI_ORGANIZATION OPENAI_PROJECT \
    RUST_LOG RUST_BACKTRACE *_HOME *_ROOT VIRTUAL_ENV CONDA_* PYTHONPATH PYENV_* UV_CACHE_DIR UV_PYTHON* NVM_* FNM_* ASDF_* MISE_* \
    NODE_PATH NODE_OPTIONS BUN_INSTALL DENO_DIR RUSTUP_* RUSTFLAGS RUSTC_WRAPPER CARGO_TARGET_DIR \
    GOPATH GOROOT GOBIN GOCACHE GOMODCACHE GOFLAGS GOPROXY GOPRIVATE GOTOOLCHAIN GEM_PATH RBENV_* SDKMAN_DIR CLASSPATH \
    CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH \
    SDKROOT DEVELOPER_DIR HOMEBREW_PREFIX";

/// Needed by Codex or by ordinary builds, and no credential.
pub(in crate::jobs) fn is_basic_variable(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let matches = |pattern: &str| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(end), _) => name.ends_with(end),
        (_, Some(start)) => name.starts_with(start),
        _ => name == pattern,
    };
    BASICS.split_whitespace().any(matches) && !is_secret_name(&name)
}

/// The variables that the config names for its model provider and for the MCP servers that are on.
pub(in crate::jobs) fn variables_named_by(config: &Value, is_on: impl Fn(&str) -> bool) -> BTreeSet<String> {
    let provider_id = config["model_provider"].as_str().unwrap_or_default();
    let servers = config["mcp_servers"].as_object().into_iter().flatten().filter(|(name, _)| is_on(name));
    let mut names = BTreeSet::new();
    for entry in servers.map(|(_, server)| server).chain([&config["model_providers"][provider_id]]) {
        let lists = ["env_vars", "http_headers_helper_env_vars"].map(|key| entry[key].as_array());
        let listed = lists.into_iter().flatten().flatten().map(|item| item.get("name").unwrap_or(item));
        let headers = entry["env_http_headers"].as_object().into_iter().flat_map(|headers| headers.values());
        let named = listed.chain(headers).chain([&entry["env_key"], &entry["bearer_token_env_var"]]);
        names.extend(named.filter_map(Value::as_str).map(str::to_owned));
    }
    // This built-in provider reads its credentials as the AWS tools do, without naming them.
    if provider_id == "amazon-bedrock" {
        let all = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        names.extend(all.filter(|name| name.starts_with("AWS_")));
    }
    names.retain(|name| !is_basic_variable(name) && name != TOKEN_VARIABLE);
    names
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn builds_get_their_variables_and_no_credentials() {
        for name in ["PATH", "https_proxy", "JAVA_HOME", "VIRTUAL_ENV", "CARGO_HOME", "LC_ALL", "REQUESTS_CA_BUNDLE"] {
            assert!(is_basic_variable(name), "{name}");
        }
        for name in ["CHAT_BOT_TOKEN", API_KEY, FALLBACK_API_KEY, "CONDA_TOKEN", "DATABASE_URL", "SSH_AUTH_SOCK"] {
            assert!(!is_basic_variable(name), "{name}");
        }
    }

    #[test]
    fn only_what_is_in_use_names_variables() {
        let config = json!({
            "model_provider": "a",
            "model_providers": {"a": {"env_key": "A", "env_http_headers": {"x": "H"}}, "b": {"env_key": "B"}},
            "mcp_servers": {"on": {"env_vars": ["V", {"name": "W"}]}, "off": {"bearer_token_env_var": "T"}},
        });
        assert_eq!(Vec::from_iter(variables_named_by(&config, |name| name == "on")), ["A", "H", "V", "W"]);
    }
}
