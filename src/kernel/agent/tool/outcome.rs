//! What a call comes to. A failure has two readers: the model is told what to try next, and a
//! person whether asking again is of any use.

use crate::base::{Block, Code, Details, Error, mask, text};
use crate::limits::QUOTED_CHANGE_BYTES;
use crate::sandbox::Denial;

pub struct Outcome {
    pub content: Vec<Block>,
    /// For people. A failure has a hint.
    pub details: Details,
    /// Of a command that has ended by itself. It is not stored.
    pub exit_code: Option<i32>,
}

impl Outcome {
    pub fn ok(content: Vec<Block>, summary: String) -> Outcome {
        Outcome {
            content,
            details: Details {
                summary,
                ..Details::default()
            },
            exit_code: None,
        }
    }

    pub fn failed(content: Vec<Block>, summary: String, advice: RetryAdvice) -> Outcome {
        Outcome {
            content,
            details: Details {
                summary,
                hint: Some(advice.text().into()),
                ..Details::default()
            },
            exit_code: None,
        }
    }
}

/// The start of what a call has written or taken out, for its summary.
pub(super) fn quoted(changed: &str) -> String {
    format!("“{}”", text::preview(&mask(changed), QUOTED_CHANGE_BYTES))
}

#[derive(Debug)]
pub struct ToolError {
    /// In plain words, for both readers.
    pub problem: String,
    /// For the model alone.
    pub hint: String,
    pub advice: RetryAdvice,
}

/// What asking again would come to.
#[derive(Clone, Copy, Debug)]
pub enum RetryAdvice {
    /// The call was at fault, and another may work.
    Otherwise,
    Later,
    /// The config, a hook or a denied approval is in the way.
    Forbidden,
    /// It may have taken effect.
    Uncertain,
}

impl RetryAdvice {
    /// Whether a failure with this hint leaves a person something to allow or to check.
    pub(crate) fn needs_a_person(hint: &str) -> bool {
        [RetryAdvice::Forbidden, RetryAdvice::Uncertain]
            .iter()
            .any(|advice| advice.text() == hint)
    }
    fn text(self) -> &'static str {
        match self {
            RetryAdvice::Otherwise => "Asking again may help, with more detail.",
            RetryAdvice::Later => "Asking again later may help.",
            RetryAdvice::Forbidden => "Asking again will not help until this is allowed.",
            RetryAdvice::Uncertain => "Check whether it took effect before you ask again.",
        }
    }
}

/// A fault of the call itself. `ToolError::with` gives it other advice.
pub fn tool_error(problem: impl AsRef<str>, hint: impl AsRef<str>) -> ToolError {
    ToolError {
        problem: text::preview(&mask(problem.as_ref()), 600),
        hint: mask(hint.as_ref()),
        advice: RetryAdvice::Otherwise,
    }
}

impl ToolError {
    pub fn with(self, advice: RetryAdvice) -> ToolError {
        ToolError { advice, ..self }
    }
}

pub fn stopped() -> ToolError {
    tool_error("the run was stopped", "Ask again if it is still needed.").with(RetryAdvice::Later)
}

impl From<Error> for ToolError {
    fn from(Error { code, message }: Error) -> ToolError {
        match code {
            Code::StorageFull | Code::Busy | Code::QueueFull | Code::AgentUnavailable => {
                tool_error(message, "Retry later.").with(RetryAdvice::Later)
            }
            Code::Forbidden => forbidden(message),
            _ => tool_error(message, "Correct the arguments and retry."),
        }
    }
}

impl From<Denial> for ToolError {
    fn from(denial: Denial) -> ToolError {
        match denial {
            Denial::NotServed(error) => error.into(),
            Denial::NoRight => forbidden("this conversation has no right to that"),
            Denial::Vetoed(reason) => forbidden(format!("denied by a hook: {reason}")),
            Denial::MaskInCommand => tool_error(
                "the command holds a secret's mask, not its value",
                "Use the variable or file that holds it.",
            ),
            Denial::TooLongToApprove => tool_error(
                "it is too long to be shown for approval, with any script that it names",
                "Make it shorter, or do it in steps.",
            ),
            Denial::ScriptInReach => tool_error(
                "another command, or a hard link, could change that script after the owner has seen it",
                "End that command first, or give the script's text as the command.",
            ),
            Denial::NotApproved(reason) => forbidden(format!("not approved: {reason}")),
        }
    }
}

pub fn forbidden(problem: impl AsRef<str>) -> ToolError {
    tool_error(problem, "Do not retry it. Tell the user what was refused.")
        .with(RetryAdvice::Forbidden)
}

impl From<ToolError> for Outcome {
    fn from(
        ToolError {
            problem,
            hint,
            advice,
        }: ToolError,
    ) -> Outcome {
        Outcome::failed(
            vec![Block::text(format!("Error: {problem}\n{hint}"))],
            problem,
            advice,
        )
    }
}
