//! The skill `calendar`. Its scripts run in the sandbox, and reach the services that are named
//! `calendar` or `calendar-…` as any command does. `http://calendars.internal/` lists those.

use peacrab::agent::workspace::BundledSkill;
use peacrab::agent::{ActiveCall, Report, Service, Services};
use peacrab::config::{Agent, Config};
use peacrab::extension::Rows;
use peacrab::sandbox::WorkspaceScope;
use serde_json::{Value, json};

use crate::ext::services::{self, BuiltIn, ServiceCall, ServiceResponse, is_calendar};

pub const ROWS: Rows = &[
    &BundledSkill {
        obstacle,
        scripts: &[
            ("agenda.py", include_str!("agenda.py")),
            ("recurrence.py", include_str!("recurrence.py")),
            ("dav.py", include_str!("dav.py")),
            ("new_event.py", include_str!("new_event.py")),
            ("occurrences.py", include_str!("occurrences.py")),
        ],
        ..BundledSkill::new("calendar", include_str!("SKILL.md"))
    },
    &BuiltIn {
        name: "calendars",
        is_set_up,
        authorize: |_, _, call, _| {
            let list = ServiceResponse::json(&list(call));
            Ok(ServiceCall::new(|| Ok(list)))
        },
    },
    &(&Diagnostics as &dyn Service),
];

fn is_set_up(config: &Config) -> bool {
    config
        .section::<services::Services>()
        .keys()
        .any(|name| is_calendar(name))
}

fn obstacle(config: &Config, agent: &Agent, scope: &WorkspaceScope) -> Option<String> {
    let mut all = config.section::<services::Services>().iter();
    if !all.any(|(name, service)| is_calendar(name) && service.is_known_in(scope)) {
        return Some("not set up; add a service named `calendar` to the config".into());
    }
    services::out_of_reach(agent)
}

/// The names of those that the caller may use.
fn list(call: &ActiveCall) -> Value {
    let config = call.hub.config();
    let all = config.section::<services::Services>().iter();
    let open =
        all.filter(|(name, service)| is_calendar(name) && service.is_open_to(&call.grant.caller));
    json!(open.map(|(name, _)| name).collect::<Vec<_>>())
}

struct Diagnostics;

impl Service for Diagnostics {
    fn examine(&self, config: &Config, _: &Services, report: Report) {
        if is_set_up(config) {
            let finding =
                services::check_modules(config, "icalendar, dateutil", "python3-icalendar");
            report("calendar", finding);
        }
    }
}
