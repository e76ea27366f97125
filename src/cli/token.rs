//! `codex-link token`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Subcommand;

use super::serve::existing_directory;
use crate::disk::StateFolder;
use crate::serve::http::tokens;
use crate::store::Store;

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
        Arguments::Add { name, roots } => anstream::println!("{}", tokens::create(&store, &name, roots).await?),
        Arguments::List => {
            for token in store.run(|database| database.tokens()).await? {
                let roots: Vec<_> = token.roots.iter().map(|root| root.to_string_lossy()).collect();
                let roots = if roots.is_empty() { "(the server's roots)".to_owned() } else { roots.join(" ") };
                let created = jiff::Timestamp::from_millisecond(token.created_at)?;
                anstream::println!("{}\t{created:.0}\t{}", token.name, crate::text::printable(&roots));
            }
        }
        Arguments::Remove { name } => {
            let wanted = name.clone();
            let removed = store.run(move |database| database.remove_token(&wanted)).await?;
            ensure!(removed, "there is no token `{name}`; `codex-link token list` shows the names");
            crate::jobs::cancel_jobs_of(&store, &name).await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
