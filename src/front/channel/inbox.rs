//! What a channel may do with what it receives. Who is served, and with which rights, is decided here.

use std::sync::Arc;

use crate::base::address::{Chat, SessionKey, Target};
use crate::base::error::{Code, Result, invalid};
use crate::base::threads::spawn;
use crate::confine::grant::{Caller, Scope};
use crate::run::origin::Origin;
use crate::run::request::{RemoteFile, Work};
use crate::session::Hub;
use crate::session::entry::{self, Incoming, Label};
use crate::session::outbox::Letter;
use crate::session::ticket::Ticket;

/// The side of a channel that its inbox uses.
pub trait Presence: Send + Sync {
    /// The service's name as people write it.
    fn title(&self) -> &'static str;

    /// Shows the chat that its run is being worked on, and returns when that has ended.
    fn show(&self, peer: &str, run: &Ticket);
}

pub struct Inbox {
    hub: Arc<Hub>,
    channel: &'static str,
    presence: Arc<dyn Presence>,
}

/// Who acted, and in which chat.
pub struct Speaker {
    pub id: String,
    pub peer: String,
}

pub struct Arrival {
    pub text: String,
    /// The speaker's name, for a group's model.
    pub name: Option<String>,
    pub scope: Scope,
    /// They are fetched through `Channel::download` when the message's turn has come.
    pub files: Vec<RemoteFile>,
}

impl Inbox {
    pub fn new(hub: &Arc<Hub>, channel: &'static str, presence: Arc<dyn Presence>) -> Inbox {
        Inbox {
            hub: Arc::clone(hub),
            channel,
            presence,
        }
    }

    pub fn is_closing(&self) -> bool {
        self.hub.is_closing()
    }

    /// True the first time for each topic.
    pub fn is_news(&self, topic: &str) -> bool {
        self.hub
            .services()
            .is_news(&format!("{} {topic}", self.channel))
    }

    /// `read` is called only for someone who is served, and its error is told to the chat.
    /// The same `key` again starts nothing. An error means that the message must come again.
    pub fn take(
        &self,
        speaker: &Speaker,
        key: &str,
        read: impl FnOnce() -> Result<Arrival>,
    ) -> Result<()> {
        let (Speaker { id, peer }, channel) = (speaker, self.channel);
        let Some(caller) = self.caller(speaker) else {
            if self.is_news(&format!("stranger {id}")) {
                log::warn!(
                    "{}: ignored user {id} in chat {peer}. To serve them, add {id} to {channel}.allowFrom.",
                    self.presence.title()
                );
            }
            return Ok(());
        };
        let Err(error) = read().and_then(|arrival| self.submit(&caller, speaker, key, arrival))
        else {
            return Ok(());
        };
        let tell = |text| {
            self.hub
                .outbox()
                .post_or_hold(&Letter::new(key, &self.chat(peer), text, Vec::new()))
        };
        match error.code {
            _ if self.is_closing() => Err(error),
            Code::StorageFull | Code::Busy => {
                if self.is_news(key) {
                    let _ = tell(
                        "I cannot take your message yet, as the disk is full or I am too busy. It will be answered later.",
                    );
                }
                Err(error)
            }
            _ => tell(&error.message),
        }
    }

    fn submit(
        &self,
        caller: &Caller,
        speaker: &Speaker,
        key: &str,
        arrival: Arrival,
    ) -> Result<()> {
        let (
            Arrival {
                text,
                name,
                scope,
                files,
            },
            peer,
        ) = (arrival, speaker.peer.clone());
        let label = Label {
            name: self.channel.into(),
            peer: Some(peer.clone()),
            sender: name.or(Some(speaker.id.clone())),
            group: Some(scope == Scope::Group),
        };
        let incoming = Incoming {
            agent_id: Some(self.session(&peer).agent),
            channel: Some(label),
            idempotency_key: Some(key.to_owned()),
            remote_files: files,
            ..Incoming::new(
                Origin::Chat {
                    chat: self.chat(&peer),
                },
                text,
            )
        };
        let ticket = entry::submit(&self.hub, caller, incoming)?;
        if ticket.work != Work::Answered {
            let presence = Arc::clone(&self.presence);
            let _ = spawn("presence", move || presence.show(&peer, &ticket));
        }
        Ok(())
    }

    /// As `/stop` does.
    pub fn stop(&self, speaker: &Speaker) {
        if self.caller(speaker).is_some() {
            self.hub.stop(&self.session(&speaker.peer));
        }
    }

    /// Anyone who sees a button can press it, and can send any data, so the presser is checked.
    /// Returns what to tell the owner, or `None` if it was someone else.
    pub fn answer_approval(
        &self,
        speaker: &Speaker,
        id: &str,
        allow: bool,
    ) -> Option<&'static str> {
        if self.caller(speaker) != Some(Caller::Owner) {
            return None;
        }
        Some(match self.hub.services().approvals.answer(id, allow) {
            Ok(()) if allow => "Approved.",
            Ok(()) => "Denied.",
            Err(_) => "That is no longer waiting.",
        })
    }

    /// Refuses voice notes while nothing could make words of them.
    pub fn check_can_listen(&self) -> Result<()> {
        let channel = self.channel;
        if self
            .hub
            .config()
            .channels
            .get(channel)
            .is_some_and(|own| !own.transcribe.is_empty())
        {
            return Ok(());
        }
        Err(invalid(format!(
            "I cannot listen to voice notes until the owner sets {channel}.transcribe. Please type it."
        )))
    }

    /// `None` for a stranger. If `owner` is a group, all who are served there speak for the owner.
    fn caller(&self, speaker: &Speaker) -> Option<Caller> {
        let config = self.hub.config();
        if !config
            .channels
            .get(self.channel)?
            .allow_from
            .contains(&speaker.id)
        {
            return None;
        }
        let room = |chat: &Chat| config.peer(chat).ok().map(|peer| peer.room);
        let owners_room = match &config.owner {
            Some(Target::Chat(owner)) if owner.channel == self.channel => room(owner),
            _ => None,
        };
        let here = room(&self.chat(&speaker.peer));
        let is_owner = owners_room.is_some_and(|room| room == speaker.id || Some(room) == here);
        Some(if is_owner {
            Caller::Owner
        } else {
            Caller::Member
        })
    }

    fn chat(&self, peer: &str) -> Chat {
        Chat {
            channel: self.channel.to_owned(),
            peer: peer.to_owned(),
        }
    }

    fn session(&self, peer: &str) -> SessionKey {
        self.hub.config().session_of(&Target::Chat(self.chat(peer)))
    }
}
