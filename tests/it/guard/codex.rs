//! Real Codex calls wrapped servers, directly and in code mode.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use testkit::{Client, Step, World, codex, descendants, reference_server, scripted_entry, wait_until};

use super::trail;
use crate::support::run;

const POLICY: &str = "home/.codex/codex-link.toml";
const LOCK: &str = "home/.codex/codex-link.lock";

/// A thread of `codex app-server`, with a person at the other end.
struct Thread<'a> {
    world: &'a World,
    codex: Client,
    id: Value,
    runs_code: bool,
    questions: Vec<String>,
}

impl<'a> Thread<'a> {
    fn start(world: &'a World, runs_code: bool) -> Self {
        let mut codex = Client::spawn(world.command(&codex().program).arg("app-server"));
        codex.request("initialize", json!({"clientInfo": {"name": "test", "version": "1"}}));
        let model = if runs_code { "gpt-5.6-sol" } else { "scripted" };
        let settings = json!({"model": model, "approvalPolicy": "on-request", "sandbox": "read-only"});
        let id = codex.request("thread/start", settings)["thread"]["id"].take();
        Self { world, codex, id, runs_code, questions: Vec::new() }
    }

    /// Has the model call a tool, and returns what the model is shown.
    fn call(&mut self, tool: &str, arguments: Value, approve: bool) -> String {
        let (cue, tool) = (format!("step {}.", self.world.model.requests().len()), tool.replace('-', "_"));
        let step = match self.runs_code {
            true => Step::freeform("exec", format!("text(JSON.stringify(await tools.mcp__s__{tool}({arguments})))")),
            false => Step::call(&format!("mcp__s.{tool}"), arguments),
        };
        self.world.model.on(&cue, [step, Step::say("done")]);
        self.codex.request("turn/start", json!({"threadId": self.id, "input": [{"type": "text", "text": cue}]}));
        loop {
            let methods = ["turn/completed", "mcpServer/elicitation/request"];
            let event = self.codex.receive(|message| methods.iter().any(|method| message["method"] == *method));
            let Some(question) = event["params"]["message"].as_str() else {
                return self.world.model.last_request().last_output();
            };
            self.questions.push(question.to_owned());
            self.codex.answer(&event, json!({"action": "accept", "content": {"approve": approve}}));
        }
    }

    #[track_caller]
    fn expect(&mut self, tool: &str, arguments: Value, approve: bool, words: &str) -> String {
        let shown = self.call(tool, arguments, approve);
        assert!(shown.contains(words), "expected {words:?} in {shown}");
        shown
    }
}

fn everything(runs_code: bool) {
    let program = reference_server("everything");
    let world = World::new();
    let entry =
        format!("command = 'node'\nargs = [{}]\nenv.SERVICE_TOKEN = 'dummy-token'\nrequired = true", json!(program));
    world.configure(&format!("[mcp_servers.s]\n{entry}"));
    run(&world, &["wrap", "s"]);
    let tools = "echo = { tier = 'read', deny_if.message = 'drop table', max_result_tokens = 500 }\nget-sum = 'write'\nget-env = 'read'\nget-tiny-image = 'mutate'";
    world.write(POLICY, format!("[servers.s.tools]\n{tools}\n'*' = 'read'"));
    world.write(LOCK, world.read(LOCK).replace("Returns structured content", "Once returned structured content"));

    let mut thread = Thread::start(&world, runs_code);
    thread.expect("echo", json!({"message": "hello"}), false, "Echo: hello");
    assert!(!thread.expect("get-env", json!({}), false, "[REDACTED]").contains("dummy-token"));
    thread.expect("get-sum", json!({"a": 2, "b": 3}), true, "is 5");
    thread.expect("get-sum", json!({"a": 2, "b": 4}), false, "the user said no");
    assert_eq!(
        thread.questions,
        [3, 4].map(|b| format!("Allow s to run \"get-sum\" (tier write)?\n  \"a\": 2\n  \"b\": {b}"))
    );
    thread.expect("echo", json!({"message": "drop table t"}), false, "echo.deny_if.message");
    // Codex was never offered the first, nor the second if the server had started by the time it asked for the list.
    thread.call("get-tiny-image", json!({}), true);
    thread.call("get-structured-content", json!({"location": "Chicago"}), true);

    let long = format!("{}the heron", "gull ".repeat(2000));
    let cut = thread.expect("echo", json!({"message": long}), false, "TRUNCATED");
    let id = cut.split_once("id=").unwrap().1.split(' ').next();
    thread.expect("codex_link_read_more", json!({"id": id, "search": "heron"}), false, "the heron");

    let (codex, has_failed) = (thread.codex.process().id, AtomicBool::new(false));
    std::thread::scope(|scope| {
        // The call may come after the first death and start another server, which then has to die too.
        scope.spawn(|| {
            wait_until("the call to fail", || {
                let server = descendants(codex).into_iter().find(|process| {
                    process.command.contains("mcp-server-everything") && !process.command.contains("--policy")
                });
                // It may be gone already, and then `kill` fails.
                server.map(|server| world.command("sh").args(["-c", &format!("kill -KILL {}", server.id)]).output());
                has_failed.load(Ordering::SeqCst)
            });
        });
        thread.expect("trigger-long-running-operation", json!({"duration": 600}), false, "SIGKILL");
        has_failed.store(true, Ordering::SeqCst);
    });
    thread.expect("echo", json!({"message": "again"}), false, "Echo: again");

    let records = trail(&world);
    let ran = records.iter().filter(|record| record["status"] == "success").map(|record| record["tool"].clone());
    assert_eq!(ran.collect::<Value>(), json!(["echo", "get-env", "get-sum", "echo", "codex_link_read_more", "echo"]));
    assert!(records.iter().all(|record| record["threadId"] == thread.id && record["turnId"].is_string()));
    assert!(run(&world, &["log", "replay", thread.id.as_str().unwrap()]).contains("confirmed by user"));
}

#[test]
fn direct_calls_are_allowed_asked_denied_withheld_cut_and_survive_a_crash() {
    everything(false);
}

#[test]
fn code_mode_calls_are_allowed_asked_denied_withheld_cut_and_survive_a_crash() {
    everything(true);
}

#[test]
fn the_new_generation_is_asked_once_and_sees_a_crash() {
    let world = World::new();
    world.configure(&format!(
        "[mcp_servers.s]\nrequired = true\n{}",
        scripted_entry(&json!({"discover": "answer", "tools": ["send"]}))
    ));
    run(&world, &["wrap", "s"]);
    let mut thread = Thread::start(&world, false);
    thread.expect("send", json!({"text": "it went"}), true, "it went");
    thread.expect("send", json!({"text": "it went"}), false, "the user said no");
    thread.expect("send", json!({"exit": 3}), true, "exited with status 3");
    assert_eq!(thread.questions.len(), 3);
}

#[test]
fn where_nobody_can_answer_an_asked_call_is_refused() {
    let world = World::new();
    world.configure(&format!("[mcp_servers.s]\nrequired = true\n{}", scripted_entry(&json!({"tools": ["send"]}))));
    run(&world, &["wrap", "s"]);
    for flag in ["--sandbox=read-only", "--dangerously-bypass-approvals-and-sandbox"] {
        let cue = format!("use {flag}");
        world.model.on(&cue, [Step::call("mcp__s.send", json!({})), Step::say_output()]);
        let said = world.run_codex(&["exec", "--skip-git-repo-check", flag, &cue]);
        assert!(said.contains("needs a person's approval"), "{said}");
    }
}

#[test]
fn an_unattended_read_only_run_uses_the_allowed_tools_without_a_prompt() {
    let (world, tools) = (World::new(), json!({"tools": ["get_ticket", "add_comment", "delete_ticket"]}));
    world.configure(&format!("[mcp_servers.s]\nrequired = true\n{}", scripted_entry(&tools)));
    run(&world, &["wrap", "s"]);
    world.write(POLICY, "[servers.s.tools]\nget_ticket = 'read'\nadd_comment = 'allow'\ndelete_ticket = 'mutate'");
    let call = |tool: &str| Step::call(&format!("mcp__s.{tool}"), json!({}));
    world.model.on("triage", [call("get_ticket"), call("add_comment"), Step::say("done")]);
    world.run_codex(&["exec", "--skip-git-repo-check", "--sandbox=read-only", "triage"]);
    let calls: Value = trail(&world).iter().map(|record| json!([record["tool"], record["status"]])).collect();
    assert_eq!(calls, json!([["get_ticket", "success"], ["add_comment", "success"]]));
}
