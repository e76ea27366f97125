//! The tool list as the client sees it: without what the policy denies or the lock withholds, and with our pager.

use std::borrow::Cow;

use serde_json::json;

use super::from_server::Edit;
use super::{Kind, Relay, Request};
use crate::guard::budget::pager_definition;
use crate::guard::message;
use crate::guard::pins::{Pins, uncached};
use crate::policy::{Action, PAGER_TOOL, ServerPolicy};
use crate::rpc::json::{self, Object};

impl Relay {
    /// From the lock until the server has been compared with it, and from the server after that.
    pub(super) fn list_tools(&mut self, request: Request, first_page: bool) {
        if self.rules.pins.as_ref().is_some_and(|pins| pins.withholds) {
            self.lock_has_changed();
        }
        let Some(catalog) = self
            .rules
            .pins
            .as_ref()
            .and_then(|pins| pins.catalog())
            .filter(|_| first_page && !self.comparison.lists_live)
        else {
            return self.dispatch(Request { kind: Kind::List { first_page }, ..request });
        };
        let locked: Vec<_> = catalog.tools.iter().map(|tool| (tool.name(), tool.definition().to_string())).collect();
        let tools = self.offered(locked.iter().map(|(name, json)| (*name, json.as_str())), true);
        let envelope = if request.new_style { uncached(json!({})) } else { json!({}) }.to_string();
        let result = Object::parse(&envelope).unwrap_or_default().with("tools", &tools).to_string();
        self.reply(message::result(&request.id, result));
        self.comparison.listed_from_lock = true;
        self.compare();
    }

    /// If the user has accepted something since, the server is compared again before the next call.
    pub(super) fn lock_has_changed(&mut self) -> bool {
        let has_changed = self.rules.pins.as_mut().is_some_and(Pins::reread);
        if has_changed {
            self.comparison.void();
        }
        has_changed
    }

    pub(super) fn live_tools(&mut self, raw: &str, first_page: bool) -> Edit {
        let Some((page, mut tools)) = read_page(raw) else { return Edit::Unreadable };
        let listed = json::array(&tools.iter().map(|(_, json)| *json).collect::<Vec<_>>());
        if let Some(pins) = &mut self.rules.pins {
            tools.retain(|(name, json)| pins.observe(name, json));
        }
        match self.offered(tools.iter().map(|(name, json)| (&**name, *json)), first_page) {
            offered if offered == listed => Edit::Keep,
            offered => Edit::Replace(page.with("tools", &offered).to_string()),
        }
    }

    /// The JSON array of those tools that the policy lets the client see.
    fn offered<'a>(&self, tools: impl Iterator<Item = (&'a str, &'a str)>, first_page: bool) -> String {
        let mut offered: Vec<Cow<str>> = Vec::new();
        for (name, definition) in tools.filter(|(name, _)| !self.is_pager(name)) {
            let verdict = self.rules.policy.verdict(&self.rules.server, name);
            // A result that was cut may no longer fit the schema, and strict clients would then throw it away.
            let promising = verdict.limits.max_result_tokens.and_then(|_| Object::parse(definition));
            offered.push(match promising.filter(|tool| tool.get("outputSchema").is_some()) {
                _ if verdict.action == Action::Deny => continue,
                Some(tool) => tool.without("outputSchema").to_string().into(),
                None => definition.into(),
            });
        }
        offered.extend((first_page && self.is_pager(PAGER_TOOL)).then(|| pager_definition().to_string().into()));
        json::array(&offered)
    }

    pub(super) fn is_pager(&self, tool: &str) -> bool {
        tool == PAGER_TOOL && self.rules.policy.server(&self.rules.server).is_some_and(ServerPolicy::has_budget)
    }
}

type Page<'a> = (Object<'a>, Vec<(Cow<'a, str>, &'a str)>);

/// A page of `tools/list`, and the name and definition of each tool on it.
pub(super) fn read_page(raw: &str) -> Option<Page<'_>> {
    let page = Object::parse_strictly(raw)?;
    let named = |definition| Some((Object::parse_strictly(definition)?.text("name")?, definition));
    let tools = json::items(page.get("tools")?)?.into_iter().map(named).collect::<Option<_>>()?;
    Some((page, tools))
}
