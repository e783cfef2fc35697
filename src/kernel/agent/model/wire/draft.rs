//! A reply while it arrives, in terms that all three formats share.

use serde_json::Value;

use super::calls::{DraftCall, finish_calls};
use crate::agent::model::failure::{Class, ModelError, Sent};
use crate::base::{Block, Call, ItemMarks, ReplySlot, Usage, text};
use crate::limits::{BLOCKS_PER_REPLY, CALLS_PER_REPLY, JSON_VALUES, REPLY_BYTES};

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

/// A whole reply. Its text has gone out in pieces, and nothing in it is masked but the calls.
#[derive(Debug)]
pub struct Reply {
    pub thinking: Vec<Block>,
    pub calls: Vec<Call>,
    pub finish: Finish,
    pub usage: Option<Usage>,
    /// Empty in a format whose replies have no order.
    pub layout: Vec<ReplySlot>,
    /// A finish reason that we do not know, and so cannot vouch for.
    pub odd_finish: Option<String>,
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
    /// Of the values in `details`.
    pub weight: usize,
    /// Only the formats that have blocks or items ask for a layout.
    pub has_order: bool,
    pub layout: Vec<ReplySlot>,
    /// The model has begun to think, and has not ended. It may say nothing for long.
    pub is_thinking: bool,
    /// Reasoning came that cannot be sent back.
    pub lost_reasoning: bool,
    /// The text that comes next begins a block of its own.
    pub text_ended: bool,
    /// And it does not continue the sentence before it.
    pub paragraph_ended: bool,
    pub odd_finish: Option<String>,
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
        if text.is_empty() {
            return;
        }
        self.is_thinking = false;
        self.bytes += text.len();
        if self.has_order {
            self.lay_out(text);
        }
        self.said_text = true;
        self.show(text);
    }

    fn lay_out(&mut self, more: &str) {
        let ended = std::mem::take(&mut self.text_ended);
        let mut apart = std::mem::take(&mut self.paragraph_ended);
        match self.layout.last_mut() {
            Some(ReplySlot::Text { text, .. }) if !ended => {
                return text.get_or_insert_default().push_str(more);
            }
            Some(ReplySlot::Text { .. }) => {}
            _ => apart = true,
        }
        if apart && self.said_text {
            self.show("\n\n");
        }
        self.layout.push(ReplySlot::Text {
            text: Some(more.to_owned()),
            item: ItemMarks::default(),
        });
    }

    fn show(&mut self, text: &str) {
        match self.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.pieces.push(Piece::Text(text.to_owned())),
        }
    }

    /// The newest thinking block, unless it has been signed.
    fn open_thinking(&mut self) -> Option<(&mut String, &mut Option<String>)> {
        match self.thinking.last_mut()? {
            Block::Thinking {
                thinking,
                thinking_signature: unsigned @ None,
                ..
            } => Some((thinking, unsigned)),
            _ => None,
        }
    }

    pub fn start_thinking(&mut self, block: Block) {
        self.thinking.push(block);
        if self.has_order {
            self.layout.push(ReplySlot::Thinking);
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
        let is_newest = !self.has_order || self.layout.last() == Some(&ReplySlot::Thinking);
        match self.open_thinking().filter(|_| is_newest) {
            Some((thinking, _)) => thinking.push_str(text),
            None => self.start_thinking(Block::thinking(text.to_owned(), None)),
        }
    }

    /// Closes the current thinking block, which may have had no text, with its signature.
    pub fn sign(&mut self, signature: String) {
        self.bytes += signature.len();
        match self.open_thinking() {
            Some((_, unsigned)) => *unsigned = Some(signature),
            None => self.start_thinking(Block::thinking(String::new(), Some(signature))),
        }
    }

    pub fn start_call(&mut self, call: DraftCall) {
        self.is_thinking = false;
        self.bytes += 1 + call.id.len() + call.name.len() + call.arguments.len();
        self.calls.push(call);
        if self.has_order {
            self.layout.push(ReplySlot::Call {
                item: ItemMarks::default(),
            });
        }
    }

    /// Says what the server calls the newest text or call.
    pub fn mark(&mut self, marks: ItemMarks) {
        let words = [&marks.id, &marks.status, &marks.phase];
        self.bytes += words.into_iter().flatten().map(String::len).sum::<usize>();
        if let Some(ReplySlot::Text { item, .. } | ReplySlot::Call { item }) =
            self.layout.last_mut()
        {
            *item = marks;
        }
    }

    /// Takes a finish or stop reason in any of the formats' words. Gemini's have a detail after a colon.
    pub fn finish_with(&mut self, reason: &str) -> Result<(), ModelError> {
        let word = reason.split(':').next().unwrap_or("");
        let outcome = match word.trim().to_ascii_lowercase().as_str() {
            "" => return Ok(()),
            "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "tool_calls"
            | "tool_use" | "function_call" => Ok(Finish::Stop),
            "length" | "model_length" | "max_tokens" | "max_output_tokens" | "pause_turn" => {
                Ok(Finish::Length)
            }
            "content_filter" | "refusal" | "sensitive" | "safety" | "recitation" | "blocklist"
            | "prohibited_content" | "spii" => Err(Class::Refusal),
            "model_context_window_exceeded" => Err(Class::Overflow {
                window: None,
                prompt: None,
            }),
            "error"
            | "network_error"
            | "abort"
            | "insufficient_system_resource"
            | "schema_enforcement_failed"
            | "function_call_filter"
            | "malformed_function_call"
            | "malformed_response"
            | "unexpected_tool_call"
            | "too_many_tool_calls" => Err(Class::Transient),
            _ => {
                self.odd_finish = Some(text::preview(reason, 80));
                Ok(Finish::Stop)
            }
        };
        let stopped = |class: Class| class.failure(format!("the model stopped with `{reason}`"));
        self.finish = Some(outcome.map_err(stopped)?);
        Ok(())
    }

    /// An error that came under HTTP 200.
    pub fn error(&self, data: &str) -> ModelError {
        ModelError::from_response(200, data, None, self.sent)
    }

    pub fn check_size(&self) -> Result<(), ModelError> {
        if self.bytes > REPLY_BYTES || self.calls.len() > CALLS_PER_REPLY {
            return Err(Class::BadRequest.failure(format!(
                "the reply outgrew 512 KiB or {CALLS_PER_REPLY} tool calls"
            )));
        }
        let blocks = self.layout.len().max(self.thinking.len());
        if blocks > BLOCKS_PER_REPLY || self.weight > JSON_VALUES {
            return Err(Class::BadRequest.failure("the reply came in too many parts"));
        }
        Ok(())
    }

    pub(crate) fn into_reply(mut self) -> Reply {
        if self.lost_reasoning {
            self.layout.iter_mut().for_each(ReplySlot::forget_id);
        }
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
            layout: self.layout,
            odd_finish: self.odd_finish,
        }
    }
}
