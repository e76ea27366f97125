//! Moves bytes for the relay, which decides everything.

use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures::StreamExt;
use tokio::time::sleep_until;
use tokio_util::bytes::Bytes;

use super::launch::{Launcher, named_values};
use super::relay::{Effect, Event, Relay};
use super::unsent::{MAX_UNREAD_BYTES, Unsent};
use crate::audit::Journal;
use crate::codex::config::GivenSecrets;
use crate::process::{own_input, own_output, stop_requested};
use crate::rpc::{Frame, read_lines};
use crate::upstream::{self, Connection, MAX_FRAME_BYTES};

/// How long open calls may still finish after the client's input has ended.
const LAST_CALLS: Duration = Duration::from_secs(2);
/// How long a server has to save its work when its input ends, before it gets a signal.
const EXIT_PATIENCE: Duration = Duration::from_millis(500);
/// Long enough for a server to flush its logs, short enough that quitting feels immediate.
const EXIT_GRACE: Duration = Duration::from_secs(1);

pub(super) struct Driver<'a> {
    relay: Relay,
    launcher: Launcher,
    server: Option<Connection>,
    unsent: Unsent,
    trail: Journal,
    warn: &'a dyn Fn(&str),
}

impl<'a> Driver<'a> {
    pub(super) fn new(relay: Relay, launcher: Launcher, trail: Journal, warn: &'a dyn Fn(&str)) -> Self {
        Self { relay, launcher, server: None, unsent: Unsent::default(), trail, warn }
    }

    /// Returns when the client has gone or we are told to stop, with the server ended.
    pub(super) async fn run(mut self) -> anyhow::Result<()> {
        let (mut input, mut output) = (read_lines(own_input(), MAX_FRAME_BYTES), own_output());
        let (mut stop, mut timer) = (pin!(stop_requested()?), pin!(sleep_until(Instant::now().into())));
        let mut closing_at = None;
        self.perform_effects();
        while (closing_at.is_none() || self.relay.is_busy() || !self.unsent.is_empty()) && !self.unsent.overflows() {
            let alarm = self.relay.alarm().into_iter().chain(closing_at).min();
            if let Some(alarm) = alarm.filter(|alarm| timer.deadline() != (*alarm).into()) {
                timer.as_mut().reset(alarm.into());
            }
            let has_room = self.unsent.has_room();
            let event = tokio::select! {
                written = self.unsent.write_next(&mut output) => match written {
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
                event = receive(&mut self.server), if has_room => match self.translate(event) {
                    Some(event) => event,
                    None => continue,
                },
                () = &mut timer, if alarm.is_some() => if alarm == closing_at { break } else { Event::Alarm },
                () = &mut stop => break,
            };
            self.relay.apply(event, Instant::now());
            self.perform_effects();
        }
        self.relay.apply(Event::Closing, Instant::now());
        self.perform_effects();
        // Codex kills us soon after its signal, and the trail must be in order by then.
        drop(self.trail);
        if let Some(server) = self.server {
            server.close_after(EXIT_PATIENCE, EXIT_GRACE).await;
        }
        let mebibytes = MAX_UNREAD_BYTES >> 20;
        ensure!(!self.unsent.overflows(), "the client has stopped reading, and {mebibytes} MiB of answers wait for it");
        Ok(())
    }

    fn perform_effects(&mut self) {
        while let Some(effect) = self.relay.next_effect() {
            if let Err(setback) = self.perform(effect) {
                self.relay.apply(setback, Instant::now());
            }
        }
    }

    fn perform(&mut self, effect: Effect) -> Result<(), Event> {
        match effect {
            Effect::ToClient(frame) => self.unsent.push(frame),
            Effect::ToServer(frame) => self.send(frame)?,
            Effect::Run { id, frame, call, record } => {
                self.trail.begin(call, &record).map_err(|error| Event::Unrecorded { id, reason: error.to_string() })?;
                self.send(frame)?;
            }
            Effect::Record { call, record } => {
                if let Err(error) = self.trail.end(call, &record) {
                    (self.warn)(&error.to_string());
                }
            }
            Effect::Start => {
                let lost = |error| Event::Lost { reason: format!("the server could not be started: {error:#}") };
                self.server = Some(self.launcher.connect().map_err(lost)?);
            }
            Effect::Stop => self.server = None,
            Effect::Warn(text) => (self.warn)(&text),
        }
        Ok(())
    }

    fn send(&mut self, frame: Bytes) -> Result<(), Event> {
        let Some(Err(error)) = self.server.as_ref().map(|server| server.send(frame)) else { return Ok(()) };
        self.server = None;
        Err(Event::Lost { reason: format!("{error}, so it was stopped.") })
    }

    fn translate(&self, event: upstream::Event) -> Option<Event> {
        Some(match event {
            upstream::Event::Frame(line) => Event::Server(Frame::Line(line)),
            upstream::Event::TooLong { head } => Event::Server(Frame::TooLong { head }),
            upstream::Event::Failed { id, error } => {
                Event::Unanswered { id: id?, reason: self.launcher.explain(&error), may_have_run: error.may_have_run() }
            }
            upstream::Event::Expired { id, error } => Event::Expired { id, reason: error.to_string() },
            upstream::Event::Credentials(headers) => Event::Secrets(GivenSecrets::find(named_values(&headers), &[])),
            upstream::Event::Closed(exit) if exit.stderr.is_empty() => {
                Event::Lost { reason: format!("the server {exit}.") }
            }
            upstream::Event::Closed(exit) => {
                Event::Lost { reason: format!("the server {exit}. The end of its stderr:\n{}", exit.stderr) }
            }
        })
    }
}

async fn receive(server: &mut Option<Connection>) -> upstream::Event {
    match server {
        Some(server) => server.receive().await,
        None => std::future::pending().await,
    }
}
