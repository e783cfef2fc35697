//! Which updates are one sending: an album, a paste that the app has split, or forwards with a comment.

use std::time::Duration;

use peacrab::base::clock;
use serde_json::Value;

use super::content::{LONGEST_TEXT, is_from_a_person, length_of};
use super::limits::{COMMENT_WAIT, PARTS_APART, PARTS_WAIT};
use crate::ext::channels::{text_in, words};

/// Each update by itself, except that those of one sending stand together, where its first stood.
pub fn gathered(updates: &[Value]) -> Vec<Vec<&Value>> {
    let mut batches: Vec<Vec<&Value>> = Vec::new();
    for update in updates {
        let message = &update["message"];
        let latest = batches
            .iter_mut()
            .rfind(|batch| writer(last_of(batch)) == writer(message));
        match latest.filter(|batch| goes_on(last_of(batch), message)) {
            Some(batch) => batch.push(update),
            None => batches.push(vec![update]),
        }
    }
    batches
}

/// How long to wait for more of this sending, if more may come.
pub fn wait_for_more(batch: &[&Value]) -> Option<Duration> {
    let last = last_of(batch);
    let is_fresh = date_of(last).abs_diff(clock::now() / 1000) <= PARTS_APART;
    if !is_part(last) {
        None
    } else if last.get("media_group_id").is_some() || is_forward(last) || may_be_cut(last) {
        Some(PARTS_WAIT)
    } else {
        (is_fresh && last["text"].is_string()).then_some(COMMENT_WAIT)
    }
}

fn last_of<'a>(batch: &[&'a Value]) -> &'a Value {
    &batch[batch.len() - 1]["message"]
}

fn writer(message: &Value) -> [&Value; 3] {
    let topic = match message["is_topic_message"] == true {
        true => &message["message_thread_id"],
        false => &Value::Null,
    };
    [&message["from"]["id"], &message["chat"]["id"], topic]
}

fn goes_on(before: &Value, next: &Value) -> bool {
    let album = before.get("media_group_id");
    let is_close = date_of(before).abs_diff(date_of(next)) <= PARTS_APART;
    let is_rest = may_be_cut(before) && next["text"].is_string();
    let belongs = is_forward(before) || is_forward(next) || is_rest;
    (album.is_some() && album == next.get("media_group_id"))
        || (is_close && belongs && is_part(before) && is_part(next))
}

/// A command stands alone, and is never held back.
fn is_part(message: &Value) -> bool {
    let without_name = text_in(&message["text"]).split('@').next().unwrap_or("");
    let is_command = words::is_command(without_name) && !is_forward(message);
    message.is_object() && is_from_a_person(message) && !is_command
}

fn is_forward(message: &Value) -> bool {
    message.get("forward_origin").is_some()
}

/// An app may cut at a line's end, well before the limit.
fn may_be_cut(message: &Value) -> bool {
    length_of(message) >= LONGEST_TEXT / 2
}

fn date_of(message: &Value) -> i64 {
    message["date"].as_i64().unwrap_or(0)
}
