//! `codex-link token`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Subcommand;

use super::paths::existing_directory;
use crate::disk::StateFolder;
use crate::jobs::cancel_jobs_of;
use crate::serve::http::tokens;
use crate::store::Store;
use crate::text::printable;

#[derive(Subcommand)]
pub enum Arguments {
    /// Create a token and print it, once
    Add {
        name: String,
        /// A directory that this token may use, and no other token may read [default: the server's roots]
        #[arg(long = "root", value_name = "DIR", value_parser = existing_directory)]
        roots: Vec<PathBuf>,
    },
    /// List the tokens' names and directories
    List,
    /// Revoke a token and cancel its jobs, at once. Adding the name again gives its threads to the new token
    Remove { name: String },
}

pub async fn run(args: Arguments) -> Result<ExitCode> {
    let store = Store::new(StateFolder::locate()?);
    match args {
        Arguments::Add { name, roots } => add(&store, name, roots).await?,
        Arguments::List => list(&store).await?,
        Arguments::Remove { name } => remove(&store, name).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn add(store: &Store, name: String, roots: Vec<PathBuf>) -> Result<()> {
    let token = tokens::create(store, &name, roots).await?;
    if let Err(error) = writeln!(std::io::stdout(), "{token}") {
        store.run(move |database| database.remove_token(&name)).await?;
        bail!("the token could not be printed, so it was not added: {error}");
    }
    Ok(())
}

async fn list(store: &Store) -> Result<()> {
    for token in store.run(|database| database.tokens()).await? {
        let roots: Vec<_> = token.roots.iter().map(|root| root.to_string_lossy()).collect();
        let roots = if roots.is_empty() { "(the server's roots)".to_owned() } else { roots.join(" ") };
        let created = jiff::Timestamp::from_millisecond(token.created_at)?;
        writeln!(std::io::stdout(), "{}\t{created:.0}\t{}", token.name, printable(&roots))?;
    }
    Ok(())
}

async fn remove(store: &Store, name: String) -> Result<()> {
    let wanted = name.clone();
    let removed = store.run(move |database| database.remove_token(&wanted)).await?;
    // Also where the token is gone already, since an earlier run may have been cut short. These two owners have no row.
    if !["", tokens::FIXED_NAME].contains(&name.as_str()) {
        cancel_jobs_of(store, &name).await?;
    }
    ensure!(removed, "there is no token `{}`; `codex-link token list` shows the names", printable(&name));
    Ok(())
}
