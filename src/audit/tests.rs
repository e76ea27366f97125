//! The writer and the reader together, on real files.

use std::fs;
use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::*;
use crate::disk::StateFolder;
use crate::text::Redactor;

fn state() -> (tempfile::TempDir, StateFolder) {
    let folder = tempfile::tempdir().unwrap();
    let state = StateFolder::at(folder.path().to_owned());
    (folder, state)
}

fn call(tool: &str) -> Record {
    Record::begin("s", tool, &Value::Null)
}

fn new_tools(reader: &mut Reader) -> Vec<String> {
    let mut tools = Vec::new();
    let _ = reader.read(|entry| {
        tools.push(entry.record.tool);
        ControlFlow::<()>::Continue(())
    });
    tools
}

fn paths(state: &StateFolder) -> Vec<PathBuf> {
    let folder = state.path().join(FOLDER);
    files::segments(&folder).unwrap().into_iter().map(|segment| segment.path(&folder)).collect()
}

#[test]
fn format_1_opens_whole() {
    let line = include_str!("../../tests/fixtures/formats/audit-1.jsonl").trim();
    assert_eq!(serde_json::to_string(&serde_json::from_str::<Record>(line).unwrap()).unwrap(), line);
}

#[test]
fn a_torn_line_costs_only_itself() {
    let (_folder, state) = state();
    let (writer, mut reader) = (Writer::open(&state).unwrap(), Reader::new(&state, None));
    writer.append(&call("before")).unwrap();
    let mut file = fs::OpenOptions::new().append(true).open(paths(&state).pop().unwrap()).unwrap();
    file.write_all(br#"{"v":1,"time"#).unwrap();
    assert_eq!(new_tools(&mut reader), ["before"]);
    writer.append(&call("after")).unwrap();
    assert_eq!((new_tools(&mut reader), reader.damaged), (vec!["after".to_owned()], 1));
}

#[test]
fn writers_side_by_side_lose_nothing() {
    let (_folder, state) = state();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            let writer = Writer::open(&state).unwrap();
            scope.spawn(move || (0..200).for_each(|_| writer.append(&call("t")).unwrap()));
        }
    });
    let mut reader = Reader::new(&state, None);
    assert_eq!((new_tools(&mut reader).len(), reader.damaged), (1600, 0));
}

#[test]
fn a_full_file_is_left_and_an_expired_one_removed() {
    let (_folder, state) = state();
    let writer = Writer::open(&state).unwrap();
    let full = paths(&state).remove(0);
    fs::File::options().write(true).open(&full).unwrap().set_len(files::MAX_FILE_BYTES).unwrap();
    let [expired, foreign] = ["2001-01-01.000.jsonl", "notes.txt"].map(|name| full.with_file_name(name));
    [&expired, &foreign].into_iter().for_each(|path| fs::write(path, "").unwrap());
    ["last", "first"].into_iter().for_each(|tool| writer.append(&call(tool)).unwrap());
    assert_eq!((paths(&state).len(), expired.exists(), foreign.exists()), (2, false, true));
    assert!(fs::read_to_string(&paths(&state)[1]).unwrap().contains("first"));
}

#[test]
fn a_trail_that_was_deleted_starts_again() {
    let (_folder, state) = state();
    let writer = Writer::open(&state).unwrap();
    fs::remove_dir_all(state.path().join(FOLDER)).unwrap();
    writer.append(&call("t")).unwrap();
    assert_eq!(new_tools(&mut Reader::new(&state, None)), ["t"]);
}

#[test]
fn input_is_masked_before_it_is_shortened() {
    let (mut record, redactor) = (call("t"), Redactor::new(["dummy-secret"]));
    record
        .set_input(json!({"body": format!("{}dummy-secret{}", "a".repeat(250), "b".repeat(9000)), "id": 7}), &redactor);
    assert_eq!(record.input, Some(json!({"body": format!("{}[REDAC…", "a".repeat(250)), "id": 7})));
    record.set_input(json!({"ids": vec![1; 9000]}), &redactor);
    assert!(record.input.unwrap().as_str().unwrap().len() <= MAX_INPUT_BYTES + '…'.len_utf8());
}

#[test]
fn a_call_is_attributed_from_its_meta() {
    let meta = json!({"traceparent": format!("00-{}-00f067aa0ba902b7-01", "a".repeat(32)), "threadId": "t1",
        "x-codex-turn-metadata": {"turn_id": "u1"}, "phase": "plan"});
    let record = Record::begin("s", "t", &meta);
    let found = [record.trace_id, record.thread_id, record.turn_id, record.phase].map(Option::unwrap);
    assert_eq!(found, [&"a".repeat(32), "t1", "u1", "plan"]);
}

#[test]
fn an_argument_that_is_called_a_password_is_never_stored() {
    let mut record = call("create_user");
    let user = |password: &str| json!({"users": [{"newPassword": password, "key": "OPS-12", "secret": true}]});
    record.set_input(user("correct horse"), &Redactor::new([""; 0]));
    assert_eq!(record.input, Some(user("[REDACTED]")));
}
