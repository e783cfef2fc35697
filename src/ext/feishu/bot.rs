//! Feishu as a channel.

use std::io::Read;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use peacrab::base::{Result, lock, percent_encode};
use peacrab::limits::FOREVER;
use peacrab::queue::RunHandle;
use serde_json::json;

use super::api::FeishuApi;
use super::connection::{self, LongConnection};
use super::incoming::{EventReader, FeishuCursor, KEY_PREFIX};
use super::{send, settings};
use crate::ext::channels::{
    Channel, ChannelError, ChannelService, ChannelSetup, Inbox, Part, Payload, StoredCursor,
    markup, text_in, typing,
};

pub const SERVICE: ChannelService = ChannelService {
    kind: settings::KIND,
    connect,
};

/// A post or a card may have 30 KB, as JSON within JSON.
const PART: usize = 4000;
/// The typing indicator costs two calls, so a quick reply has none.
const QUICK: Duration = Duration::from_secs(1);

struct FeishuBot {
    api: FeishuApi,
    marks: StoredCursor<FeishuCursor>,
    /// The bot's `open_id`, and the connection.
    listening: Mutex<(String, Option<LongConnection>)>,
}

fn connect(setup: &ChannelSetup) -> Result<Arc<dyn Channel>> {
    Ok(Arc::new(FeishuBot {
        api: FeishuApi::new(&setup.section()?)?,
        marks: StoredCursor::open(setup)?,
        listening: Mutex::default(),
    }))
}

impl Channel for FeishuBot {
    fn receive(&self, inbox: &Inbox) -> Result<(), ChannelError> {
        let (me, connection) = &mut *lock(&self.listening);
        if me.is_empty() {
            *me =
                text_in(&self.api.bot().map_err(connection::receive_error)?["open_id"]).to_owned();
        }
        let reception = EventReader {
            api: &self.api,
            inbox,
            marks: &self.marks,
            me,
        };
        let mut open = match connection.take() {
            Some(open) => open,
            None => {
                let open = LongConnection::open(&self.api)?;
                reception.catch_up()?;
                open
            }
        };
        open.receive(&reception)?;
        *connection = Some(open);
        Ok(())
    }

    fn split(&self, text: &str, is_markdown: bool) -> Vec<String> {
        markup::split(text, is_markdown, PART)
    }

    fn send(&self, peer: &str, part: &Part, key: &str) -> Result<(), ChannelError> {
        Ok(send::send(&self.api, peer, part, key)?)
    }

    fn download(&self, id: &str) -> Result<Box<dyn Read>, String> {
        self.api.download(id)
    }

    fn examine(&self) -> Result<String> {
        let bot = self.api.bot();
        let bot = bot
            .map_err(|error| error.with_advice("feishu.appId, feishu.appSecret, feishu.baseUrl"))?;
        Ok(text_in(&bot["app_name"]).to_owned())
    }

    fn title(&self) -> &str {
        "Feishu"
    }

    /// There is no typing signal, so the message gets a reaction for as long as its run lasts.
    fn show(&self, _: &str, key: &str, run: &RunHandle) {
        let path = format!(
            "/im/v1/messages/{}/reactions",
            percent_encode(key.trim_start_matches(KEY_PREFIX))
        );
        let (typing, mut added) = (json!({"reaction_type": {"emoji_type": "Typing"}}), None);
        run.events.wait_for_close(QUICK);
        typing::while_running(run, FOREVER, || {
            added = self.api.call("POST", &path, Payload::Json(&typing)).ok()
        });
        if let Some(added) = added {
            let id = percent_encode(text_in(&added["data"]["reaction_id"]));
            let _ = self
                .api
                .call("DELETE", &format!("{path}/{id}"), Payload::Nothing);
        }
    }
}
