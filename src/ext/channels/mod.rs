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
pub mod typing;
pub mod words;

use peacrab::agent::service::Service;
use peacrab::extension::Rows;

use crate::ext::delivery::cli::Transport;

pub const ROWS: Rows = &[
    &source::KIND,
    &(&connections::Lifecycle as &dyn Service),
    &Transport(connections::send_waiting),
];
