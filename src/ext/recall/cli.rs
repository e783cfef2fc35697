//! `peacrab sessions search`. It needs neither the lock nor a server.

use peacrab::base::{Page, Result};
use peacrab::cli::{Args, Exit, eprint_line, load_config, word};
use peacrab::config::Config;
use peacrab::sandbox::Principal;
use serde_json::Value;

use super::routes;
use crate::ext::sessions::each;

pub fn search(args: &Args) -> Result<Exit> {
    let (home, json) = (&args.home()?, args.has("--json"));
    let config = load_config(home).or_else(|_| Config::parse("", home))?;
    let found = routes::sessions(
        &config,
        &Principal::Owner,
        &args.rest()[1..].join(" "),
        args.get("--agent"),
        None,
    )?;
    found["warnings"]
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|warning| eprint_line(&word(warning)));
    let describe = |hit: &Value| {
        let ended = if hit["setAside"] == true {
            " (before /new)"
        } else {
            ""
        };
        let text = word(&hit["text"]).replace('\n', "\n  ");
        format!(
            "{}  {}{ended}\n  {text}\n",
            word(&hit["time"]),
            word(&hit["key"])
        )
    };
    let page = |_: Option<&str>| {
        Ok(Page {
            items: found["items"].as_array().cloned().unwrap_or_default(),
            next: None,
        })
    };
    if each(json, page, describe)? == 0 && !json {
        eprint_line("No conversation matches.");
    }
    Ok(Exit::Success)
}
