//! `send_file`: a file that goes with the reply.

use std::path::Path;

use super::arguments::{Arguments, PATH};
use super::context::Context;
use super::files::failed;
use super::gate::Action;
use super::outcome::{Fault, Outcome};
use super::seam::Tool;
use crate::base::text;
use crate::confine::grant::Right;
use crate::storage::disk;

pub const TOOL: Tool = Tool {
    name: "send_file",
    about: "Send a workspace file to the user.",
    schema: r#"{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}"#,
    needs: Right::Send,
    parse,
};

fn parse(arguments: Arguments, _: &Context) -> Result<Action, Fault> {
    let path = arguments.required(PATH)?;
    Ok(Action::new(move |context| send(context, &path)))
}

fn send(context: &Context, path: &str) -> Result<Outcome, Fault> {
    let found = context
        .workspace
        .fence
        .find(Path::new(path))
        .map_err(failed)?;
    let attached = found.open().and_then(|file| {
        context
            .toolbox
            .store
            .attach(file, disk::file_name(&found.real))
    });
    let mut outcome = context.say(
        "It will be sent with your reply.",
        text::size(found.stats.len()),
    );
    outcome.details.attachment = Some(attached.map_err(failed)?);
    Ok(outcome)
}
