//! What a call comes to. A failure has two readers: the model is told what to try next, and a
//! person whether asking again is of any use.

use crate::base::error::{Code, Error};
use crate::base::masks::mask;
use crate::base::message::{Block, Details};
use crate::base::text;

pub struct Outcome {
    pub content: Vec<Block>,
    /// For people. A failure has a hint.
    pub details: Details,
}

impl Outcome {
    pub fn ok(content: Vec<Block>, summary: String) -> Outcome {
        Outcome {
            content,
            details: Details {
                summary,
                ..Details::default()
            },
        }
    }

    pub fn failed(content: Vec<Block>, summary: String, prospect: Prospect) -> Outcome {
        Outcome {
            content,
            details: Details {
                summary,
                hint: Some(prospect.advice().into()),
                attachment: None,
            },
        }
    }
}

#[derive(Debug)]
pub struct Fault {
    /// In plain words, for both readers.
    pub problem: String,
    /// For the model alone.
    pub hint: String,
    pub prospect: Prospect,
}

/// What asking again would come to.
#[derive(Clone, Copy, Debug)]
pub enum Prospect {
    /// The call was at fault, and another may work.
    Otherwise,
    Later,
    /// The config, a hook or a denied approval is in the way.
    Barred,
    /// It may have taken effect.
    Uncertain,
}

impl Prospect {
    fn advice(self) -> &'static str {
        match self {
            Prospect::Otherwise => "Asking again may help, with more detail.",
            Prospect::Later => "Asking again later may help.",
            Prospect::Barred => "Asking again will not help until this is allowed.",
            Prospect::Uncertain => "Check whether it took effect before you ask again.",
        }
    }
}

/// A fault of the call itself. `Fault::with` gives it another prospect.
pub fn fault(problem: impl AsRef<str>, hint: impl AsRef<str>) -> Fault {
    Fault {
        problem: text::preview(&mask(problem.as_ref()), 600),
        hint: mask(hint.as_ref()),
        prospect: Prospect::Otherwise,
    }
}

impl Fault {
    pub fn with(self, prospect: Prospect) -> Fault {
        Fault { prospect, ..self }
    }
}

pub fn stopped() -> Fault {
    fault("the run was stopped", "Ask again if it is still needed.").with(Prospect::Later)
}

impl From<Error> for Fault {
    fn from(Error { code, message }: Error) -> Fault {
        match code {
            Code::StorageFull | Code::Busy | Code::QueueFull | Code::AgentUnavailable => {
                fault(message, "Retry later.").with(Prospect::Later)
            }
            Code::Forbidden => barred(message),
            _ => fault(message, "Correct the arguments and retry."),
        }
    }
}

pub fn barred(problem: impl AsRef<str>) -> Fault {
    fault(problem, "Do not retry it. Tell the user what was refused.").with(Prospect::Barred)
}

impl From<Fault> for Outcome {
    fn from(
        Fault {
            problem,
            hint,
            prospect,
        }: Fault,
    ) -> Outcome {
        Outcome::failed(
            vec![Block::text(format!("Error: {problem}\n{hint}"))],
            problem,
            prospect,
        )
    }
}
