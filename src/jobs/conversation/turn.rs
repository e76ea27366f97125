//! One turn in an open thread: follows its events, relays approvals and steering, and stops it when told to.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::transcript::News;
use super::{Approval, Conversation};
use crate::codex::AppServer;
use crate::codex::wire::{
    EndCommands, Input, InterruptTurn, Question, Rerouted, StartReview, StartTurn, StartedTurn, SteerTurn, TurnStatus,
};
use crate::jobs::changes::Watch;
use crate::jobs::job::Steer;
use crate::jobs::{Decision, Failure, Kind};

/// An interrupt takes 20 ms. A Codex that ignores one for this long is stuck.
const INTERRUPT_WAIT: Duration = Duration::from_secs(8);
/// Some fatal errors are never followed by the end of their turn.
const VERDICT_WAIT: Duration = Duration::from_secs(3);

/// Together, far longer than a command takes to start or to die.
const END_COMMANDS_INTERVAL: Duration = Duration::from_millis(150);
const END_COMMANDS_ROUNDS: u32 = 12;

pub(super) enum Opening {
    Turn(StartTurn),
    Review(StartReview),
}

/// A question from Codex that has been put to a person.
struct Pending {
    approval: Approval,
    request_id: Value,
    question: Question,
    expires: Instant,
}

impl Conversation<'_> {
    pub(super) async fn run_turn(&mut self, opening: Opening) -> Result<(), Failure> {
        let instance = self.thread.instance.clone();
        let server = &instance.server;
        let started = match opening {
            Opening::Turn(turn) => self.start(server, turn).await?,
            Opening::Review(review) => server.request(&review).await?,
        };
        self.transcript.begin_turn(started.turn.id);
        let mut pending = Vec::new();
        let outcome = self.follow(server, &mut pending).await;
        for unanswered in pending {
            self.settle(server, unanswered, Decision::Decline("the turn ended first"));
        }
        // Sub-agents outlive their parent's turn.
        for thread_id in &self.transcript.sub_agents {
            interrupt(server, thread_id).await;
        }
        self.thread.sub_agents.extend(self.transcript.sub_agents.iter().cloned());
        if self.job.check_not_stopped().is_err() {
            self.end_commands(server).await;
        }
        self.thread.tokens = self.transcript.lifetime_tokens;
        outcome
    }

    /// Leaves out the overrides that change nothing: each costs Codex a few milliseconds.
    async fn start(&mut self, server: &AppServer, mut turn: StartTurn) -> Result<StartedTurn, Failure> {
        let thread = &mut *self.thread;
        turn.model.take_if(|model| *model == thread.model);
        turn.effort.take_if(|effort| turn.model.is_none() && thread.effort.as_ref() == Some(effort));
        let started = server.request(&turn).await?;
        if let Some(model) = turn.model {
            thread.model = model;
        }
        thread.effort = turn.effort.or(thread.effort.take());
        Ok(started)
    }

    /// An interrupt ends no command, and Codex overlooks one that is just starting, so this is asked more than once.
    async fn end_commands(&mut self, server: &AppServer) {
        for round in 0..END_COMMANDS_ROUNDS {
            for thread_id in self.thread.sub_agents.iter().chain([&self.thread.id]) {
                let _ = server.request(&EndCommands { thread_id: thread_id.clone() }).await;
            }
            if !server.is_running() || (round > 0 && self.transcript.running_commands.is_empty()) {
                return;
            }
            let next_round = Instant::now() + END_COMMANDS_INTERVAL;
            while let Ok(Some(event)) = timeout_at(next_round, self.events.next()).await {
                if let News::Asked(id, question) = self.transcript.apply(event) {
                    server.answer(&id, &question.refusal());
                }
            }
        }
    }

    async fn follow(&mut self, server: &AppServer, pending: &mut Vec<Pending>) -> Result<(), Failure> {
        let (mut is_running, mut is_stopping) = (false, false);
        let mut giving_up: Option<(Instant, Failure)> = None;
        loop {
            let deadline =
                giving_up.iter().map(|(time, _)| *time).chain(pending.first().map(|oldest| oldest.expires)).min();
            tokio::select! {
                event = self.events.next() => {
                    let Some(event) = event else {
                        return self.job.check_not_stopped().and(Err(server.exited().await.into()));
                    };
                    match self.transcript.apply(event) {
                        News::Nothing => {}
                        News::Started if is_stopping => interrupt(server, &self.thread.id).await,
                        News::Started => is_running = true,
                        News::Activity(activity) => self.job.set_activity(&activity),
                        News::Said(text) => self.job.update(|report| report.content += &text),
                        News::Asked(id, question) => pending.extend(self.ask(server, id, *question)),
                        News::Withdrawn(id) => self.settle_first(server, pending, |asked| asked.request_id == id, Decision::Decline("Codex withdrew it")),
                        News::Rerouted(rerouted) => self.note_rerouting(rerouted),
                        News::Warning(warning) => self.job.warn(warning),
                        News::Fatal(failure) => drop(giving_up.get_or_insert((Instant::now() + VERDICT_WAIT, failure))),
                        News::Ended(TurnStatus::Completed, _) => return Ok(()),
                        News::Ended(_, failure) => return self.job.check_not_stopped().and(Err(failure)),
                    }
                }
                Some((id, decision)) = self.inbox.decisions.recv() => self.pass_on(server, pending, &id, decision).await,
                Some(steer) = self.inbox.steering.recv(), if is_running => self.steer(server, steer).await,
                reason = self.job.stopped(), if !is_stopping => {
                    (is_stopping, giving_up) = (true, Some((Instant::now() + INTERRUPT_WAIT, reason)));
                    interrupt(server, &self.thread.id).await;
                }
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    if let Some((_, failure)) = giving_up.take_if(|(time, _)| *time <= Instant::now()) {
                        if is_stopping {
                            server.close().await;
                        }
                        return Err(failure);
                    }
                    self.settle_first(server, pending, |_| true, Decision::Decline("nobody answered in time"));
                }
            }
        }
    }

    fn note_rerouting(&self, Rerouted { from_model, to_model, reason }: Rerouted) {
        self.job.warn(format!("The provider had {to_model} answer instead of {from_model} ({reason})."));
        self.job.update(|report| report.model = Some(to_model));
    }

    /// `None` if it was declined on the spot.
    fn ask(&mut self, server: &AppServer, request_id: Value, question: Question) -> Option<Pending> {
        let (approval, unaskable) = Approval::describe(&question, &self.transcript.patches, &self.engine.redactor());
        let asked =
            Pending { approval, request_id, question, expires: Instant::now() + self.engine.limits.approval_timeout };
        if let Some(reason) = unaskable.or((!self.request.can_ask).then_some("this client cannot ask its user")) {
            self.settle(server, asked, Decision::Decline(reason));
            return None;
        }
        self.job.set_activity(&format!("Waiting for approval: {}", asked.approval.summary));
        self.job.change_approvals(|approvals| approvals.push(asked.approval.clone()));
        Some(asked)
    }

    /// What a person allows can write, even in a read-only thread.
    async fn pass_on(&mut self, server: &AppServer, pending: &mut Vec<Pending>, id: &str, decision: Decision) {
        let Some(at) = pending.iter().position(|asked| asked.approval.id == id) else { return };
        let asked = pending.remove(at);
        if matches!(decision, Decision::Accept(_)) && asked.question.grants_access() && self.watch.is_none() {
            self.watch = Some(Watch::begin(self.engine, self.job, self.thread).await);
        }
        // Looking at the files takes a while, and a job that was stopped meanwhile must start nothing.
        let is_stopped = self.job.check_not_stopped().is_err();
        self.settle(server, asked, if is_stopped { Decision::Decline("the job was stopped first") } else { decision });
    }

    fn settle_first(
        &self,
        server: &AppServer,
        pending: &mut Vec<Pending>,
        matches: impl Fn(&Pending) -> bool,
        decision: Decision,
    ) {
        if let Some(at) = pending.iter().position(matches) {
            self.settle(server, pending.remove(at), decision);
        }
    }

    fn settle(&self, server: &AppServer, asked: Pending, decision: Decision) {
        let Pending { approval, request_id, question, .. } = asked;
        self.job.change_approvals(|approvals| approvals.retain(|other| other.id != approval.id));
        match decision {
            Decision::Accept(form) => {
                server.answer(&request_id, &question.consent(form));
                self.job.update(|report| report.details.approvals_granted += 1);
                self.job.set_activity(&format!("Approved: {}", approval.summary));
            }
            Decision::Decline(reason) => {
                server.answer(&request_id, &question.refusal());
                self.job.update(|report| report.declined.push(format!("{} ({reason})", approval.summary)));
                self.job.set_activity(&format!("Declined: {}", approval.summary));
            }
        }
    }

    async fn steer(&self, server: &AppServer, Steer { prompt, outcome }: Steer) {
        let (thread_id, expected_turn_id) = (self.thread.id.clone(), self.transcript.turn_id.clone());
        let steered =
            server.request(&SteerTurn { thread_id, expected_turn_id, input: vec![Input::Text { text: prompt }] }).await;
        let refused = |error| Failure::new(Kind::Conflict, format!("The message was not added to the turn. {error}"));
        if let Err(Err(unheard)) = outcome.send(steered.map(drop).map_err(refused)) {
            self.job.warn(unheard.message);
        }
    }
}

/// Does not wait long: on an idle thread, or a stuck Codex, no answer may come.
async fn interrupt(server: &AppServer, thread_id: &str) {
    let request = InterruptTurn { thread_id: thread_id.to_owned(), turn_id: String::new() };
    let _ = tokio::time::timeout(VERDICT_WAIT, server.request(&request)).await;
}
