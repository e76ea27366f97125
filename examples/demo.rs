//! `cargo run --example demo`: an MCP conversation through `codex-link serve` and real Codex, on a scripted model.
#![expect(clippy::print_stdout, reason = "a demonstration")]

use serde_json::{Value, json};
use testkit::{Client, Reply, Step, World};

fn main() {
    println!("Building codex-link, and installing Codex under target/ the first time…");
    let (binary, codex) = (testkit::built("--bin", "codex-link"), testkit::codex());
    println!("codex-link and Codex {} are real. The model is scripted, so no account is needed.", codex.version);

    let world = World::new();
    world.write("project/greet.sh", "echo 'Helo, world'\n");
    world.commit();
    world.model.on("What is MCP", [Step::say("A protocol that lets an AI application use tools that run elsewhere.")]);
    let report_output = Step::with(|request| {
        Step::say(format!("It prints: {}", request.last_output().lines().last().unwrap_or_default()))
    });
    world.model.on("Run greet.sh", [Step::run("sh greet.sh"), report_output]);
    world.model.on("Fix the typo", [Step::run("echo \"echo 'Hello, world'\" > greet.sh"), Step::say("Fixed.")]);

    let mut client = Client::connect(world.command(binary).arg("serve"));
    let thread_id = call(&mut client, "codex", json!({"prompt": "What is MCP?"}))["threadId"].clone();
    call(&mut client, "codex-reply", json!({"prompt": "Run greet.sh.", "threadId": thread_id}));
    call(
        &mut client,
        "codex-reply",
        json!({"prompt": "Fix the typo.", "threadId": thread_id, "sandbox": "workspace-write"}),
    );
}

fn call(client: &mut Client, tool: &str, arguments: Value) -> Reply {
    println!("\n→ {tool} {arguments}");
    let id = client.begin_call(tool, arguments);
    let reply = client.finish_call(id).ok();
    for progress in client.unread.drain(..) {
        println!("  … {}", progress["params"]["message"].as_str().unwrap_or_default());
    }
    println!("← {}", reply.all_text().trim_end().replace('\n', "\n  "));
    reply
}
