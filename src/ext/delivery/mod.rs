//! The one path for a message to someone who is not waiting on a connection: replies to chats and of
//! background work, notices and approvals for the owner, and the tools `message` and `send_file`.
//!
//! It stores `outbox/`, which the channels send, and for a moment the file of `peacrab send`. It may add a message to any conversation, and opens no
//! connection.

mod cli;
mod failure;
mod limits;
mod message;
mod messenger;
mod outbox;
mod owner;
pub mod results;
mod routes;
pub mod send;
mod send_file;
mod staged;

use peacrab::agent::{Messenger, Service};
use peacrab::cli::Command;
use peacrab::extension::Rows;
use peacrab::http::{Access, Route};

pub use cli::{Transport, finish_deliveries};
pub use failure::report_failure;
pub use outbox::{OutboundMessage, Outbox};
pub use owner::{owners_target, post_to_owner, show_before_asking};
pub use results::{Posted, deliver, task_of};
pub use send::Delivery;

pub const ROWS: Rows = &[
    &(&messenger::Deliveries as &dyn Messenger),
    &(&messenger::Deliveries as &dyn Service), &(&messenger::Deliveries as &dyn peacrab::agent::Hook),
    &send_file::TOOL,
    &message::TOOL,
    &Route::new("POST", "/v1/send", Access::Owner, |call| routes::send(call.hub, call.request)),
    &Command { options: &["--to", "--file", "--message"], takes_words: true, ..Command::new("send", (200, "send --to TARGET [--file FILE] TEXT
                        Deliver to <channel>:<peer>, person:<name> or session:<key>, with no model call"), cli::send) },
];
