//! What a transcript's entries add up to: the latest summary, the messages since, and the settings.

use std::sync::Arc;

use super::entry::{Compaction, Custom, Ending, EntryBody, LeftOut, Settings};
use crate::base::{Block, Code, Message, Millis, User, text};

const LEFT_OUT: &str = "[Left out: the model's provider refused this.]";
const SENT_AGAIN: &str = "[This request was not finished. It is sent again below.]";

#[derive(Clone, Default)]
pub struct History {
    pub compaction: Option<Compaction>,
    /// Shared with a tool while it runs.
    pub items: Arc<Vec<Item>>,
    pub settings: Settings,
    /// Runs that no model would answer, since the last reply.
    pub unanswered_runs: usize,
}

#[derive(Clone)]
pub struct Item {
    pub id: String,
    pub message: Message,
    pub tokens: usize,
    /// As `Message::is_outside_text`.
    pub is_outside: bool,
}

impl Item {
    fn time(&self) -> Millis {
        match &self.message {
            Message::User(user) => user.timestamp,
            Message::Assistant(reply) => reply.timestamp,
            Message::ToolResult(result) => result.timestamp,
        }
    }
}

impl History {
    /// Both loading and appending go through here, so a restart cannot change what the model sees.
    pub fn apply(&mut self, id: String, body: EntryBody) {
        match body {
            EntryBody::Message {
                message: Message::Assistant(reply),
            } if reply.failed() => {}
            EntryBody::Message { message } => {
                if matches!(message, Message::Assistant(_)) {
                    self.unanswered_runs = 0;
                }
                if let Message::User(User {
                    retry_of: Some(first),
                    ..
                }) = &message
                {
                    self.drop_earlier_copy(first);
                }
                Arc::make_mut(&mut self.items).push(Item {
                    id,
                    is_outside: message.is_outside_text(),
                    tokens: message.tokens(),
                    message,
                });
            }
            EntryBody::Compaction(compaction) => self.compact(&id, compaction),
            EntryBody::Custom { .. } | EntryBody::Other => {
                if let Some(settings) = Settings::from_body(&body) {
                    self.settings = settings;
                } else if let Some(LeftOut { ids }) = LeftOut::from_body(&body) {
                    self.leave_out(&ids);
                } else if let Some(ending) = Ending::from_body(&body) {
                    let code = ending.error.map(|error| error.code);
                    self.unanswered_runs +=
                        usize::from(matches!(code, Some(Code::AllModelsFailed | Code::Refused)));
                    if ending.withdrawn {
                        self.withdraw(&ending.run_id);
                    }
                }
            }
        }
    }

    fn compact(&mut self, id: &str, compaction: Compaction) {
        let first_kept = &compaction.first_kept_entry_id;
        let found = self.items.iter().position(|item| item.id == *first_kept);
        let items = Arc::make_mut(&mut self.items);
        items.drain(
            ..if first_kept == id {
                items.len()
            } else {
                found.unwrap_or(0)
            },
        );
        for item in items {
            if let (Message::ToolResult(result), Some(budget)) =
                (&mut item.message, compaction.details.clip)
            {
                result
                    .content
                    .iter_mut()
                    .for_each(|block| clip(block, budget));
                item.tokens = item.message.tokens();
            }
        }
        self.settings = compaction.details.settings.clone();
        self.compaction = Some(compaction);
    }

    fn leave_out(&mut self, ids: &[String]) {
        let items = Arc::make_mut(&mut self.items).iter_mut();
        for item in items.filter(|item| ids.contains(&item.id)) {
            match &mut item.message {
                Message::User(user) => user.content = vec![Block::text(LEFT_OUT)],
                Message::ToolResult(result) => result.content = vec![Block::text(LEFT_OUT)],
                Message::Assistant(_) => {}
            }
            item.tokens = item.message.tokens();
        }
    }

    /// Of a message that is sent again. If anything came of it, a note keeps its place.
    fn drop_earlier_copy(&mut self, first: &str) {
        let is_copy = |item: &Item| matches!(&item.message, Message::User(user) if user.run_id == first || user.retry_of.as_deref() == Some(first));
        let Some(at) = self.items.iter().rposition(is_copy) else {
            return;
        };
        let items = Arc::make_mut(&mut self.items);
        let is_request = |item: &Item| matches!(&item.message, Message::User(user) if !user.note);
        if items.get(at + 1).is_none_or(is_request) {
            items.remove(at);
        } else if let Message::User(user) = &mut items[at].message {
            user.content = vec![Block::text(SENT_AGAIN)];
            items[at].tokens = items[at].message.tokens();
        }
    }

    fn withdraw(&mut self, run_id: &str) {
        if let Some(start) = self.start_of(run_id) {
            Arc::make_mut(&mut self.items).truncate(start);
        } else if let Some(compaction) = self
            .compaction
            .as_mut()
            .filter(|c| c.details.run_id == run_id)
        {
            compaction.details.request.clear();
            self.items = Arc::default();
        }
    }

    /// Whether the model sees text that no person here has written, or what was made from it.
    pub fn has_outside_text(&self) -> bool {
        let in_summary = self
            .compaction
            .as_ref()
            .is_some_and(|own| own.details.outside_from.is_some());
        in_summary || self.items.iter().any(|item| item.is_outside)
    }

    /// The position of the user message that began this run.
    pub fn start_of(&self, run_id: &str) -> Option<usize> {
        self.items
            .iter()
            .rposition(|item| matches!(&item.message, Message::User(user) if user.run_id == run_id))
    }

    /// The message that stands for all that was compacted.
    pub fn preamble(&self) -> Option<String> {
        let compaction = self.compaction.as_ref()?;
        Some(preamble(
            &compaction.summary,
            &compaction.details.settings.pins,
            &compaction.details.request,
        ))
    }

    fn times(&self) -> impl Iterator<Item = Millis> {
        self.items.iter().map(Item::time)
    }

    /// Whether its images and PDFs are no longer sent, since a provider has rejected one.
    pub(super) fn has_rejected(&self, item: &Item) -> bool {
        (1..=self.settings.images_rejected_at).contains(&item.time())
    }

    /// The name of the stored prompt that the latest reply was given.
    pub fn prompt(&self) -> Option<&str> {
        self.items
            .iter()
            .rev()
            .find_map(|item| match &item.message {
                Message::Assistant(reply) if !reply.prompt.is_empty() => {
                    Some(reply.prompt.as_str())
                }
                _ => None,
            })
    }

    pub(crate) fn newest_time(&self) -> Millis {
        self.times().max().unwrap_or(0)
    }

    pub(crate) fn oldest_time(&self) -> Millis {
        self.times().next().unwrap_or(Millis::MAX)
    }

    /// The window's use as the model last reported it, else our estimate.
    pub(crate) fn reported_tokens(&self) -> u64 {
        let reported = self
            .items
            .iter()
            .rev()
            .find_map(|item| match &item.message {
                Message::Assistant(reply) if reply.usage.prompt() > 0 => {
                    Some(reply.usage.prompt() + u64::from(reply.usage.output))
                }
                _ => None,
            });
        reported.unwrap_or(self.tokens() as u64)
    }

    pub fn tokens(&self) -> usize {
        let preamble = self
            .preamble()
            .map_or(0, |preamble| text::tokens(&preamble) + 8);
        preamble + self.items.iter().map(|item| item.tokens).sum::<usize>()
    }
}

pub fn preamble(summary: &str, pins: &[String], request: &str) -> String {
    let mut preamble = format!("[Summary of the conversation so far]\n{summary}");
    if !pins.is_empty() {
        preamble += &format!("\n\n[Pinned by the user]\n{}", pins.join("\n"));
    }
    if !request.is_empty() {
        preamble += &format!("\n\n[The request being worked on]\n{request}");
    }
    preamble
}

fn clip(block: &mut Block, budget: usize) {
    if let Block::Text { text, .. } = block
        && text::tokens(text) > budget
    {
        *text = format!(
            "{}\n[cut to fit the window]",
            text::head_tokens(text, budget.saturating_sub(8))
        );
    }
}

impl History {
    /// Has the references to stored files name them where they are now.
    pub(crate) fn relocate(&mut self, store: &crate::base::store::Store) {
        for item in Arc::make_mut(&mut self.items) {
            let content = match &mut item.message {
                Message::User(user) => &mut user.content,
                Message::ToolResult(result) => &mut result.content,
                Message::Assistant(_) => continue,
            };
            for block in content {
                if let Some(moved) = store.moved(block) {
                    *block = moved;
                }
            }
        }
    }
}
