//! `serve`, on real Codex with a scripted model.

mod approvals;
mod changes;
mod failures;
mod http;
mod inputs;
mod isolation;
mod jobs;
mod kills;
mod lifecycle;
mod limits;
mod protocol;
mod safety;
mod storage;
mod threads;
mod tools;

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use testkit::{Client, Process, Reply, Step, World, descendants, wait_for};

use crate::support::BINARY;

/// A bundled model that is given `apply_patch` directly.
const PATCHING_MODEL: &str = "gpt-5.5";
/// A bundled model that is given JavaScript and sub-agents, as those that users run are.
const CODE_MODE_MODEL: &str = "gpt-5.6-sol";

fn command(world: &World, options: &[&str]) -> Command {
    let mut command = world.command(BINARY);
    command.arg("serve").args(options);
    command
}

fn serve(world: &World, options: &[&str]) -> Client {
    Client::connect(&mut command(world, options))
}

fn serve_capped(world: &World, options: &[&str]) -> Client {
    Client::connect(&mut testkit::capped(&command(world, options)))
}

fn ask(client: &mut Client, prompt: &str) -> Reply {
    client.call("codex", json!({"prompt": prompt}))
}

fn reply(client: &mut Client, earlier: &Reply, prompt: &str) -> Reply {
    client.call("codex-reply", json!({"prompt": prompt, "threadId": earlier["threadId"]}))
}

fn wait(client: &mut Client, job: &Reply) -> Reply {
    client.call("wait", json!({"jobId": job["jobId"], "timeout": testkit::PATIENCE.as_millis()}))
}

/// Has Codex run `script` in a call to `tool`, and answer with its output.
fn shell(world: &World, client: &mut Client, tool: &str, mut arguments: Value, script: &str) -> Reply {
    let cue = format!("shell {}", uuid::Uuid::new_v4());
    // Codex sometimes loses the stdout of a command that fails with a denial.
    world.model.on(&cue, [Step::run(format!("({script}\n); true")), Step::say_output()]);
    arguments["prompt"] = cue.into();
    client.call(tool, arguments).ok()
}

/// A step that holds its response back: the test's first `wait` returns when it is reached, and the second releases it.
fn held(then: Step) -> (Step, Arc<Gate>) {
    let gate = Arc::new(Gate::default());
    let own = gate.clone();
    let step = Step::with(move |_| {
        own.wait();
        own.wait();
        then.clone()
    });
    (step, gate)
}

/// A barrier for two that fails the test, instead of hanging it, when the turn never reaches the model.
#[derive(Default)]
struct Gate {
    arrivals: AtomicUsize,
}

impl Gate {
    fn wait(&self) {
        let both = (self.arrivals.fetch_add(1, Ordering::SeqCst) + 1).next_multiple_of(2);
        testkit::wait_until("the other side of the gate", || self.arrivals.load(Ordering::SeqCst) >= both);
    }
}

fn patch(body: &str) -> Step {
    Step::freeform("apply_patch", format!("*** Begin Patch\n{body}\n*** End Patch\n"))
}

/// Waits for a process below the server whose command line starts or ends so.
fn process_below(server: &Process, words: &str) -> Process {
    let matches = |process: &Process| process.command.starts_with(words) || process.command.ends_with(words);
    wait_for(words, || descendants(server.id).into_iter().rfind(matches))
}

fn require_login(world: &World) {
    world.configure("model_providers.scripted.requires_openai_auth = true");
}
