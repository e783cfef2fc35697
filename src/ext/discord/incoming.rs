//! What one event means: a message for the agent, an answer to an approval, or nothing for us.

use std::collections::BTreeSet;

use peacrab::base::{Result, percent_encode};
use peacrab::sandbox::Scope;
use serde_json::{Value, json};

use super::api::{DiscordApi, snowflake};
use super::{content, send};
use crate::ext::channels::{
    Inbox, ONLY_THE_OWNER, Payload, Speaker, edited, items_in, text_in, words,
};

/// The bot, once Discord has said who that is.
#[derive(Default)]
pub struct BotUser {
    pub id: String,
    /// Each server gives the bot a role of its name, which people pick by mistake for a mention.
    pub roles: BTreeSet<u64>,
}

pub struct EventReader<'a> {
    pub api: &'a DiscordApi,
    pub inbox: &'a Inbox,
    pub me: &'a BotUser,
}

fn speaker(user: &Value, channel: &Value, scope: Scope) -> Speaker {
    let id = snowflake(&user["id"]).to_string();
    Speaker {
        peer: if scope == Scope::Private {
            id.clone()
        } else {
            snowflake(channel).to_string()
        },
        id,
        name: Some(content::name_of(user).to_owned()),
        scope,
    }
}

impl EventReader<'_> {
    /// Says whether the message was for us, and from someone who is served. An error means that it must come again.
    pub fn take_message(
        &self,
        message: &Value,
        scope: Scope,
        is_edit: bool,
        is_our_thread: bool,
    ) -> Result<bool> {
        let author = &message["author"];
        // Joins, pins, boosts and the like. The sender of a kind that Discord adds is answered, or told.
        let is_notice = matches!(message["type"].as_u64(), None | Some(1..=18 | 21 | 22 | 24..=46));
        let edited_at = text_in(&message["edited_timestamp"]);
        // A link's preview arrives as an update too.
        if is_notice || author["id"] == *self.me.id || (is_edit && edited_at.is_empty()) {
            return Ok(false);
        }
        let speaker = speaker(author, &message["channel_id"], scope);
        let key = format!(
            "discord-{}{}",
            text_in(&message["id"]),
            if is_edit { edited_at } else { "" }
        );
        let written = text_in(&message["content"]);
        let roles = self.me.roles.iter().map(|role| format!("<@&{role}>"));
        let names = [format!("<@{}>", self.me.id), format!("<@!{}>", self.me.id)]
            .into_iter()
            .chain(roles);
        let unnamed = names.fold(written.to_owned(), |words, name| words.replace(&name, ""));
        let (is_mention, words) = (unnamed != written, words::with_slash(&unnamed));
        let is_for_us = scope == Scope::Private
            || is_mention
            || is_our_thread
            || words::is_command(&words)
            || message["referenced_message"]["author"]["id"] == *self.me.id
            || items_in(&message["mentions"])
                .iter()
                .any(|user| user["id"] == *self.me.id);
        // Two bots that answered each other would never stop.
        if !is_for_us || author["bot"] == true {
            self.inbox.add_group_context(
                &speaker,
                &key,
                &content::shown(message, written).describe(),
            );
            return Ok(false);
        }
        if is_edit && !self.inbox.is_first(&key) {
            return Ok(false);
        }
        self.inbox.take(&speaker, &key, &words, || {
            if scope == Scope::Private {
                self.api
                    .note_private(snowflake(&author["id"]), snowflake(&message["channel_id"]));
            }
            if is_edit {
                return edited();
            }
            Ok(words::or_help(
                content::arrival(message, &words, &self.me.id),
                is_mention,
            ))
        })?;
        Ok(self.inbox.served().contains(&speaker.id))
    }

    pub fn take_press(&self, press: &Value) {
        const REPLY: u64 = 4;
        const UPDATE: u64 = 7;
        const ONLY_FOR_THE_PRESSER: u64 = 64;
        let Some((id, allow)) = words::pressed(text_in(&press["data"]["custom_id"])) else {
            return;
        };
        let user = press.get("user").unwrap_or(&press["member"]["user"]);
        let presser = speaker(
            user,
            &press["channel_id"],
            Scope::of(press["guild_id"].is_string()),
        );
        let answer = match self.inbox.answer_approval(&presser, id, allow) {
            Some(said) => {
                let spent = json!({"label": said, "custom_id": "answered", "disabled": true});
                json!({"type": UPDATE, "data": {"components": send::row([spent])}})
            }
            None => {
                json!({"type": REPLY, "data": {"content": ONLY_THE_OWNER, "flags": ONLY_FOR_THE_PRESSER}})
            }
        };
        let path = format!(
            "/interactions/{}/{}/callback",
            snowflake(&press["id"]),
            percent_encode(text_in(&press["token"]))
        );
        let _ = self.api.call("POST", &path, Payload::Json(&answer));
    }
}
