//! Shows on stderr which servers we are waiting for.

use std::convert::Infallible;
use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::findings::one_line;
use crate::check::survey::{Awaited, Inventory, Survey};

const TICK: Duration = Duration::from_millis(100);
/// After this long, a server that has not finished is named as silent, also where stderr is no terminal.
const SILENCE: Duration = Duration::from_secs(3);

/// Probes the servers, and keeps a line up to date while that lasts.
pub async fn probe(inventory: Inventory) -> Survey {
    let awaited = Awaited::default();
    tokio::select! {
        survey = inventory.probe(&awaited) => survey,
        never = draw(&awaited) => match never {},
    }
}

async fn draw(awaited: &Awaited) -> Infallible {
    let style = ProgressStyle::with_template("{spinner} {wide_msg}").expect("the template is fixed");
    let (line, started, mut told) = (ProgressBar::new_spinner().with_style(style), Instant::now(), false);
    loop {
        tokio::time::sleep(TICK).await;
        line.tick();
        let names = one_line(&Vec::from_iter(awaited.borrow().iter().map(String::as_str)).join(", "));
        let waited = started.elapsed();
        if waited < SILENCE || names.is_empty() {
            line.set_message(format!("starting {names}"));
            continue;
        }
        let message = format!("no answer from {names} after {} s: mute or slow; still waiting", waited.as_secs());
        if line.is_hidden() && !std::mem::replace(&mut told, true) {
            // Nobody may be reading, which is no reason to stop.
            let _ = writeln!(std::io::stderr(), "{message}");
        }
        line.set_message(message);
    }
}
