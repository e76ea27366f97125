//! The question that a person is asked about one call, and what their client's answer means.

use serde_json::{Value, json};

use crate::policy::Tier;
use crate::text::{Redactor, head, printable};

/// The name of the form's one field. It is required, because Codex can accept an empty form without asking anyone.
const FIELD: &str = "approve";
/// Several screens. Past it each argument is shortened, so that one long value cannot push another out of sight.
const SHOWN_CHARS: usize = 16_000;
const MIN_VALUE_CHARS: usize = 200;

/// Whether a client with these capabilities can show a form. An empty `elicitation` means forms only.
pub fn can_ask(capabilities: &Value) -> bool {
    capabilities["elicitation"]
        .as_object()
        .is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}

/// The params of `elicitation/create`. `None` where there are too many arguments to show the start of each.
pub fn question(
    server: &str,
    tool: &str,
    tier: Option<Tier>,
    mut arguments: Value,
    redactor: &Redactor,
) -> Option<Value> {
    redactor.mask_json(&mut arguments);
    let tier = tier.map_or_default(|tier| format!(" (tier {tier})"));
    let mut message = format!("Allow {server} to run {}{tier}?", Value::from(head(tool, MIN_VALUE_CHARS)));
    let members = arguments.as_object().into_iter().flatten();
    let lines: Vec<_> = members.map(|(name, value)| format!("{}: {value}", Value::from(name.as_str()))).collect();
    let fits = lines.iter().map(|line| line.chars().count()).sum::<usize>() <= SHOWN_CHARS;
    if !fits && lines.len() * MIN_VALUE_CHARS > SHOWN_CHARS {
        return None;
    }
    for line in &lines {
        let shown = if fits { line } else { head(line, SHOWN_CHARS / lines.len()) };
        message.extend(["\n  ", shown]);
        if shown.len() < line.len() {
            message += &format!("… ({} MORE BYTES ARE NOT SHOWN)", line.len() - shown.len());
        }
    }
    let field = json!({"type": "boolean", "title": "Allow this call"});
    let schema = json!({"type": "object", "properties": {FIELD: field}, "required": [FIELD]});
    Some(json!({"mode": "form", "message": printable(&message), "requestedSchema": schema}))
}

/// Only an explicit yes is one. The error says what happened instead.
pub fn read_answer(answer: &Value) -> Result<(), &'static str> {
    match (answer["action"].as_str(), answer["content"][FIELD].as_bool()) {
        (Some("accept"), Some(true)) => Ok(()),
        (Some("accept"), Some(false)) => Err("the user said no"),
        (Some("decline" | "cancel"), _) => {
            Err("it was declined, by the user or by a client that cannot ask (`codex exec`, or approvals `never`)")
        }
        _ => Err("the client's answer was not a yes"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_argument_is_shown_as_inert_text() {
        let arguments = json!({"body": "x".repeat(50_000), "to": "a\n\u{1b}[2J\u{202e}", "key": "dummy-secret"});
        let question =
            question("mail", "send", Some(Tier::Write), arguments, &Redactor::new(["dummy-secret"])).unwrap();
        let lines: Vec<_> = question["message"].as_str().unwrap().lines().collect();
        assert_eq!(lines[0], r#"Allow mail to run "send" (tier write)?"#);
        assert!(lines[1].ends_with("MORE BYTES ARE NOT SHOWN)"));
        assert_eq!(lines[2..], [r#"  "to": "a\n\u001b[2J\u{202e}""#, r#"  "key": "[REDACTED]""#]);
    }

    #[test]
    fn only_an_explicit_yes_approves() {
        assert!(read_answer(&json!({"action": "accept", "content": {"approve": true}})).is_ok());
        for content in [json!({}), json!({"approve": "true"}), json!({"approve": false})] {
            assert!(read_answer(&json!({"action": "accept", "content": content})).is_err());
        }
        assert!(read_answer(&json!({"action": "decline", "content": {"approve": true}})).is_err());
    }
}
