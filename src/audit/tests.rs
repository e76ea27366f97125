//! The writer and the reader together, on real files.

use std::fs;
use std::io::Write;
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

fn append(writer: &mut Writer, tool: &str) {
    writer.append_line(&call(tool).to_line().unwrap()).unwrap();
}

fn new_tools(reader: &mut Reader) -> Vec<String> {
    let mut tools = Vec::new();
    let visit = |entry: Entry| {
        tools.push(entry.record.tool);
        Ok(())
    };
    reader.read(visit).unwrap();
    tools
}

fn input(record: &Record) -> Value {
    json!(record.input)
}

fn paths(state: &StateFolder) -> Vec<PathBuf> {
    let folder = state.path().join(StateFolder::AUDIT);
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
    let (mut writer, mut reader) = (Writer::open(&state).unwrap(), Reader::new(&state, Filter::default()));
    append(&mut writer, "before");
    let mut file = fs::OpenOptions::new().append(true).open(paths(&state).pop().unwrap()).unwrap();
    file.write_all(br#"{"v":1,"time"#).unwrap();
    assert_eq!(new_tools(&mut reader), ["before"]);
    append(&mut writer, "after");
    assert_eq!((new_tools(&mut reader), reader.damaged), (vec!["after".to_owned()], 1));
}

#[test]
fn writers_side_by_side_lose_nothing() {
    let (_folder, state) = state();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            let mut writer = Writer::open(&state).unwrap();
            scope.spawn(move || (0..200).for_each(|_| append(&mut writer, "t")));
        }
    });
    let mut reader = Reader::new(&state, Filter::default());
    assert_eq!((new_tools(&mut reader).len(), reader.damaged), (1600, 0));
}

#[test]
fn a_full_file_is_left_and_an_expired_one_removed() {
    let (_folder, state) = state();
    let mut writer = Writer::open(&state).unwrap();
    let full = paths(&state).remove(0);
    fs::File::options().write(true).open(&full).unwrap().set_len(files::MAX_FILE_BYTES).unwrap();
    let [expired, foreign] = ["2001-01-01.000.jsonl", "notes.txt"].map(|name| full.with_file_name(name));
    [&expired, &foreign].into_iter().for_each(|path| fs::write(path, "").unwrap());
    ["last", "first"].into_iter().for_each(|tool| append(&mut writer, tool));
    assert_eq!((paths(&state).len(), expired.exists(), foreign.exists()), (2, false, true));
    assert!(fs::read_to_string(&paths(&state)[1]).unwrap().contains("first"));
}

#[test]
fn a_trail_that_was_deleted_starts_again() {
    let (_folder, state) = state();
    let mut writer = Writer::open(&state).unwrap();
    fs::remove_dir_all(state.path().join(StateFolder::AUDIT)).unwrap();
    append(&mut writer, "t");
    assert_eq!(new_tools(&mut Reader::new(&state, Filter::default())), ["t"]);
}

#[test]
fn input_is_masked_before_it_is_shortened() {
    let (mut record, redactor) = (call("t"), Redactor::new(["dummy-secret"]));
    record
        .set_input(json!({"body": format!("{}dummy-secret{}", "a".repeat(250), "b".repeat(9000)), "id": 7}), &redactor);
    assert_eq!(input(&record), json!({"body": format!("{}[REDAC…", "a".repeat(250)), "id": 7}));
    record.set_input(json!({"ids": vec![1; 9000]}), &redactor);
    assert!(input(&record).as_str().unwrap().len() <= MAX_INPUT_BYTES + '…'.len_utf8());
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
    let user = |password: &str| {
        let encoded = json!({"name": "n", "pass": password}).to_string();
        json!({"users": [{"newPassword": password, "X-Api-Key": password, "key": "OPS-12", "issue_key": "OPS-12", "secret": true}],
            "token": password, "user[password]": password, "page_token": "p2", "params": encoded})
    };
    record.set_input(user("correct horse"), &Redactor::shapes_only());
    assert_eq!(input(&record), user("[REDACTED]"));
    record.set_input(json!({"password": ["a"], "secret": {"value": "b"}}), &Redactor::shapes_only());
    assert_eq!(input(&record), json!({"password": "[REDACTED]", "secret": "[REDACTED]"}));
}

#[test]
fn a_trail_that_was_deleted_gets_the_records_of_every_writer_again() {
    let (_folder, state) = state();
    let mut writers = [(); 2].map(|()| Writer::open(&state).unwrap());
    fs::remove_dir_all(state.path().join(StateFolder::AUDIT)).unwrap();
    writers.iter_mut().for_each(|writer| append(writer, "t"));
    assert_eq!(new_tools(&mut Reader::new(&state, Filter::default())), ["t", "t"]);
}

#[test]
fn the_last_records_are_found_across_windows_and_files() {
    let (_folder, state) = state();
    let (folder, names) =
        (state.subfolder(StateFolder::AUDIT).unwrap(), (0..1500).map(|n| n.to_string()).collect::<Vec<_>>());
    for (day, names) in names.chunks(750).enumerate() {
        let long = |name: &String| Record { summary: Some("x".repeat(900)), ..call(name) }.to_line().unwrap();
        let lines: Vec<_> = names.iter().map(long).collect();
        fs::write(folder.join(format!("2027-01-0{}.000.jsonl", day + 1)), lines.concat()).unwrap();
    }
    for count in [0, 1, 300, 750, 751, 1500, 2000] {
        let mut reader = Reader::new(&state, Filter::default());
        assert_eq!(reader.skip_to_last(count).unwrap(), count < 1500);
        assert_eq!((new_tools(&mut reader), reader.damaged), (names[1500 - count.min(1500)..].to_vec(), 0));
    }
}

#[test]
fn only_the_calls_that_a_dead_process_left_open_are_recovered_and_only_once() {
    let (_folder, state) = state();
    let (mut journal, mut reader) = (Journal::open(&state).unwrap(), Reader::new(&state, Filter::default()));
    for (number, tool) in [(1, "a name that is longer than the next in its slot"), (2, "left open"), (3, "ends")] {
        journal.begin(number, &call(tool)).unwrap();
    }
    journal.end(1, &call("first")).unwrap();
    journal.begin(4, &call("open too")).unwrap();
    journal.end(3, &call("third")).unwrap();
    recover(&state);
    assert_eq!(new_tools(&mut reader), ["first", "third"]);

    drop(journal);
    // A process that another test is just starting holds a copy of the lock for a moment.
    testkit::wait_until("the recovery", || {
        recover(&state);
        fs::read_dir(state.path().join("audit/open")).unwrap().count() == 0
    });
    assert_eq!(new_tools(&mut reader), ["open too", "left open"]);
}

#[test]
fn format_1_of_the_open_calls_is_recovered() {
    let (_folder, state) = state();
    let line = include_str!("../../tests/fixtures/formats/audit-1.jsonl").trim();
    let slots = [format!("{line}\n"), format!("\n{}\n", &line[1..]), format!("{line}\nstale\n")];
    let slots = slots.map(|slot| format!("{slot:\0<32768}"));
    fs::write(state.subfolder("audit/open").unwrap().join("a"), slots.concat()).unwrap();
    recover(&state);
    assert_eq!(fs::read_to_string(&paths(&state)[0]).unwrap(), format!("{line}\n{line}\n"));
}
