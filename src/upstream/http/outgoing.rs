//! What the transport must know of a frame, and the headers in which the new protocol generation repeats parts of it.
//!
//! Parts stay raw text. A `Value` refuses some valid JSON, and a request that was not recognised would never be answered.

use std::borrow::Cow;
use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use tokio_util::bytes::Bytes;

use crate::rpc::Id;
use crate::rpc::json::{self, Object, count_values};
use crate::upstream::{MAX_VALUES, REVISION_KEY};

const MIRROR_KEY: &str = "x-mcp-header";

pub(super) struct Outgoing {
    pub frame: Bytes,
    /// Empty for a response.
    pub method: String,
    pub request_id: Option<Id>,
    /// The request that a `notifications/cancelled` names.
    pub cancels: Option<Id>,
    /// Only a new-style request names its own revision.
    pub revision: Option<HeaderValue>,
    /// The tool, prompt, resource or task that such a request is about.
    subject: Option<String>,
}

impl Outgoing {
    /// `frame` is valid JSON: we wrote it, or the guard has read it.
    pub(super) fn read(frame: Bytes) -> Self {
        let message = members(str::from_utf8(&frame).ok());
        let (method, params) = (message.text("method"), members(message.get("params")));
        let request_id = message.get("id").filter(|_| method.is_some()).and_then(Id::parse);
        let method = method.unwrap_or_default().into_owned();
        let subject = match method.split_once('/') {
            Some(("tools" | "prompts", _)) => params.text("name"),
            Some(("resources", _)) => params.text("uri"),
            Some(("tasks", _)) => params.text("taskId"),
            _ => None,
        };
        let cancels = params.get("requestId").filter(|_| method == "notifications/cancelled").and_then(Id::parse);
        let revision = members(params.get("_meta")).text(REVISION_KEY).and_then(|text| text.parse().ok());
        Self { subject: subject.map(Cow::into_owned), frame, method, request_id, cancels, revision }
    }
}

/// None, of anything but an object.
fn members(json: Option<&str>) -> Object<'_> {
    json.and_then(Object::parse).unwrap_or_default()
}

/// For each tool whose schema marks arguments with `x-mcp-header`: the path to each, and its header.
#[derive(Default)]
pub(super) struct Mirrors(HashMap<String, Vec<(Vec<String>, HeaderName)>>);

impl Mirrors {
    /// From an answer to `tools/list`. A mark that cannot be a header's name is passed over.
    pub(super) fn learn(&mut self, answer: &[u8]) {
        let is_news = !self.0.is_empty() || memchr::memmem::find(answer, MIRROR_KEY.as_bytes()).is_some();
        if !is_news || count_values(answer) > MAX_VALUES {
            return;
        }
        let answer: Value = serde_json::from_slice(answer).unwrap_or_default();
        for tool in answer["result"]["tools"].as_array().into_iter().flatten() {
            let (mut found, mut pending) = (Vec::new(), vec![(Vec::new(), &tool["inputSchema"])]);
            while let Some((path, schema)) = pending.pop() {
                for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                    pending.push(([path.as_slice(), std::slice::from_ref(name)].concat(), property));
                }
                let header = schema[MIRROR_KEY].as_str().and_then(|name| format!("mcp-param-{name}").try_into().ok());
                found.extend(header.map(|header| (path, header)));
            }
            self.0.insert(tool["name"].as_str().unwrap_or_default().to_owned(), found);
        }
        self.0.retain(|_, marked| !marked.is_empty());
    }

    pub(super) fn headers(&self, request: &Outgoing) -> HeaderMap {
        let mut texts = vec![(HeaderName::from_static("mcp-method"), request.method.clone())];
        texts.extend(request.subject.clone().map(|subject| (HeaderName::from_static("mcp-name"), subject)));
        let tool = request.subject.as_ref().filter(|_| request.method == "tools/call");
        if let Some(marked) = tool.and_then(|tool| self.0.get(tool)) {
            let params = members(str::from_utf8(&request.frame).ok()).get("params");
            let arguments = members(params).get("arguments");
            for (path, header) in marked {
                let value = path.iter().fold(arguments, |object, name| members(object).get(name));
                texts.extend(value.and_then(plain_text).map(|text| (header.clone(), text)));
            }
        }
        texts.into_iter().filter_map(|(name, text)| Some((name, encode(text).try_into().ok()?))).collect()
    }
}

/// Of a string, a number or a boolean.
fn plain_text(value: &str) -> Option<String> {
    match value.bytes().next()? {
        b'"' => Some(json::decode(value).into_owned()),
        b'[' | b'{' => None,
        _ => Some(value.to_owned()),
    }
}

/// Text that a header cannot carry as it is goes in Base64, as the specification prescribes.
fn encode(text: String) -> String {
    let plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text;
    if plain && !text.starts_with("=?base64?") { text } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_call_repeats_its_method_its_name_and_its_marked_arguments() {
        let mut mirrors = Mirrors::default();
        let page = json!({"properties": {"size": {MIRROR_KEY: "Size"}}});
        let schema =
            json!({"properties": {"region": {MIRROR_KEY: "Region"}, "sql": {MIRROR_KEY: "a b"}, "page": page}});
        mirrors.learn(json!({"result": {"tools": [{"name": "query", "inputSchema": schema}]}}).to_string().as_bytes());
        let arguments = json!({"region": "a\r\nb", "sql": "x", "page": {"size": 7}});
        let params = json!({"name": "query", "arguments": arguments, "_meta": {REVISION_KEY: "2026-07-28"}});
        let call = Outgoing::read(json!({"id": 1, "method": "tools/call", "params": params}).to_string().into());

        assert_eq!(
            format!("{:?}", mirrors.headers(&call)),
            r#"{"mcp-method": "tools/call", "mcp-name": "query", "mcp-param-size": "7", "mcp-param-region": "=?base64?YQ0KYg==?="}"#
        );
    }

    #[test]
    fn a_request_is_known_for_one_whatever_its_arguments_hold() {
        let frame = r#"{"id":"\u0061","method":"tools/call","params":{"arguments":{"half":"\ud800","huge":1e999}}}"#;
        assert_eq!(Outgoing::read(frame.into()).request_id.unwrap().as_json(), r#""a""#);
    }
}
