//! Calls as people read them: one a line, or a thread's as a timeline. All text in a record may be someone else's.

use std::collections::BTreeSet;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use anyhow::bail;
use jiff::tz::TimeZone;

use super::print_stored;
use crate::audit::{Reader, Record, Status};
use crate::text::{excerpt, head, printable};

const NAME_CHARS: usize = 120;
const SUMMARY_CHARS: usize = 60;
/// A thread id starts with its time, so fewer do not tell apart the threads of one minute.
const THREAD_CHARS: usize = 13;
const DIM: Style = Style::new().dimmed();

pub fn row(record: &Record) -> String {
    let thread = inert(head(record.thread_id.as_deref().unwrap_or("-"), THREAD_CHARS), THREAD_CHARS);
    let summary = inert(record.summary.as_deref().unwrap_or_default(), SUMMARY_CHARS);
    let (time, took) = (local(record), duration(record.duration_ms));
    format!(
        "{DIM}{time}  {thread:THREAD_CHARS$}{DIM:#}  {}  {took:>7}  {}  {DIM}{summary}{DIM:#}",
        status(record),
        name(record)
    )
}

pub fn replay(trail: &mut Reader, thread: &str, json: bool, out: &mut impl Write) -> anyhow::Result<usize> {
    let mut calls = Vec::new();
    trail.read(|entry| {
        calls.push((entry.record, if json { entry.line.to_owned() } else { String::new() }));
        Ok(())
    })?;
    calls.sort_by_key(|(record, _)| record.timestamp);
    let threads: BTreeSet<_> = calls.iter().filter_map(|(record, _)| record.thread_id.as_deref()).collect();
    let id = one_thread(&threads, thread)?.to_owned();
    calls.retain(|(record, _)| record.thread_id.as_ref() == Some(&id));
    if json {
        calls.iter().try_for_each(|(_, line)| print_stored(line, out))?;
        return Ok(calls.len());
    }
    let (first, mut turn) = (&calls[0].0, None);
    writeln!(out, "thread {}, from {}; calls: {}", inert(&id, NAME_CHARS), local(first), calls.len())?;
    for (record, _) in &calls {
        if let Some(id) = record.turn_id.as_ref().filter(|id| turn.replace(*id) != Some(*id)) {
            writeln!(out, "\n{DIM}turn {}{DIM:#}", inert(id, NAME_CHARS))?;
        }
        let offset = record.timestamp.duration_since(first.timestamp).as_millis().try_into().unwrap_or_default();
        let (offset, took) = (format!("+{}", duration(offset)), duration(record.duration_ms));
        writeln!(out, "{offset:>9}  {}  {took:>7}  {}", status(record), name(record))?;
        for (label, text) in details(record).iter().filter(|(_, text)| !text.is_empty()) {
            writeln!(out, "{:11}{DIM}{label:8}{DIM:#}  {}", "", inert(text, usize::MAX))?;
        }
    }
    Ok(calls.len())
}

/// Of the threads whose ids start with `asked`.
fn one_thread<'a>(threads: &BTreeSet<&'a str>, asked: &str) -> anyhow::Result<&'a str> {
    match threads.first() {
        None => bail!("no call of thread `{asked}` is recorded; `codex-link log` shows the thread of each call"),
        Some(first) if threads.len() == 1 || *first == asked => Ok(first),
        Some(_) => {
            let some: Vec<_> = threads.iter().take(5).map(|id| inert(id, NAME_CHARS)).collect();
            bail!("{} threads start with `{asked}`, such as {}; give more of the id", threads.len(), some.join(", "))
        }
    }
}

fn details(record: &Record) -> [(&str, String); 5] {
    let joined = |parts: &[(&str, Option<String>)]| {
        let parts = parts.iter().filter_map(|(label, value)| Some(format!("{label}{}", value.as_ref()?)));
        parts.collect::<Vec<_>>().join(", ")
    };
    let number = |number: Option<u64>| number.map(|number| number.to_string());
    let decision = [
        ("", record.decision.clone()),
        ("tier ", record.tier.clone()),
        ("rule ", record.rule.clone()),
        ("confirmed by ", record.confirmed_by.clone()),
    ];
    let size =
        [("tokens ", record.tokens), ("items ", record.item_count), ("context left ", record.remaining_capacity)];
    [
        ("phase", record.phase.clone().unwrap_or_default()),
        ("decision", joined(&decision)),
        ("input", record.input.as_ref().map_or_default(ToString::to_string)),
        ("outcome", record.summary.clone().unwrap_or_default()),
        ("size", joined(&size.map(|(label, value)| (label, number(value))))),
    ]
}

fn status(record: &Record) -> String {
    let style = match record.status {
        Status::Success => AnsiColor::Green,
        Status::Denied | Status::Cancelled => AnsiColor::Yellow,
        Status::Error | Status::Timeout | Status::RateLimited => AnsiColor::Red,
    }
    .on_default();
    format!("{style}{:12}{style:#}", record.status.as_str())
}

fn name(record: &Record) -> String {
    inert(&format!("{}.{}", record.server, record.tool), NAME_CHARS)
}

fn local(record: &Record) -> String {
    record.timestamp.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string()
}

pub fn duration(milliseconds: u64) -> String {
    match milliseconds {
        ..1000 => format!("{milliseconds} ms"),
        1000..60_000 => format!("{:.1} s", milliseconds as f64 / 1e3),
        _ => format!("{}m {:02}s", milliseconds / 60_000, milliseconds / 1000 % 60),
    }
}

/// On one line, and unable to drive a terminal.
pub fn inert(text: &str, max_chars: usize) -> String {
    printable(&excerpt(text, max_chars)).into_owned()
}
