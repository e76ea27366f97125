//! What Codex makes of the answer to `server/discover`.

use rmcp::model::DiscoverResult;
use serde_json::Value;

use super::{Fault, decode};
use crate::upstream::{NEW_REVISION, SessionError};

/// Errors that only a server of the new generation sends, so that `initialize` is no way out.
const HEADER_MISMATCH: i64 = -32020;
const MISSING_CAPABILITY: i64 = -32021;
const UNSUPPORTED_REVISION: i64 = -32022;

/// The server's greeting, or `None` when Codex goes on to `initialize`.
pub(super) fn greeting(answer: Result<Value, SessionError>) -> Result<Option<Value>, Fault> {
    let offered: Vec<String> = match answer {
        Ok(greeting) => match decode::<DiscoverResult>(&greeting) {
            Ok(offer) if offer.supported_versions.iter().any(|offered| offered.to_string() == NEW_REVISION) => {
                return Ok(Some(greeting));
            }
            Ok(offer) => offer.supported_versions.iter().map(ToString::to_string).collect(),
            Err(_) => return Ok(None),
        },
        Err(SessionError::Refused(error)) if error.code == UNSUPPORTED_REVISION => {
            error.data.and_then(|data| decode(&data["supported"]).ok()).unwrap_or_default()
        }
        Err(SessionError::Refused(error)) if [HEADER_MISMATCH, MISSING_CAPABILITY].contains(&error.code) => {
            return Err(Fault::Failed("server/discover", SessionError::Refused(error)));
        }
        Err(_) => return Ok(None),
    };
    // Revisions are dates.
    let has_older = offered.iter().any(|revision| revision.as_str() < NEW_REVISION);
    if has_older { Ok(None) } else { Err(Fault::Incompatible(offered)) }
}
