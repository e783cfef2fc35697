//! Following a reply on an output that cannot take text back, such as a terminal or an OpenAI stream.

use super::text;

/// The part of the reply that has been written.
#[derive(Default)]
pub struct Written(pub String);

impl Written {
    /// The reply is now `reply`. Returns whether something written was withdrawn, and what is new.
    pub fn reset<'a>(&mut self, reply: &'a str) -> (bool, &'a str) {
        let shared = self
            .0
            .bytes()
            .zip(reply.bytes())
            .take_while(|(old, new)| old == new)
            .count();
        let shared = text::head(reply, shared).len();
        let withdrawn = shared < self.0.len();
        reply.clone_into(&mut self.0);
        (withdrawn, reply.split_at(shared).1)
    }
}
