//! `peacrab sessions`. Reading needs neither the lock nor a server.

use std::io::Write;

use peacrab::agent::transcript::paths;
use peacrab::agent::{result_line, tool_line};
use peacrab::base::{Block, Message, Page, Result, SessionKey, clock, invalid, net, text};
use peacrab::cli::{Args, Exit, Link, eprint_line, load_config, output, print, print_json};
use peacrab::limits::PAGE_ITEMS;
use serde_json::Value;

use super::browse::{self, Shown};

pub fn run(args: &Args) -> Result<Exit> {
    let home = &args.home()?;
    let zone = || load_config(home).unwrap_or_default().zone().clone();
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
                eprint_line("There are no sessions yet.");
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
                eprint_line(&format!(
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
                print(
                    format!(
                        "Deleted {key}.\n{}",
                        text::printable(deleted["stays"].as_str().unwrap_or(""))
                    )
                    .trim_end(),
                )
            }
        }
        _ => Err(invalid(
            "Use: peacrab sessions list | search TEXT | show KEY | delete KEY",
        )),
    }
}

/// Prints page after page, as text or as one JSON array, and returns the number of items.
pub fn each<T: serde::Serialize>(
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
