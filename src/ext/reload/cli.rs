//! `peacrab reload`.

use peacrab::base::{Code, Result};
use peacrab::cli::{Args, Exit, Link, print, print_json, word};
use serde_json::Value;

/// The server reads the config, since it is its variables that count.
pub fn run(args: &Args) -> Result<Exit> {
    let home = &args.home()?;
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
