//! What all chat services share: who is served, order, retries, approvals and rights. Each service
//! is an extension of its own, which adds a `ChannelService`. They reach only their service's address.

pub mod arrival;
pub mod bookmark;
pub mod channel;
pub mod connections;
pub mod group_context;
pub mod inbox;
pub mod limits;
pub mod listener;
pub mod manager;
pub mod markup;
pub mod received;
pub mod rest;
pub mod section;
pub mod sender;
pub mod source;
#[cfg(test)]
mod tests;
pub mod typing;
pub mod words;

use peacrab::agent::Service;
use peacrab::extension::Rows;

use crate::ext::delivery::Transport;

pub use arrival::{Arrival, Displayed, Enclosure, Medium, edited};
pub use bookmark::StoredCursor;
pub use channel::{Channel, ChannelError, ChannelService, ChannelSetup, Part, Purpose, Retry};
pub use connections::Connections;
pub use inbox::{Inbox, Presence, Speaker};
pub use received::not_fetched;
pub use rest::{Cargo, Refusal, Rest, pause};
pub use section::LooseId;
pub use words::{ONLY_THE_OWNER, items_in, replying_to, text_in, with_names};

pub const ROWS: Rows = &[
    &source::KIND,
    &(&connections::Lifecycle as &dyn Service),
    &Transport(connections::send_waiting),
];
