//! What a channel may do with what it receives. Who is served, and with which rights, is decided here.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use peacrab::agent::{Answer, Hub, Incoming, Label, entry, slash};
use peacrab::base::{
    Cancel, Chat, Code, Digest, Error, Result, SessionKey, Store, Target, lock, mask, spawn, text,
};
use peacrab::config::Config;
use peacrab::limits::KEY_CHARS;
use peacrab::queue::Work;
use peacrab::sandbox::{Principal, Scope};

use super::arrival::{InboundMessage, PARTLY_READ};
use super::channel::Channel;
use super::connections::{self, Connections};
use super::group_context::GroupContext;
use super::limits::{CHANNEL_CHATS, CHANNEL_QUEUE_WAIT};
use super::source::{self, ChatMessage};
use crate::ext::delivery::{Delivery, Outbox, post_to_owner};
use crate::ext::people::{
    AllowFrom, HasDirectory, Redeemed, Tries, change_pairings, note_people, pairing,
};

pub struct Inbox {
    hub: Arc<Hub>,
    channel: String,
    service: Arc<dyn Channel>,
    tries: Mutex<Tries>,
    group_context: Mutex<GroupContext>,
    /// A reload has replaced or removed its channel.
    pub retired: Arc<Cancel>,
}

/// Who acted, and in which chat.
pub struct Speaker {
    pub id: String,
    pub peer: String,
    /// The name that the sender chose, so it proves nothing.
    pub name: Option<String>,
    pub scope: Scope,
}

/// With this error the service keeps the message, for the channel that replaces this one.
fn replaced() -> Error {
    Code::Busy.error("The channel is being replaced.")
}

impl Inbox {
    pub fn new(
        hub: &Arc<Hub>,
        channel: &str,
        service: Arc<dyn Channel>,
        retired: &Arc<Cancel>,
    ) -> Inbox {
        Inbox {
            retired: Arc::clone(retired),
            hub: Arc::clone(hub),
            channel: channel.to_owned(),
            service,
            tries: Mutex::default(),
            group_context: Mutex::default(),
        }
    }

    pub fn is_closing(&self) -> bool {
        self.hub.queue.is_closing() || self.retired.check().is_err()
    }

    /// True the first time for each topic.
    pub fn is_first(&self, topic: &str) -> bool {
        self.hub
            .services()
            .is_first_report(&format!("{} {topic}", self.channel))
    }

    pub fn store(&self) -> &Store {
        &self.hub.services().toolbox.store
    }

    pub fn served(&self) -> BTreeSet<String> {
        self.hub.config().directory().served_on(&self.channel)
    }

    /// Whether to let this user reach us: they are served, or may be about to send a code.
    pub fn may_call(&self, user: &str) -> bool {
        let may = self.served().contains(user)
            || pairing::is_open(&self.hub.config().directory().pairings);
        if !may {
            self.note_stranger(user);
        }
        may
    }

    /// `words` are the sender's own. `read` is called only for someone who is served, and its error
    /// is told to the chat. The same `key` again starts nothing.
    /// An error means that the message must come again.
    pub fn take(
        &self,
        speaker: &Speaker,
        key: &str,
        words: &str,
        read: impl FnOnce() -> Result<InboundMessage>,
    ) -> Result<()> {
        if self.retired.check().is_err() {
            return Err(replaced());
        }
        if speaker.scope == Scope::Private && self.pair(speaker, key, words)? {
            return Ok(());
        }
        if self.voids_code(speaker, key, words) {
            return Ok(());
        }
        if self.ignores(speaker) {
            return Ok(());
        }
        // First, since `owner` may name this chat, and so say who they are.
        if speaker.scope == Scope::Private && self.is_served(speaker) {
            let _ = self.note_chat(&speaker.peer, Some(&speaker.id));
        }
        let Some(caller) = self.caller(speaker) else {
            self.note_stranger(&speaker.id);
            self.add_group_context(speaker, key, words);
            return Ok(());
        };
        let Err(error) = read().and_then(|arrival| self.submit(&caller, speaker, key, arrival))
        else {
            return Ok(());
        };
        match error.code {
            _ if self.is_closing() => Err(error),
            Code::StorageFull | Code::Busy => {
                if self.is_first(key) {
                    let notice = "I cannot take your message yet, as the disk is full or I am too busy. It will be answered later.";
                    let _ = self.tell(&speaker.peer, key, notice);
                }
                Err(error)
            }
            _ => self.tell(&speaker.peer, key, &error.message),
        }
    }

    /// A group's message that is not for us. The next one that is gets it as context.
    pub fn add_group_context(&self, speaker: &Speaker, key: &str, said: &str) {
        if speaker.scope == Scope::Private
            || said.trim().is_empty()
            || self.voids_code(speaker, key, said)
        {
            return;
        }
        let config = self.hub.config();
        let person = config.directory().person_with(&self.id_of(&speaker.id));
        let name = person
            .filter(|(person, _)| !config.directory().is_unnamed(person))
            .map(|(person, _)| config.directory().name_of(person))
            .or(speaker.name.clone());
        // Masked first, since the cut could leave part of a secret.
        lock(&self.group_context).add(
            &speaker.peer,
            key,
            name.as_ref().unwrap_or(&speaker.id),
            &mask(said),
        );
    }

    /// Sends a notice about the message with this key.
    pub fn tell(&self, peer: &str, key: &str, text: &str) -> Result<()> {
        // A service may drop a send whose id it has seen, so other text needs another id.
        let id = Digest::of(format!("{}\n{peer}\n{key}\n{text}", self.channel)).hex(12);
        self.hub
            .state::<Outbox>()
            .post_or_hold(&id, &self.chat(peer), &Delivery::text(text))
    }

    pub fn note_state(&self, state: Result<(), String>) {
        lock(&self.hub.state::<Connections>().states).insert(self.channel.clone(), state);
    }

    pub fn give_up(&self, why: &str) {
        let message = format!("{}: {why}", self.service.title());
        connections::report_channel(&self.hub, &self.channel, &message);
    }

    /// As `/stop` does.
    pub fn stop(&self, speaker: &Speaker) {
        if let Some(caller) = self.caller(speaker) {
            self.hub.stop_for(&self.session(speaker), &caller);
        }
    }

    pub fn is_served(&self, speaker: &Speaker) -> bool {
        self.caller(speaker).is_some()
    }

    /// Anyone who sees a button can press it, and can send any data, so the presser is checked.
    /// Returns what to tell them, or `None` if it is not theirs to answer.
    pub fn answer_approval(
        &self,
        speaker: &Speaker,
        id: &str,
        answer: Answer,
    ) -> Option<&'static str> {
        match self.hub.services().approvals.answer(
            &self.hub.config(),
            &self.caller(speaker)?,
            id,
            answer,
        ) {
            Ok(said) => Some(said),
            Err(error) if error.code == Code::Forbidden => None,
            Err(error) if error.code == Code::NotFound => Some("That is no longer waiting."),
            Err(error) => {
                log::error!("{error}");
                Some("That could not be remembered, and is still waiting. The log has the cause.")
            }
        }
    }

    pub fn knows_private_chat(&self, user: &str) -> bool {
        self.hub
            .config()
            .directory()
            .pairings
            .chats
            .contains_key(&self.id_of(user))
    }

    /// False if `peer` is noted as someone else's private chat.
    pub fn may_have_chat(&self, user: &str, peer: &str) -> bool {
        let (config, prefix, id) = (self.hub.config(), self.id_of(""), self.id_of(user));
        config
            .directory()
            .pairings
            .chats
            .iter()
            .all(|(holder, own)| own != peer || *holder == id || !holder.starts_with(&prefix))
    }

    /// Notes whose private chat `peer` is from now on, or that it is nobody's.
    pub fn note_chat(&self, peer: &str, user: Option<&str>) -> Result<()> {
        let room = self.hub.config().directory().peer(&self.chat(peer))?.room;
        let prefix = self.id_of("");
        change_pairings(&self.hub, |_, pairings| {
            let before = pairings.chats.len();
            pairings
                .chats
                .retain(|id, own| !(id.starts_with(&prefix) && *own == room));
            if user.is_some() {
                pairings.groups.remove(&self.id_of(&room));
            } else if pairings.chats.len() < before {
                pairings.groups.insert(self.id_of(&room));
            }
            match user {
                Some(user) if user == room => drop(pairings.chats.remove(&self.id_of(user))),
                Some(user) => drop(pairings.chats.insert(self.id_of(user), room.clone())),
                None => {}
            }
            Ok(())
        })?;
        change_pairings(&self.hub, |config, pairings| {
            pairings.owners_room = config.directory().owners_room_after(&self.chat(peer));
            Ok(())
        })
    }

    /// The service has given a group another id. Its conversation and its jobs go along.
    pub fn note_move(&self, old: &str, new: &str) -> Result<()> {
        change_pairings(&self.hub, |_, pairings| {
            if pairings.moved.len() < CHANNEL_CHATS {
                pairings.moved.insert(self.id_of(new), old.to_owned());
            } else {
                log::warn!(
                    "{CHANNEL_CHATS} groups have moved, so {new} does not get the conversation of {old}. Remove some from `moved` in people.json."
                );
            }
            Ok(())
        })
    }

    /// Whether a pairing code has been shown to a group, or stands among words that a model would get.
    fn voids_code(&self, speaker: &Speaker, key: &str, words: &str) -> bool {
        let is_read = speaker.scope == Scope::Group || self.caller(speaker).is_some();
        let is_voided = is_read && pairing::void(&self.hub, words);
        if is_voided {
            let notice = match speaker.scope {
                Scope::Group => {
                    "Others can read that code here, so it no longer works. Ask for a new one, and send it to me in a private chat."
                }
                Scope::Private => {
                    "That code came with other words, so it no longer works. Ask for a new one, and send it alone."
                }
            };
            let _ = self.tell(&speaker.peer, key, notice);
        }
        is_voided
    }

    /// Whether the message was a pairing code, which no model may see.
    fn pair(&self, speaker: &Speaker, key: &str, words: &str) -> Result<bool> {
        let id = self.id_of(&speaker.id);
        let reply = match pairing::redeem(&self.hub, &mut lock(&self.tries), &id, words)? {
            Redeemed::No => return Ok(false),
            Redeemed::Refused(why) => why.to_owned(),
            Redeemed::Paired {
                person,
                role,
                is_repeat,
            } => {
                self.note_chat(&speaker.peer, Some(&speaker.id))?;
                note_people(&self.hub)?;
                let (config, role) = (self.hub.config(), role.name());
                let news = format!(
                    "{} is now {person}, with the role {role}.",
                    text::preview(&id, 200)
                );
                log::info!("{news}");
                if !is_repeat
                    && config.directory().owners_chat() != Some(Target::Person(person.clone()))
                {
                    post_to_owner(&self.hub, &news);
                }
                format!(
                    "Welcome, {}. You are paired, with the role {role}.",
                    config.directory().name_of(&person)
                )
            }
        };
        self.tell(&speaker.peer, key, &reply).map(|()| true)
    }

    fn submit(
        &self,
        caller: &Principal,
        speaker: &Speaker,
        key: &str,
        arrival: InboundMessage,
    ) -> Result<()> {
        let (config, peer) = (self.hub.config(), speaker.peer.clone());
        let (is_private, has_unread) = (speaker.scope == Scope::Private, arrival.own.has_unread);
        self.note_chat(&peer, is_private.then_some(&speaker.id))?;
        let origin = source::KIND.origin(&ChatMessage {
            chat: self.chat(&peer),
            speaker: Some(speaker.id.clone()),
        });
        let name = speaker
            .name
            .as_deref()
            .map(|name| text::preview(&text::normalise(name), 64));
        let directory = config.directory();
        let channel = directory.channels.get(&self.channel).ok_or_else(replaced)?;
        let mut incoming = Incoming {
            channel: Some(Label {
                name: self.channel.clone(),
                peer: Some(peer.clone()),
                sender: name
                    .filter(|name| !name.is_empty())
                    .or(Some(text::preview(&speaker.id, 64))),
                group: Some(!is_private),
            }),
            idempotency_key: Some(storable(key)),
            session: Some(self.session(speaker)),
            auth_source: caller.person().is_none().then(|| {
                AllowFrom {
                    channel: self.channel.clone(),
                    user: speaker.id.clone(),
                    owner: directory
                        .owner
                        .clone()
                        .filter(|_| *caller == Principal::Owner),
                }
                .source()
            }),
            ..arrival.into_incoming(origin, channel)?
        };
        let is_command = slash::parse(incoming.message.trim()).is_some();
        if !is_command {
            let before = lock(&self.group_context).quote(&peer);
            incoming.quotes.splice(..0, before);
            self.wait_for_queue(&config, &self.session(speaker));
        }
        let handle = entry::submit(&self.hub, caller, incoming)?;
        if has_unread {
            let _ = self.tell(&peer, key, PARTLY_READ);
        }
        if handle.work == Work::Message {
            lock(&self.group_context).forget(&peer);
        }
        if handle.work != Work::Answered {
            let (service, key) = (Arc::clone(&self.service), key.to_owned());
            let _ = spawn("presence", move || service.show(&peer, &key, &handle));
        }
        Ok(())
    }

    /// A backlog after downtime comes faster than any model answers. A session whose queue
    /// stays full is waited for once, since the channel's other chats wait meanwhile.
    fn wait_for_queue(&self, config: &Config, session: &SessionKey) {
        let is_full = || self.hub.queue.open_runs(session).len() >= config.limits.queue_per_session;
        let (topic, began) = (format!("crowded {session}"), Instant::now());
        if is_full() && self.hub.services().is_first_report(&topic) {
            while is_full() && began.elapsed() < CHANNEL_QUEUE_WAIT {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        if !is_full() {
            self.hub.services().forget(&topic);
        }
    }

    /// `None` for a stranger.
    fn caller(&self, speaker: &Speaker) -> Option<Principal> {
        let (id, chat) = (self.id_of(&speaker.id), self.chat(&speaker.peer));
        let caller = self.hub.config().directory().caller_in(&id, &chat);
        caller.filter(|_| !self.ignores(speaker))
    }

    fn ignores(&self, speaker: &Speaker) -> bool {
        let config = self.hub.config();
        speaker.scope == Scope::Group
            && config
                .directory()
                .channels
                .get(&self.channel)
                .is_some_and(|own| !own.serves_groups)
    }

    fn note_stranger(&self, user: &str) {
        if self.is_first(&format!("stranger {user}")) {
            let (title, user) = (self.service.title(), text::preview(user, 200));
            log::warn!(
                "{title}: ignored user {user}. To serve them, give them a code from `peacrab pair`, or add {user} to {}.allowFrom.",
                self.hub
                    .config()
                    .directory()
                    .channels
                    .get(&self.channel)
                    .map_or(&self.channel, |own| &own.key)
            );
        }
    }

    fn id_of(&self, user: &str) -> String {
        format!("{}:{user}", self.channel)
    }

    fn chat(&self, peer: &str) -> Chat {
        Chat {
            channel: self.channel.clone(),
            peer: peer.to_owned(),
        }
    }

    fn session(&self, speaker: &Speaker) -> SessionKey {
        let config = self.hub.config();
        let directory = config.directory();
        let person = directory.person_with(&self.id_of(&speaker.id));
        let person = person.map(|(_, person)| person);
        directory.session_in(&self.chat(&speaker.peer), person.as_ref())
    }
}

/// A service's id may be longer or stranger than an idempotency key can be.
fn storable(key: &str) -> String {
    if key.len() > KEY_CHARS || key.contains(char::is_control) {
        return Digest::of(key).hex(16);
    }
    key.to_owned()
}
