//! The policy file at and past its limits, under a cap on memory and time, and what a sandboxed server can read.

use serde_json::json;
use testkit::{Client, capped};

use crate::guard::Setup;
use crate::support::complaint;

fn tools(lines: impl AsRef<str>) -> Setup {
    Setup::new(&format!("[servers.s.tools]\n{}", lines.as_ref()), json!({}))
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_policy_past_a_limit_is_refused_at_once() {
    let deny_if = |pattern: &str| format!("echo.deny_if.a = '{pattern}'");
    for (lines, words) in [
        ("#".repeat(4 << 20), "the limit is 4194304 bytes"),
        (format!("echo.deny_if = {}", "{a=".repeat(100_000)), "recurs"),
        (format!("echo.deny_if{} = 'x'", ".a".repeat(100_000)), "recurs"),
        (deny_if(&"a".repeat(32_769)), "over 32768 characters"),
        (format!("'{}' = 'read'", "?".repeat(4097)), "over 4096 characters"),
        (deny_if(&format!("{}{}", "(".repeat(2000), ")".repeat(2000))), "regex parse error"),
        (format!("'{}{}' = 'read'", "{a,".repeat(1000), "}".repeat(1000)), "mistaken pattern"),
        (deny_if("((a{1000}){1000}){1000}"), "over 32 MiB"),
        (numbered(2001, |number| format!("'t{number}?' = 'read'")), "over 2000 patterns"),
        (numbered(2000, |number| format!("t{number}.deny_if.a = '[ab]{{30000}}{number}'")), "over 32 MiB"),
    ] {
        let said = complaint(&mut capped(&tools(&lines).guard()));
        assert!(
            said.contains(words) && said.contains("codex-link.toml") && said.len() < 2000,
            "{lines:.60}: {said:.2000}"
        );
    }
}

#[test]
fn a_long_list_of_hosts_and_one_costly_pattern_on_many_lines_are_within_the_limits() {
    let hosts: Vec<_> = (0..1000).map(|number| format!(r"host{number}\.example\.com")).collect();
    let repeated = numbered(100, |number| format!(r"t{number}.deny_if.to = '\w+@\w+\.\w{{2,10}}'"));
    let setup = tools(format!("{repeated}\necho = {{ tier = 'read', deny_if.url = '{}' }}", hosts.join("|")));
    let mut client = Client::connect(&mut capped(&setup.guard()));
    client.call("echo", json!({"url": "https://host999.example.com"})).fails_with("codex-link.toml:103");
    client.call("t99", json!({"to": "ann@example.com"})).fails_with("codex-link.toml:102");
}

#[test]
fn a_policy_that_is_no_file_of_text_is_refused() {
    let setup = tools("");
    let file = setup.world.write("project/codex-link.toml", b"\xff\xfe[\0");
    assert!(complaint(&mut setup.guard()).contains("save it as UTF-8"));
    std::fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink("/dev/zero", file).unwrap();
    assert!(complaint(&mut capped(&setup.guard())).contains("not a regular file"));
}

#[test]
fn a_large_policy_is_applied_to_large_arguments() {
    let rule = "\necho = { tier = 'read', deny_if = { sql = '(a*)*drop' } }";
    let setup = tools(numbered(30_000, |number| format!("tool_{number} = 'read'")) + rule);
    let mut client = Client::connect(&mut capped(&setup.guard()));
    let arguments = json!({"k".repeat(300_000): vec![json!({"n": 1}); 30_000], "sql": "a".repeat(300_000) + " drop"});
    client.call("echo", arguments).fails_with("codex-link.toml:30003");
    let encoded = format!("[{}1]", "[1],".repeat(2_000_000));
    client.call("echo", json!({"sql": encoded})).fails_with("codex-link.toml:30003");
}
