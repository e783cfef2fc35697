//! Where a target leads, and in which session its conversation is kept.

use peacrab::base::{Chat, Result, SessionKey, Target, invalid, text};
use peacrab::extension::{self, Name};
use peacrab::sandbox::{Role, session_prefix};

use super::channels::{ChannelKind, Peer};
use super::directory::Directory;
use super::person::Person;

impl Directory {
    /// A chat of a service that is not in this build may still be named.
    fn kind_of(&self, channel: &str) -> Option<ChannelKind> {
        let mut kinds = self.channel_kinds.iter().copied();
        let absent = || extension::missing(Name::Channel(channel)).and(Some(ChannelKind::ABSENT));
        match self.channels.get(channel) {
            Some(own) => kinds.find(|kind| kind.name == own.kind),
            None => kinds
                .find(|kind| kind.name == channel && !kind.is_family)
                .or_else(absent),
        }
    }

    /// `<channel>:<user>` in its canonical form.
    pub fn user_id(&self, written: &str) -> Result<String> {
        let (channel, user) = written.split_once(':').unwrap_or(("", written));
        let channel = channel.trim();
        let named = |name: &&String| name.eq_ignore_ascii_case(channel);
        let channel = self
            .channels
            .keys()
            .find(named)
            .cloned()
            .unwrap_or(channel.to_lowercase());
        let kind = self.kind_of(&channel).ok_or_else(|| {
            invalid("expected <channel>:<user id>, where the channel is a known one or one of `bridges`")
        })?;
        match (kind.parse_user)(user.trim()) {
            Some(user) => Ok(format!("{channel}:{user}")),
            None => Err(invalid(format!("expected {channel}:{}", kind.user_form))),
        }
    }

    /// Refuses a chat of no known service, or one that its service cannot have. A group that has
    /// moved is known by its first id.
    pub fn peer(&self, chat: &Chat) -> Result<Peer> {
        let kind = self.kind_of(&chat.channel);
        if let Some(peer) = kind.and_then(|kind| (kind.parse_peer)(&chat.peer)) {
            let room = format!("{}:{}", chat.channel, peer.room);
            return Ok(match self.pairings.moved.get(&room) {
                Some(first) => peer.in_room(first),
                None => peer,
            });
        }
        let known = self.channels.keys().map(String::as_str);
        let names: Vec<&str> = match kind {
            Some(_) => vec![&chat.channel],
            None => known.collect(),
        };
        let form = |name: &&str| Some(format!("{name}:{} or ", self.kind_of(name)?.peer_form));
        let mut forms: String = names.iter().filter_map(form).collect();
        if forms.is_empty() {
            forms = "<channel>:<peer>, where the config has that channel, or ".into();
        }
        let written = text::preview(chat.to_string().trim_end_matches(':'), 60);
        Err(invalid(format!(
            "`{written}` is no target. Use {forms}session:<key>. A person is person:<name>."
        )))
    }

    /// The chat or session that `target` stands for now. A person is reached at the first of
    /// their ids whose channel is set up.
    pub fn reach(&self, target: &Target) -> Result<Target> {
        let private_chat = |channel: &str, user: &str| {
            let known = self.pairings.chats.get(&format!("{channel}:{user}"));
            Target::Chat(Chat {
                channel: channel.to_owned(),
                peer: known.map_or(user, String::as_str).to_owned(),
            })
        };
        match target {
            Target::Session(_) => Ok(target.clone()),
            Target::Chat(chat) => Ok(match self.peer(chat)? {
                peer if peer.may_be_user => private_chat(&chat.channel, &peer.id),
                peer => self.moved_to(&chat.channel, peer).unwrap_or(target.clone()),
            }),
            Target::Person(name) => {
                let person = self.person(name).map_err(|error| invalid(error.message))?;
                let mut ids = person.ids.iter().filter_map(|id| id.split_once(':'));
                if let Some((channel, user)) = ids.find(|(own, _)| self.channels.contains_key(*own))
                {
                    return Ok(private_chat(channel, user));
                }
                if person.token.is_none() && !self.pairings.links.contains_key(name) {
                    return Err(invalid(format!(
                        "{name} has no id on a channel that is set up. Run `peacrab pair {name}`."
                    )));
                }
                let agent = person.agent.as_deref().unwrap_or("main");
                Ok(Target::Session(SessionKey::new(
                    agent,
                    &match person.role {
                        Role::Owner => "main".into(),
                        _ => session_prefix(name) + "main",
                    },
                )))
            }
        }
    }

    fn moved_to(&self, channel: &str, peer: Peer) -> Option<Target> {
        let prefix = format!("{channel}:");
        let mut moves = self.pairings.moved.iter();
        let room = moves
            .find_map(|(now, first)| now.strip_prefix(&prefix).filter(|_| *first == peer.room))?;
        Some(Target::Chat(Chat {
            channel: channel.to_owned(),
            peer: peer.in_room(room).id,
        }))
    }

    /// Whose private chat this is.
    pub fn person_in(&self, chat: &Chat) -> Option<(&str, Person)> {
        self.person_with(&self.id_in(chat)?)
    }

    /// The session in which a chat's conversation with `person` is kept.
    pub fn session_in(&self, chat: &Chat, person: Option<&Person>) -> SessionKey {
        let usual = self.channels.get(&chat.channel).map(|own| &own.agent);
        let agent = person.and_then(|person| person.agent.as_ref()).or(usual);
        let peer = self.peer(chat).map_or(chat.peer.clone(), |peer| peer.id);
        SessionKey::new(
            agent.map_or("main", String::as_str),
            &format!("{}:{peer}", chat.channel),
        )
    }

    pub fn session_of(&self, target: &Target) -> Result<SessionKey> {
        match self.reach(target)? {
            Target::Session(key) => Ok(key),
            Target::Chat(chat) => {
                let person = self.person_in(&chat).map(|(_, person)| person);
                Ok(self.session_in(&chat, person.as_ref()))
            }
            Target::Person(_) => Err(invalid("A person is no session.")),
        }
    }

    /// A person, by key or by name, or the private chat of someone who is served. So a model that
    /// was talked into it can still write to no stranger.
    pub fn known_target(&self, written: &str) -> Result<Target> {
        let (written, everyone) = (written.trim(), self.everyone());
        let name = written
            .strip_prefix("person:")
            .unwrap_or(written)
            .trim()
            .to_lowercase();
        let by_key = everyone.iter().find(|key| key.to_lowercase() == name);
        let by_name: Vec<_> = everyone
            .iter()
            .filter(|key| self.name_of(key).to_lowercase() == name)
            .collect();
        if let Some(key) = by_key.or(by_name.first().copied().filter(|_| by_name.len() == 1)) {
            return Ok(Target::Person((*key).to_owned()));
        }
        let is_served = |chat: &Chat| {
            self.person_in(chat).is_some() || self.served_on(&chat.channel).contains(&chat.peer)
        };
        let owner = self.owners_chat();
        match (Target::try_from(written.to_owned()), owner) {
            (_, Some(owner)) if name == "owner" => Ok(owner),
            (Ok(target), Some(owner)) if target == owner => Ok(owner),
            (Ok(Target::Chat(chat)), _) if is_served(&chat) => Ok(Target::Chat(chat)),
            (_, owner) => {
                let known: Vec<_> = everyone.into_iter().chain(owner.map(|_| "owner")).collect();
                Err(invalid(format!(
                    "`{}` is nobody known here. Those are: {}.",
                    text::preview(written, 60),
                    known.join(", ")
                )))
            }
        }
    }

    /// Where notices and approvals go: `owner`, else to the first owner who has a chat.
    pub fn owners_chat(&self) -> Option<Target> {
        let first_owner = || {
            let owners = self.owners().into_iter();
            let mut targets = owners.map(|name| Target::Person(name.to_owned()));
            targets.find(|target| matches!(self.reach(target), Ok(Target::Chat(_))))
        };
        self.owner.clone().or_else(first_owner)
    }
}
