//! `files` and `schema` at and past their limits, under a cap on memory and time.

use serde_json::{Value, json};
use testkit::{Step, World};

use super::serve_capped;

/// Definitions that each refer to the one before, in the way that `link` says.
fn chain(length: usize, link: impl Fn(Value) -> Value) -> Value {
    let reference = |number: usize| json!({"$ref": format!("#/$defs/{number}")});
    let mut schema = reference(length);
    schema["$defs"] = (1..=length).map(|number| (number.to_string(), link(reference(number - 1)))).collect();
    schema["$defs"]["0"] = json!({"type": "object"});
    schema
}

#[test]
fn files_go_along_up_to_their_limits_and_no_further() {
    let world = World::new();
    let sparse = |name: &str, bytes: u64| {
        let file = std::fs::File::options().write(true).open(world.write(&format!("project/{name}"), b"\x89PNG"));
        file.unwrap().set_len(bytes).unwrap();
    };
    world.write("project/full.txt", "x".repeat(1_000_000));
    sparse("full.png", 5_000_000);
    for (name, bytes) in [("over.txt", 1_000_001), ("over.png", 5_000_001), ("huge.txt", 1 << 40)] {
        sparse(name, bytes);
    }
    assert!(world.command("mkfifo").arg("pipe").status().unwrap().success());
    let skipped = [
        ("./full.txt", "the input would pass Codex's size limit"),
        ("over.txt", "too large"),
        ("over.png", "too large"),
        ("huge.txt:1-2", "too large"),
        ("pipe", "not a regular file"),
    ];
    let mut files = vec!["full.txt", "full.png"];
    files.extend(skipped.map(|(file, _)| file));
    files.resize(20, "missing");

    let mut client = serve_capped(&world, &[]);
    let said = client.call("codex", json!({"prompt": "look", "files": files})).ok().all_text();
    assert!(skipped.iter().all(|(file, reason)| said.contains(&format!("{file} ({reason}"))), "{said}");
    assert!(!said.contains("skipped: full."), "{said}");
    client.call("codex", json!({"prompt": "look", "files": vec!["a"; 21]})).fails_with("limit is 20");
}

#[test]
fn a_schema_past_a_limit_is_refused_at_once() {
    let world = World::new();
    let mut client = serve_capped(&world, &[]);
    let patterns: Vec<_> = (0..1000).map(|number| json!({"pattern": format!(r"\p{{L}}{{100}}{number}")})).collect();
    for (schema, words) in [
        (json!({"description": "x".repeat(100_000)}), "over 100000 bytes"),
        (json!(format!("{}{{}}{}", r#"{"not":"#.repeat(200), "}".repeat(200))), "recursion limit"),
        (json!({"anyOf": patterns}), "too large"),
    ] {
        client.call("structured", json!({"prompt": "x", "schema": schema})).fails_with(words);
    }
}

#[test]
fn no_schema_within_the_limits_hangs_or_ends_the_server() {
    let world = World::new();
    let mut client = serve_capped(&world, &[]);
    let nested = format!("{}1{}", "[".repeat(100), "]".repeat(100));
    let twice = |keyword: &'static str| move |reference: Value| json!({keyword: [reference, reference]});
    let mut unevaluated = chain(40, twice("allOf"));
    unevaluated["unevaluatedProperties"] = false.into();
    let look_aheads = (1..2000).map(|number| format!(r"(?=\p{{L}}{{100}}x{{0,{number}}})"));
    let list = json!({"type": "array", "items": {"$ref": "#"}});
    let mut general_messages = 0;
    for (schema, answer) in [
        (json!({"$ref": "#", "type": "object"}), "1".to_owned()),
        (json!({"pattern": r"^(a+)+\1b$"}), json!("a".repeat(100)).to_string()),
        (json!({"pattern": look_aheads.collect::<String>() + "b"}), json!("a".repeat(200)).to_string()),
        (chain(2500, |reference| reference), "1".to_owned()),
        (chain(60, twice("allOf")), "1".to_owned()),
        (chain(60, twice("anyOf")), "1".to_owned()),
        (unevaluated, r#"{"a": 1}"#.to_owned()),
        (twice("anyOf")(list.clone()), nested.clone()),
        (twice("allOf")(list), nested),
    ] {
        let cue = format!("answer {}", uuid::Uuid::new_v4());
        [&cue, "Answer again"].into_iter().for_each(|cue| world.model.on(cue, [Step::say(&answer)]));
        let reply = client.call("structured", json!({"prompt": cue, "schema": schema}));
        general_messages += usize::from(reply.all_text().contains("/: the value does not fit the schema"));
        assert!(
            ["invalid_answer", "invalid_argument"].contains(&reply["error"]["kind"].as_str().unwrap()),
            "{reply:?}"
        );
    }
    assert!(general_messages > 0);
}
