//! `peacrab send`.

use std::path::Path;
use std::sync::Arc;

use peacrab::agent::Hub;
use peacrab::base::{Result, disk, invalid};
use peacrab::cli::{Args, Exit, Link, agent, print_json};
use peacrab::extension::{self, Row};
use serde_json::json;

use super::staged::StagedFile;

/// Makes one pass over the outbox, for a command that has no server behind it.
pub struct Transport(pub fn(&Arc<Hub>) -> Result<()>);

impl Row for Transport {}

pub fn send(args: &Args) -> Result<Exit> {
    let home = &args.make_home()?;
    let to = args.get("--to").ok_or_else(|| {
        invalid("Say where to, with --to and <channel>:<peer>, person:<name> or session:<key>.")
    })?;
    if args.has("--message") && !args.rest().is_empty() {
        return Err(invalid("Put all of the text in quotes after -m."));
    }
    let path = args.get("--file");
    let content = path.map(agent::file_content).transpose()?;
    let said = args
        .get("--message")
        .map_or_else(|| args.rest().join(" "), str::to_owned);
    let said = match said == "-" || (said.is_empty() && path.is_none()) {
        true => agent::piped_text("Give the text to send, or pipe it in.")?,
        false => agent::with_piped_text(&said, path)?,
    };
    let link = Link::open(home, None)?;
    let stage = |(path, content): (&str, Vec<u8>)| {
        StagedFile::write(home, disk::file_name(Path::new(path)), &content)
    };
    let staged = path.zip(content).map(stage).transpose()?;
    let sent = link.call(
        "POST",
        "/v1/send",
        &json!({"to": to, "text": said, "staged": staged}),
    );
    staged.inspect(|file| file.remove(home));
    let sent = sent?;
    if args.has("--json") {
        print_json(&sent)?;
    }
    finish_deliveries(&link)
}

/// With no server to do it later, deliveries are made now.
pub fn finish_deliveries(link: &Link) -> Result<Exit> {
    let Link::Own { hub, .. } = link else {
        return Ok(Exit::Success);
    };
    let open = hub.queue.all_open();
    for delivery in open.iter().filter(|handle| handle.recovered.is_none()) {
        delivery.events.result(hub.config().limits.run_seconds.0);
    }
    extension::rows().try_for_each(|Transport(send)| send(hub))?;
    Ok(Exit::Success)
}
