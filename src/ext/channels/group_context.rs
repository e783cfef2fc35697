//! What groups have said since the bot was last addressed there. It is kept only in memory.

use std::collections::VecDeque;

use peacrab::base::{fingerprint, text};
use peacrab::queue::Quote;

use super::limits::{CONTEXT_GROUPS, CONTEXT_MESSAGE_BYTES, CONTEXT_MESSAGES};

/// The group that has been quiet for longest comes first.
#[derive(Default)]
pub struct GroupContext(VecDeque<GroupMessages>);

#[derive(Default)]
struct GroupMessages {
    peer: String,
    /// Each with its key's fingerprint, since a service may send a message again.
    lines: VecDeque<(u64, String)>,
}

impl GroupContext {
    pub fn add(&mut self, peer: &str, key: &str, name: &str, said: &str) {
        let known = self.0.iter().position(|group| group.peer == peer);
        let group = known.and_then(|at| self.0.remove(at));
        let mut group = group.unwrap_or(GroupMessages {
            peer: peer.to_owned(),
            ..GroupMessages::default()
        });
        let key = fingerprint(key);
        if group.lines.iter().all(|(own, _)| *own != key) {
            let said = text::preview(said, CONTEXT_MESSAGE_BYTES);
            group
                .lines
                .push_back((key, format!("{}: {said}", text::preview(name, 64))));
        }
        if group.lines.len() > CONTEXT_MESSAGES {
            group.lines.pop_front();
        }
        self.0.push_back(group);
        if self.0.len() > CONTEXT_GROUPS {
            self.0.pop_front();
        }
    }

    pub fn quote(&self, peer: &str) -> Option<Quote> {
        let group = self.0.iter().find(|group| group.peer == peer)?;
        let lines: Vec<&str> = group.lines.iter().map(|(_, line)| line.as_str()).collect();
        Some(Quote {
            source: "Said in this group just before".into(),
            text: lines.join("\n"),
        })
    }

    pub fn forget(&mut self, peer: &str) {
        self.0.retain(|group| group.peer != peer);
    }
}
