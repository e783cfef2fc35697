//! A reply that can be neither shown nor run. The attempt fails, and the next one is told why.

use super::model::{Class, ModelError};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BadReply {
    BrokenCall,
    /// It wrote a tool's result, or one of our own notes.
    Echo,
    /// It wrote a call, and was offered no tools.
    NoTools,
}

impl BadReply {
    pub(crate) const ALL: [BadReply; 3] = [BadReply::BrokenCall, BadReply::Echo, BadReply::NoTools];

    /// Without it, a model at a low temperature would write the same again.
    pub fn note(self) -> &'static str {
        match self {
            BadReply::BrokenCall => {
                "Your tool call could not be read, and nothing ran. Make it again, whole and with \
                 named arguments. To only show a call, put it in a code fence."
            }
            BadReply::Echo => {
                "Your reply imitated a tool's result or a note, and was not shown. Call a tool, or \
                 answer in your own words. To quote, use a code fence."
            }
            BadReply::NoTools => "You have no tools here, and nothing ran. Answer in plain words.",
        }
    }

    pub fn failure(self) -> ModelError {
        Class::Empty.failure(match self {
            BadReply::BrokenCall => "it wrote a tool call that could not be read",
            BadReply::Echo => "it imitated a tool's result or a note, and gave no reply",
            BadReply::NoTools => "it wrote a tool call, and has no tools",
        })
    }
}
