//! Turns a thread's settings, the user's config and the operator's limits into what Codex is told.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::codex::wire::{ApprovalPolicy, Reviewer, SandboxPolicy, ThreadOptions};
use crate::disk::StateFolder;
use crate::jobs::host::{Connection, Instance};
use crate::jobs::limits::{Limits, Sandbox, ServerChoice, Table, Unreadable, dotted, merge};
use crate::jobs::{Caller, Failure, Kind, Settings};

/// Our permission profile: read-only, with the denials. A writable turn widens it and keeps them.
const PROFILE: &str = "codex-link";

const QUERY_INSTRUCTIONS: &str = "Answer the user directly and accurately. You have no tools and no files.";

/// Everything that would add tools or context to a text-only request.
const QUERY_SWITCHES: &str = "features.shell_tool features.unified_exec features.view_image features.multi_agent \
    features.image_generation features.tool_suggest features.sleep_tool features.shell_snapshot features.hooks \
    features.memories agents.enabled tools.experimental_request_user_input.enabled tools.update_plan.enabled \
    skills.include_instructions include_permissions_instructions include_environment_context include_apps_instructions \
    include_collaboration_mode_instructions";

/// Under a read denial Codex keeps an escalated command offline, and nothing else tells the model so.
const NETWORK_NOTE: &str = "Here `require_escalated` does not give a command network access. When one needs the network, \
    use `sandbox_permissions: \"with_additional_permissions\"` and list `network`, with any paths it must write.";

/// Everything about a thread that only opening it again can change.
#[derive(Clone, PartialEq)]
pub(in crate::jobs) struct Shape {
    pub caller: Caller,
    /// Where it really runs: for an isolated thread, in its worktree.
    pub cwd: PathBuf,
    pub sandbox: Sandbox,
    pub approval_policy: ApprovalPolicy,
    pub text_only: bool,
    pub live_search: bool,
    /// Without the model and the effort, which each turn sets.
    pub settings: Settings,
}

pub(in crate::jobs) struct Setup {
    pub options: ThreadOptions,
    /// The profile that Codex must echo.
    pub profile: &'static str,
    /// Set on each turn: a thread that *starts* writable makes Codex trust the project.
    pub turn_policy: Option<SandboxPolicy>,
    pub unreadable: Arc<Unreadable>,
    pub warnings: Vec<String>,
}

impl Setup {
    pub fn new(shape: &Shape, connection: &Connection, limits: &Limits) -> Result<Self, Failure> {
        let user = &connection.config;
        let origin = shape.settings.cwd.as_ref().unwrap_or(&shape.cwd);
        let unreadable = Unreadable::gather(limits, &shape.caller, &user.values, &shape.cwd, origin);
        if !shape.text_only && unreadable.covers(&shape.cwd) {
            let message =
                format!("The directory {} is unreadable on this server. Pass another `cwd`.", shape.cwd.display());
            return Err(Failure::new(Kind::NotAllowed, message));
        }
        // Codex would otherwise retry a dead network for ever.
        let mut config = dotted("features.unbounded_connection_retries", false.into());
        merge(&mut config, user.overlay.clone());
        merge(&mut config, shape.settings.config.clone());
        let mut values = user.values.as_object().cloned().unwrap_or_default();
        merge(&mut values, shape.settings.config.clone());
        let values = Value::from(values);

        let mut warnings = Vec::new();
        select_servers(&mut config, (!shape.text_only).then_some(&limits.servers), connection, &mut warnings);
        hide_variables(&mut config, &values, &connection.instance, limits);
        let denies = !shape.text_only && shape.sandbox != Sandbox::DangerFullAccess && !unreadable.rules.is_empty();
        let profile = if denies || (limits.network && !shape.text_only) { PROFILE } else { ":read-only" };
        let mut set = |key: &str, value: Value| merge(&mut config, dotted(key, value));
        set("default_permissions", profile.into());
        if profile == PROFILE {
            let filesystem = if denies { unreadable.rules.clone() } else { Table::new() };
            let network = json!({"enabled": limits.network});
            set(
                &format!("permissions.{PROFILE}"),
                json!({"extends": ":read-only", "filesystem": filesystem, "network": network}),
            );
        }
        if denies && unreadable.covers(&limits.places.codex_home.join("shell_snapshots")) {
            // A command cannot read a hidden snapshot, and would run without the user's profile. Now its shell logs in.
            set("features.shell_snapshot", false.into());
        }
        if connection.instance.server.version().unloads_on_request() {
            set("thread_unload_delay_secs", 0.into());
        }
        // A goal starts turns by itself, with nobody watching them.
        set("features.goals", false.into());
        let own_temp = own_temp(&shape.caller, limits)?;
        if let Some(folder) = &own_temp {
            set("shell_environment_policy.set.TMPDIR", json!(folder));
        }
        if shape.live_search {
            set("web_search", "live".into());
        }

        let (mut base_instructions, mut developer_instructions) =
            (shape.settings.base_instructions.clone(), shape.settings.developer_instructions.clone());
        if denies && shape.approval_policy != ApprovalPolicy::Never {
            set("features.exec_permission_approvals", true.into());
            let theirs = developer_instructions.as_deref().or(values["developer_instructions"].as_str());
            developer_instructions = Some(theirs.into_iter().chain([NETWORK_NOTE]).collect::<Vec<_>>().join("\n\n"));
        }
        if shape.text_only {
            QUERY_SWITCHES.split_whitespace().for_each(|key| set(key, false.into()));
            set("project_doc_max_bytes", 0.into());
            set("web_search", "disabled".into());
            base_instructions = Some(QUERY_INSTRUCTIONS.to_owned());
        }
        let options = ThreadOptions {
            cwd: shape.cwd.clone(),
            model: None,
            approval_policy: shape.approval_policy,
            approvals_reviewer: Reviewer::User,
            base_instructions,
            developer_instructions,
            config,
        };
        let turn_policy = turn_policy(shape, &values, limits.network, own_temp);
        Ok(Self { options, profile, turn_policy, unreadable: Arc::new(unreadable), warnings })
    }
}

/// `None` turns off even the required ones.
fn select_servers(
    config: &mut Table,
    choice: Option<&ServerChoice>,
    connection: &Connection,
    warnings: &mut Vec<String>,
) {
    let user = &connection.config;
    let is_kept = |name: &str| choice.is_some_and(|choice| user.is_on(name, choice));
    merge(config, user.with_only(is_kept, &connection.instance.mark));
    if !matches!(choice, Some(ServerChoice::Inherit(_))) {
        // Plugins and apps bring servers that the config does not list.
        merge(config, dotted("features", json!({"plugins": false, "apps": false})));
    }
    if let Some(ServerChoice::Only(names)) = choice {
        let unknown = names.iter().filter(|name| user.servers().all(|(known, _)| known != *name));
        warnings
            .extend(unknown.map(|name| format!("CODEX_MCP_SERVERS names `{name}`, which is not in Codex's config.")));
    }
}

/// Codex needs the keys that its config names; commands do not.
fn hide_variables(config: &mut Table, values: &Value, instance: &Instance, limits: &Limits) {
    let hidden: Vec<_> = instance.launch.variables.iter().filter(|name| !limits.pass_env.contains(name)).collect();
    if !hidden.is_empty() {
        // The policy has two spellings, which Codex refuses to mix.
        let policy = match &values["shell_environment_policy"] {
            policy if policy["filters"].is_object() => {
                json!({"filters": Table::from_iter(hidden.iter().map(|name| ((*name).clone(), "exclude".into())))})
            }
            policy => {
                let theirs = policy["exclude"].as_array().into_iter().flatten().cloned();
                json!({"exclude": Vec::from_iter(theirs.chain(hidden.iter().map(|name| json!(name))))})
            }
        };
        merge(config, dotted("shell_environment_policy", policy));
    }
    if !hidden.is_empty() || !limits.pass_env.is_empty() {
        // The snapshot is a file with the whole environment in it.
        merge(config, dotted("features.shell_snapshot", false.into()));
    }
}

/// A token's temporary files go beside its worktrees, where other tokens cannot read them.
fn own_temp(caller: &Caller, limits: &Limits) -> Result<Option<PathBuf>, Failure> {
    let create = || limits.places.own_folder(&format!("{}/{}/tmp", StateFolder::WORKTREES, caller.folder()));
    (!caller.is_local()).then(create).transpose()
}

/// A turn's policy replaces the user's `[sandbox_workspace_write]`, so that is copied in.
fn turn_policy(shape: &Shape, values: &Value, network: bool, own_temp: Option<PathBuf>) -> Option<SandboxPolicy> {
    let is_closed = |key: &str, folder: &Path| {
        own_temp.is_some() || values["sandbox_workspace_write"][key] == true || breaks_isolation(shape, folder)
    };
    let theirs = &values["sandbox_workspace_write"];
    let profile = &values["permissions"][values["default_permissions"].as_str().unwrap_or_default()]["network"];
    // A profile that limits the network to some domains cannot be carried over, so it gets none.
    let profile_is_online = profile["enabled"] == true && profile["domains"].is_null();
    let narrowed =
        shape.settings.config.get("sandbox_workspace_write").is_some_and(|table| table["network_access"] == false);
    let roots = theirs["writable_roots"].as_array().into_iter().flatten().filter_map(Value::as_str).map(PathBuf::from);
    match shape.sandbox {
        Sandbox::ReadOnly => None,
        Sandbox::WorkspaceWrite => Some(SandboxPolicy::WorkspaceWrite {
            writable_roots: roots.filter(|root| !breaks_isolation(shape, root)).chain(own_temp.clone()).collect(),
            network_access: !narrowed && (network || profile_is_online || theirs["network_access"] == true),
            exclude_tmpdir_env_var: is_closed("exclude_tmpdir_env_var", &std::env::temp_dir()),
            exclude_slash_tmp: is_closed("exclude_slash_tmp", "/tmp".as_ref()),
        }),
        Sandbox::DangerFullAccess => Some(SandboxPolicy::DangerFullAccess),
    }
}

/// Whether writing in `folder` would reach the very tree from which the thread is isolated.
fn breaks_isolation(shape: &Shape, folder: &Path) -> bool {
    let origin = shape.settings.worktree.as_ref().and(shape.settings.cwd.as_ref());
    origin
        .zip(dunce::canonicalize(folder).ok())
        .is_some_and(|(origin, folder)| origin.starts_with(&folder) || folder.starts_with(origin))
}
