//! A call's arguments, read only as far as a rule, a person or the audit trail needs them.

use std::borrow::Cow;

use serde_json::Value;

use super::message::bounded_value;
use crate::audit::MAX_INPUT_BYTES;
use crate::catalog::Fingerprint;
use crate::policy::{Action, Verdict};
use crate::rpc::json::{self, Object};

/// Of a string that only the trail reads: more than it keeps, so that a secret across its cut is recognised.
const ABRIDGED_BYTES: usize = 2 * MAX_INPUT_BYTES;
/// Past this, arguments that only the trail reads are not worth a parse.
const RECORDED_BYTES: usize = 16 * ABRIDGED_BYTES;
const OUTLINED_MEMBERS: usize = 64;

/// Whether the call cannot go ahead unless its arguments can be read.
pub fn are_judged(verdict: &Verdict) -> bool {
    verdict.action == Action::Ask || !verdict.deny_if.is_empty()
}

/// Long strings are cut short unless a rule will read them. `None` where they could be read in more than one way.
pub fn read(raw: &str, verdict: &Verdict) -> Option<Value> {
    let abridged = json::abridge(raw, ABRIDGED_BYTES);
    if abridged.len() > RECORDED_BYTES && !are_judged(verdict) {
        return None;
    }
    let is_enough = |outline: &Value| matches!(abridged, Cow::Borrowed(_)) || !verdict.reads(outline, raw);
    bounded_value(&abridged).and_then(|outline| if is_enough(&outline) { Some(outline) } else { bounded_value(raw) })
}

/// For the trail, in place of what [`read`] gave up on. As plain text, a password in it would not be known by its name.
pub fn outline(raw: &str) -> Value {
    let size = |json: &str| Value::from(format!("({} bytes)", json.len()));
    let member = |json: &str| {
        let abridged = Some(json::abridge(json, ABRIDGED_BYTES)).filter(|json| json.len() <= 2 * ABRIDGED_BYTES);
        abridged.and_then(|json| json::unambiguous(&json)).unwrap_or_else(|| size(json))
    };
    let Some(Object(members)) = Object::parse(raw) else { return size(raw) };
    members.into_iter().take(OUTLINED_MEMBERS).map(|(name, json)| (name, member(json))).collect()
}

/// The same for the same arguments, however a client spells them when it repeats a call.
pub fn fingerprint(raw: &str) -> Fingerprint {
    Fingerprint::of(bounded_value(raw).unwrap_or_else(|| raw.into()))
}
