//! A reply that can be neither shown nor run. The attempt fails, and the next one is told why.

use super::model::failure::{Class, Failure};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lapse {
    BrokenCall,
    /// It wrote a tool's result, or one of our own notes.
    Echo,
    /// It wrote a call, and was offered no tools.
    NoTools,
}

impl Lapse {
    pub const ALL: [Lapse; 3] = [Lapse::BrokenCall, Lapse::Echo, Lapse::NoTools];

    /// Without it, a model at a low temperature would write the same again.
    pub fn note(self) -> &'static str {
        match self {
            Lapse::BrokenCall => {
                "Your tool call could not be read, and nothing ran. Make it again, whole and with \
                 named arguments. To only show a call, put it in a code fence."
            }
            Lapse::Echo => {
                "Your reply imitated a tool's result or a note, and was not shown. Call a tool, or \
                 answer in your own words. To quote, use a code fence."
            }
            Lapse::NoTools => "You have no tools here, and nothing ran. Answer in plain words.",
        }
    }

    pub fn failure(self) -> Failure {
        Class::Empty.failure(match self {
            Lapse::BrokenCall => "it wrote a tool call that could not be read",
            Lapse::Echo => "it imitated a tool's result or a note, and gave no reply",
            Lapse::NoTools => "it wrote a tool call, and has no tools",
        })
    }
}
