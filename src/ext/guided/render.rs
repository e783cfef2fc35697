//! A conversation as a guided model sees it: each reply is an action, and each result a message.

use peacrab::base::{Exchange, ItemMarks, ReplyPart, Turn};
use serde_json::Value;

use super::limits::GUIDED_RESTATED_BYTES;
use super::progress::{Progress, Step, is_list, is_read_only};
use super::verbs::{self, ANSWER, CALC, CANNOT, DONE, LANGUAGE, UNKNOWN};
use super::{confirm, language};

const OK: &str = "Result: ok";

/// Each turn depends only on those before it, so each request extends the last, which the server has cached.
/// Only a message with several requests is read twice.
pub fn render<'a>(turns: &[Turn<'a>], keeps_time: bool) -> Vec<Turn<'a>> {
    let (mut rendered, mut progress) = (Vec::new(), Progress::default());
    for (at, turn) in turns.iter().enumerate() {
        match turn {
            Turn::User { text, images } => {
                progress.see(turn);
                let mut text = if keeps_time {
                    text.to_string()
                } else {
                    without_time(text)
                };
                // The other requests follow its calls. Once there are words, nothing else shows what they were for.
                let has_only_calls = |turn: &Turn| matches!(turn, Turn::Assistant { text, calls, .. } if text.is_empty() && !calls.is_empty());
                if turns[at + 1..].iter().all(has_only_calls) && progress.has_several_requests() {
                    let own = progress.message().lines().next().unwrap_or("");
                    text = text.replacen(own, progress.requests()[0], 1);
                }
                rendered.push(Turn::User {
                    text: text.into(),
                    images: images.clone(),
                });
            }
            Turn::Assistant { text, calls, .. } if calls.is_empty() => {
                // As in the examples, the next message follows the action itself.
                let is_concluded = progress.is_over() && *text == confirm::confirmation(&progress);
                if is_concluded
                    && matches!(rendered.last(), Some(Turn::User { text, .. }) if text == OK)
                {
                    rendered.pop();
                } else {
                    rendered.push(reply(ending(text, &progress)));
                }
                progress.see(turn);
            }
            // Words beside a call are left out: an action has no place for them.
            Turn::Assistant { calls, .. } => {
                progress.see(turn);
                for made in calls {
                    let step = Step::of(made);
                    rendered.push(reply(verbs::to_action(made.call, step.jobs.first())));
                    rendered.push(Turn::User {
                        text: (result(&step) + &restated(&progress, made)).into(),
                        images: made.images.clone(),
                    });
                }
            }
        }
    }
    rendered
}

/// The action that ended in `text`. A model that saw a confirmation as its own words would write the next itself.
fn ending(text: &str, progress: &Progress) -> String {
    let (language, confirmation) = (progress.language(), confirm::confirmation(progress));
    let own = text.strip_suffix(confirmation.as_str()).unwrap_or(text);
    let own = own
        .split_once(&language.skipped)
        .map_or(own, |(own, _)| own)
        .trim_end();
    let sum = own
        .strip_prefix(language.sum.as_str())
        .and_then(|rest| rest.split_once(" = "));
    if let Some((sum, _)) = sum {
        return verbs::written(CALC, [("sum", &sum.trim().into())]);
    }
    match own {
        "" if !text.is_empty() => verbs::written(DONE, []),
        _ if own.ends_with(&language.cannot) => verbs::written(CANNOT, []),
        _ if own.ends_with(&language.unknown) => verbs::written(UNKNOWN, []),
        _ => speech(progress, own),
    }
}

/// The user's message again: with a file's text in between, a small model forgets what was asked. Once
/// a wish has been met, only the part that is left, since the model would meet it twice.
fn restated(progress: &Progress, made: &Exchange) -> String {
    let is_look = is_read_only(made.call) && !made.is_error;
    let asked = match progress.has_met_a_wish() {
        true if is_look => progress.wishes_left(&[]).first().copied(),
        true => progress.wish_left(),
        false => is_look.then(|| progress.wish()),
    };
    let asked = asked.filter(|asked| asked.len() <= GUIDED_RESTATED_BYTES);
    asked.map_or(String::new(), |asked| format!("\n\n{asked}"))
}

fn result(step: &Step) -> String {
    let (text, lines) = (step.result.trim_end(), step.result.lines().count());
    // A result that ends in a note may be partial.
    let has_note = text.ends_with(']');
    if step.is_change() && !has_note {
        return OK.into();
    }
    if is_list(&step.call) && !step.failed && (!step.jobs.is_empty() || lines == 1) {
        return format!(
            "Result:\n{}",
            confirm::list(&step.jobs, language::english())
        );
    }
    // A small model cannot count.
    if step.call.name == "read" && !step.failed && lines > 1 && !has_note {
        return format!("Result, {lines} lines:\n{text}");
    }
    format!("Result:\n{text}")
}

/// A small model takes the time after a message for part of the request, and sets reminders by it.
pub fn without_time(text: &str) -> String {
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

pub fn speech(progress: &Progress, text: &str) -> String {
    let (name, text) = (
        Value::from(progress.language().name.as_str()),
        Value::from(text),
    );
    let language = (name != "").then_some((LANGUAGE, &name));
    verbs::written(
        progress.speech().unwrap_or(ANSWER),
        language.into_iter().chain([("text", &text)]),
    )
}

pub fn message<'a>(text: String) -> Turn<'a> {
    Turn::User {
        text: text.into(),
        images: Vec::new(),
    }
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
