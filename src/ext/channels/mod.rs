//! What all chat services share: who is served, order, retries, approvals and rights. Each service is
//! an extension of its own, which adds a `ChannelService`.
//!
//! It stores each channel's cursor in `channel-<name>.json`, and received files in the file store. It
//! starts runs for senders who are served, answers approvals for an owner, sends the outbox, updates
//! the pairings, and gives voice notes to the `transcribe` program or the `transcription` model.

pub mod arrival;
mod channel;
mod connections;
mod cursor;
mod group_context;
mod inbox;
pub mod limits;
mod listener;
mod manager;
pub mod markup;
mod received;
pub mod rest;
pub mod section;
mod sender;
mod source;
#[cfg(test)]
mod tests;
mod transcription;
pub mod typing;
pub mod words;

use peacrab::agent::Service;
use peacrab::extension::Rows;

use crate::ext::delivery::Transport;

pub use arrival::{InboundFile, InboundMessage, MediaKind, MessageContent, edited};
pub use channel::{
    BotSetup, Channel, ChannelError, ChannelService, ChannelSetup, Part, Purpose, Retry,
};
pub use connections::{Connections, bot_name};
pub use cursor::StoredCursor;
pub use inbox::{Inbox, Speaker};
pub use received::not_fetched;
pub use rest::{ApiError, Payload, RestClient, pause};
pub use section::LooseId;
pub use words::{ONLY_THE_OWNER, items_in, replying_to, text_in, with_names};

pub const ROWS: Rows = &[
    &source::KIND,
    &transcription::SECTION,
    &(&transcription::Diagnostics as &dyn Service),
    &(&connections::Lifecycle as &dyn Service),
    &Transport(connections::send_waiting),
];
