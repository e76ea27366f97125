//! Token figures and the fate of schemas, against the requests that real Codex sends.

use codex_link::text::count_tokens;
use serde_json::{Value, json};
use testkit::{Step, World};

use super::{Report, check, codex_turn, configure, entry, namespaces, side_by_side};

const INSTRUCTIONS: &str =
    "Reads and changes tickets in the team's tracker.\nSearch before you create one, and quote its id.";

fn tracker() -> Value {
    let address = json!({"type": "object", "properties": {"city": {"type": "string", "description": "城市的名称"}}});
    let tools = (0..12).map(|index| {
        json!({
            "name": format!("ticket-step.{index}"),
            "description": format!("Moves a ticket to step {index}.\nFails if it is \"closed\"."),
            "inputSchema": {
                "type": "object",
                "properties": {
                    "id": {"type": "integer", "minimum": 1, "description": "The ticket's number"},
                    "labels": {"type": "array", "items": {"enum": ["bug", "task"]}, "default": []},
                    "due-date": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}], "title": "Due"},
                    "site": {"$ref": "#/$defs/Address"},
                },
                "required": ["id"],
                "$defs": {"Address": address, "Unused": address},
            },
            "outputSchema": {"type": "object", "properties": {"done": {"type": "boolean"}}},
        })
    });
    json!({"instructions": INSTRUCTIONS, "tools": tools.collect::<Vec<_>>()})
}

/// The tokens of a request, less the ids that differ from run to run.
fn request_tokens(body: &Value) -> usize {
    let ids = regex::Regex::new(r"[0-9a-f]{8}-[0-9a-f-]{27}|arg0\w+").unwrap();
    count_tokens(&ids.replace_all(&json!([body["tools"], body["input"]]).to_string(), ""))
}

/// Measures `server` in each mode, and complains about any figure that is more than 5% off.
pub(super) fn compare_with_codex(server: &(dyn Fn(&World) -> String + Sync), modes: &[(&str, &str, &str)]) {
    side_by_side(modes.to_vec(), |(model, extra, mode)| {
        let world = World::new();
        let turn = || {
            codex_turn(&world).args(["--model", model]).output().unwrap();
            world.model.take_requests()
        };
        configure(&world, "");
        let without = request_tokens(&turn()[0].body);
        configure(&world, &format!("{}{extra}", server(&world)));
        let search = json!({"type": "tool_search_call", "call_id": "c", "execution": "client", "arguments": {"query": "subject", "limit": 50}});
        let script = "text(JSON.stringify(ALL_TOOLS.filter(tool => tool.name.startsWith('mcp__'))))";
        match (mode, extra) {
            ("code", "") => world.model.on("go", [Step::freeform("exec", script)]),
            ("search", _) => world.model.on("go", [Step::Items(vec![search])]),
            _ => {}
        }
        let requests = turn();
        let looked_up = requests.get(1).map_or(0, |request| match mode {
            "code" => count_tokens(request.last_output().lines().last().unwrap()),
            _ => {
                let mut items = request.body["input"].as_array().unwrap().iter();
                count_tokens(&items.find(|item| item["type"] == "tool_search_output").unwrap()["tools"].to_string())
            }
        });
        let actual = [request_tokens(&requests[0].body) - without, looked_up];

        let report = Report::of(check(&world).args(["--model", model]));
        let (tokens, number) = (&report.server("subject")["tokens"], |value: &Value| value.as_u64().unwrap() as usize);
        let ours = [number(&tokens["perRequest"]) + number(&report.json["sharedTokens"]), number(&tokens["onLookup"])];
        // A line of a dozen tokens may merge one with its neighbour.
        let is_close = ours.iter().zip(actual).all(|(ours, actual)| ours.abs_diff(actual) <= (actual / 20).max(1));
        let agrees = tokens["mode"] == mode && (is_close || !testkit::codex().is_pinned());
        (!agrees).then(|| format!("{model} {extra}: Codex sent {actual:?}, check says {ours:?} in {tokens}"))
    });
}

#[test]
fn figures_are_within_five_percent_in_each_mode() {
    let not_deferred = "omit_tools_from = [\"deferred\"]";
    let modes = [
        ("gpt-5.6-sol", "", "code"),
        ("gpt-5.6-sol", not_deferred, "code"),
        ("gpt-5.5", "", "search"),
        ("scripted", "", "inline"),
    ];
    compare_with_codex(&|world| entry(world, "subject", &tracker()), &modes);
}

#[test]
fn a_type_that_is_too_long_for_code_mode_is_priced_as_codex_sends_it() {
    let mut script = tracker();
    script["tools"][0]["outputSchema"]["properties"]["done"]["description"] = json!("word ".repeat(3300));
    script["tools"][1]["outputSchema"]["properties"]["done"]["description"] = json!("word ".repeat(3100));
    compare_with_codex(&|world| entry(world, "subject", &script), &[("gpt-5.6-sol", "", "code")]);
}

#[test]
fn the_tools_that_codex_drops_renames_or_strips_are_named() {
    let tool = |name: &str, property: Value| json!({"name": name, "inputSchema": {"type": "object", "properties": {"p": property}}});
    let mut for_apps = tool("widget", json!({"type": "string"}));
    for_apps["_meta"] = json!({"ui": {"visibility": ["app"]}});
    let order = json!({"type": "object", "properties": {"id": {"type": "string"}}});
    let either = json!({"type": "object", "properties": {}, "oneOf": [order]});
    let tools = [
        tool("tuple", json!({"type": "array", "items": [{"type": "string"}]})),
        tool("flagged", json!({"type": "string", "required": true})),
        tool("numbered", json!({"type": "string", "description": 3})),
        tool("listed", json!({"type": "object", "properties": []})),
        for_apps,
        tool("files.read", json!({"oneOf": [{"type": "string"}, {"type": "number"}]})),
        tool("long", json!({"type": "string", "description": "word ".repeat(1000)})),
        tool("vague", json!({"description": "Anything"})),
        json!({"name": "x_either", "inputSchema": either}),
        json!({"name": "x_order", "inputSchema": {"properties": {"order": {"$ref": "#/$defs/Order"}}, "$defs": {"Order": order}}}),
    ];
    let world = World::new();
    configure(&world, &entry(&world, "s", &json!({"tools": tools})));
    let report = Report::of(&mut check(&world));

    assert_eq!(report.tools("s"), ["files.read", "long", "vague", "x_either", "x_order"]);
    let is_accepted = |finding: &&Value| finding["tool"].as_str().is_some_and(|tool| tool.starts_with("x_"));
    assert!(report.findings().iter().filter(is_accepted).all(|finding| finding["rule"] == "design/no-description"));
    for path in ["p.items", "p.required", "p.description", "p.properties", "_meta.ui.visibility"] {
        report.expect("schema/dropped", path);
    }
    report.expect("schema/renamed", "files_read");
    report.expect("schema/descriptions-stripped", "tool_input_schema_max_bytes = 6000");
    report.expect("schema/untyped-parameter", "inputSchema.properties.p");
    if testkit::codex().is_pinned() {
        codex_turn(&world).output().unwrap();
        let sent = namespaces(&world)[0]["tools"].as_array().unwrap().clone();
        assert_eq!((&sent[3]["parameters"], &sent[4]["parameters"]["$defs"]["Order"]), (&either, &order));
        let sent: Vec<_> = sent[..3]
            .iter()
            .map(|tool| json!([tool["name"], tool["parameters"]["properties"]["p"]["description"]]))
            .collect();
        assert_eq!(json!(sent), json!([["files_read", null], ["long", null], ["vague", null]]));
    }
}

#[test]
fn a_fault_in_a_saved_list_has_one_finding_that_says_what_codex_does() {
    let world = World::new();
    let tool = |p| json!({"name": "add", "description": "Adds a note.", "inputSchema": {"properties": {"p": p}}});
    let (sound, bare) = (tool(json!({"minimum": 1})), json!({"name": "count", "description": "Counts notes."}));
    for (server, tools, rule, words, status) in [
        ("s", json!([sound, bare]), "schema/dropped", "drops the whole server: `inputSchema`", "failed"),
        ("s", json!([sound, sound]), "design/duplicate-name", "keeps only the first", "warning"),
        ("s", json!([tool(json!({"description": "Any"}))]), "schema/untyped-parameter", "properties.p", "ok"),
        ("s", json!([tool(json!({"type": "text"}))]), "design/untyped-parameter", "`p`", "ok"),
        (&"s".repeat(124), json!([sound]), "schema/renamed", "the server's name is too long", "warning"),
    ] {
        world.write("project/saved.json", json!({"server": server, "tools": tools}).to_string());
        let report = Report::of(check(&world).args(["--no-cost", "--catalog", "saved.json"]));
        report.expect(rule, words);
        assert!(report.findings().iter().all(|found| found["rule"] == rule), "{:#}", report.json);
        assert_eq!((&report.server(server)["status"], report.status == 1), (&json!(status), status == "failed"));
    }
}

#[test]
fn the_setting_that_is_advised_saves_what_was_promised() {
    let (world, mut script) = (World::new(), tracker());
    script["instructions"] = json!(format!("# Tracker\n{}", INSTRUCTIONS.repeat(8)));
    let server = entry(&world, "s", &script);
    let price = |extra: &str| {
        configure(&world, &format!("{server}{extra}"));
        Report::of(check(&world).args(["--model", "gpt-5.6-sol"]))
    };
    let look_up = |report: &Report| report.server("s")["tokens"]["onLookup"].as_u64().unwrap();
    let before = price("");
    before.expect("cost/repeated-instructions", "each of 12 tools");
    before.expect("cost/first-line", "# Tracker");
    let advice = before.findings().iter().find(|finding| finding["rule"] == "cost/heavy").unwrap();
    let (promise, setting) = advice["hint"].as_str().unwrap().split_once(":\n").unwrap();
    assert!(promise.ends_with(&format!("saves {}", look_up(&before) - look_up(&price(setting)))), "{promise}");
    price("omit_tools_from = [\"deferred\"]").expect("cost/not-deferred", "every request");
}
