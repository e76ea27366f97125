//! Moves bytes for the relay, which decides everything.

use std::collections::VecDeque;
use std::io;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures::StreamExt;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::time::sleep_until;
use tokio_util::bytes::buf::Chain;
use tokio_util::bytes::{Buf, Bytes};

use super::launch::Launcher;
use super::message::Id;
use super::relay::{Effect, Event, Relay};
use crate::audit::Writer;
use crate::process::{own_input, own_output, stop_requested};
use crate::rpc::{Frame, read_lines};
use crate::upstream::{self, Connection, MAX_FRAME_BYTES};

/// Of frames that the client has not read yet. Past this the server is made to wait.
const BACKLOG_BYTES: usize = 1 << 20;
/// Only our own answers can pile up past the backlog and one largest frame: the client goes on asking and reads nothing.
const MAX_UNREAD_BYTES: usize = 2 * MAX_FRAME_BYTES;
/// How long open calls may still finish after the client's input has ended.
const LAST_CALLS: Duration = Duration::from_secs(2);
/// Long enough for a server to flush its logs, short enough that quitting feels immediate.
const EXIT_GRACE: Duration = Duration::from_secs(1);

pub(super) struct Driver<'a> {
    pub relay: Relay,
    pub launcher: Launcher,
    pub trail: Writer,
    pub warn: &'a dyn Fn(&str),
}

#[derive(Default)]
struct Wires {
    server: Option<Connection>,
    unsent: Unsent,
}

/// Lines for the client, each with its whole length.
#[derive(Default)]
struct Unsent {
    lines: VecDeque<(Chain<Bytes, &'static [u8]>, usize)>,
    bytes: usize,
}

impl Driver<'_> {
    /// Returns when the client has gone or we are told to stop, with the server ended.
    pub(super) async fn run(mut self) -> anyhow::Result<()> {
        let (mut input, mut output) = (read_lines(own_input(), MAX_FRAME_BYTES), own_output());
        let (mut stop, mut timer) = (pin!(stop_requested()?), pin!(sleep_until(Instant::now().into())));
        let (mut wires, mut closing_at) = (Wires::default(), None);
        self.perform(&mut wires);
        while (closing_at.is_none() || self.relay.is_busy() || wires.unsent.bytes > 0) && !wires.unsent.overflows() {
            let alarm = self.relay.alarm().into_iter().chain(closing_at).min();
            if let Some(alarm) = alarm.filter(|alarm| timer.deadline() != (*alarm).into()) {
                timer.as_mut().reset(alarm.into());
            }
            let has_room = wires.unsent.bytes < BACKLOG_BYTES;
            let event = tokio::select! {
                written = wires.unsent.write_next(&mut output) => match written {
                    Ok(()) => continue,
                    Err(_) => break,
                },
                frame = input.next(), if closing_at.is_none() => match frame {
                    Some(Ok(frame)) => Event::Client(frame),
                    Some(Err(_)) | None => {
                        closing_at = Some(Instant::now() + LAST_CALLS);
                        continue;
                    }
                },
                event = receive(&mut wires.server), if has_room => match self.translate(event) {
                    Some(event) => event,
                    None => continue,
                },
                () = &mut timer, if alarm.is_some() => if alarm == closing_at { break } else { Event::Alarm },
                () = &mut stop => break,
            };
            self.relay.apply(event, Instant::now());
            self.perform(&mut wires);
        }
        self.relay.apply(Event::Closing, Instant::now());
        self.perform(&mut wires);
        if let Some(server) = wires.server {
            server.close(EXIT_GRACE).await;
        }
        let mebibytes = MAX_UNREAD_BYTES >> 20;
        ensure!(
            !wires.unsent.overflows(),
            "the client has stopped reading, and {mebibytes} MiB of answers wait for it"
        );
        Ok(())
    }

    fn perform(&mut self, wires: &mut Wires) {
        while let Some(effect) = self.relay.next_effect() {
            match effect {
                Effect::ToClient(frame) => wires.unsent.push(frame),
                Effect::ToServer(frame) => wires.server.iter().for_each(|server| server.send(frame.clone())),
                Effect::Start => match self.launcher.connect() {
                    Ok(server) => wires.server = Some(server),
                    Err(error) => {
                        let reason = format!("the server could not be started: {error:#}");
                        self.relay.apply(Event::Lost { reason }, Instant::now());
                    }
                },
                Effect::Stop => wires.server = None,
                Effect::Record(record) => {
                    let outcome = self.trail.append(&record).map_err(|error| error.to_string());
                    outcome.as_ref().err().into_iter().for_each(|error| (self.warn)(error));
                    self.relay.apply(Event::Recorded(outcome), Instant::now());
                }
                Effect::Warn(text) => (self.warn)(&text),
            }
        }
    }

    fn translate(&self, event: upstream::Event) -> Option<Event> {
        Some(match event {
            upstream::Event::Frame(line) => Event::Server(Frame::Line(line)),
            upstream::Event::TooLong { head } => Event::Server(Frame::TooLong { head }),
            upstream::Event::Failed { id, error } => {
                Event::Unanswered { id: Id::of(&id?)?, reason: self.launcher.explain(&error) }
            }
            upstream::Event::Closed(exit) if exit.stderr.is_empty() => {
                Event::Lost { reason: format!("the server {exit}.") }
            }
            upstream::Event::Closed(exit) => {
                Event::Lost { reason: format!("the server {exit}. The end of its stderr:\n{}", exit.stderr) }
            }
        })
    }
}

impl Unsent {
    fn push(&mut self, frame: Bytes) {
        let length = frame.len() + 1;
        self.bytes += length;
        self.lines.push_back((frame.chain(b"\n"), length));
    }

    fn overflows(&self) -> bool {
        self.bytes > MAX_UNREAD_BYTES
    }

    /// Safe to cancel: the line at the front remembers how much of it has gone.
    async fn write_next(&mut self, output: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let Some((line, length)) = self.lines.front_mut() else { return std::future::pending().await };
        output.write_all_buf(line).await?;
        output.flush().await?;
        self.bytes -= *length;
        self.lines.pop_front();
        Ok(())
    }
}

async fn receive(server: &mut Option<Connection>) -> upstream::Event {
    match server {
        Some(server) => server.receive().await,
        None => std::future::pending().await,
    }
}
