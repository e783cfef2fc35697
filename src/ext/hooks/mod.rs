//! The owner's `preprocess` rules, and their `hooks`: commands that run unconfined at fixed moments.
//! Either can drop or change a message and deny a call. Neither can allow anything.

mod commands;
mod rules;
mod settings;

use std::sync::Arc;

use peacrab::agent::tool::Context;
use peacrab::agent::{FollowUp, Health, Hook, Label, Report, RunEnd, Service, Services, Verdict};
use peacrab::base::{Call, ToolResult, text};
use peacrab::config::Config;
use peacrab::extension::Rows;
use peacrab::queue::Request;
use peacrab::sandbox::child;
use serde_json::json;

use self::settings::HookSettings;

pub const ROWS: Rows = &[
    &settings::SECTION,
    &(&OwnersHooks as &dyn Hook),
    &(&OwnersHooks as &dyn Service),
];

struct OwnersHooks;

impl Hook for OwnersHooks {
    fn on_message(
        &self,
        config: &Config,
        request: &Request,
        label: &Label,
        text: String,
    ) -> Verdict {
        let text = match rules::apply(&config.section::<HookSettings>().rules, &label.name, text) {
            Verdict::Pass(text) => text,
            decided => return decided,
        };
        let about = || json!({"sessionKey": request.session, "channel": label, "person": request.grant.caller.person()});
        let text = commands::message(config, text, about).map(|text| text::normalise(&text));
        text.filter(|text| !text.is_empty())
            .map_or(Verdict::Drop, Verdict::Pass)
    }

    fn before_tool(&self, context: &Context, call: &Call) -> Result<(), String> {
        commands::before_tool(context, call)
    }

    fn after_tool(&self, context: &Context, call: &Call, result: &ToolResult) {
        commands::after_tool(context, call, result);
    }

    fn after_run(&self, end: &RunEnd) -> Option<FollowUp> {
        let (config, input) = (
            Arc::clone(end.config),
            commands::about_ending(end.config, end.result)?,
        );
        Some(Box::new(move || commands::run_end(&config, &input)))
    }
}

impl Service for OwnersHooks {
    fn examine(&self, config: &Config, _: &Services, report: Report) {
        let hooks = &config.section::<HookSettings>().commands;
        for program in hooks.iter().flat_map(|hook| hook.command.first()) {
            if !child::can_start(program, &config.home) {
                let problem = format!(
                    "{program} is missing, or not executable. Correct its path, or use chmod +x."
                );
                report("hook", (Health::Failed, problem));
            }
        }
    }
}
