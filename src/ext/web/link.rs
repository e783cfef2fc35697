//! `peacrab link`.

use std::sync::Arc;

use peacrab::agent::{Hub, Service};
use peacrab::base::{Result, invalid, net};
use peacrab::cli::{Args, Exit, Link, eprint_line, print, print_json, running_server, word};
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
    let address = running_server(home)?;
    let token = match args.rest()[..] {
        [] => home::token(home).unwrap_or_default(),
        [name] => {
            let route = format!("/v1/people/{}/link", net::percent_encode(name));
            let made = Link::to_server(home, address).call("POST", &route, &json!({}))?;
            eprint_line(&format!(
                "Whoever opens this is signed in as {}. Their earlier link no longer works.",
                word(&made["name"])
            ));
            if let Some(folder) = made["setAside"].as_str() {
                eprint_line(&format!(
                    "What an earlier person of that name left is now in {folder}."
                ));
            }
            word(&made["token"])
        }
        _ => return Err(invalid("Use: peacrab link, or peacrab link NAME.")),
    };
    let link = format!("http://{address}/#token={}", net::percent_encode(&token));
    if args.has("--json") {
        print_json(&json!({"url": link}))
    } else {
        print(&link)
    }
}
