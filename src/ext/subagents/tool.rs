//! `sessions_spawn`: a task for a child run, whose result is reported to this conversation.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use peacrab::agent::tool::{
    Action, Arguments, Context, Effect, Tool, ToolError, forbidden, tool_error,
};
use peacrab::base::{Error, mask, text};
use peacrab::sandbox::Right;
use serde::Deserialize;
use serde_json::json;

use super::children;

pub const TOOL: Tool = Tool {
    name: "sessions_spawn",
    about: |_| "Give a long task to a sub-agent.".into(),
    schema: concat!(
        r#"{"type":"object","properties":{"task":{"type":"string"},"#,
        r#""model":{"type":"string"}},"required":["task"]}"#,
    ),
    // What OpenClaw's skills pass, in the one form that is true here.
    unlisted: || {
        json!({"properties": {
            "mode": {"type": "string", "enum": ["run"]}, "context": {"type": "string", "enum": ["isolated"]},
            "label": {"type": "string"}, "cleanup": {"type": "string", "enum": ["delete"]},
        }})
    },
    needs: Right::Spawn,
    effect: Effect::None,
    is_useful: |_, _, _| true,
    parse,
};

#[derive(Deserialize)]
struct SpawnArguments {
    task: String,
    label: Option<String>,
    model: Option<String>,
}

fn parse(arguments: Arguments, context: &Context) -> Result<Action, ToolError> {
    let SpawnArguments { task, label, model } = arguments.read()?;
    let (task, most) = (
        mask(&text::normalise(&task)),
        context.config.limits.message_bytes,
    );
    if task.is_empty() || task.len() > most {
        return Err(tool_error(
            format!("`task` must have 1 to {most} bytes"),
            "Put long material in a file, and name it.",
        ));
    }
    let model = model.filter(|model| !model.trim().is_empty());
    if let Some(model) = &model {
        if !context.grant.caller.may_choose_model() {
            return Err(forbidden("only an owner can choose the model"));
        }
        let unknown =
            |error: Error| tool_error(error.message, "Leave out `model` to use your own.");
        #[expect(clippy::disallowed_methods, reason = "only the error is used")]
        context.config.model(model).map_err(unknown)?;
    }
    let label = text::preview(
        &mask(
            &label
                .filter(|label| !label.trim().is_empty())
                .unwrap_or(task.clone()),
        ),
        60,
    );
    Ok(Action::new(move |context| {
        let reply_to = context
            .reply_to
            .ok_or_else(|| forbidden("a check cannot start a sub-agent"))?;
        let id = children::start(
            context.hub,
            reply_to,
            &task,
            &label,
            model,
            context.cancel,
            context.call.has_outside_text(),
        )?;
        let said = format!(
            "Sub-agent {id} has started. Its result will come as a message: do not wait for it, and do not say that it is done."
        );
        Ok(context.say(&said, "started".into()))
    }))
}
