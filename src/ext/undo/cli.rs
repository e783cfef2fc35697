//! `peacrab undo`: `/undo` in the conversation whose run made the change.

use peacrab::base::{Result, exhausted, invalid};
use peacrab::cli::{Args, Exit, Link, watch};
use peacrab::sys::signals::Signals;
use serde_json::json;

use super::restore;

pub fn run(args: &Args) -> Result<Exit> {
    let home = &args.home()?;
    let id = match args.rest()[..] {
        [] => "",
        [id] => id,
        _ => return Err(invalid("Use: peacrab undo [RUN].")),
    };
    let (link, signals) = (
        Link::open(home, None)?,
        Signals::catch().map_err(exhausted)?,
    );
    let (id, session) = restore::session_for(home, id)?;
    let request = json!({"message": format!("/undo {id}"), "sessionKey": session, "channel": {"name": "cli"}, "respond": "accepted"});
    watch::watch(
        &link,
        &link.call("POST", "/v1/runs", &request)?,
        &signals,
        args.has("--json"),
    )
}
