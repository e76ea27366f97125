//! Starts an entry as its client would, and calls `ping`.

use std::time::Duration;

use anyhow::{Context, bail};
use serde_json::json;
use tokio::process::Command;

use super::{Client, Entry, as_the_client_expands};
use crate::process::INHERITED_BY_SERVERS;
use crate::upstream::{Connection, Session, SessionError};

/// Codex's first start on a slow machine takes seconds, not a minute.
const PATIENCE: Duration = Duration::from_secs(60);
/// Codex needs two seconds to exit.
const EXIT_GRACE: Duration = Duration::from_secs(5);

pub struct Ping {
    pub text: String,
    /// Whether Codex is there and logged in.
    pub is_ready: bool,
}

/// An error means that the entry itself does not start.
pub async fn ping(entry: &Entry, client: Client) -> anyhow::Result<Ping> {
    let mut connection = Connection::stdio(command(entry, client)?)?;
    let answer = tokio::time::timeout(PATIENCE, ask(Session::new(&mut connection))).await;
    connection.close(EXIT_GRACE).await;
    match answer.context("it did not answer")? {
        Err(SessionError::Closed(exit)) => bail!("it {exit}:\n{}", exit.stderr),
        answer => Ok(answer?),
    }
}

fn command(entry: &Entry, client: Client) -> anyhow::Result<Command> {
    let project = std::env::current_dir()?;
    let mut command = Command::new(std::env::current_exe()?);
    if client.is_desktop() {
        let basics = INHERITED_BY_SERVERS.iter().chain(&["DBUS_SESSION_BUS_ADDRESS"]);
        command.env_clear().envs(basics.filter_map(|name| Some((name, std::env::var_os(name)?))));
    }
    let values = entry.env.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
    // Only the client can fill in a reference to one of its own variables.
    command.envs(values.filter(|(_, value)| !value.contains("${")));
    command.args(entry.args.iter().map(|word| as_the_client_expands(word, &project)));
    Ok(command)
}

async fn ask(mut session: Session<'_>) -> Result<Ping, SessionError> {
    session.initialize().await?;
    let tools = session.list_tools().await?;
    if !tools.iter().any(|tool| tool["name"] == "ping") {
        return Ok(Ping { text: "It starts; `ping` is not among its tools.".to_owned(), is_ready: !tools.is_empty() });
    }
    let call = session.begin("tools/call", json!({"name": "ping", "arguments": {}}));
    let result = session.answer(call).await?;
    let blocks = result["content"].as_array().into_iter().flatten().filter_map(|block| block["text"].as_str());
    Ok(Ping { text: blocks.collect::<Vec<_>>().join("\n"), is_ready: result["structuredContent"]["loggedIn"] == true })
}
