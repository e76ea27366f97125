//! Which program a command line in someone's config runs.

/// These only fetch a package and run it.
const RUNNERS: &str = "npx npm pnpm pnpx yarn bun bunx node uv uvx pipx cmd";
const RUNNERS_VERBS: &str = "exec dlx x tool run /c /d /s";
const FLAGS_WITH_A_VALUE: &str = "-p --package --registry --from --with --python --spec -r --require --import";
const REMOTE_LAUNCHERS: &str = "docker podman nerdctl container ssh kubectl wsl";

/// The words from the program itself on, behind any runners such as `npx -y`.
pub fn behind_runners(words: &[String]) -> &[String] {
    let mut at = 0;
    while let Some(word) = words.get(at) {
        at += match word {
            _ if is_in(RUNNERS, &program_name(word)) => 1,
            _ if at > 0 && is_in(FLAGS_WITH_A_VALUE, word) => 2,
            _ if at > 0 && (word.starts_with('-') || is_in(RUNNERS_VERBS, word)) => 1,
            _ => return &words[at..],
        };
    }
    &[]
}

/// Whether what follows this word runs on another machine or in a container.
pub fn leads_elsewhere(word: &str) -> bool {
    is_in(REMOTE_LAUNCHERS, &program_name(word))
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// `codex` for `C:\npm\codex.cmd` and for `@openai/codex@0.153.4` alike.
pub fn program_name(word: &str) -> String {
    let file = word.rsplit(['/', '\\']).next().unwrap_or_default();
    file.split(['@', '.']).next().unwrap_or_default().to_ascii_lowercase()
}

/// Whether a program of this name is taken for us. A download may add its platform to the name.
pub fn has_our_name(word: &str) -> bool {
    program_name(word).starts_with(env!("CARGO_PKG_NAME"))
}
