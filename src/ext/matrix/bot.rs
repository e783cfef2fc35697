//! Matrix as a channel.

use std::io::Read;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use peacrab::base::{Result, lock};
use peacrab::queue::RunHandle;
use serde_json::json;

use super::api::{Homeserver, in_room};
use super::rooms::MatrixAccount;
use super::sync::Syncer;
use super::{send, settings};
use crate::ext::channels::{
    Channel, ChannelError, ChannelService, ChannelSetup, Inbox, Part, Payload, StoredCursor,
    markup, typing,
};

pub const SERVICE: ChannelService = ChannelService {
    kind: settings::KIND,
    connect,
};

/// An event may have 64 KiB, for the text and its HTML together.
const PART: usize = 8000;
const TYPING_DURATION: Duration = Duration::from_secs(30);

struct MatrixBot {
    account: MatrixAccount,
    syncer: Mutex<Syncer>,
}

fn connect(setup: &ChannelSetup) -> Result<Arc<dyn Channel>> {
    let account = MatrixAccount {
        api: Homeserver::new(&setup.section()?)?,
        marks: StoredCursor::open(setup)?,
        making: Mutex::default(),
    };
    Ok(Arc::new(MatrixBot {
        account,
        syncer: Mutex::default(),
    }))
}

impl Channel for MatrixBot {
    fn receive(&self, inbox: &Inbox) -> Result<(), ChannelError> {
        let synced = lock(&self.syncer).step(&self.account, inbox);
        synced.map_err(|error| error.while_receiving("Correct matrix.token"))
    }

    fn split(&self, text: &str, is_markdown: bool) -> Vec<String> {
        markup::split(text, is_markdown, PART)
    }

    fn send(&self, peer: &str, part: &Part, key: &str) -> Result<(), ChannelError> {
        let room = match peer.starts_with('@') {
            true => self.account.room_for(peer)?,
            false => peer.to_owned(),
        };
        Ok(send::send(&self.account.api, &room, part, key)?)
    }

    fn download(&self, id: &str) -> Result<Box<dyn Read>, String> {
        self.account.api.download(id)
    }

    fn examine(&self) -> Result<String> {
        let me = self.account.api.whoami();
        me.map_err(|error| error.with_advice("matrix.baseUrl, matrix.token"))
    }

    fn title(&self) -> &str {
        "Matrix"
    }

    fn show(&self, peer: &str, _: &str, run: &RunHandle) {
        let path = in_room(
            peer,
            &[
                "typing",
                &self.account.marks.read(|marks| marks.user.clone()),
            ],
        );
        let set = |typing: bool| {
            let state = json!({"typing": typing, "timeout": TYPING_DURATION.as_millis() as u64});
            let _ = self.account.api.call("PUT", &path, Payload::Json(&state));
        };
        if typing::while_running(run, TYPING_DURATION / 2, || set(true)) {
            set(false);
        }
    }
}
