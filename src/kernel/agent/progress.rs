//! How far a run has come. It is derived from the run's stored messages alone, so a restart loses none of it.

use std::collections::VecDeque;

use crate::base::{
    Attachment, Call, Message, Nudge, ToolLine, ToolResult, ToolStatus, fingerprint,
};
use crate::limits::{REPEATS_AMONG, REPEATS_STOP, REPEATS_WARN};

impl Nudge {
    pub(crate) const ALL: [Nudge; 3] = [Nudge::Closing, Nudge::CutOff, Nudge::Answer];

    pub fn text(self) -> &'static str {
        match self {
            Nudge::Closing => {
                "No more tools may be used for this request. Say what you have done and what is left."
            }
            Nudge::CutOff => {
                "Your reply was cut off inside a tool call, which did not run. Try again with less at a time."
            }
            Nudge::Answer => "The user asked you a question and is waiting. Answer it in words.",
        }
    }

    pub fn message(self) -> Message {
        let mut message = Message::note(self.text());
        if let Message::User(note) = &mut message {
            note.nudge = Some(self);
        }
        message
    }
}

pub(crate) const REPEATING: &str =
    "[You have made this same call with the same result several times. Do something else.]";

#[derive(Default)]
pub struct Progress {
    /// The user's message is in the transcript.
    pub begun: bool,
    /// The last message is a reply without calls.
    pub answered: bool,
    /// The closing round has been announced.
    pub closing: bool,
    /// The model has been told that silence will not do.
    pub urged: bool,
    pub last_was_silent: bool,
    /// It has read outside text, so all its later steps may be steered by that.
    pub has_outside_text: bool,
    pub rounds: usize,
    pub cut_offs: usize,
    /// Calls that have no result yet, in order.
    pub pending: VecDeque<Call>,
    /// The transcript says that the first of those waits for an answer.
    pub is_asking: bool,
    pub tools: Vec<ToolLine>,
    pub attachments: Vec<Attachment>,
    pub model: Option<String>,
    recent: VecDeque<u64>,
}

impl Progress {
    pub fn see(&mut self, message: &Message) {
        self.answered = false;
        self.has_outside_text |= message.is_outside_text();
        match message {
            Message::User(user) => {
                self.begun = true;
                match user.nudge {
                    Some(Nudge::Closing) => self.closing = true,
                    Some(Nudge::Answer) => self.urged = true,
                    Some(Nudge::CutOff) => self.cut_offs += 1,
                    None => {}
                }
            }
            Message::Assistant(reply) if reply.failed() => {}
            Message::Assistant(reply) => {
                self.rounds += 1;
                self.pending = reply.calls().cloned().collect();
                self.answered = self.pending.is_empty();
                self.last_was_silent = reply.silent;
                self.model = Some(format!("{}/{}", reply.provider, reply.model))
                    .filter(|_| !reply.model.is_empty());
            }
            Message::ToolResult(result) => {
                if let Some(call) = self.pending.pop_front() {
                    self.recent.push_back(signature(&call, result));
                    self.recent
                        .drain(..self.recent.len().saturating_sub(REPEATS_AMONG));
                }
                self.tools.push(result_line(result));
                self.attachments.extend(result.details.attachment.clone());
            }
        }
    }

    fn times(&self, signature: u64) -> usize {
        self.recent
            .iter()
            .filter(|&&seen| seen == signature)
            .count()
    }

    /// Whether this result, once stored, calls for a warning.
    pub(crate) fn would_repeat(&self, call: &Call, result: &ToolResult) -> bool {
        self.times(signature(call, result)) + 1 >= REPEATS_WARN
    }

    /// Why the next round must be the last, if it must.
    pub(crate) fn reason_to_close(&self, most_rounds: usize) -> Option<String> {
        if self
            .recent
            .iter()
            .any(|&seen| self.times(seen) >= REPEATS_STOP)
        {
            Some(format!(
                "The model repeated one call {REPEATS_STOP} times with the same result"
            ))
        } else if self.cut_offs >= 2 {
            Some(
                "The model's tool calls were cut off twice (raise maxOutputTokens if it is set)"
                    .into(),
            )
        } else {
            (self.rounds >= most_rounds)
                .then(|| format!("The limit of {most_rounds} rounds (limits.rounds) was reached"))
        }
    }
}

fn signature(call: &Call, result: &ToolResult) -> u64 {
    let texts = result
        .content
        .iter()
        .filter_map(|block| block.as_text())
        .filter(|text| *text != REPEATING);
    fingerprint((
        &call.name,
        call.arguments.to_string(),
        texts.collect::<Vec<_>>(),
    ))
}

pub fn result_line(result: &ToolResult) -> ToolLine {
    let status = if result.is_error {
        ToolStatus::Error
    } else {
        ToolStatus::Ok
    };
    ToolLine {
        name: result.tool_name.clone(),
        status,
        summary: result.details.summary.clone(),
        hint: result.details.hint.clone(),
    }
}
