//! `peacrab link`.

use std::sync::Arc;

use peacrab::agent::{Hub, Service};
use peacrab::base::{Result, net};
use peacrab::cli::{Args, Exit, print, print_json, running_server};
use peacrab::config::home;
use serde_json::json;

pub struct LinkHint;

impl Service for LinkHint {
    fn start(&self, _: &Arc<Hub>) -> Result<()> {
        log::info!("`peacrab link` prints the web page's address, signed in");
        Ok(())
    }
}

/// The token is in the fragment, which a browser never sends.
pub fn link(args: &Args) -> Result<Exit> {
    let home = &args.home()?;
    let link = format!(
        "http://{}/#token={}",
        running_server(home)?,
        net::percent_encode(&home::token(home).unwrap_or_default())
    );
    if args.has("--json") {
        print_json(&json!({"url": link}))
    } else {
        print(&link)
    }
}
