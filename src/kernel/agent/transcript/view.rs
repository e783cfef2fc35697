//! The one pure function that derives what a model sees. Whatever was stored, its result is a valid request.

use std::borrow::Cow;
use std::collections::HashSet;

use super::history::{History, Item};
use crate::base::{
    Assistant, Block, Digest, Exchange, ItemMarks, Message, ReplyPart, ReplySlot, ToolResult, Turn,
    is_pdf, portable_call_id, text_of,
};
use crate::config::{Model, Quirks};
use crate::limits::{IMAGE_TURNS, RECENT_IMAGES};

pub(crate) const OUTCOME_UNKNOWN: &str = "Interrupted, outcome unknown: this call may or may not have taken effect. \
    Check before repeating it.";

pub struct Audience<'a> {
    pub model: &'a Model,
    pub quirks: Quirks,
    /// Of the system prompt and the tools.
    pub prompt: &'a Digest,
    /// Without tools on offer, past calls are retold as plain text.
    pub has_tools: bool,
    pub image_exists: &'a dyn Fn(&str) -> bool,
}

impl Audience<'_> {
    fn takes(&self, name: &str) -> bool {
        !self.quirks.no_images && (self.model.takes_pdf || !is_pdf(name))
    }
    /// The provider is not enough: a gateway passes each model's requests to another vendor.
    fn wrote(&self, reply: &Assistant) -> bool {
        let model = self.model;
        reply.provider == model.provider && reply.model == model.id && reply.api == model.api
    }
}

pub struct View<'a> {
    pub turns: Vec<Turn<'a>>,
    /// Changes whenever this request does not extend the one before it.
    pub binding: String,
    pub images: usize,
}

pub fn view<'a>(history: &'a History, audience: &Audience) -> View<'a> {
    let items = &history.items;
    let preamble = history.preamble();
    let (images_from, retired) = if audience.quirks.no_images {
        (items.len(), 0)
    } else {
        recent_images(history)
    };
    let first_id = items.first().map_or("", |item| &item.id);
    let binding = audience
        .prompt
        .clone()
        .and(&audience.model.name)
        .and(preamble.as_deref().unwrap_or(""));
    let binding = binding
        .and(first_id)
        .and((retired as u64).to_le_bytes())
        .hex(8);
    // Signed thinking holds only back to the last break.
    let before_break = |item: &Item| matches!(&item.message, Message::Assistant(a) if !a.binding.is_empty() && a.binding != binding);
    let signed_from = items.iter().rposition(before_break).map_or(0, |at| at + 1);

    let mut images = 0;
    let mut shown = |at: usize| -> Vec<&'a str> {
        let names = items[at]
            .message
            .content()
            .iter()
            .filter_map(Block::as_image);
        let names: Vec<_> = names
            .filter(|name| {
                at >= images_from && audience.takes(name) && (audience.image_exists)(name)
            })
            .collect();
        images += names.len();
        names
    };
    let mut turns = Turns {
        turns: Vec::new(),
        alternate: audience.quirks.needs_alternation,
    };
    turns.user(preamble.unwrap_or_default().into(), Vec::new());
    let mut ids = HashSet::new();
    for (at, item) in items.iter().enumerate() {
        match &item.message {
            Message::User(_) => turns.user(told(item, history, audience), shown(at)),
            Message::Assistant(reply) => {
                let calls = exchanges(history, at, reply, audience, &mut ids, &mut shown);
                turns.reply(reply, calls, at >= signed_from, audience);
            }
            Message::ToolResult(_) => {} // taken with its call, or an orphan
        }
    }
    if turns.turns.last().is_none_or(ends_with_reply) {
        turns.user("[Go on.]".into(), Vec::new());
    }
    View {
        turns: turns.turns,
        binding,
        images,
    }
}

/// The position from which images are still sent, and how many messages with images lie before it.
fn recent_images(history: &History) -> (usize, usize) {
    let (mut from, mut retired) = (history.items.len(), 0);
    let (mut images, mut later_turns) = (0, 0);
    for (at, item) in history.items.iter().enumerate().rev() {
        let is_turn = matches!(&item.message, Message::User(user) if !user.note);
        let own = item
            .message
            .content()
            .iter()
            .filter_map(Block::as_image)
            .count();
        let recent = (images == 0 || images + own <= RECENT_IMAGES) && later_turns <= IMAGE_TURNS;
        match own {
            0 => {}
            _ if recent && !history.has_rejected(item) && retired == 0 => from = at,
            _ => retired += 1,
        }
        images += own;
        later_turns += usize::from(is_turn);
    }
    (from, retired)
}

/// Pairs each call of the reply at `at` with its result, under an id that this provider accepts.
fn exchanges<'a>(
    history: &'a History,
    at: usize,
    reply: &'a Assistant,
    audience: &Audience,
    ids: &mut HashSet<Cow<'a, str>>,
    shown: &mut impl FnMut(usize) -> Vec<&'a str>,
) -> Vec<Exchange<'a>> {
    let items = &history.items;
    let following = items
        .iter()
        .enumerate()
        .skip(at + 1)
        .map_while(|(at, item)| match &item.message {
            Message::ToolResult(result) => Some((at, result)),
            _ => None,
        });
    let mut results: Vec<(usize, &ToolResult)> = following.collect();
    let keeps_ids = audience.wrote(reply) && !audience.quirks.needs_portable_ids;
    let mut exchanges = Vec::new();
    for call in reply
        .calls()
        .filter(|call| call.arguments.is_object() && !call.name.is_empty())
    {
        let mut id = Cow::Borrowed(if keeps_ids { call.id.as_str() } else { "" });
        let mut seed = format!("{}{}", items[at].id, call.id);
        while id.is_empty() || !ids.insert(id.clone()) {
            seed.push('+');
            id = portable_call_id(Digest::of(&seed)).into();
        }
        let found = results
            .iter()
            .position(|(_, result)| result.tool_call_id == call.id);
        exchanges.push(match found.map(|found| results.remove(found)) {
            Some((at, stored)) => {
                let result = Some(told(&items[at], history, audience))
                    .filter(|text| !text.trim().is_empty());
                let result = result.unwrap_or("(no output)".into());
                Exchange {
                    id,
                    call,
                    result,
                    is_error: stored.is_error,
                    data: &stored.details.data,
                    images: shown(at),
                }
            }
            None => Exchange {
                id,
                call,
                result: OUTCOME_UNKNOWN.into(),
                is_error: true,
                data: &serde_json::Value::Null,
                images: Vec::new(),
            },
        });
    }
    exchanges
}

/// A model that gets only an image's reference would otherwise make up what it shows.
fn told<'a>(item: &'a Item, history: &History, audience: &Audience) -> Cow<'a, str> {
    let (content, is_rejected) = (item.message.content(), history.has_rejected(item));
    match content
        .iter()
        .filter_map(Block::as_image)
        .find(|name| is_rejected || !audience.takes(name))
    {
        Some(_) if is_rejected => {
            text_of(content)
                + "\n[You cannot see this file: the provider refused it, or one near it.]"
        }
        Some(name) if is_pdf(name) => {
            text_of(content) + "\n[You cannot see this PDF. The owner can install pdftotext.]"
        }
        Some(_) => text_of(content) + "\n[You cannot see images.]",
        None => text_of(content),
    }
}

fn ends_with_reply(turn: &Turn) -> bool {
    matches!(turn, Turn::Assistant { calls, .. } if calls.is_empty())
}

struct Turns<'a> {
    turns: Vec<Turn<'a>>,
    alternate: bool,
}

impl<'a> Turns<'a> {
    fn user(&mut self, text: Cow<'a, str>, images: Vec<&'a str>) {
        if text.trim().is_empty() {
            return;
        }
        if self.alternate && self.turns.last().is_some_and(|last| !ends_with_reply(last)) {
            self.plain_reply("[Noted.]".into());
        }
        self.turns.push(Turn::User { text, images });
    }

    fn plain_reply(&mut self, text: Cow<'a, str>) {
        self.turns.push(Turn::Assistant {
            parts: vec![ReplyPart::Text(text.clone(), ItemMarks::default())],
            text,
            thinking: Vec::new(),
            calls: Vec::new(),
            own: false,
        });
    }

    fn reply(
        &mut self,
        reply: &'a Assistant,
        calls: Vec<Exchange<'a>>,
        signed: bool,
        audience: &Audience,
    ) {
        let text = match text_of(&reply.content) {
            text if !text.trim().is_empty() => text,
            _ if !calls.is_empty() => "".into(),
            _ if reply.silent => "NO_REPLY".into(),
            _ => return,
        };
        if self
            .turns
            .last()
            .is_none_or(|last| self.alternate && ends_with_reply(last))
        {
            self.user("[Time passed.]".into(), Vec::new());
        }
        if !calls.is_empty() && !audience.has_tools {
            let used: Vec<_> = calls
                .iter()
                .map(|c| format!("[Used {} {}]", c.call.name, c.call.arguments))
                .collect();
            self.plain_reply(
                format!("{text}\n{}", used.join("\n"))
                    .trim()
                    .to_owned()
                    .into(),
            );
            let results: Vec<_> = calls
                .iter()
                .map(|c| format!("[Result of {}]\n{}", c.call.name, c.result))
                .collect();
            return self.user(
                results.join("\n").into(),
                calls.into_iter().flat_map(|c| c.images).collect(),
            );
        }
        let own = audience.wrote(reply);
        let signed = signed && !audience.quirks.no_signed_thinking;
        let replayable = |block: &Block| match block {
            Block::Thinking {
                thinking_signature, ..
            } => own && (signed || thinking_signature.is_none()),
            _ => false,
        };
        let mut layout = if own {
            reply.layout.clone()
        } else {
            Vec::new()
        };
        if !signed || audience.quirks.needs_portable_ids {
            layout.iter_mut().for_each(ReplySlot::forget_id);
        }
        let mut parts = arrange(reply, layout, text.clone(), calls.len());
        parts.retain(|part| !matches!(part, ReplyPart::Thinking(block) if !replayable(block)));
        self.turns.push(Turn::Assistant {
            text,
            thinking: reply
                .content
                .iter()
                .filter(|block| replayable(block))
                .collect(),
            calls,
            own,
            parts,
        });
    }
}

/// The reply's parts in the order of `layout`. What that leaves out goes in the usual order, so
/// each call appears once, whatever was stored.
fn arrange<'a>(
    reply: &'a Assistant,
    layout: Vec<ReplySlot>,
    whole_text: Cow<'a, str>,
    calls: usize,
) -> Vec<ReplyPart<'a>> {
    let is_thinking = |block: &&Block| matches!(block, Block::Thinking { .. });
    let mut thinking = reply
        .content
        .iter()
        .filter(is_thinking)
        .map(ReplyPart::Thinking);
    let (mut parts, mut calls, mut has_text) = (Vec::new(), 0..calls, false);
    for slot in layout {
        match slot {
            ReplySlot::Thinking => parts.extend(thinking.next()),
            ReplySlot::Call { item } => {
                parts.extend(calls.next().map(|at| ReplyPart::Call(at, item)))
            }
            ReplySlot::Text { text, item } => {
                let text = text.map_or(whole_text.clone(), Cow::Owned);
                if !text.trim().is_empty() {
                    has_text = true;
                    parts.push(ReplyPart::Text(text, item));
                }
            }
        }
    }
    parts.extend(thinking);
    if !has_text && !whole_text.is_empty() {
        parts.push(ReplyPart::Text(whole_text, ItemMarks::default()));
    }
    parts.extend(calls.map(|at| ReplyPart::Call(at, ItemMarks::default())));
    // Thinking that led to nothing, as before a call that was cut off, is refused.
    while matches!(parts.last(), Some(ReplyPart::Thinking(_))) {
        parts.pop();
    }
    parts
}
