//! `peacrab undo`: `/undo` in the conversation whose run made the change.

use std::path::Path;

use serde_json::json;

use super::args::Args;
use super::link::Link;
use super::output::Exit;
use super::watch;
use crate::base::error::{Result, exhausted, invalid};
use crate::sys::signals::Signals;
use crate::tool::undo;

pub fn run(home: &Path, args: &Args) -> Result<Exit> {
    let id = match args.rest()[..] {
        [] => "",
        [id] => id,
        _ => return Err(invalid("Use: peacrab undo [RUN].")),
    };
    let (link, signals) = (
        Link::open(home, None)?,
        Signals::catch().map_err(exhausted)?,
    );
    let (id, session) = undo::session_for(home, id)?;
    let request = json!({"message": format!("/undo {id}"), "sessionKey": session, "channel": {"name": "cli"}, "respond": "accepted"});
    watch::watch(
        &link,
        &link.call("POST", "/v1/runs", &request)?,
        &signals,
        args.has("--json"),
    )
}
