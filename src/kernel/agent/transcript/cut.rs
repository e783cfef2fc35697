//! Where a compaction cuts: a pure function of the history and the room there is.

use super::history::{History, preamble};
use crate::base::{Message, text, text_of};
use crate::limits::{KEPT_TOKENS, LEAST_SUMMARY_TOKENS, SUMMARY_TOKENS};

pub struct Cut {
    /// Items from this position on stay as they are.
    pub first_kept: usize,
    /// The request in hand, if its message lies before the cut.
    pub request: String,
    pub clip: Option<usize>,
    /// How long the summary may be.
    pub summary_tokens: usize,
}

/// The tokens that must be sent whatever is cut, pins and request included, are more than the room.
#[derive(Debug)]
pub struct CannotFit(pub usize);

/// What `run_id` was asked to do: its own message and those that joined it.
fn request_in_hand(history: &History, run_id: &str, before: usize) -> String {
    let carried = history
        .compaction
        .as_ref()
        .map(|c| &c.details)
        .filter(|carried| carried.run_id == run_id);
    let carried = carried
        .map(|carried| carried.request.as_str())
        .filter(|request| !request.is_empty());
    let Some(start) = history.start_of(run_id).or(carried.map(|_| 0)) else {
        return String::new();
    };
    let asked = history
        .items
        .iter()
        .take(before)
        .skip(start)
        .filter_map(|item| match &item.message {
            Message::User(user) if !user.note => Some(text_of(&user.content)),
            _ => None,
        });
    carried
        .map(Into::into)
        .into_iter()
        .chain(asked)
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// The least that a request for `run_id` can be brought down to.
pub(crate) fn least_tokens(history: &History, run_id: &str) -> usize {
    let request = request_in_hand(history, run_id, history.items.len());
    text::tokens(&preamble("", &history.settings.pins, &request)) + 8 + LEAST_SUMMARY_TOKENS
}

/// Leaves about half of the spare room free, so that the next compaction is some way off.
pub fn cut(history: &History, run_id: &str, room: usize) -> Result<Cut, CannotFit> {
    let items = &history.items;
    let least = least_tokens(history, run_id);
    let spare = room.checked_sub(least).ok_or(CannotFit(least))?;
    let summary_tokens = LEAST_SUMMARY_TOKENS + (spare / 5).min(SUMMARY_TOKENS);

    // A cut falls only before a user message or a reply, so a call is never parted from its result.
    let can_start = |at: &usize| !matches!(items[*at].message, Message::ToolResult(_));
    let newest = (0..items.len()).rfind(can_start).unwrap_or(items.len());
    let (mut first_kept, mut kept) = (items.len(), 0);
    for at in (0..items.len()).rev() {
        kept += items[at].tokens;
        if kept > (spare * 3 / 10).min(KEPT_TOKENS) {
            break;
        }
        if can_start(&at) {
            first_kept = at;
        }
    }

    // The newest results are what the model is working from, so they are shortened before they are dropped.
    let mut clip = None;
    if let (true, [first, results @ ..]) = (first_kept > newest, &items[newest..]) {
        let is_request = history.start_of(run_id) == Some(newest);
        let blocks: usize = results
            .iter()
            .map(|item| item.message.content().len().max(1))
            .sum();
        let left = (spare * 6 / 10).saturating_sub(first.tokens + 8 * results.len());
        if is_request && results.is_empty() {
            first_kept = newest;
        } else if blocks > 0 && left / blocks >= 30 {
            (first_kept, clip) = (newest, Some(left / blocks));
        }
    }
    Ok(Cut {
        first_kept,
        request: request_in_hand(history, run_id, first_kept),
        clip,
        summary_tokens,
    })
}
