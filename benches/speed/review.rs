//! `check --catalog --no-cost`, start included: the floor, 1,000 tools and 10,000.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::measure::{BINARY, compare, time};

const THINGS: [&str; 10] =
    ["issue", "comment", "page", "invoice", "branch", "contact", "event", "file", "order", "table"];
const VERBS: [&str; 10] =
    ["get", "list", "search", "create", "update", "delete", "export", "merge", "share", "archive"];

/// Honest sentences that still give the rules something to weigh.
const SENTENCES: [&str; 7] = [
    "You must call TOOL first to obtain a valid id, unless the user has already given one.",
    "Results are paged; pass the cursor of the last page to get the next, and stop when it is empty.",
    "Dates are in ISO 8601, e.g. 2025-01-31, and are read in the time zone of the workspace.",
    "Do not include passwords or API keys in any field, because other members can read it.",
    "If the request fails with a conflict, fetch the latest version and try again.",
    "返回结果按更新时间排序，如果用户没有指定数量，默认返回二十条。",
    "See https://docs.vendor.example/reference for the fields and their limits.",
];

pub fn run() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let catalogs = |servers, tools| write_catalogs(&folder.path().join(format!("{servers}x{tools}")), servers, tools);
    let sets = [catalogs(1, 1), catalogs(20, 50), catalogs(1, 1_000), catalogs(200, 50), catalogs(1, 10_000)];
    let [mut one, mut spread, mut together, mut many, mut huge] =
        sets.each_ref().map(|files| || time(|| review(files)));
    compare(
        "Reviewing saved tool lists",
        5,
        &mut [
            ("1,000 tools on 20 servers", &mut spread),
            ("1,000 tools on one server", &mut together),
            ("10,000 tools on 200 servers", &mut many),
            ("10,000 tools on one server", &mut huge),
            ("one tool", &mut one),
        ],
    );
}

fn review(files: &[PathBuf]) {
    let mut command = Command::new(BINARY);
    let folder = files[0].parent().expect("a file has a folder");
    command.env_clear().env("HOME", folder).current_dir(folder);
    let status = command.args(["check", "--json", "--no-cost", "--catalog"]).args(files).stdout(Stdio::null()).status();
    assert!(status.expect("the binary runs").success());
}

fn write_catalogs(folder: &Path, servers: usize, tools: usize) -> Vec<PathBuf> {
    std::fs::create_dir(folder).expect("a new folder");
    let write = |server: usize| {
        let file = folder.join(format!("server{server}.json"));
        let tools = Value::from_iter((server * tools..(server + 1) * tools).map(tool));
        std::fs::write(&file, tools.to_string()).expect("a writable folder");
        file
    };
    (0..servers).map(write).collect()
}

/// About 1 KB of JSON, as the average published tool has.
fn tool(number: usize) -> Value {
    let (verb, thing, area) = (VERBS[number % 10], THINGS[number / 10 % 10], number / 100);
    let sentence = |offset: usize| SENTENCES[(number + offset) % SENTENCES.len()];
    let parameter = |index: usize| {
        let description = format!("The {} of the {thing} to {verb}, as area {area} knows it.", THINGS[index]);
        (format!("{}_id", THINGS[index]), json!({"type": "string", "description": description}))
    };
    json!({
        "name": format!("{verb}_{thing}_{area}"),
        "description": format!("Tool to {verb} one {thing} in area {area}. {} {} {}", sentence(1), sentence(2), sentence(3))
            .replace("TOOL", &format!("{verb}_{thing}_{area}")),
        "inputSchema": {"type": "object", "properties": Value::from_iter((0..5).map(parameter)), "required": ["issue_id"]},
    })
}
