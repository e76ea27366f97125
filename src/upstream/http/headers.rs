//! The headers in which the new protocol generation repeats parts of a request's body.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use tokio_util::bytes::Bytes;

/// A frame on its way out, and what the transport needs to know of it.
#[derive(Clone)]
pub(super) struct Outgoing {
    pub frame: Bytes,
    /// Empty for a response.
    pub method: String,
    pub request_id: Option<Value>,
    params: Value,
}

impl Outgoing {
    pub(super) fn read(frame: Bytes) -> Self {
        let mut message: serde_json::Map<_, _> = serde_json::from_slice(&frame).unwrap_or_default();
        let method = message.get("method").and_then(Value::as_str).unwrap_or_default().to_owned();
        let request_id = message.remove("id").filter(|_| !method.is_empty());
        Self { frame, method, request_id, params: message.remove("params").unwrap_or_default() }
    }

    pub(super) fn cancelled_request(&self) -> Option<&Value> {
        self.params.get("requestId").filter(|_| self.method == "notifications/cancelled")
    }

    /// Only a new-style request names its own revision.
    pub(super) fn revision(&self) -> Option<&str> {
        self.params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str()
    }

    pub(super) fn mirrored_headers(&self, mirrors: &Mirrors) -> Vec<(String, String)> {
        let name = match self.method.split_once('/') {
            Some(("tools" | "prompts", _)) => self.params["name"].as_str(),
            Some(("resources", _)) => self.params["uri"].as_str(),
            Some(("tasks", _)) => self.params["taskId"].as_str(),
            _ => None,
        };
        let mut headers = vec![("mcp-method".to_owned(), encode(&self.method))];
        headers.extend(name.map(|name| ("mcp-name".to_owned(), encode(name))));
        let mirrored = name.filter(|_| self.method == "tools/call").and_then(|tool| mirrors.0.get(tool));
        for (path, header) in mirrored.into_iter().flatten() {
            let text = match path.iter().fold(&self.params["arguments"], |value, key| &value[key]) {
                Value::String(text) => encode(text),
                plain @ (Value::Bool(_) | Value::Number(_)) => plain.to_string(),
                Value::Null | Value::Array(_) | Value::Object(_) => continue,
            };
            headers.push((format!("mcp-param-{header}"), text));
        }
        headers
    }
}

/// For each tool, the arguments that its schema marks with `x-mcp-header`: the path to each, and its header.
#[derive(Default)]
pub(super) struct Mirrors(HashMap<String, Vec<(Vec<String>, String)>>);

impl Mirrors {
    pub(super) fn learn(&mut self, tool_list: &Value) {
        for tool in tool_list["tools"].as_array().into_iter().flatten() {
            let (mut found, mut pending) = (Vec::new(), vec![(Vec::new(), &tool["inputSchema"])]);
            while let Some((path, schema)) = pending.pop() {
                for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                    pending.push(([path.as_slice(), std::slice::from_ref(name)].concat(), property));
                }
                found.extend(schema["x-mcp-header"].as_str().map(|header| (path, header.to_owned())));
            }
            self.0.insert(tool["name"].as_str().unwrap_or_default().to_owned(), found);
        }
    }
}

/// Text that a header cannot carry as it is goes in Base64, as the specification prescribes.
fn encode(text: &str) -> String {
    let plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text;
    if plain && !text.starts_with("=?base64?") {
        return text.to_owned();
    }
    format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_call_repeats_its_method_its_name_and_its_marked_arguments() {
        let mut mirrors = Mirrors::default();
        let schema = json!({"properties": {"region": {"x-mcp-header": "Region"}, "sql": {}}});
        mirrors.learn(&json!({"tools": [{"name": "query", "inputSchema": schema}]}));
        let params = json!({"name": "query", "arguments": {"region": "a\r\nb", "sql": "x"}});
        let call = Outgoing::read(json!({"id": 1, "method": "tools/call", "params": params}).to_string().into());

        let headers: Vec<_> =
            call.mirrored_headers(&mirrors).iter().map(|(name, text)| format!("{name}: {text}")).collect();
        assert_eq!(headers, ["mcp-method: tools/call", "mcp-name: query", "mcp-param-Region: =?base64?YQ0KYg==?="]);
    }
}
