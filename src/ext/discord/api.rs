//! Calls to Discord's HTTP API.

use std::collections::HashMap;
use std::sync::Mutex;

use peacrab::base::{Result, lock};
use serde_json::{Value, json};

use super::settings::DiscordSection;
use crate::ext::channels::{Cargo, Refusal, Rest};

/// Discord refuses any other form.
const USER_AGENT: &str = concat!("DiscordBot (peacrab, ", env!("CARGO_PKG_VERSION"), ")");

pub struct DiscordApi {
    rest: Rest,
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
        let mut rest = Rest::new(section.base_url.as_deref().unwrap_or("https://discord.com"))?;
        if !rest.base.ends_with("/api/v10") {
            rest.base += "/api/v10";
        }
        Ok(DiscordApi {
            rest,
            token: section.token.trim().to_owned(),
            private: Mutex::default(),
        })
    }

    pub fn call(&self, method: &str, path: &str, cargo: Cargo) -> Result<Value, Refusal> {
        let authorization = format!("Bot {}", self.token);
        let answer = self.rest.call(
            method,
            path,
            &[
                ("authorization", &authorization),
                ("user-agent", USER_AGENT),
            ],
            cargo,
        );
        answer.map_err(|refusal| refusal.explained("message", |body| body["retry_after"].as_f64()))
    }

    pub fn get(&self, path: &str) -> Result<Value, Refusal> {
        self.call("GET", path, Cargo::Nothing)
    }

    pub fn note_private(&self, user: u64, channel: u64) {
        lock(&self.private).insert(user, channel);
    }

    /// A user's private chat, with the id of its last message.
    pub fn open_private(&self, user: u64) -> Result<Value, Refusal> {
        let chat = self.call(
            "POST",
            "/users/@me/channels",
            Cargo::Json(&json!({"recipient_id": user.to_string()})),
        )?;
        self.note_private(user, snowflake(&chat["id"]));
        Ok(chat)
    }

    /// Runs `call` on a peer's channel. An id does not show whether it is a user's, so Discord has to say.
    pub fn in_chat(
        &self,
        peer: &str,
        call: impl Fn(u64) -> Result<Value, Refusal>,
    ) -> Result<Value, Refusal> {
        const UNKNOWN_CHANNEL: u64 = 10003;
        let peer = peer.parse().unwrap_or(0);
        let private = lock(&self.private).get(&peer).copied();
        match call(private.unwrap_or(peer)) {
            Err(refusal) if refusal.body["code"] == UNKNOWN_CHANNEL && private.is_none() => {
                call(snowflake(&self.open_private(peer)?["id"]))
            }
            done => done,
        }
    }
}
