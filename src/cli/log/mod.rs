//! `codex-link log`: reads the audit trail.

mod filter;
mod stats;
mod timeline;

use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::time::Duration;

use self::filter::Filter;
use crate::audit::{Entry, FOLDER, Reader, Tally};
use crate::disk::StateFolder;

/// About a screen.
const DEFAULT_ROWS: usize = 50;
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

struct Trail<'a> {
    reader: Reader,
    filter: &'a Filter,
}

pub fn run(mut arguments: Arguments) -> anyhow::Result<ExitCode> {
    let shapes_list = arguments.follow || arguments.last.is_some();
    anyhow::ensure!(
        !(shapes_list && arguments.view.is_some()),
        "`--follow` and `--last` are only for the list of calls"
    );
    if let Some(View::Replay { id }) = &arguments.view {
        arguments.filter.thread = Some(id.clone());
    }
    let state = StateFolder::locate()?;
    let mut trail = Trail { reader: Reader::new(&state, arguments.filter.since), filter: &arguments.filter };
    let mut out = BufWriter::new(anstream::stdout().lock());
    let shown = match &arguments.view {
        None => list(&mut trail, &arguments, &mut out),
        Some(View::Replay { id }) => timeline::replay(&mut trail, id, arguments.json, &mut out),
        Some(View::Stats) => {
            let mut tally = Tally::default();
            let count = trail.each(|entry| {
                tally.add(entry.record);
                Ok(())
            })?;
            stats::print(tally.finish(), arguments.json, &mut out).map(|()| count)
        }
    };
    let count = match shown.and_then(|count| Ok(out.flush().map(|()| count)?)) {
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            return Ok(ExitCode::SUCCESS);
        }
        count => count?,
    };
    if trail.reader.damaged > 0 {
        eprintln!("warning: damaged lines were skipped: {}", trail.reader.damaged);
    }
    if count == 0 {
        eprintln!("no such calls are recorded in {}", state.path().join(FOLDER).display());
    }
    Ok(ExitCode::SUCCESS)
}

fn list(trail: &mut Trail, arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<usize> {
    let line = |entry: &Entry| if arguments.json { entry.line.to_owned() } else { timeline::row(&entry.record) };
    let mut count = 0;
    if let Some(limit) = arguments.last.or((!arguments.json).then_some(DEFAULT_ROWS)) {
        let mut last = VecDeque::new();
        count = trail.each(|entry| {
            last.push_back((entry.record, if arguments.json { entry.line.to_owned() } else { String::new() }));
            last.drain(..last.len().saturating_sub(limit));
            Ok(())
        })?;
        if count > limit && arguments.last.is_none() {
            eprintln!("the last {limit} of {count} calls; `--last N` shows more");
        }
        last.into_iter()
            .try_for_each(|(record, stored)| writeln!(out, "{}", line(&Entry { record, line: &stored })))?;
    }
    loop {
        count += trail.each(|entry| writeln!(out, "{}", line(&entry)))?;
        if !arguments.follow {
            return Ok(count);
        }
        out.flush()?;
        std::thread::sleep(FOLLOW_PAUSE);
    }
}

impl Trail<'_> {
    /// Visits the matching records that are new since the last time, and counts them.
    fn each(&mut self, mut visit: impl FnMut(Entry) -> io::Result<()>) -> io::Result<usize> {
        let mut count = 0;
        let ended = self.reader.read(|entry| {
            if !self.filter.matches(&entry.record) {
                return ControlFlow::Continue(());
            }
            count += 1;
            visit(entry).map_or_else(ControlFlow::Break, ControlFlow::Continue)
        })?;
        ended.break_value().map_or(Ok(count), Err)
    }
}
