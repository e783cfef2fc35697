//! Calls to Discord's HTTP API.

use std::collections::HashMap;
use std::sync::Mutex;

use peacrab::base::{Result, lock};
use serde_json::{Value, json};

use super::settings::DiscordSection;
use crate::ext::channels::{ApiError, Payload, RestClient};

/// Discord refuses any other form.
const USER_AGENT: &str = concat!("DiscordBot (peacrab, ", env!("CARGO_PKG_VERSION"), ")");

pub struct DiscordApi {
    rest: RestClient,
    pub token: String,
    /// The channel of each served user's private chat.
    private: Mutex<HashMap<u64, u64>>,
}

/// Ids are numbers that grow with time, and are sent as text. 0 for anything else.
pub fn snowflake(id: &Value) -> u64 {
    id.as_str().and_then(|id| id.parse().ok()).unwrap_or(0)
}

impl DiscordApi {
    pub fn new(section: &DiscordSection) -> Result<DiscordApi> {
        let mut rest =
            RestClient::new(section.base_url.as_deref().unwrap_or("https://discord.com"))?;
        if !rest.base.ends_with("/api/v10") {
            rest.base += "/api/v10";
        }
        Ok(DiscordApi {
            rest,
            token: section.token.trim().to_owned(),
            private: Mutex::default(),
        })
    }

    pub fn call(&self, method: &str, path: &str, payload: Payload) -> Result<Value, ApiError> {
        let authorization = format!("Bot {}", self.token);
        let answer = self.rest.call(
            method,
            path,
            &[
                ("authorization", &authorization),
                ("user-agent", USER_AGENT),
            ],
            payload,
        );
        answer.map_err(|error| error.explained("message", |body| body["retry_after"].as_f64()))
    }

    pub fn get(&self, path: &str) -> Result<Value, ApiError> {
        self.call("GET", path, Payload::Nothing)
    }

    pub fn note_private(&self, user: u64, channel: u64) {
        lock(&self.private).insert(user, channel);
    }

    /// A user's private chat, with the id of its last message.
    pub fn open_private(&self, user: u64) -> Result<Value, ApiError> {
        let chat = self.call(
            "POST",
            "/users/@me/channels",
            Payload::Json(&json!({"recipient_id": user.to_string()})),
        )?;
        self.note_private(user, snowflake(&chat["id"]));
        Ok(chat)
    }

    /// Runs `call` on a peer's channel. An id does not show whether it is a user's, so Discord has to say.
    pub fn in_chat(
        &self,
        peer: &str,
        call: impl Fn(u64) -> Result<Value, ApiError>,
    ) -> Result<Value, ApiError> {
        const UNKNOWN_CHANNEL: u64 = 10003;
        let peer = peer.parse().unwrap_or(0);
        let private = lock(&self.private).get(&peer).copied();
        match call(private.unwrap_or(peer)) {
            Err(error) if error.body["code"] == UNKNOWN_CHANNEL && private.is_none() => {
                call(snowflake(&self.open_private(peer)?["id"]))
            }
            done => done,
        }
    }
}
