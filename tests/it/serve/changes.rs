//! What a writable turn changed.

use serde_json::{Value, json};
use testkit::{Reply, Step, World};

use super::{PATCHING_MODEL, held, patch, serve, serve_capped, shell, wait};

pub(super) fn listed(result: &Reply) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    result["changes"]["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(|file| format!("{} {}", text(&file["kind"]), text(&file["path"])))
        .collect()
}

/// Everything in the user's `.git`, by name, size and content.
fn git_folder(world: &World) -> Vec<u8> {
    world.command("sh").args(["-c", "find .git -type f | sort | xargs cksum"]).output().unwrap().stdout
}

#[test]
fn what_commands_wrote_is_found_and_earlier_edits_are_not_counted() {
    let world = World::new();
    for file in ["kept", "dirty", "dirty-again", "gone", "touched", "folder/inner", "staged"] {
        world.write(&format!("project/{file}"), "first\n");
    }
    world.write("project/.gitignore", "ignored*\n");
    world.commit();
    for file in ["dirty", "dirty-again", "untracked", "staged"] {
        world.write(&format!("project/{file}"), "first\nthe user's\n");
    }
    world.git(&["add", "staged"]);
    world.write("project/data.bin", vec![0; 5 << 20]);
    let before = git_folder(&world);

    let script = "echo codex >> dirty-again; rm -r gone folder; ln -s kept folder; touch touched ignored; echo é > 'new é'; head -c 5000000 /dev/zero > big";
    let result = shell(&world, &mut serve(&world, &[]), "codex", json!({"sandbox": "workspace-write"}), script);
    assert_eq!(
        listed(&result),
        ["added big", "modified dirty-again", "added folder", "deleted folder/inner", "deleted gone", "added new é"]
    );
    let diff = result["changes"]["diff"].as_str().unwrap();
    assert!(diff.contains("+codex") && !diff.contains("+the user's") && result.all_text().contains(diff), "{diff}");
    assert!(git_folder(&world) == before && result["warnings"].is_null());
}

#[test]
fn changes_inside_other_repositories_count_and_those_beside_the_directory_do_not() {
    let world = World::new();
    world.write("library/l.txt", "l\n");
    for arguments in [&["init", "--quiet"][..], &["add", "."], &["commit", "--quiet", "--message", "first"]] {
        world.git(&[&["-C", "../library"], arguments].concat());
    }
    world.write("project/app/.gitignore", ".env\n");
    world.write("project/app/.env", "OLD\n");
    world.commit();
    world.git(&["-c", "protocol.file.allow=always", "submodule", "--quiet", "add", "../library", "app/lib"]);
    world.commit();
    let mut client = serve(&world, &[]);
    assert!(client.call("review", json!({"mode": "uncommitted"})).text().starts_with("Nothing"));

    let beside = world.path("project/beside");
    let work = Step::with(move |_| {
        std::fs::write(&beside, "someone else's").unwrap();
        Step::run("echo more >> lib/l.txt; git init -q new; echo x > new/main.py; echo > .gitignore")
    });
    world.model.on("work", [work]);
    let result = client.call("codex", json!({"prompt": "work", "cwd": "app", "sandbox": "workspace-write"})).ok();
    assert_eq!(listed(&result), ["modified app/.gitignore", "modified app/lib/l.txt", "added app/new/main.py"]);
    assert!(result["changes"]["diff"].as_str().unwrap().contains("+++ b/app/lib/l.txt"));

    world.git(&["checkout", "--quiet", "."]);
    world.git(&["clean", "-qffd"]);
    assert_eq!(client.call("review", json!({"mode": "uncommitted"})).ok().text(), "ok");
}

#[test]
fn a_read_only_turn_has_no_changes_and_a_huge_one_is_bounded() {
    let world = World::new();
    world.commit();
    let mut client = serve(&world, &[]);
    assert!(super::ask(&mut client, "hi").ok()["changes"].is_null());
    let script = "for n in $(seq 1500); do seq 100 > file-$n; done";
    let huge = shell(&world, &mut client, "codex", json!({"sandbox": "workspace-write"}), script);
    assert!(
        huge["changes"]["truncated"] == true
            && huge.0["structuredContent"].to_string().len() <= 40_000
            && huge.all_text().len() <= 40_000
    );
}

/// A writable turn under the caps, in a repository where `before` has left untracked files.
fn capped_turn(before: &str, script: &str) -> Reply {
    let world = World::new();
    world.commit();
    assert!(world.command("sh").args(["-ec", before]).status().unwrap().success());
    shell(&world, &mut serve_capped(&world, &[]), "codex", json!({"sandbox": "workspace-write"}), script)
}

#[test]
fn a_file_past_4_mib_is_named_without_a_diff() {
    let result = capped_turn("true", "seq 999999 | head -c 4194305 > over; head -c 4194304 over > within");
    assert_eq!(listed(&result), ["added over", "added within"]);
    assert!(result["changes"]["diff"].as_str().unwrap().starts_with("diff --git a/within"));
}

#[test]
fn untracked_files_past_10_000_or_128_mib_are_named_without_a_diff() {
    // `within` is the last file, and its two bytes the last, that fit.
    for filler in ["seq 9999 | xargs touch", "truncate -s 4194304 $(seq 31); truncate -s 4194302 32"] {
        let before = format!("{filler}; echo a > within; mkdir z; echo > z/over");
        let result = capped_turn(&before, "echo b | tee -a within >> z/over");
        assert_eq!(listed(&result), ["modified within", "modified z/over"]);
        let diff = result["changes"]["diff"].as_str().unwrap();
        assert!(diff.contains("+++ b/within") && !diff.contains("z/over"), "{filler}: {diff}");
    }
}

#[test]
fn the_diff_and_the_list_of_files_are_each_cut_and_marked() {
    // Large files have no diff, so only the list is cut.
    for (script, part, limit) in [("seq 5000 > long", "diff", 12_000), ("truncate -s 5M $(seq 400)", "files", 8_000)] {
        let result = capped_turn("true", script);
        let length = result["changes"][part].to_string().len();
        assert!((limit - 50..=limit + "[]".len()).contains(&length), "{part}: {length}");
        assert!(result["changes"]["truncated"] == true && result.all_text().contains("is cut"));
    }
}

#[test]
fn codexs_own_edits_are_reported_where_git_does_not_look() {
    let world = World::new();
    let mut client = serve(&world, &[]);
    let mut edit = |file: &str| {
        world.model.on(file, [patch(&format!("*** Add File: {file}\n+hello")), Step::say("done")]);
        client.call("codex", json!({"prompt": file, "model": PATCHING_MODEL, "sandbox": "workspace-write"})).ok()
    };
    let outside_git = edit("a.txt");
    assert!(listed(&outside_git) == ["added a.txt"] && outside_git.all_text().contains("not in a git repository"));
    assert!(outside_git["changes"]["diff"].as_str().unwrap().contains("+hello"));

    world.write("project/.gitignore", "*.local\n");
    world.commit();
    assert_eq!(listed(&edit("b.local")), ["added b.local"]);
}

#[test]
fn turns_that_overlap_say_that_their_changes_are_shared() {
    let world = World::new();
    world.commit();
    let (step, gate) = held(Step::say("done"));
    world.model.on("slow", [step]);
    let (mut first, mut second) = (serve(&world, &[]), serve(&world, &[]));
    let slow = first.call("codex", json!({"prompt": "slow", "sandbox": "workspace-write", "background": true})).ok();
    gate.wait();
    let quick = shell(&world, &mut second, "codex", json!({"sandbox": "workspace-write"}), "touch x");
    gate.wait();
    assert!(quick["changes"]["shared"] == true && wait(&mut first, &slow).all_text().contains("changes are shared"));
    assert!(
        shell(&world, &mut second, "codex", json!({"sandbox": "workspace-write"}), "true")["changes"]["shared"]
            .is_null()
    );
}

#[test]
fn nothing_that_a_job_wrote_makes_git_run_a_command() {
    let world = World::new();
    let trap = format!("touch {}; cat", world.path("sprung").display());
    world.write("project/file", "a\n");
    world.commit();
    for key in ["filter.trap.clean", "filter.trap.smudge", "diff.trap.textconv", "diff.external", "merge.trap.driver"] {
        world.git(&["config", key, &trap]);
    }
    for hook in ["post-checkout", "post-index-change", "reference-transaction"] {
        world.script(&format!("project/.git/hooks/{hook}"), &trap);
    }
    let script = format!(
        "echo '* filter=trap diff=trap merge=trap' > .gitattributes; echo $$ b >> file; d=n$(date +%N); git init -q $d; cp .gitattributes file $d; \
         git -C $d config core.fsmonitor '{trap}'; git -C $d config filter.trap.clean '{trap}'"
    );
    let mut client = serve(&world, &[]);
    assert!(
        listed(&shell(&world, &mut client, "codex", json!({"sandbox": "workspace-write"}), &script))
            .contains(&"modified file".into())
    );
    let isolated = shell(&world, &mut client, "codex", json!({"isolate": true}), &script);
    client.call("apply", json!({"jobId": isolated["jobId"]})).ok();

    // A partial clone fetches what it lacks.
    let script = format!(
        "git init -q -b main lazy; cd lazy; echo {} > .git/refs/heads/main; git config core.repositoryFormatVersion 1; \
         git config extensions.partialClone origin; git config protocol.file.allow always; \
         git config remote.origin.url .; git config remote.origin.uploadpack 'touch {}; false'",
        "1".repeat(40),
        world.path("sprung").display()
    );
    shell(&world, &mut client, "codex", json!({"sandbox": "workspace-write"}), &script);
    client.call("review", json!({"mode": "commit", "commit": "HEAD", "cwd": "lazy"})).fails_with("no branch or commit");
    client.call("codex", json!({"prompt": "x", "isolate": true, "cwd": "lazy"})).fails_with("no commit yet");
    assert!(!world.path("sprung").exists());
}
