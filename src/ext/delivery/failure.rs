//! Telling someone that a message has not arrived.

use std::sync::Arc;

use peacrab::agent::Hub;
use peacrab::base::Target;

use super::outbox::OutboundMessage;
use super::owner::{owners_target, post_to_owner};
use super::send::{self, Delivery};
use crate::ext::people::HasDirectory;

/// Its sender hears of each one. The owner hears of the others, once a day for each chat.
pub fn report_failure(hub: &Arc<Hub>, outbound: &OutboundMessage, why: &str) {
    let (config, chat) = (hub.config(), &outbound.to);
    let directory = config.directory();
    let reader = directory.person_in(chat);
    let reader = reader.map_or(chat.to_string(), |(name, _)| directory.name_of(name));
    let whole = if outbound.parts_sent > 0 {
        " whole"
    } else {
        ""
    };
    let news = format!("message to {reader} did not arrive{whole}: {why}.");
    let is_told = outbound.sender.as_ref().is_some_and(|sender| {
        let notice = Delivery::quoting("The user was told this by peacrab", format!("Your {news}"));
        send::deliver(hub, &format!("{}-failed", outbound.id), sender, &notice).is_ok()
    });
    // That chat has been told of a missing file, and would refuse a notice as it did the message.
    let is_owners = owners_target(hub) == Some(Target::Chat(chat.clone()));
    let is_lost = outbound.missing.is_some() && outbound.parts_sent == 0;
    let topic = format!("undelivered {chat} {}", config.today());
    if !is_told && (is_lost || !is_owners) && hub.services().is_first_report(&topic) {
        post_to_owner(hub, &format!("A {news}"));
    }
}
