//! What the scripted model does with one request.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use crate::ModelRequest;

#[derive(Clone)]
pub enum Step {
    /// A whole response with these output items.
    Items(Vec<Value>),
    /// Streams this text, then stays silent with the connection open.
    Stall(String),
    /// Starts a response and closes the connection.
    Drop,
    /// The step, with a header that says that this model answered.
    As(&'static str, Box<Step>),
    /// An HTTP error with this `error` object.
    Fail(u16, Value),
    /// Decided when the request arrives. It may block, to hold the response back.
    With(Arc<dyn Fn(&ModelRequest) -> Step + Send + Sync>),
}

impl Step {
    pub fn say(text: impl Into<String>) -> Self {
        Self::Items(vec![message(&text.into())])
    }

    pub fn run(command: impl Into<String>) -> Self {
        Self::call("exec_command", json!({"cmd": command.into(), "login": false}))
    }

    /// Calls a tool; `mcp__server.tool` names one in a namespace.
    pub fn call(name: &str, arguments: Value) -> Self {
        let mut call = json!({"type": "function_call", "call_id": fresh_id("call"), "name": name, "arguments": arguments.to_string()});
        if let Some((namespace, name)) = name.split_once('.') {
            (call["namespace"], call["name"]) = (namespace.into(), name.into());
        }
        Self::Items(vec![call])
    }

    /// Calls a tool that takes plain text: `apply_patch`, or `exec` in code mode.
    pub fn freeform(name: &str, input: impl Into<String>) -> Self {
        let call =
            json!({"type": "custom_tool_call", "call_id": fresh_id("call"), "name": name, "input": input.into()});
        Self::Items(vec![call])
    }

    /// Answers with the output of the tool that was just called.
    pub fn say_output() -> Self {
        Self::with(|request| Self::say(request.last_output()))
    }

    pub fn with(decide: impl Fn(&ModelRequest) -> Step + Send + Sync + 'static) -> Self {
        Self::With(Arc::new(decide))
    }
}

pub(crate) fn message(text: &str) -> Value {
    json!({"type": "message", "role": "assistant", "id": fresh_id("msg"), "content": [{"type": "output_text", "text": text}]})
}

fn fresh_id(prefix: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    format!("{prefix}_{}", NEXT.fetch_add(1, Ordering::Relaxed))
}
