//! `codex-link login` and `codex-link logout`.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{anyhow, ensure};

use super::servers::{configured, load_config};
use super::until_stopped;
use crate::codex::config::{Settings, Standing};
use crate::disk::StateFolder;
use crate::policy::Guarded;
use crate::process::open_in_browser;
use crate::text::{Redactor, printable};
use crate::upstream::{ClientSettings, Login};

#[derive(clap::Args)]
pub struct Target {
    /// The server, by its name in config.toml
    name: String,
    /// The server's address, for a guard that is not in Codex's configuration
    #[arg(long)]
    url: Option<String>,
    /// Add this Codex profile's settings, as `codex --profile` does
    #[arg(long, short, conflicts_with = "url")]
    profile: Option<String>,
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// The scopes to ask for, in place of the entry's or the server's own
    #[arg(long, value_delimiter = ',')]
    scopes: Vec<String>,
    /// Only print the link
    #[arg(long)]
    no_browser: bool,
}

pub fn login(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let (login, settings) = arguments.target.find()?;
    let oauth = serde_json::Value::from(settings.oauth.unwrap_or_default());
    let text = |key: &str| oauth[key].as_str().map(str::to_owned);
    let client = ClientSettings {
        id: text("client_id"),
        secret: text("client_secret"),
        callback_port: oauth["callback_port"].as_u64().and_then(|port| port.try_into().ok()),
        scopes: if arguments.scopes.is_empty() { settings.scopes.unwrap_or_default() } else { arguments.scopes },
    };
    let redactor = Redactor::new(&client.secret);
    let outcome = until_stopped(async {
        let pending = login.begin(client).await?;
        writeln!(std::io::stdout(), "Open this link to log in:\n{}", pending.link)?;
        if !arguments.no_browser && std::io::stdout().is_terminal() {
            open_in_browser(pending.link.as_str());
        }
        pending.finish().await
    });
    // The authorization server's own words may be among these.
    outcome.map_err(|error| anyhow!("{}", printable(&redactor.mask(&format!("{error:#}")))))?;
    writeln!(std::io::stdout(), "Logged in to {}.", arguments.target.name)?;
    Ok(ExitCode::SUCCESS)
}

pub fn logout(target: &Target) -> anyhow::Result<ExitCode> {
    let was_logged_in = until_stopped(target.find()?.0.remove())?;
    writeln!(
        std::io::stdout(),
        "{} {}.",
        if was_logged_in { "Logged out of" } else { "Not logged in to" },
        target.name
    )?;
    Ok(ExitCode::SUCCESS)
}

impl Target {
    fn find(&self) -> anyhow::Result<(Login, Settings)> {
        let (mut name, mut settings) = (self.name.clone(), Settings { url: self.url.clone(), ..Settings::default() });
        if self.url.is_none() {
            let server = configured(&load_config(self.profile.as_deref())?, [name.as_str()])?.remove(0);
            ensure!(
                server.standing != Standing::Untrusted,
                "`{name}` is defined by a project that Codex does not trust"
            );
            settings = server.settings;
        }
        if let Some(guarded) = Guarded::of(&settings) {
            (settings, name) = (guarded.server(&settings), guarded.name);
        }
        ensure!(settings.is_http(), "`{}` is a command; only an HTTP server has a login", self.name);
        Ok((Login::new(&StateFolder::locate()?, &name, &settings.parsed_url()?), settings))
    }
}
