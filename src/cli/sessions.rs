//! `peacrab sessions`. Reading needs neither the lock nor a server.

use std::io::Write;
use std::path::Path;

use serde_json::Value;

use super::args::Args;
use super::link::Link;
use super::output::{self, Exit, print, print_json, remark, word};
use super::wiring;
use crate::base::address::SessionKey;
use crate::base::error::{Result, invalid};
use crate::base::message::{Block, Message};
use crate::base::{clock, net, text};
use crate::config::Config;
use crate::confine::grant::Caller;
use crate::front::http::search;
use crate::limits::PAGE_ITEMS;
use crate::run::{result_line, tool_line};
use crate::transcript::browse::{self, Page, Shown};
use crate::transcript::paths;

pub fn run(home: &Path, args: &Args) -> Result<Exit> {
    let zone = || wiring::config(home).unwrap_or_default().zone().clone();
    let json = args.has("--json");
    match args.rest()[..] {
        [] | ["list"] => {
            let zone = zone();
            let describe = |session: &browse::ListedSession| {
                format!(
                    "{}  {}  {}",
                    clock::readable(session.updated_at, &zone),
                    session.key,
                    session.title
                )
            };
            let agent = args.get("--agent");
            let mut all = browse::all(home)
                .filter(|session| agent.is_none_or(|agent| session.key.agent == agent))
                .peekable();
            let page = |_: Option<&str>| {
                Ok(Page {
                    items: all.by_ref().take(PAGE_ITEMS).collect(),
                    next: all.peek().map(|_| String::new()),
                })
            };
            if each(json, page, describe)? == 0 && !json {
                remark("There are no sessions yet.");
            }
            Ok(Exit::Success)
        }
        ["search", ref words @ ..] => {
            let config =
                wiring::config(home).or_else(|_| Config::parse("", home, &wiring::parts()))?;
            let found = search::sessions(
                &config,
                &Caller::Owner,
                &words.join(" "),
                args.get("--agent"),
                None,
            )?;
            found["warnings"]
                .as_array()
                .into_iter()
                .flatten()
                .for_each(|warning| remark(&word(warning)));
            let mut hits = found["items"].as_array().cloned();
            let describe = |hit: &Value| {
                let ended = if hit["setAside"] == true {
                    " (before /new)"
                } else {
                    ""
                };
                format!(
                    "{}  {}{ended}\n  {}\n",
                    word(&hit["time"]),
                    word(&hit["key"]),
                    word(&hit["text"]).replace('\n', "\n  ")
                )
            };
            if each(
                json,
                |_| {
                    Ok(Page {
                        items: hits.take().unwrap_or_default(),
                        next: None,
                    })
                },
                describe,
            )? == 0
                && !json
            {
                remark("No conversation matches.");
            }
            Ok(Exit::Success)
        }
        ["show", key] => {
            let (key, zone) = (SessionKey::parse(key, args.agent())?, zone());
            each(
                json,
                |cursor| browse::messages(home, &key, cursor, PAGE_ITEMS, false),
                |shown| retell(shown, &zone),
            )?;
            for path in paths::earlier(home, &key) {
                remark(&format!(
                    "An earlier conversation, ended by /new, is in {}",
                    path.display()
                ));
            }
            Ok(Exit::Success)
        }
        ["delete", key] => {
            let key = SessionKey::parse(key, args.agent())?;
            let deleted = Link::open(home, None)?.call(
                "DELETE",
                &format!("/v1/sessions/{}", net::percent_encode(&key.to_string())),
                &Value::Null,
            )?;
            if json {
                print_json(&deleted)
            } else {
                print(&format!("Deleted {key}."))
            }
        }
        _ => Err(invalid(
            "Use: peacrab sessions list | search TEXT | show KEY | delete KEY",
        )),
    }
}

/// Prints page after page, as text or as one JSON array, and returns the number of items.
fn each<T: serde::Serialize>(
    json: bool,
    mut page: impl FnMut(Option<&str>) -> Result<Page<T>>,
    describe: impl Fn(&T) -> String,
) -> Result<usize> {
    let mut out = std::io::BufWriter::new(std::io::stdout());
    let (mut cursor, mut count) = (None, 0);
    loop {
        let Page { items, next } = page(cursor.as_deref())?;
        for item in &items {
            let written = match json {
                true => write!(
                    out,
                    "{}{}",
                    if count == 0 { "[" } else { ",\n" },
                    output::json(item)
                ),
                false => writeln!(out, "{}", text::printable(&describe(item))),
            };
            if written.is_err() {
                return output::written(written).map(|_| count + 1);
            }
            count += 1;
        }
        cursor = next;
        if cursor.is_none() {
            let written = out.write_all(if !json {
                b""
            } else if count == 0 {
                b"[]\n"
            } else {
                b"]\n"
            });
            return output::written(written.and_then(|()| out.flush())).map(|_| count);
        }
    }
}

fn retell(shown: &Shown, zone: &jiff::tz::TimeZone) -> String {
    let indented = shown.text.replace('\n', "\n  ");
    let mut told = match &shown.message {
        Message::User(user) if user.note => format!("  {indented}"),
        Message::User(user) => {
            let images: String = user
                .content
                .iter()
                .filter_map(Block::as_image)
                .map(|name| format!("\n  [image {name}]"))
                .collect();
            format!(
                "\nYou, {}:\n  {indented}{images}",
                clock::readable(user.timestamp, zone)
            )
        }
        Message::Assistant(reply) if reply.silent => "Agent: (no reply)".into(),
        Message::Assistant(reply) if shown.text.is_empty() => {
            format!("Agent uses {}:", text::count(reply.calls().count(), "tool"))
        }
        Message::Assistant(reply) => {
            format!(
                "Agent{}:\n  {indented}",
                if reply.failed() { " (stopped)" } else { "" }
            )
        }
        Message::ToolResult(result) => format!("  {}", tool_line(&result_line(result))),
    };
    told.extend(shown.notices.iter().map(|notice| format!("\n  [{notice}]")));
    told
}
