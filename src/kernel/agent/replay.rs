//! What is stored of a reply so that its model gets it back as it came, less our secrets.

use serde_json::Value;

use super::model::wire::{Finish, Reply};
use super::stream::FilteredReply;
use crate::base::{Block, ItemMarks, ReplySlot, mask};
use crate::sandbox::{Masker, mask_json};

/// A signature is void once its text is masked, and some hold that text themselves. The other
/// signatures of the reply go with it, since providers take all or none.
pub(crate) fn mask_thinking(reply: &mut Reply) {
    let mut is_void = false;
    for block in &mut reply.thinking {
        if let Block::Thinking {
            thinking,
            thinking_signature,
            ..
        } = block
        {
            let masked = mask(thinking);
            if let Some(signature) = thinking_signature {
                is_void |= masked != *thinking || holds_secret(signature);
            }
            *thinking = masked;
        }
    }
    if !is_void {
        return;
    }
    reply.layout.iter_mut().for_each(ReplySlot::forget_id);
    for block in &mut reply.thinking {
        if let Block::Thinking {
            thinking_signature, ..
        } = block
        {
            *thinking_signature = None;
        }
    }
}

/// In JSON, a secret may be spelled with escapes.
fn holds_secret(signature: &str) -> bool {
    let value = serde_json::from_str(signature).unwrap_or_else(|_| Value::from(signature));
    let mut masked = value.clone();
    mask_json(&mut masked);
    masked != value
}

/// The layout to store with a reply whose text was shown as `said`.
pub fn layout(reply: &mut Reply, said: &FilteredReply) -> Vec<ReplySlot> {
    let mut layout = std::mem::take(&mut reply.layout);
    // Calls and thoughts that were taken out of the text must not go back twice.
    let had_markup = !said.written_calls.is_empty() || said.cut_in_call || said.bad_reply.is_some();
    if had_markup || !said.thought.is_empty() {
        return Vec::new();
    }
    let mut all_text = String::new();
    for slot in &mut layout {
        let ReplySlot::Text { text, .. } = slot else {
            continue;
        };
        let mut masker = Masker::default();
        let mut masked = masker.push(&text.take().unwrap_or_default());
        // A reply that was cut short may end in half a secret.
        if reply.finish == Finish::Stop {
            masked += &masker.finish();
        }
        all_text += &masked;
        *text = (masked != said.text).then_some(masked);
    }
    let secret_spans_blocks = mask(&all_text) != all_text;
    if secret_spans_blocks || is_usual(&layout) {
        return Vec::new();
    }
    layout
}

/// Thinking, the text as shown, and then calls, with nothing more to say of any.
fn is_usual(layout: &[ReplySlot]) -> bool {
    let item = ItemMarks::default;
    let (text, call) = (
        ReplySlot::Text {
            text: None,
            item: item(),
        },
        ReplySlot::Call { item: item() },
    );
    let mut rest = layout
        .iter()
        .skip_while(|slot| **slot == ReplySlot::Thinking)
        .peekable();
    rest.next_if_eq(&&text);
    rest.all(|slot| *slot == call)
}
