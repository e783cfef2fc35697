//! The long connection. An event is acknowledged only after its message is in the journal.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::api::FeishuApi;
use super::frame::LinkFrame;
use super::incoming::EventReader;
use crate::ext::channels::limits::{CHANNEL_CALL_WAIT, CHANNEL_REPLY_BYTES};
use crate::ext::channels::{ApiError, ChannelError, text_in};
use crate::ext::websocket::{Socket, SocketEvent};

pub struct LongConnection {
    socket: Socket,
    service: u64,
    ping_every: Duration,
    pinged_at: Option<Instant>,
    /// Since when a ping has had no answer of any kind.
    waiting_since: Option<Instant>,
    /// The pieces of events that came in several frames, by event and place.
    pieces: BTreeMap<(String, usize), Vec<u8>>,
}

pub fn receive_error(error: ApiError) -> ChannelError {
    error.while_receiving("Correct feishu.appId, feishu.appSecret or, for Lark, feishu.baseUrl")
}

impl LongConnection {
    pub fn open(api: &FeishuApi) -> Result<LongConnection, ChannelError> {
        let endpoint = api.endpoint().map_err(receive_error)?;
        let url = text_in(&endpoint["URL"]);
        let service = url
            .split(['?', '&'])
            .find_map(|pair| pair.strip_prefix("service_id=")?.parse().ok());
        let mut link = LongConnection {
            socket: Socket::open(url)?,
            service: service.unwrap_or(0),
            ping_every: Duration::from_secs(120),
            pinged_at: None,
            waiting_since: None,
            pieces: BTreeMap::new(),
        };
        link.configure(&endpoint["ClientConfig"]);
        Ok(link)
    }

    fn configure(&mut self, config: &Value) {
        if let Some(seconds) = config["PingInterval"].as_u64() {
            self.ping_every = Duration::from_secs(seconds.clamp(1, 3600));
        }
    }

    /// Returns once a frame has come.
    pub fn receive(&mut self, reception: &EventReader) -> Result<(), ChannelError> {
        let max_wait = CHANNEL_CALL_WAIT.min(2 * self.ping_every);
        let bytes = loop {
            if self
                .pinged_at
                .is_none_or(|at| at.elapsed() >= self.ping_every)
            {
                self.socket.send(LinkFrame::ping(self.service).encode())?;
                self.pinged_at = Some(Instant::now());
                self.waiting_since = self.waiting_since.or(self.pinged_at);
            }
            let due_in = self
                .ping_every
                .saturating_sub(self.pinged_at.map_or(Duration::ZERO, |at| at.elapsed()));
            let wait = if self.waiting_since.is_some() {
                due_in.min(max_wait)
            } else {
                due_in
            };
            match self.socket.read(wait)? {
                SocketEvent::Data(bytes) => break bytes,
                SocketEvent::Closed(code) => {
                    return Err(ChannelError::transient(format!(
                        "the connection closed, with the code {code}. Connecting again."
                    )));
                }
                SocketEvent::Nothing
                    if self
                        .waiting_since
                        .is_some_and(|since| since.elapsed() >= max_wait) =>
                {
                    return Err(ChannelError::transient(
                        "the connection has fallen silent. Connecting again.",
                    ));
                }
                SocketEvent::Nothing => {}
            }
        };
        self.waiting_since = None;
        match LinkFrame::decode(&bytes) {
            Some(frame) if frame.header("type") == "pong" => {
                self.configure(&serde_json::from_slice(&frame.payload).unwrap_or_default())
            }
            Some(frame) if frame.header("type") == "event" => return self.take(reception, frame),
            _ => {}
        }
        Ok(())
    }

    fn take(&mut self, reception: &EventReader, mut frame: LinkFrame) -> Result<(), ChannelError> {
        let Some(payload) = self.whole_payload(&mut frame) else {
            return Ok(());
        };
        let taken = reception.take_event(&serde_json::from_slice(&payload).unwrap_or_default());
        let answer = match &taken {
            Ok(None) => json!({"code": 200}),
            Ok(Some(data)) => {
                json!({"code": 200, "data": BASE64_STANDARD.encode(data.to_string())})
            }
            Err(_) => json!({"code": 500}),
        };
        frame.payload = answer.to_string().into_bytes();
        self.socket.send(frame.encode())?;
        // A new connection reads the history, which brings the message sooner than Feishu's next try.
        Ok(taken.map(drop)?)
    }

    /// Pieces that are dropped here were not acknowledged, so they come again.
    fn whole_payload(&mut self, frame: &mut LinkFrame) -> Option<Vec<u8>> {
        let payload = std::mem::take(&mut frame.payload);
        let (count, place) = (
            frame.header("sum").parse().unwrap_or(1),
            frame.header("seq").parse().unwrap_or(0),
        );
        if count <= 1 {
            return Some(payload);
        }
        if self
            .pieces
            .values()
            .map(|piece| piece.len() + 1024)
            .sum::<usize>()
            > CHANNEL_REPLY_BYTES
        {
            self.pieces.clear();
        }
        let key = |place: usize| (frame.header("message_id").to_owned(), place);
        self.pieces.insert(key(place), payload);
        let is_whole = (0..count).all(|place| self.pieces.contains_key(&key(place)));
        is_whole.then(|| {
            (0..count)
                .filter_map(|place| self.pieces.remove(&key(place)))
                .flatten()
                .collect()
        })
    }
}
