//! The run of a message from a chat.

use std::sync::Arc;

use peacrab::agent::{Content, Ended, Hub, Run, Source, SourceKind, set_aside};
use peacrab::base::{Chat, Error, Halt, Stop, Target, is_default};
use peacrab::queue::{Request, RunOptions};
use peacrab::sandbox::Scope;
use serde::{Deserialize, Serialize};

use super::received;
use crate::ext::delivery::{Delivery, Outbox, results};

pub const KIND: SourceKind = SourceKind::new::<ChatMessage>("chat");

#[derive(Serialize, Deserialize)]
pub struct ChatMessage {
    pub chat: Chat,
    /// Who wrote, by their id at the service.
    #[serde(default, skip_serializing_if = "is_default")]
    pub speaker: Option<String>,
}

impl Source for ChatMessage {
    fn options(&self) -> RunOptions {
        RunOptions {
            label: "chat",
            typed: true,
            in_chat: true,
            speaker: self.speaker.clone(),
            chat: Some(Target::Chat(self.chat.clone())),
            ..RunOptions::default()
        }
    }

    fn prepare(&self, run: &mut Run) -> Result<(), Halt> {
        self.speaker
            .iter()
            .try_for_each(|speaker| Ok(check_audience(run, speaker)?))
    }

    fn fetch(&self, run: &Run, request: &Request, content: &mut Content) -> Result<(), Halt> {
        received::fetch_all(run, &self.chat, request, content)
    }

    /// An ordinary reply is in its conversation already, and only has to be sent.
    fn deliver(
        &self,
        hub: &Arc<Hub>,
        _: &Request,
        Ended { result, .. }: &Ended,
    ) -> Result<(), Stop> {
        let reply = Delivery::text(&result.text).with_files(result.attachments.clone());
        if !reply.is_empty() {
            let posted = hub
                .state::<Outbox>()
                .post_or_hold(&result.run_id, &self.chat, &reply);
            results::log_failure(result, &posted);
        }
        Ok(())
    }
}

/// A private chat can gain members, or pass to someone else. What was said in it does not go along.
fn check_audience(run: &mut Run, speaker: &str) -> Result<(), Error> {
    let request = run.request;
    let settings = &run.transcript.history.settings;
    let is_private = request.grant.scope() == Scope::Private && !settings.group;
    // Someone who becomes a member must not keep what they were told from the owner's memory.
    // One whom `allowFrom` makes a member is still known only by their id, and goes on.
    let is_named = |name: &&str| is_private && !run.config.profile(name).is_unnamed;
    let non_owner = request.grant.caller.non_owner().filter(is_named);
    let alone_with = is_private
        .then(|| non_owner.map_or(speaker.to_owned(), |name| format!("{speaker} as {name}")));
    let had_another =
        settings.speaker.is_some() || (non_owner.is_some() && settings.chat.is_some());
    // While they were removed, an owner may have written here with their own memory.
    let had_an_owner = non_owner.is_some() && settings.person.as_deref() != non_owner;
    if had_another && (settings.speaker != alone_with || had_an_owner) {
        set_aside(run)?;
    }
    run.change_settings(|settings| {
        settings.speaker = alone_with;
        settings.person = non_owner.map(str::to_owned).or(settings.person.take());
    })
}
