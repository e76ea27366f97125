//! Shows on stderr which servers we are waiting for.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::check::survey::Progress;
use crate::text::printable;

const TICK: Duration = Duration::from_millis(100);
/// After this long, a server that has not finished is named as silent, also where stderr is no terminal.
const SILENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Waiting {
    servers: RefCell<Vec<String>>,
}

impl Progress for Waiting {
    fn started(&self, server: &str) {
        self.servers.borrow_mut().push(server.to_owned());
    }

    fn finished(&self, server: &str) {
        self.servers.borrow_mut().retain(|waited| waited != server);
    }
}

impl Waiting {
    /// Runs `work`, and keeps a line up to date while it lasts.
    pub async fn show<T>(work: impl AsyncFnOnce(&dyn Progress) -> T) -> T {
        let waiting = Self::default();
        tokio::select! {
            outcome = work(&waiting) => outcome,
            never = waiting.draw() => match never {},
        }
    }

    async fn draw(&self) -> std::convert::Infallible {
        let style = ProgressStyle::with_template("{spinner} {wide_msg}").expect("the template is fixed");
        let (line, started, mut told) = (ProgressBar::new_spinner().with_style(style), Instant::now(), false);
        loop {
            tokio::time::sleep(TICK).await;
            line.tick();
            let (names, waited) = (printable(&self.servers.borrow().join(", ")).into_owned(), started.elapsed());
            if waited < SILENCE || names.is_empty() {
                line.set_message(format!("starting {names}"));
                continue;
            }
            let message = format!("no answer from {names} after {} s: mute or slow; still waiting", waited.as_secs());
            if line.is_hidden() && !std::mem::replace(&mut told, true) {
                eprintln!("{message}");
            }
            line.set_message(message);
        }
    }
}
