//! `message`: words for someone else who is served here. They arrive with their sender's name.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use peacrab::agent::tool::{Action, Arguments, Context, Effect, Tool, ToolError, tool_error};
use peacrab::base::{Target, mask, text};
use peacrab::sandbox::{Question, Right};
use peacrab::sys;
use serde::Deserialize;
use serde_json::json;

use super::send::{self, Delivery};
use crate::ext::people::HasDirectory;

pub const TOOL: Tool = Tool {
    name: "message",
    about: |_| "Write to another person, by name.".into(),
    schema: concat!(
        r#"{"type":"object","properties":{"target":{"type":"string"},"message":{"type":"string"}},"#,
        r#""required":["target","message"]}"#,
    ),
    unlisted: || {
        json!({"properties": {
            "target": {"aka": ["to"]}, "message": {"aka": ["text"]},
            "action": {"type": "string", "enum": ["send"]}, "channel": {"type": "string"},
        }})
    },
    needs: Right::Message,
    effect: Effect::None,
    is_useful: |_, _, _| true,
    parse,
};

#[derive(Deserialize)]
struct MessageArguments {
    target: String,
    message: String,
    channel: Option<String>,
}

fn parse(arguments: Arguments, context: &Context) -> Result<Action, ToolError> {
    let MessageArguments {
        target,
        message,
        channel,
    } = arguments.read()?;
    let (config, said) = (context.config, mask(&text::normalise(&message)));
    let most = config.limits.message_bytes;
    if said.is_empty() || said.len() > most {
        return Err(tool_error(
            format!("`message` must have 1 to {most} bytes"),
            "Nothing was sent.",
        ));
    }
    let to = config.directory().known_target(&match channel
        .map(|channel| channel.trim().to_lowercase() + ":")
    {
        Some(prefix) if !target.starts_with(&prefix) => prefix + &target,
        _ => target,
    })?;
    config.check_target(&to)?;
    let question = context.call.has_outside_text().then(|| {
        Question::change(
            format!("send this to {to}, after reading text from outside"),
            format!("To {to}:\n{said}"),
        )
    });
    let action = Action::new(move |context| {
        let from = context.config.title(&context.grant.caller, context.session);
        let here = Target::Session(context.conversation().clone());
        let delivery = Delivery {
            sender: Some(context.chat.cloned().unwrap_or(here)),
            is_outside_text: context.call.has_outside_text() || context.grant.caller.is_guest(),
            ..Delivery::text(&said).signed(Some(&from))
        };
        send::deliver(context.hub, &sys::random_hex(8), &to, &delivery)?;
        Ok(context.say(
            &format!("It is on its way to {to}, marked as from {from}."),
            "on its way".into(),
        ))
    });
    Ok(action.asking(question))
}
