//! Opens a link in the user's browser.

use std::process::{Command, Stdio};

/// None of them passes the link through a shell.
const OPENER: &[&str] = if cfg!(windows) {
    &["rundll32", "url.dll,FileProtocolHandler"]
} else if cfg!(target_os = "macos") {
    &["open"]
} else {
    &["xdg-open"]
};

/// The caller prints the link as well, so a machine with no browser is no fault.
pub fn open_in_browser(link: &str) {
    let mut opener = Command::new(OPENER[0]);
    let _ =
        opener.args(&OPENER[1..]).arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}
