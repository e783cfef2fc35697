//! A conversation as a guided model sees it: each reply is an action, and each result a message.

use peacrab::base::{Exchange, ItemMarks, ReplyPart, Turn};
use serde_json::Value;

use super::limits::GUIDED_RESTATED_BYTES;
use super::progress::{Progress, is_read_only};
use super::verbs;

/// Each turn depends only on those before it, so each request extends the last, which the server has cached.
pub fn render<'a>(turns: &[Turn<'a>], keeps_time: bool) -> Vec<Turn<'a>> {
    let (mut rendered, mut progress) = (Vec::new(), Progress::default());
    for turn in turns {
        match turn {
            Turn::User { text, images } => rendered.push(Turn::User {
                text: if keeps_time {
                    text.clone()
                } else {
                    without_time(text).into()
                },
                images: images.clone(),
            }),
            Turn::Assistant { text, calls, .. } if calls.is_empty() => {
                rendered.push(reply(speech(progress.speech(), text)));
            }
            // Words beside a call are left out: an action has no place for them.
            Turn::Assistant { calls, .. } => {
                for made in calls {
                    rendered.push(reply(verbs::to_action(made.call).1));
                    rendered.push(Turn::User {
                        text: (result(made) + &restated(&progress, made)).into(),
                        images: made.images.clone(),
                    });
                }
            }
        }
        progress.see(turn);
    }
    rendered
}

/// The user's message again: with a file's text in between, a small model forgets what was asked. It is
/// not repeated once something has been changed, since the model would change it twice.
fn restated(progress: &Progress, made: &Exchange) -> String {
    let is_due = is_read_only(made.call) && !made.is_error && !progress.has_changed();
    if !is_due || progress.message().len() > GUIDED_RESTATED_BYTES {
        return String::new();
    }
    format!("\n\n{}", without_time(progress.message()))
}

/// A small model cannot count, so it is told the number of lines. A result that ends in a note may be
/// partial, and gets none.
fn result(made: &Exchange) -> String {
    let text = made.result.trim_end();
    let lines = made.result.lines().count();
    if made.call.name == "read" && !made.is_error && lines > 1 && !text.ends_with(']') {
        return format!("Result, {lines} lines:\n{text}");
    }
    format!("Result:\n{text}")
}

/// A small model takes the time after a message for part of the request, and sets reminders by it.
fn without_time(text: &str) -> String {
    let mut lines: Vec<String> = text.split('\n').map(str::to_owned).collect();
    let is_stamp = |line: &String| {
        let date = line.split(' ').nth(1).unwrap_or("");
        line.starts_with('[') && line.ends_with(']') && date.parse::<jiff::civil::Date>().is_ok()
    };
    if let Some(at) = lines.iter().rposition(is_stamp).filter(|&at| at > 0) {
        match lines[at].split_once(", from ") {
            Some((_, sender)) => lines[at] = format!("[from {sender}"),
            None => drop(lines.remove(at)),
        }
    }
    lines.join("\n")
}

pub fn speech(action: &str, text: &str) -> String {
    verbs::written(action, [("text", &Value::from(text))])
}

pub fn reply<'a>(text: String) -> Turn<'a> {
    Turn::Assistant {
        parts: vec![ReplyPart::Text(text.clone().into(), ItemMarks::default())],
        text: text.into(),
        thinking: Vec::new(),
        calls: Vec::new(),
        own: false,
    }
}
