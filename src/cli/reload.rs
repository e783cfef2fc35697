//! `peacrab reload`.

use std::path::Path;

use serde_json::Value;

use super::args::Args;
use super::link::Link;
use super::output::{Exit, print, print_json, word};
use crate::base::error::{Code, Result};

/// The server reads the config, since it is its variables that count.
pub fn run(home: &Path, args: &Args) -> Result<Exit> {
    let link = Link::open(home, None)?;
    if !link.is_server() {
        return Err(Code::NotFound.error("The config is valid, but no server is running on this home. Start one with `peacrab serve`."));
    }
    let reply = link.call("POST", "/v1/reload", &Value::Null)?;
    if args.has("--json") {
        print_json(&reply)
    } else {
        print(&word(&reply["message"]))
    }
}
