//! Keeps one channel receiving, through outages, until the server closes.

use super::inbox::Inbox;
use super::seam::{Channel, Retry, Setback};

pub fn serve(inbox: &Inbox, channel: &dyn Channel) {
    let (title, mut failures) = (channel.title(), 0);
    while !inbox.is_closing() {
        match channel.receive(inbox) {
            Ok(()) => {
                if std::mem::take(&mut failures) > 0 {
                    log::info!("{title}: connected again");
                }
            }
            Err(Setback {
                message,
                retry: Retry::Never,
            }) => return inbox.give_up(&message),
            Err(setback) => {
                if failures % 100 == 0 {
                    log::warn!("{title}: {}", setback.message);
                }
                std::thread::sleep(setback.pause(failures));
                failures += 1;
            }
        }
    }
}
