//! `cargo bench --bench speed [SECTION…]`: codex-link beside its floors and peers, as ratios within one run.
#![expect(clippy::print_stdout, reason = "a report")]

mod check;
mod guard;
mod log;
mod masking;
mod measure;
mod review;
mod serve;
mod setup;
mod tokens;

const SECTIONS: &[(&str, fn())] = &[
    ("serve", serve::turns),
    ("start", serve::start),
    ("query", serve::query),
    ("wait", serve::wait),
    ("tools", serve::tools),
    ("changes", serve::changes),
    ("http", serve::http),
    ("soak", serve::soak),
    ("setup", setup::run),
    ("masking", masking::run),
    ("tokens", tokens::run),
    ("check", check::run),
    ("lock", check::lock),
    ("review", review::run),
    ("guard", guard::stdio),
    ("guard-http", guard::http),
    ("guard-budget", guard::budget),
    ("guard-soak", guard::soak),
    ("log", log::run),
];

fn main() {
    measure::drop_cached_binary();
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, run) in SECTIONS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name)) {
        println!("\n# {name}");
        run();
    }
}
