//! `peacrab agent`: one run.

use std::any::Any;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::args::Args;
use super::command::Command;
use super::link::Link;
use super::output::Exit;
pub use super::piped::{piped_text, with_piped_text};
use super::watch;
use crate::base::{Code, Result, disk, exhausted, invalid, store, text};
use crate::limits::MEDIA_BYTES;
use crate::sys::signals::Signals;

pub(crate) const COMMAND: Command = Command {
    options: &[
        "--message",
        "--session-key",
        "--agent",
        "--model",
        "--image",
    ],
    ..Command::new(
        "agent",
        (
            10,
            "agent [-m TEXT] [--session-key K] [--agent ID] [--model P/M] [--image FILE] [--json]
                        One run, streamed. What is piped in is the message, or follows -m",
        ),
        run,
    )
};

fn run(args: &Args) -> Result<Exit> {
    let home = &args.make_home()?;
    let message = match args.get("--message") {
        Some(message) => with_piped_text(message, args.all("--image"))?,
        None => piped_text(
            "Give a message with -m, or pipe one in. `peacrab chat` starts a conversation.",
        )?,
    };
    let image = |path: &str| {
        let content = file_content(path)?;
        let extension = store::image_extension(&content)
            .ok_or_else(|| invalid(format!("{path} is not a PNG, JPEG, GIF or WebP image.")))?;
        Ok(
            json!({"mimeType": store::mime_type(extension), "data": BASE64_STANDARD.encode(content)}),
        )
    };
    let images = args
        .all("--image")
        .map(image)
        .collect::<Result<Vec<Value>>>()?;
    converse(
        home,
        args,
        &Signals::catch().map_err(exhausted)?,
        &message,
        images,
        &mut Vec::new(),
    )
}

/// Sends one message and shows its run. Without a server, the home is held only meanwhile,
/// and `programs` keeps what extensions have started running for the next message.
pub fn converse(
    home: &Path,
    args: &Args,
    signals: &Signals,
    message: &str,
    images: Vec<Value>,
    programs: &mut Vec<Arc<dyn Any>>,
) -> Result<Exit> {
    let link = match Link::open(home, Some(signals)) {
        Err(error) if error.code == Code::Interrupted => return Ok(Exit::Interrupted),
        link => link?,
    };
    *programs = link.programs();
    let request = json!({
        "message": message, "images": images, "channel": {"name": "cli"}, "respond": "accepted",
        "agentId": args.get("--agent"), "sessionKey": args.get("--session-key"), "model": args.get("--model"),
        "oneShot": true, "unattended": !link.is_server() && !io::stdin().is_terminal(),
    });
    watch::watch(
        &link,
        &link.call("POST", "/v1/runs", &request)?,
        signals,
        args.has("--json"),
    )
}

pub fn file_content(path: &str) -> Result<Vec<u8>> {
    match std::fs::File::open(path).and_then(|file| disk::read_up_to(file, MEDIA_BYTES as usize)) {
        Ok((content, false)) => Ok(content),
        Ok((_, true)) => Err(Code::TooLarge.error(format!(
            "{path} is over {}. Make it smaller.",
            text::size(MEDIA_BYTES)
        ))),
        Err(cause) => Err(invalid(format!("Cannot read {path}: {cause}."))),
    }
}
