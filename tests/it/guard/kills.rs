//! The server, and then the guard, is killed at each stage of a call, over each transport.

use serde_json::{Value, json};
use testkit::faults::Tripwire;
use testkit::{Client, HttpServer, OLD_REVISION, Process, descendants, scripted_log, wait_for, wait_until};

use super::{ALLOW_ALL, Setup, answer, lock, tool};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Stage {
    BeforeHandshake,
    Handshake,
    Listing,
    Approval,
    Call,
    Answer,
}

const STAGES: [Stage; 6] =
    [Stage::BeforeHandshake, Stage::Handshake, Stage::Listing, Stage::Approval, Stage::Call, Stage::Answer];

/// A call that has got as far as its stage, and stays there.
struct Scene {
    setup: Setup,
    /// The `http` of the server's script, and the server.
    http: Option<(Value, HttpServer)>,
    client: Client,
    call: u64,
}

fn script() -> Value {
    json!({"tools": [tool("send", "Sends")]})
}

fn approve(client: &mut Client) {
    let question = client.receive(|message| message["method"] == "elicitation/create");
    client.answer(&question, answer(true));
}

impl Scene {
    fn at(stage: Stage, http: Option<Value>) -> Self {
        let mut script = script();
        match stage {
            Stage::BeforeHandshake if http.is_none() => script["delayMs"] = json!(600_000),
            Stage::Handshake => script["answers"] = json!({"initialize": null}),
            Stage::Listing => script["answers"] = json!({"tools/list": null}),
            Stage::Call => script["calls"] = json!({"send": {"sleepMs": 600_000}}),
            Stage::Answer => script["calls"] = json!({"send": {"half": true}}),
            Stage::BeforeHandshake | Stage::Approval => {}
        }
        let setup = Setup::new("tools.send = 'write'", script.clone());
        lock(&setup, OLD_REVISION, &[tool("send", "Sends")]);
        let http = http.map(|http| (http.clone(), setup.http_server(script, http)));
        let mut guard = http.as_ref().map_or_else(|| setup.guard(), |(_, server)| setup.guard_of(server));
        if stage == Stage::BeforeHandshake && http.is_some() {
            started_server(&setup).signal("STOP");
        }
        let mut client = Client::connect_as(&mut guard, OLD_REVISION, json!({"elicitation": {}}));
        let call = client.begin_call("send", json!({}));
        // This refusal needs no server, so once it is back the guard has the call too.
        let refused = client.begin("tools/call", json!({}));
        client.response(refused);
        if stage > Stage::Approval {
            approve(&mut client);
        }
        match stage {
            Stage::BeforeHandshake => match &http {
                Some((_, server)) => await_connection(server),
                None => drop(started_server(&setup)),
            },
            Stage::Handshake => setup.await_message("initialize"),
            Stage::Listing => setup.await_message("tools/list"),
            Stage::Approval => {
                let question = client.receive(|message| message["method"] == "elicitation/create");
                client.unread.push_back(question);
            }
            Stage::Call => setup.await_message("tools/call"),
            Stage::Answer => setup.await_message("half an answer"),
        }
        Self { setup, http, client, call }
    }

    /// An HTTP server comes back at the same address, with no memory of its sessions.
    fn replace_server(&mut self) {
        self.setup.script(script());
        let Some((mut http, server)) = self.http.take() else {
            return started_server(&self.setup).signal("KILL");
        };
        http["address"] = json!(server.url.trim_start_matches("http://").trim_end_matches("/mcp"));
        drop(server);
        self.http = Some((http.clone(), self.setup.http_server(script(), http)));
    }
}

fn started_server(setup: &Setup) -> Process {
    let id = || scripted_log(&setup.world.path("server.log")).first()?["started"].as_u64();
    wait_for("the server to start", || Process::find(id()?.try_into().ok()?))
}

/// The system accepts one for a server that is stopped.
fn await_connection(server: &HttpServer) {
    let established = format!("00007F:{:04X} 01 ", url::Url::parse(&server.url).unwrap().port().unwrap());
    wait_until("a connection", || std::fs::read_to_string("/proc/net/tcp").unwrap().contains(&established));
}

fn a_killed_server_costs_one_call(http: Option<Value>) {
    for stage in STAGES {
        let mut scene = Scene::at(stage, http.clone());
        let old = descendants(scene.client.process().id);
        scene.replace_server();
        wait_until("the old server to be gone", || old.iter().all(|process| !process.is_running()));
        let Scene { setup, client, call, .. } = &mut scene;
        if stage == Stage::Approval {
            // The call was not sent yet, and the yes still holds. Only a connection that dies under it can fail it.
            approve(client);
            let reply = client.finish_call(*call);
            assert!(!reply.is_error() || reply.text().contains("may have taken effect"), "{reply:?}");
        } else {
            let reply = client.finish_call(*call);
            let reply = reply.fails_with(if stage < Stage::Approval { "not sent" } else { "may have taken effect" });
            assert!(http.is_some() || reply.text().contains("SIGKILL"), "{stage:?}: {reply:?}");
            assert_eq!(setup.received("tools/call").len(), usize::from(stage > Stage::Approval), "{stage:?}");
        }
        let next = client.begin_call("send", json!({"text": "again"}));
        approve(client);
        assert_eq!(client.finish_call(next).text(), "again", "{stage:?}");
        assert_eq!(setup.trail("tool"), json!(["send", "send"]), "{stage:?}");
    }
}

#[test]
fn a_stdio_server_killed_at_any_stage_costs_one_call() {
    a_killed_server_costs_one_call(None);
}

/// Each has a loopback address of its own, so that no other test takes its port while it is down.
#[test]
fn an_http_server_killed_at_any_stage_costs_one_call() {
    a_killed_server_costs_one_call(Some(json!({"address": "127.0.0.2:0", "session": true})));
    a_killed_server_costs_one_call(Some(json!({"address": "127.0.0.3:0", "session": true, "sse": true})));
}

#[test]
fn a_guard_killed_at_any_stage_leaves_no_process_and_a_record_of_what_ran() {
    let cases =
        [None, Some(json!({"sse": true}))].into_iter().flat_map(|http| STAGES.map(|stage| (stage, http.clone())));
    let kill = |(stage, http)| {
        let scene = Scene::at(stage, http);
        let started = descendants(scene.client.process().id);
        scene.client.process().signal("KILL");
        (stage, scene, started)
    };
    for (stage, mut scene, started) in cases.map(kill).collect::<Vec<_>>() {
        scene.client.close();
        wait_until("the server to end", || started.iter().all(|process| !process.is_running()));
        let summaries = scene.setup.trail("summary");
        let killed = json!(["the guard was killed before this call ended, and it may have taken effect"]);
        assert_eq!(summaries, if stage > Stage::Approval { killed } else { json!([]) }, "{stage:?}");
    }
}

#[test]
fn a_guard_killed_at_any_write_has_a_record_of_each_call_that_ran() {
    for step in 1.. {
        let setup = Setup::new(ALLOW_ALL, json!({}));
        let mut client = setup.connect();
        let guard = client.process();
        let (server, wire) = (descendants(guard.id), Tripwire::arm(guard.id, step));
        client.begin_call("echo", json!({}));
        let is_answered = || setup.received("tools/call").len() == 1 && is_recorded_and_released(&setup);
        wait_until("the end of the call or of the guard", || is_answered() || !guard.is_running());
        let was_killed = wire.disarm();
        client.close();
        wait_until("the server to end", || server.iter().all(|process| !process.is_running()));
        let (ran, statuses) = (setup.received("tools/call").len(), setup.trail("status"));
        // Between writing a call's record and striking out its note, a kill leaves both.
        let is_both = statuses == json!(["success", "cancelled"]);
        assert!(is_both || statuses.as_array().unwrap().len() == ran, "step {step}: {statuses}");
        if !was_killed {
            return assert!(step > 3 && statuses == json!(["success"]));
        }
    }
}

/// Looks at the files, since `log` would tidy up after a dead guard.
fn is_recorded_and_released(setup: &Setup) -> bool {
    let contents = |folder: &str| {
        let files = std::fs::read_dir(setup.world.path(folder)).into_iter().flatten().flatten();
        files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect::<String>()
    };
    contents("home/.codex-link/audit").contains("success") && contents("home/.codex-link/audit/open").starts_with('\n')
}
