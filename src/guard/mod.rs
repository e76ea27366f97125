//! The proxy between an MCP client and one server: policy, pinning, masking, budgets, restarts and the audit trail.

mod approval;
mod arguments;
mod budget;
mod credentials;
mod driver;
mod launch;
mod mask;
mod message;
mod outcome;
mod pins;
mod relay;
mod secrets;
mod unsent;

use std::time::Instant;

use self::driver::Driver;
use self::launch::Launcher;
use self::pins::Pins;
use self::relay::{Relay, Rules};
use self::secrets::Secrets;
use crate::audit::Journal;
use crate::catalog::LOCK_FILE;
use crate::codex::config::GivenSecrets;
use crate::disk::StateFolder;
use crate::policy::{Guarded, HEADER_VARIABLE_PREFIX};

/// Serves our standard input and output. Starts nothing unless the policy, the lock and the trail are all in order.
pub async fn run(guarded: Guarded, warn: &dyn Fn(&str)) -> anyhow::Result<()> {
    let (policy_path, policy) = guarded.read_policy(&std::env::current_dir()?)?;
    let pins = Pins::read(policy_path.with_file_name(LOCK_FILE), &guarded.name)?;
    let state = StateFolder::locate()?;
    let trail = Journal::open(&state)?;
    let settings = policy.server(&guarded.name).cloned().unwrap_or_default();
    let launcher = Launcher::new(&guarded, &settings, &state).await?;

    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    // `wrap` numbers the variables that hold headers, so only the header's own name says anything.
    let given = variables.filter(|(name, _)| !name.starts_with(HEADER_VARIABLE_PREFIX)).chain(launcher.sent_values());
    let secrets = Secrets::new(GivenSecrets::find(given, &guarded.command), !settings.shows_secrets);
    let rules = Rules { server: guarded.name, policy, policy_path, pins, secrets };
    Driver::new(Relay::new(rules, Instant::now()), launcher, trail, warn).run().await
}
