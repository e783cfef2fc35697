//! What the services share in reading a message: commands, buttons, mentions and quotes.

use std::cmp::Reverse;

use peacrab::agent::{Answer, Pending, slash};
use peacrab::base::text;
use serde_json::Value;

use super::arrival::{InboundMessage, MessageContent};

pub const ONLY_THE_OWNER: &str = "Only the owner can answer.";

/// Some apps keep `/` for commands of their own, so `!` does as well.
pub fn with_slash(words: &str) -> String {
    let words = words.trim();
    let command = words.strip_prefix('!').map(|rest| format!("/{rest}"));
    command
        .filter(|command| is_command(command))
        .unwrap_or(words.to_owned())
}

pub fn is_command(words: &str) -> bool {
    slash::parse(words.trim()).is_some()
}

/// Someone who only calls the bot's name is shown what it can do.
pub fn or_help(mut arrival: InboundMessage, is_mention: bool) -> InboundMessage {
    if is_mention && arrival.is_empty() && !arrival.own.has_unread {
        arrival.own.text = "/help".into();
    }
    arrival
}

/// An approval's buttons, each with its label and the data that a press brings back.
pub fn buttons(approval: &Pending) -> impl Iterator<Item = (&'static str, String)> {
    let always = approval.always.as_ref().map(|_| ("Always", "always"));
    let all = [("Approve", "approve"), ("Deny", "deny")]
        .into_iter()
        .chain(always);
    all.map(|(label, word)| (label, format!("{word}:{}", approval.id)))
}

/// The approval that a press answers, and how.
pub fn pressed(data: &str) -> Option<(&str, Answer)> {
    match data.split_once(':')? {
        ("approve", id) => Some((id, Answer::Once)),
        ("always", id) => Some((id, Answer::Always)),
        ("deny", id) => Some((id, Answer::No)),
        _ => None,
    }
}

/// The `Quote::source` of a message that is replied to.
pub fn replying_to(author: &str, is_ours: bool) -> String {
    match is_ours {
        true => "In reply to your own message".into(),
        false => format!("In reply to a message from {}", text::preview(author, 64)),
    }
}

/// Stands for a message that is replied to, if the service does not give it out.
pub fn unavailable_quote() -> (String, MessageContent) {
    (
        replying_to("someone", false),
        MessageContent::text("[It could not be fetched.]"),
    )
}

/// Puts each mention's name in the place of its key. In one pass, since a name is its user's to
/// choose, and may look like a key; and the longest key first, since `@_user_1` starts `@_user_10`.
pub fn with_names(mut rest: &str, mentions: &[(String, String)]) -> String {
    let mut named = String::new();
    while let Some(first) = rest.chars().next() {
        let here = mentions
            .iter()
            .filter(|(key, _)| !key.is_empty() && rest.starts_with(key));
        let passed = match here.min_by_key(|(key, _)| Reverse(key.len())) {
            Some((key, name)) => {
                named += name;
                key.len()
            }
            None => {
                named.push(first);
                first.len_utf8()
            }
        };
        rest = rest.split_at(passed).1;
    }
    named
}

/// Empty for all that is not text. A message's fields are its sender's to choose, so none is relied on.
pub fn text_in(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

pub fn items_in(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
