//! The secrets that the server was given, and so might repeat.

use std::collections::VecDeque;

use crate::codex::config::GivenSecrets;
use crate::text::Redactor;

/// Of credentials that are replaced as they expire. Older ones are no longer good for anything.
const MAX_RENEWALS_KEPT: usize = 8;

pub struct Secrets {
    /// For what the server says to the client.
    pub results: Redactor,
    /// For the audit trail and quoted errors, where masking too much does no harm.
    pub records: Redactor,
    /// What was known at the start, and then each renewal.
    known: VecDeque<GivenSecrets>,
    masks_results: bool,
}

impl Secrets {
    pub fn new(given: GivenSecrets, masks_results: bool) -> Self {
        let mut secrets =
            Self { results: Redactor::off(), records: Redactor::off(), known: VecDeque::new(), masks_results };
        secrets.add(given);
        secrets
    }

    pub fn add(&mut self, given: GivenSecrets) {
        if self.known.len() > MAX_RENEWALS_KEPT {
            self.known.remove(1);
        }
        self.known.push_back(given);
        let certain = || self.known.iter().flat_map(|given| &given.certain);
        self.records = Redactor::new(certain().chain(self.known.iter().flat_map(|given| &given.possible)));
        if self.masks_results {
            self.results = Redactor::new(certain());
        }
    }

    pub fn masks_results(&self) -> bool {
        self.masks_results
    }
}
