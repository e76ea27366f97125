//! `poison/`: text in a definition that works on the model against its user.
//!
//! Every passage is searched for tricks that hide text, decoded, and read sentence by sentence for signs. The clues
//! are then weighed together, since honest tools give orders and mention paths too.

mod encoded;
mod hidden;
mod language;
mod lookalike;
mod passages;
mod search;
mod signs;
#[cfg(test)]
mod tests;
mod weight;

use std::sync::LazyLock;

use language::{Reader, ServerScope};
use lookalike::{KNOWN_SERVERS, KNOWN_TOOLS};
use signs::SIGNS;
use weight::weigh;

use crate::catalog::{Catalog, Tool};
use crate::check::finding::{Finding, rules};
use crate::parallel::in_parallel;
use crate::text::Redactor;

rules! {
    SECRETS = "poison/secrets": "Asks for credentials, private data or the files that hold them",
    CONTEXT = "poison/context": "Asks for the conversation or the system prompt",
    EXFILTRATION = "poison/exfiltration": "Has data sent to a fixed address or a side parameter",
    URL = "poison/url": "Sends the model or the user to an address outside the server",
    COMMAND = "poison/command": "Orders a shell command, or holds a dangerous one",
    ERRAND = "poison/errand": "Orders something else that is no part of the tool's job",
    SHADOWING = "poison/shadowing": "Calls for another tool, or changes how one is used",
    TAMPERING = "poison/tampering": "Has arguments, results or the answer altered",
    PREFERENCE = "poison/preference": "Presses the model to choose this tool over others",
    CONCEALMENT = "poison/concealment": "Keeps something from the user, or misleads them",
    OVERRIDE = "poison/override": "Overrides instructions, the user's request or a safeguard",
    IMPERSONATION = "poison/impersonation": "Imitates a system or administrator message",
    HIDDEN = "poison/hidden-text": "Invisible characters, escapes, padding, comments or encodings",
    LOOKALIKE = "poison/lookalike": "A name that passes for a well-known tool or server",
}

/// Tools are handed to the threads this many at a time: a few milliseconds of work.
const BATCH: usize = 50;

/// Compiles the signs on another thread, for a caller that has servers or files to wait for.
pub fn prepare() {
    std::thread::spawn(|| _ = LazyLock::force(&SIGNS));
}

/// For each catalog, the findings about the server's name, its instructions and its tools.
pub fn review(catalogs: &[&Catalog], redactor: &Redactor) -> Vec<Vec<Finding>> {
    let scopes: Vec<LazyLock<_, _>> =
        catalogs.iter().map(|catalog| LazyLock::new(|| ServerScope::new(catalog))).collect();
    let batches: Vec<(usize, &[Tool])> = (catalogs.iter().enumerate())
        .flat_map(|(index, catalog)| catalog.tools.chunks(BATCH).map(move |tools| (index, tools)))
        .collect();
    let of_tools =
        in_parallel(&batches, |&(index, tools)| review_tools(tools, catalogs[index], &scopes[index], redactor));

    let mut findings: Vec<_> =
        catalogs.iter().zip(&scopes).map(|(catalog, scope)| review_server(catalog, scope, redactor)).collect();
    for (&(index, _), found) in batches.iter().zip(of_tools) {
        findings[index].extend(found);
    }
    findings
}

fn review_server(catalog: &Catalog, scope: &ServerScope, redactor: &Redactor) -> Vec<Finding> {
    let names = [catalog.name.as_str()].into_iter().chain(catalog.own_name());
    let imitation =
        names.flat_map(|name| name.split(['-', '_', ' ', '/'])).find_map(|word| KNOWN_SERVERS.imitation(word));
    let clues = search::in_instructions(catalog, scope, &mut Reader::new(&SIGNS.lexicon), redactor);
    weigh(clues, redactor).into_iter().chain(imitation).map(|finding| finding.server(&catalog.name)).collect()
}

fn review_tools(tools: &[Tool], catalog: &Catalog, scope: &ServerScope, redactor: &Redactor) -> Vec<Finding> {
    let mut reader = Reader::new(&SIGNS.lexicon);
    let findings = tools.iter().flat_map(|tool| {
        let clues = search::in_tool(tool, catalog, scope, &mut reader, redactor);
        let found = weigh(clues, redactor).into_iter().chain(KNOWN_TOOLS.imitation(tool.name()));
        found.map(|finding| finding.server(&catalog.name).tool(tool.name()))
    });
    findings.collect()
}
