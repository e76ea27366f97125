//! `completions`.

use std::process::Command;

use crate::support::BINARY;

#[test]
fn every_shell_gets_the_options() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let output = Command::new(BINARY).args(["completions", shell]).output().unwrap();
        assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains("max-sandbox"), "{shell}");
    }
}

#[test]
fn bash_completes_a_client() {
    let script = r#"eval "$("$0" completions bash)"; set -- $(complete -p codex-link); completer=${*: -2:1}
        COMP_WORDS=(codex-link install claude-d) COMP_CWORD=2; $completer codex-link claude-d install; echo "${COMPREPLY[@]}""#;
    let output = Command::new("bash").args(["-c", script, BINARY]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "claude-desktop\n", "{output:?}");
}
