//! Background jobs, and the tasks extension as another view of them.

use serde_json::{Value, json};
use testkit::{Client, ModelRequest, NEW_REVISION, Reply, Step, World, wait_for, wait_until};

use super::{ask, command, held, reply, serve, wait};

/// A running job that has said `so far`.
fn stalled_job(world: &World, client: &mut Client) -> Reply {
    world.model.on("stall", [Step::Stall("so far".into())]);
    let job = client.call("codex", json!({"prompt": "stall", "background": true})).ok();
    assert_eq!(job["status"], "running");
    glance(client, &job)
}

fn glance(client: &mut Client, job: &Reply) -> Reply {
    let look = || {
        Some(client.call("wait", json!({"jobId": job["jobId"], "timeout": 20})).ok())
            .filter(|seen| seen.text() == "so far")
    };
    wait_for("the partial answer", look)
}

#[test]
fn a_job_is_watched_cancelled_and_continued() {
    let world = World::new();
    let mut client = serve(&world, &[]);
    let job = stalled_job(&world, &mut client);
    assert!(job["activity"] == "Writing" && job.all_text().contains(job["jobId"].as_str().unwrap()));

    let abandoned_wait = client.begin_call("wait", json!({"jobId": job["jobId"]}));
    client.cancel(abandoned_wait);
    assert_eq!(glance(&mut client, &job)["status"], "running");

    let cancelled = client.call("cancel", json!({"jobId": job["jobId"]}));
    assert_eq!((&cancelled["status"], cancelled.text()), (&json!("interrupted"), "so far"));
    assert_eq!(wait(&mut client, &job)["status"], "interrupted");
    client.call("steer", json!({"jobId": job["jobId"], "prompt": "x"})).fails_with("already ended");
    reply(&mut client, &job, "corrected").ok();
    client.call("wait", json!({"jobId": "nope"})).fails_with("no job `nope`");
}

#[test]
fn steering_reaches_the_running_turn_from_any_server() {
    let world = World::new();
    let (mut owner, mut other) = (serve(&world, &[]), serve(&world, &[]));
    let (step, gate) = held(Step::run("true"));
    let has_heard_both = |request: &ModelRequest| request.contains("also tests") && request.contains("also docs");
    let until_heard =
        Step::with(move |request| if has_heard_both(request) { Step::say("heard") } else { Step::run("sleep 0.2") });
    world.model.on("", [step].into_iter().chain(std::iter::repeat_n(until_heard, 200)));
    let job = owner.call("codex", json!({"prompt": "begin", "background": true})).ok();
    gate.wait();
    owner.call("steer", json!({"jobId": job["jobId"], "prompt": "also tests"})).ok();
    other.call("steer", json!({"jobId": job["jobId"], "prompt": "also docs"})).ok();
    gate.wait();
    assert_eq!(wait(&mut other, &job).ok().text(), "heard");
}

#[test]
fn a_blocking_call_becomes_a_job_before_the_client_gives_up() {
    let world = World::new();
    let (step, gate) = held(Step::say("at last"));
    world.model.on("slow", [step]);
    let mut client = serve(&world, &["--detach-after", "0.3"]);
    let job = ask(&mut client, "slow").ok();
    assert!(job["status"] == "running" && job.text().contains("`wait`"));
    gate.wait();
    gate.wait();
    assert_eq!(
        wait_for("the end", || Some(wait(&mut client, &job)).filter(|seen| seen["status"] != "running")).text(),
        "at last"
    );
}

#[test]
fn other_servers_see_cancel_and_outlive_a_job() {
    let world = World::new();
    let (mut owner, mut other) = (serve(&world, &[]), serve(&world, &[]));
    let finished = ask(&mut owner, "hi").ok();
    let cancelled = stalled_job(&world, &mut owner);
    assert_eq!(other.call("cancel", json!({"jobId": cancelled["jobId"]}))["status"], "interrupted");

    let orphan = stalled_job(&world, &mut owner);
    assert_eq!(glance(&mut other, &orphan)["status"], "running");
    let waiting = other.begin_call("wait", json!({"jobId": orphan["jobId"]}));
    owner.process().signal("KILL");
    let seen = other.finish_call(waiting).fails_with("server stopped");
    assert_eq!((&seen["status"], seen.text()), (&json!("interrupted"), "so far"));
    assert_eq!(other.call("listSessions", json!({"limit": 1}))["sessions"][0]["jobStatus"], "interrupted");
    assert_eq!(wait(&mut other, &finished).0["structuredContent"], finished.0["structuredContent"]);
    reply(&mut other, &orphan, "go on").ok();
}

fn task_client(world: &World) -> Client {
    let capabilities = json!({"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}});
    Client::connect_as(&mut command(world, &[]), NEW_REVISION, capabilities)
}

fn task_in(client: &mut Client, task: &Value, status: &str) -> Value {
    wait_for(status, || {
        Some(client.request("tasks/get", json!({"taskId": task["taskId"]}))).filter(|seen| seen["status"] == status)
    })
}

#[test]
fn a_task_asks_for_input_and_completes() {
    let world = World::new();
    let (step, gate) = held(super::approvals::write_with_approval(&world));
    world.model.on("slow", [step, Step::say("done")]);
    let mut client = task_client(&world);
    let task = client.call("codex", json!({"prompt": "slow"})).0;
    assert_eq!((&task["resultType"], &task["status"]), (&json!("task"), &json!("working")));
    gate.wait();
    gate.wait();

    let asked = task_in(&mut client, &task, "input_required");
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    client.request("tasks/update", json!({"taskId": task["taskId"], "inputResponses": {key: {"action": "accept"}}}));
    assert_eq!(task_in(&mut client, &task, "completed")["result"]["content"][0]["text"], "done");
    assert!(world.path("project/approved").exists());
    assert_eq!(client.call("wait", json!({"jobId": task["taskId"]})).ok().text(), "done");
}

#[test]
fn a_task_is_cancelled() {
    let world = World::new();
    world.model.on("stall", [Step::Stall("x".into())]);
    let mut client = task_client(&world);
    let task = client.call("codex", json!({"prompt": "stall", "background": true})).0;
    wait_until("the turn", || !world.model.requests().is_empty());
    client.request("tasks/cancel", json!({"taskId": task["taskId"]}));
    task_in(&mut client, &task, "cancelled");
    let unknown = client.begin("tasks/get", json!({"taskId": "nope"}));
    assert_eq!(client.response(unknown)["error"]["code"], -32602);
}

#[test]
fn an_older_revision_gets_no_task_whatever_it_declares() {
    let (world, capabilities) = (World::new(), json!({"extensions": {"io.modelcontextprotocol/tasks": {}}}));
    let mut client = Client::connect_as(&mut command(&world, &[]), testkit::OLD_REVISION, capabilities);
    assert!(client.call("codex", json!({"prompt": "hi", "background": true})).ok()["jobId"].is_string());
}
