//! Lines come back however the stream is chunked, and an envelope or a salvaged id says what `serde_json` says.

use codex_link::rpc::json::unambiguous;
use codex_link::rpc::{Envelope, Frame, read_lines, salvage_id};
use futures::{FutureExt, TryStreamExt};
use serde_json::Value;
use tokio::io::AsyncReadExt;

pub const SEEDS: &[&str] = &[
    "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\r\n\n{\"id\":\"a\\\"\",\"result\":{\"id\":[2]}}",
    r#"{"error":{"code":-1,"message":"no","data":null},"id":-7}"#,
    r#"[info] ready {"params":{"id":1,"s":"\"id\":2,"}, "id" : 30 }"#,
    r#"[1,"ping",{},null,null]"#,
];

pub fn check(input: &[u8]) {
    lines(input);
    input.split(|byte| *byte == b'\n').for_each(envelope);
}

fn lines(input: &[u8]) {
    let [limit, cut] = [input.first(), input.last()].map(|byte| usize::from(*byte.unwrap_or(&0)));
    let (early, late) = input.split_at(cut % (input.len() + 1));
    let (middle, late) = late.split_at(late.len() / 2);
    let frames = read_lines(early.chain(middle).chain(late), limit).try_collect::<Vec<_>>();
    let expected = input.split_inclusive(|byte| *byte == b'\n').map(|line| match line.trim_suffix(b"\n") {
        line if line.len() <= limit => Frame::Line(line.to_vec().into()),
        line => Frame::TooLong { head: line[..limit].to_vec().into() },
    });
    assert_eq!(frames.now_or_never().unwrap().unwrap(), Vec::from_iter(expected));
}

fn envelope(line: &[u8]) {
    let (parsed, salvaged) = (Envelope::parse(line), salvage_id(line));
    let Some(value) = str::from_utf8(line).ok().and_then(unambiguous) else { return };
    if let Ok(envelope) = parsed {
        assert!(value.is_object());
        assert_eq!(envelope.method.as_deref(), value["method"].as_str());
        for (name, raw) in [("id", envelope.id), ("params", envelope.params), ("result", envelope.result)] {
            assert_eq!(raw.map_or(Value::Null, |raw| serde_json::from_str(raw.get()).unwrap()), value[name]);
        }
    }
    if !value.is_object() {
        return;
    }
    // A message that is cut off gives its own id or none, never another.
    for id in salvaged.iter().chain(&salvage_id(&line[..line.len() / 2])) {
        assert_eq!(*id, value["id"]);
    }
    if value["id"].is_string() || value["id"].is_i64() {
        assert_eq!(salvage_id(value.to_string().as_bytes()).as_ref(), Some(&value["id"]));
    }
}
