//! A reply while it arrives, in terms that all three formats share.

use serde_json::Value;

use crate::base::hash::Digest;
use crate::base::message::{Block, Call, Usage, portable_call_id};
use crate::config::jsonc;
use crate::confine::secrets;
use crate::limits::{CALLS_PER_REPLY, REPLY_BYTES};
use crate::model::failure::{Class, Failure, Sent};
use crate::sys;

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    Reasoning(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finish {
    Stop,
    /// Cut short. No call of such a reply may run.
    Length,
}

/// All of a reply but its text, which went out in pieces.
#[derive(Debug)]
pub struct Reply {
    pub thinking: Vec<Block>,
    pub calls: Vec<Call>,
    pub finish: Finish,
    pub usage: Option<Usage>,
}

#[derive(Default)]
pub struct DraftCall {
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub signature: Option<String>,
}

#[derive(Default)]
pub struct Draft {
    pub sent: Sent,
    pub pieces: Vec<Piece>,
    /// Grows with all real progress, and with no keep-alive.
    pub bytes: usize,
    pub said_text: bool,
    pub thinking: Vec<Block>,
    /// OpenRouter's `reasoning_details`, which must go back as they came.
    pub details: Vec<Value>,
    pub calls: Vec<DraftCall>,
    pub finish: Option<Finish>,
    pub usage: Option<Usage>,
    pub done: bool,
}

impl Draft {
    pub fn new(sent: Sent) -> Draft {
        Draft {
            sent,
            ..Draft::default()
        }
    }

    pub fn text(&mut self, text: &str) {
        self.bytes += text.len();
        self.said_text |= !text.is_empty();
        match self.pieces.last_mut() {
            _ if text.is_empty() => {}
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.pieces.push(Piece::Text(text.to_owned())),
        }
    }

    pub fn reasoning(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.bytes += text.len();
        match self.pieces.last_mut() {
            Some(Piece::Reasoning(last)) => last.push_str(text),
            _ => self.pieces.push(Piece::Reasoning(text.to_owned())),
        }
        match self.thinking.last_mut() {
            Some(Block::Thinking {
                thinking,
                thinking_signature: None,
                ..
            }) => thinking.push_str(text),
            _ => self.thinking.push(Block::thinking(text.to_owned(), None)),
        }
    }

    /// Closes the current thinking block, which may have had no text, with its signature.
    pub fn sign(&mut self, signature: String) {
        self.bytes += signature.len();
        match self.thinking.last_mut() {
            Some(Block::Thinking {
                thinking_signature: unsigned @ None,
                ..
            }) => *unsigned = Some(signature),
            _ => self
                .thinking
                .push(Block::thinking(String::new(), Some(signature))),
        }
    }

    pub fn start_call(&mut self, call: DraftCall) {
        self.bytes += 1 + call.id.len() + call.name.len() + call.arguments.len();
        self.calls.push(call);
    }

    /// Takes a finish or stop reason in any of the formats' words.
    pub fn finish_with(&mut self, reason: &str) -> Result<(), Failure> {
        let class = match reason {
            "" => return Ok(()),
            "content_filter" | "refusal" | "sensitive" => Class::Refusal,
            "model_context_window_exceeded" => Class::Overflow {
                window: None,
                prompt: None,
            },
            "error"
            | "network_error"
            | "insufficient_system_resource"
            | "schema_enforcement_failed" => Class::Transient,
            _ => {
                let cut = matches!(
                    reason,
                    "length" | "max_tokens" | "max_output_tokens" | "pause_turn"
                );
                self.finish = Some(if cut { Finish::Length } else { Finish::Stop });
                return Ok(());
            }
        };
        Err(class.failure(format!("the model stopped with `{reason}`")))
    }

    /// An error that came under HTTP 200.
    pub fn error(&self, data: &str) -> Failure {
        Failure::from_response(200, data, None, self.sent)
    }

    pub fn check_size(&self) -> Result<(), Failure> {
        if self.bytes > REPLY_BYTES || self.calls.len() > CALLS_PER_REPLY {
            return Err(Class::BadRequest.failure(format!(
                "the reply outgrew 512 KiB or {CALLS_PER_REPLY} tool calls"
            )));
        }
        Ok(())
    }

    pub fn into_reply(mut self) -> Reply {
        if !self.details.is_empty() {
            let details = Value::from(std::mem::take(&mut self.details));
            self.sign(details.to_string());
        }
        let finish = self.finish.unwrap_or(Finish::Stop);
        Reply {
            thinking: self.thinking,
            calls: finish_calls(self.calls),
            finish,
            usage: self.usage,
        }
    }
}

/// Gives each call an id of its own, a name that providers accept, and an object for arguments.
pub fn finish_calls(drafts: Vec<DraftCall>) -> Vec<Call> {
    let mut calls: Vec<Call> = Vec::new();
    for DraftCall {
        mut id,
        name,
        arguments,
        signature,
        ..
    } in drafts
    {
        if name.is_empty() && arguments.is_empty() {
            continue;
        }
        if id.is_empty() || id.len() > 64 || calls.iter().any(|call| call.id == id) {
            id = portable_call_id(Digest::of(sys::random_hex(8)));
        }
        let plain = |c: char| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        };
        let name = Some(name.trim())
            .filter(|name| !name.is_empty())
            .unwrap_or("unnamed");
        let name = name
            .trim_start_matches("functions.")
            .chars()
            .take(64)
            .map(plain)
            .collect();
        let parsed = parse_arguments(&arguments);
        let broken = parsed.is_none();
        let mut arguments = parsed.unwrap_or_else(|| serde_json::json!({}));
        secrets::mask_json(&mut arguments);
        calls.push(Call {
            id,
            name,
            arguments,
            thought_signature: signature,
            broken,
        });
    }
    calls
}

fn parse_arguments(text: &str) -> Option<Value> {
    let text = Some(text.trim())
        .filter(|text| !matches!(*text, "" | "null"))
        .unwrap_or("{}");
    let value = match serde_json::from_str(text)
        .or_else(|_| jsonc::parse(text))
        .ok()?
    {
        Value::String(twice_encoded) => serde_json::from_str(&twice_encoded).ok()?,
        value => value,
    };
    // Stored lines are parsed with a limit on nesting, so arguments must stay well within it.
    (value.is_object() && depth(&value) <= 64).then_some(value)
}

fn depth(value: &Value) -> usize {
    let items = value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(|o| o.values()));
    1 + items.map(depth).max().unwrap_or(0)
}

/// Arguments as text, whether the server sent text or an object.
pub fn argument_text(arguments: Value) -> String {
    match arguments {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}
