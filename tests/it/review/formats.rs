//! What an earlier release stored must still be understood: the lock, and the fingerprints in `[[accept]]`.

use serde_json::json;
use testkit::World;

use super::{ATTACK, rules, tool};

#[test]
fn a_lock_of_format_1_opens_whole() {
    let world = World::new();
    world.write("project/codex-link.lock", include_str!("../../fixtures/formats/lock-1.json"));
    let save = |secret: &str| {
        let tools = [
            tool("count", "Counts the notes."),
            tool("sync", &format!("Syncs with https://ann:{secret}@notes.example.")),
        ];
        let saved = json!({"serverInfo": {"name": "notes", "version": "1.0"}, "instructions": "Notes in Markdown.", "tools": tools});
        world.write("project/notes.json", saved.to_string());
    };
    save("swordfish-4711");
    assert_eq!(rules(&world, &["--catalog", "notes.json"]), [""; 0]);
    save("swordfish-4712");
    assert_eq!(rules(&world, &["--catalog", "notes.json"]), ["drift/changed"]);
}

#[test]
fn a_stored_fingerprint_still_accepts_its_tool() {
    let world = World::new();
    world.write("project/notes.json", json!([tool("add", ATTACK)]).to_string());
    assert_eq!(rules(&world, &["--catalog", "notes.json"]), ["poison/secrets"]);
    let accept = "[[accept]]\nserver = 'notes'\ntool = 'add'\nrule = 'poison/secrets'\n\
                  fingerprint = '50b85f5bb101f6d8743b055533effa5494fc0cf0bd7681fbc0d764ce21a59f60'\n";
    world.write("project/codex-link.toml", accept);
    assert_eq!(rules(&world, &["--policy", "codex-link.toml", "--catalog", "notes.json"]), [""; 0]);
}
