//! The marks in a model's text that are not meant for the user: what each means, and where it counts.

use std::borrow::Cow;

use super::bad_reply::BadReply;
use super::progress::REPEATING;
use crate::base::{Call, Nudge};
use crate::extension::{self, Row};
use crate::limits::MARK_BYTES;

#[derive(Clone, Copy, PartialEq)]
pub enum MarkerRole {
    Silence,
    SilentSpan,
    /// Reasoning follows, up to this mark.
    Thought(&'static str),
    /// All before it was reasoning, which the chat template opened in the prompt.
    ThoughtEnd,
    /// The answer follows, up to this mark. It ends reasoning that was left open.
    Answer(&'static str),
    /// The same in a tag that XML has too, so it counts only straight after reasoning.
    Wrapper(&'static str),
    AnswerEnd,
    Call,
    /// JSON that may be a call, or just an answer.
    BareJson,
    BareName,
    /// What only a tool or peacrab writes.
    Echo,
    /// The time as peacrab adds it to the user's messages. Models end theirs the same way.
    Stamp,
    /// The model's turn is over, and it goes on to write another's.
    TurnEnd,
    Noise,
}

pub struct Marker {
    pub text: Cow<'static, str>,
    pub role: MarkerRole,
}

#[derive(PartialEq)]
pub enum Fit {
    No,
    Start,
    Whole,
}

/// The start of a note that an extension puts into a conversation. A model that writes it is imitating.
pub struct Echo(pub &'static str);

impl Row for Echo {}

/// Reads the tool calls that a server has left in the text.
pub struct CallParser {
    /// The marks with which a call to one of these tools may begin.
    pub markers: fn(&[String]) -> Vec<Marker>,
    /// Reads a text that starts with such a mark. It is given the tools if that mark is bare.
    pub parse: for<'a> fn(&'a str, Option<&[String]>) -> TextCalls<'a>,
}

impl Row for CallParser {}

const THOUGHTS: [(&str, &str); 8] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),             // Mistral
    ("<|channel>thought", "<channel|>"), // Gemma
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel|>analysis<|message|>", "<|end|>"), // gpt-oss
];

const ANSWERS: [(&str, &str); 3] = [
    ("<final>", "</final>"),
    ("[BEGIN FINAL RESPONSE]", "[END FINAL RESPONSE]"),
    ("<|channel|>final<|message|>", "<|return|>"),
];

const WRAPPERS: [(&str, &str); 2] = [("<answer>", "</answer>"), ("<response>", "</response>")];

const NOISE: &[&str] = &[
    "<|end|>",
    "<|start|>assistant",
    "<|channel|>commentary<|message|>",
];

const TURN_ENDS: &[&str] = &[
    "<|im_end|>",
    "<|endoftext|>",
    "<|eot_id|>",
    "<end_of_turn>",
    "<turn|>",
    "<|user|>",
    "<|observation|>",
    "<｜end▁of▁sentence｜>",
];

const ECHOES: &[&str] = &[
    "<tool_response>",
    "<tool_result>",
    "<|tool_response>",
    "<|tool_response_start|>",
    "[TOOL_RESULTS]",
    "<｜tool▁outputs▁begin｜>",
    "<｜tool▁output▁begin｜>",
    "<function_results>",
    "<|start|>functions.",
    // What peacrab puts into a conversation.
    "[Noted.]",
    "[Go on.]",
    "[Time passed.]",
    "[Summary of the conversation so far]",
    "[This request was stopped before",
    "[You cannot see images.]",
    REPEATING,
];

/// Those that count in any message.
pub(crate) fn of_text() -> Vec<Marker> {
    let mut markers = vec![
        Marker::new("<silent>", MarkerRole::SilentSpan),
        Marker::new("<silent/>", MarkerRole::Silence),
        Marker::new("<silent />", MarkerRole::Silence),
    ];
    // Before the ends of thoughts, since `<|end|>` also ends an answer.
    markers.extend(
        NOISE
            .iter()
            .map(|mark| Marker::new(*mark, MarkerRole::Noise)),
    );
    for (start, end) in THOUGHTS {
        markers.push(Marker::new(start, MarkerRole::Thought(end)));
        markers.push(Marker::new(end, MarkerRole::ThoughtEnd));
    }
    for (start, end) in ANSWERS {
        markers.push(Marker::new(start, MarkerRole::Answer(end)));
        markers.push(Marker::new(end, MarkerRole::AnswerEnd));
    }
    for (start, end) in WRAPPERS {
        markers.push(Marker::new(start, MarkerRole::Wrapper(end)));
        markers.push(Marker::new(end, MarkerRole::AnswerEnd));
    }
    for mark in TURN_ENDS {
        markers.push(Marker::new(*mark, MarkerRole::TurnEnd));
    }
    markers
}

/// Those that count where the model acts as the agent, which has `tools`.
pub fn of_calls(tools: &[String]) -> Vec<Marker> {
    let mut markers = Vec::new();
    extension::rows::<CallParser>().for_each(|parser| markers.extend((parser.markers)(tools)));
    markers.extend(extension::rows::<Echo>().map(|echo| Marker::new(echo.0, MarkerRole::Echo)));
    markers.extend(
        ECHOES
            .iter()
            .map(|mark| Marker::new(*mark, MarkerRole::Echo)),
    );
    for day in ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"] {
        markers.push(Marker::new(format!("[{day} 2"), MarkerRole::Stamp));
    }
    let bad_replies = BadReply::ALL.map(BadReply::note);
    for note in Nudge::ALL.map(Nudge::text).iter().chain(&bad_replies) {
        markers.push(Marker::new(format!("[{note}"), MarkerRole::Echo));
    }
    for tool in tools {
        markers.push(Marker::new(format!("[Used {tool} "), MarkerRole::Echo));
        markers.push(Marker::new(format!("[Used {tool}]"), MarkerRole::Echo));
        markers.push(Marker::new(format!("[Result of {tool}]"), MarkerRole::Echo));
    }
    markers
}

/// Whether all that follows the start of a `MarkerRole::Stamp` is the rest of it.
pub fn is_stamp(held: &str) -> bool {
    let has_date = held
        .get("[Mon 2026".len()..)
        .is_some_and(|rest| rest.starts_with('-'));
    let after = held.split_once(']').map(|(_, after)| after.trim());
    has_date && after == Some("")
}

impl Marker {
    pub fn new(text: impl Into<Cow<'static, str>>, role: MarkerRole) -> Marker {
        Marker {
            text: text.into(),
            role,
        }
    }

    pub fn fit(&self, held: &str) -> Fit {
        if self.text.as_bytes().first() != held.as_bytes().first() || held.len() > MARK_BYTES {
            return Fit::No;
        }
        let is_json = self.role == MarkerRole::BareJson;
        let mut wanted = self.text.chars();
        for c in held.chars().filter(|c| !(is_json && c.is_whitespace())) {
            let c = if is_json && c == '\'' { '"' } else { c };
            if wanted.next() != Some(c) {
                return Fit::No;
            }
        }
        match wanted.next() {
            Some(_) => Fit::Start,
            None => Fit::Whole,
        }
    }
}

/// What a text turned out to start with.
pub enum TextCalls<'a> {
    /// Whole calls, and the text after them.
    Calls(Vec<Call>, &'a str),
    /// A call was begun, and is not sure to be whole. Those before it are withheld too, since
    /// the model would take all of them for done.
    Broken,
    Prose,
}
