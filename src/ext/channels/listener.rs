//! Keeps one channel receiving, through outages, until the server closes or a reload replaces it.

use super::channel::{Channel, ChannelError, Retry};
use super::inbox::Inbox;

pub fn serve(inbox: &Inbox, channel: &dyn Channel) {
    let (title, mut failures) = (channel.title(), 0);
    while !inbox.is_closing() {
        match channel.receive(inbox) {
            _ if inbox.retired.check().is_err() => {}
            Ok(()) => {
                if std::mem::take(&mut failures) > 0 {
                    log::info!("{title}: connected again");
                }
                inbox.note_state(Ok(()));
            }
            Err(ChannelError {
                message,
                retry: Retry::Never,
            }) => return inbox.give_up(&message),
            Err(error) => {
                inbox.note_state(Err(error.message.clone()));
                if failures % 100 == 0 {
                    log::warn!("{title}: {}", error.message);
                }
                let _ = inbox.retired.sleep(error.pause(failures));
                failures += 1;
            }
        }
    }
}
