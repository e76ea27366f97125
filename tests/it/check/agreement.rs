//! The differential test: each configuration goes through `check` and through real Codex.

use serde::Deserialize;
use serde_json::{Value, json};
use testkit::{HttpServer, World, scripted_server};

use super::{Report, WAIT_FOR_ALL, check, codex_turn, entry, namespaces, side_by_side};

/// See the head of the file for what the fields mean.
const CASES: &str = include_str!("../../fixtures/check/agreement.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    gets_tools: bool,
    finding: Option<(String, String)>,
    script: Option<Value>,
    http: Option<Value>,
    #[serde(default)]
    entry: String,
    #[serde(default)]
    top: String,
    #[serde(default)]
    env: std::collections::BTreeMap<String, String>,
    program: Option<(String, u32)>,
    saved_as: Option<String>,
}

#[test]
fn check_and_codex_agree_on_whether_the_model_gets_tools() {
    let cases: std::collections::BTreeMap<String, Case> = toml_edit::de::from_str(CASES).unwrap();
    assert!(cases.len() >= 40);
    side_by_side(cases.into_iter().collect(), |(name, case)| {
        let world = World::new();
        let server = case.http.clone().map(HttpServer::start);
        let origin = server.as_ref().map_or_default(|server| server.at(""));
        let fill = |text: &str| {
            let text = text.replace("@SERVER", scripted_server().to_str().unwrap());
            text.replace("@ORIGIN", &origin).replace("@HOST", origin.trim_start_matches("http://"))
        };
        prepare(&world, &case, &fill);
        let variables = || case.env.iter().map(|(name, value)| (name, fill(value)));

        let report = Report::of(check(&world).arg("--no-cost").envs(variables()));
        let works = |server: &Value| server["status"] == "ok" || server["status"] == "warning";
        let predicted = report.servers().iter().any(works) && report.json["codexStarts"] == true;
        let is_named = match &case.finding {
            Some((rule, words)) => report.has(rule, words),
            None => report.findings().iter().all(|finding| finding["severity"] == "low"),
        };
        // Only the pinned Codex is the oracle: older ones differ in their handshake and in the keys that they know.
        // With one of those, only the configurations that work are held to their expected report.
        let mut actual = case.gets_tools;
        if testkit::codex().is_pinned() {
            codex_turn(&world).envs(variables()).output().unwrap();
            actual = !namespaces(&world).is_empty();
        }
        let agrees = [predicted, actual] == [case.gets_tools; 2] && is_named;
        (!agrees && (testkit::codex().is_pinned() || case.gets_tools)).then(|| {
            format!(
                "{name}: Codex {actual}, check {predicted}, expected {}\n{:#}",
                case.gets_tools, report.json["findings"]
            )
        })
    });
}

fn prepare(world: &World, case: &Case, fill: &dyn Fn(&str) -> String) {
    let head = match &case.script {
        Some(script) => entry(world, "s", script),
        None if case.entry.starts_with('[') => String::new(),
        None if case.http.is_some() && !case.entry.contains("url") => {
            format!("[mcp_servers.s]\nurl = {}\n", json!(fill("@ORIGIN/mcp")))
        }
        None => "[mcp_servers.s]\n".to_owned(),
    };
    let text = format!("{WAIT_FOR_ALL}{}\n{}\n{head}{}\n", case.top, world.base_config(), fill(&case.entry));
    // The model is reached by another name than the server, so that a proxy can apply to the server alone.
    let text = text.replace(
        &format!("{}/", world.model.url()),
        &format!("{}/", world.model.url().replace("127.0.0.1", "localhost")),
    );
    let bytes = match case.saved_as.as_deref() {
        Some("bom-crlf") => format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        Some("utf-16") => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => text.into_bytes(),
    };
    world.write("home/.codex/config.toml", bytes);
    if let Some((text, mode)) = &case.program {
        world.program("project/bin/run", &fill(text), *mode);
    }
}
