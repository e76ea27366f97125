//! `codex-link log`: reads the audit trail.

mod stats;
mod timeline;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;
use std::time::Duration;

use crate::audit::{Entry, Filter, Reader, Tally, recover};
use crate::disk::StateFolder;
use crate::text::printable_json;

/// About a screen.
const DEFAULT_ROWS: usize = 50;
const BUFFER_BYTES: usize = 64 * 1024;
const FOLLOW_PAUSE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    view: Option<View>,
    #[command(flatten)]
    filter: Filter,
    /// Print JSON: for a list of calls, the stored records, one a line
    #[arg(long, global = true)]
    json: bool,
    /// Keep printing calls as they end
    #[arg(long, short)]
    follow: bool,
    /// Only the last N calls [default: 50, or all with --json]
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
}

#[derive(clap::Subcommand)]
enum View {
    /// Show one thread's calls as a timeline. Runs nothing
    Replay {
        /// A thread id, or its start
        #[arg(value_name = "THREAD")]
        id: String,
    },
    /// Show calls, errors, latency and tokens for each tool, and the settings that they suggest
    Stats,
}

pub fn run(mut arguments: Arguments) -> anyhow::Result<ExitCode> {
    let shapes_list = arguments.follow || arguments.last.is_some();
    anyhow::ensure!(
        !(shapes_list && arguments.view.is_some()),
        "`--follow` and `--last` are only for the list of calls"
    );
    let mut filter = std::mem::take(&mut arguments.filter);
    if let Some(View::Replay { id }) = &arguments.view {
        filter.thread = Some(id.clone());
    }
    let state = StateFolder::locate()?;
    recover(&state);
    let mut trail = Reader::new(&state, filter);
    let count = match print(&mut trail, &arguments) {
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => {
            return Ok(ExitCode::SUCCESS);
        }
        count => count?,
    };
    if trail.damaged > 0 {
        eprintln!("warning: damaged lines were skipped: {}", trail.damaged);
    }
    if count == 0 && arguments.last != Some(0) {
        eprintln!("no such calls are recorded in {}", state.path().join(StateFolder::AUDIT).display());
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the number of calls shown.
fn print(trail: &mut Reader, arguments: &Arguments) -> anyhow::Result<usize> {
    // JSON has no colour, and looking for some to strip would take longer than all else.
    let out: Box<dyn Write> = if arguments.json { Box::new(io::stdout()) } else { Box::new(anstream::stdout()) };
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    let count = match &arguments.view {
        None => list(trail, arguments, &mut out)?,
        Some(View::Replay { id }) => timeline::replay(trail, id, arguments.json, &mut out)?,
        Some(View::Stats) => {
            let mut tally = Tally::default();
            let count = trail.read(|entry| {
                tally.add(entry.record);
                Ok(())
            })?;
            stats::print(tally.finish(), arguments.json, &mut out)?;
            count
        }
    };
    out.flush()?;
    Ok(count)
}

fn list(trail: &mut Reader, arguments: &Arguments, out: &mut impl Write) -> io::Result<usize> {
    let limit = arguments.last.or((!arguments.json).then_some(DEFAULT_ROWS));
    if let Some(limit) = limit
        && trail.skip_to_last(limit)?
        && arguments.last.is_none()
    {
        eprintln!("the last {limit} calls; `--last N` shows more");
    }
    // Calls may have ended since the last ones were counted.
    let mut rows = 0..limit.filter(|_| !arguments.follow).unwrap_or(usize::MAX);
    loop {
        let count = trail.read(|Entry { record, line, .. }| match rows.next() {
            Some(_) if arguments.json => print_stored(line, out),
            Some(_) => writeln!(out, "{}", timeline::row(&record)),
            None => Ok(()),
        })?;
        if !arguments.follow {
            return Ok(count);
        }
        out.flush()?;
        std::thread::sleep(FOLLOW_PAUSE);
    }
}

/// The same JSON, unable to drive a terminal.
fn print_stored(line: &str, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}", if line.is_ascii() { line.into() } else { printable_json(line) })
}
