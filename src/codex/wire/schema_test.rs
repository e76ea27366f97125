//! Holds our hand-written types against the schema that Codex generates.
//!
//! Codex ignores a misspelt parameter and serde a misspelt optional field, so nothing else would notice one.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::{Event, Question, request_schemas};

/// Every path through a schema that ends in a property name or a constant: `.turn.status=failed`.
fn paths(schema: &Value, root: &Value, path: &str, within: Option<&BTreeSet<String>>, found: &mut BTreeSet<String>) {
    if let Some(pointer) = schema["$ref"].as_str() {
        paths(root.pointer(&pointer[1..]).unwrap(), root, path, within, found);
    }
    let branches = ["oneOf", "anyOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
    for branch in branches.chain(schema.get("items")) {
        paths(branch, root, path, within, found);
    }
    for constant in schema["enum"].as_array().into_iter().flatten().chain(schema.get("const")) {
        found.insert(format!("{path}={constant}"));
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        // Codex's schema is recursive, so it is followed only as far as ours goes.
        if within.is_none_or(|ours| ours.contains(&path)) {
            paths(property, root, &path, within, found);
            found.insert(path);
        }
    }
}

fn unknown_to_codex(label: &str, ours: &schemars::Schema, theirs: &Value, their_root: &Value) -> Vec<String> {
    let (mut our_paths, mut their_paths) = (BTreeSet::new(), BTreeSet::new());
    paths(ours.as_value(), ours.as_value(), label, None, &mut our_paths);
    paths(theirs, their_root, label, Some(&our_paths), &mut their_paths);
    our_paths.difference(&their_paths).cloned().collect()
}

fn params_of<'a>(messages: &'a Value, method: &str) -> &'a Value {
    let mut all = messages["oneOf"].as_array().unwrap().iter();
    let message = all.find(|message| message["properties"]["method"]["enum"][0] == method);
    &message.unwrap_or_else(|| panic!("Codex has no `{method}`"))["properties"]["params"]
}

#[test]
fn every_name_that_we_use_is_in_codexs_schema() {
    let world = testkit::World::new();
    let folder = world.path("schema");
    world.run_codex(&["app-server", "generate-json-schema", "--experimental", "--out", folder.to_str().unwrap()]);
    let read = |file: &Path| serde_json::from_slice::<Value>(&std::fs::read(folder.join(file)).unwrap()).unwrap();
    let mut unknown = Vec::new();

    let requests = read("ClientRequest.json".as_ref());
    for (method, params, response) in request_schemas() {
        let their_params = params_of(&requests, method);
        unknown.extend(unknown_to_codex(method, &params, their_params, &requests));
        let name =
            their_params["$ref"].as_str().unwrap().rsplit('/').next().unwrap().replace("Params", "Response.json");
        let their_response = read(&Path::new(if method == "initialize" { "v1" } else { "v2" }).join(name));
        unknown.extend(unknown_to_codex(&format!("{method}->"), &response, &their_response, &their_response));
    }
    for (file, ours) in [("ServerNotification.json", Event::schemas()), ("ServerRequest.json", Question::schemas())] {
        let messages = read(file.as_ref());
        for (method, params) in ours {
            unknown.extend(unknown_to_codex(method, &params, params_of(&messages, method), &messages));
        }
    }

    // Optional fields that later versions added.
    let newer = ["serverName", "toolsError"];
    unknown.retain(|path| testkit::codex().is_pinned() || !newer.iter().any(|name| path.ends_with(name)));
    assert_eq!(unknown, [""; 0]);
}
