//! `send_file`: a file that goes with the reply.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::io;
use std::path::Path;

use peacrab::agent::tool::{
    Action, Arguments, Context, Effect, Outcome, Tool, ToolError, failed, parse_path, path_names,
};
use peacrab::base::{disk, text};
use peacrab::sandbox::{Permit, Right};
use serde::Deserialize;
use serde_json::json;

pub const TOOL: Tool = Tool {
    name: "send_file",
    about: |_| "Send a workspace file to the user.".into(),
    schema: r#"{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}"#,
    unlisted: || json!({"properties": {"path": path_names()}}),
    needs: Right::Send,
    effect: Effect::None,
    is_useful: |_, _, _| true,
    parse,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileToSend {
    path: String,
}

fn parse(arguments: Arguments, context: &Context) -> Result<Action, ToolError> {
    let path = parse_path(context, &arguments.read::<FileToSend>()?.path)?;
    Ok(Action::with_permit(move |context, permit| {
        send(context, permit, &path).map_err(|cause| failed(context, cause))
    }))
}

fn send(context: &Context, permit: &Permit, path: &Path) -> io::Result<Outcome> {
    let found = permit.find(path)?;
    let attachment = context
        .toolbox
        .store
        .attach(found.open()?, disk::file_name(&found.real))?;
    let mut outcome = context.say(
        "It will be sent with your reply.",
        text::size(found.stats.len()),
    );
    outcome.details.attachment = Some(attachment);
    Ok(outcome)
}
