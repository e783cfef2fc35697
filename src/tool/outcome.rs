//! What a call comes to.

use crate::base::masks::mask;
use crate::base::message::{Block, Details};
use crate::base::text;

pub struct Outcome {
    pub content: Vec<Block>,
    /// A failure has a hint.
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
}

/// What went wrong, and what to try next.
#[derive(Debug)]
pub struct Fault {
    pub problem: String,
    pub hint: &'static str,
}

pub fn fault(problem: impl AsRef<str>, hint: &'static str) -> Fault {
    Fault {
        problem: text::preview(&mask(problem.as_ref()), 600),
        hint,
    }
}

pub fn stopped() -> Fault {
    fault("the run was stopped", "Ask again if it is still needed.")
}

impl From<Fault> for Outcome {
    fn from(Fault { problem, hint }: Fault) -> Outcome {
        let content = vec![Block::text(format!("Error: {problem}\n{hint}"))];
        Outcome {
            content,
            details: Details {
                summary: problem,
                hint: Some(hint.into()),
                attachment: None,
            },
        }
    }
}
