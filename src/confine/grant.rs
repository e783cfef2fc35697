//! Authority as a value. Each accepted request carries a `Grant`, which is journalled with it.
//! From there it can only be narrowed: by the session, by the config, and for a job.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::quarters::{Quarters, Room};
use crate::base::address::{SessionKey, Target};
use crate::base::error::{Code, Result};
use crate::base::hash::released_hash;
use crate::base::text;
pub use crate::config::Right;
use crate::config::{Agent, Config, ExecMode, GroupRights, Network, Person, Role, session_prefix};

const EVERY_RIGHT: [Right; 10] = [
    Right::Read,
    Right::Write,
    Right::Exec,
    Right::Web,
    Right::Memory,
    Right::Cron,
    Right::Send,
    Right::Mcp,
    Right::Message,
    Right::Spawn,
];

fn has_right(person: &Person, right: Right) -> bool {
    let by_role = match person.role {
        Role::Owner => true,
        Role::Member => !matches!(right, Right::Mcp | Right::Spawn),
        Role::Guest => matches!(
            right,
            Right::Web | Right::Memory | Right::Cron | Right::OwnJob
        ),
    };
    let is_in = |listed: &[Right]| {
        listed.contains(&right) || (right == Right::Message && listed.contains(&Right::Send))
    };
    (by_role || is_in(&person.grant)) && !is_in(&person.deny)
}

/// Who asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Caller {
    Owner,
    /// Someone in a channel's `allowFrom`, who shares the owner's files and memory.
    #[serde(rename = "member")]
    Allowed,
    /// One of the `chatTokens`. The names of its sessions begin with this prefix.
    ChatToken(String),
    /// One of the `people`.
    Person {
        name: String,
        role: Role,
    },
}

impl Caller {
    pub fn of(name: &str, person: &Person) -> Caller {
        Caller::Person {
            name: name.to_owned(),
            role: person.role,
        }
    }

    pub fn of_chat_token(token: &str) -> Caller {
        Caller::ChatToken(format!(
            "chat-{}:",
            text::tail(&released_hash(token.trim()), 8)
        ))
    }

    pub fn is_owner(&self) -> bool {
        matches!(
            self,
            Caller::Owner
                | Caller::Person {
                    role: Role::Owner,
                    ..
                }
        )
    }

    pub fn person(&self) -> Option<&str> {
        match self {
            Caller::Person { name, .. } => Some(name),
            _ => None,
        }
    }

    /// The name of a member or a guest: someone who is kept apart from the owner's things.
    pub fn lodger(&self) -> Option<&str> {
        self.person().filter(|_| !self.is_owner())
    }

    /// Over HTTP it has only the sessions whose names begin with this.
    pub fn prefix(&self) -> Option<String> {
        match self {
            Caller::ChatToken(prefix) => Some(prefix.clone()),
            _ => self.lodger().map(session_prefix),
        }
    }

    pub fn may_see(&self, session: &SessionKey) -> bool {
        self.prefix()
            .is_none_or(|prefix| session.name.starts_with(&prefix))
    }

    /// How others are told who a message is from.
    pub fn title(&self, config: &Config, session: &SessionKey) -> String {
        match self {
            Caller::Person { name, .. } => config.name_of(name),
            Caller::Owner => "the owner".into(),
            Caller::Allowed | Caller::ChatToken(_) => format!("the conversation {}", session.name),
        }
    }

    pub fn may_choose_model(&self) -> bool {
        self.prefix().is_none()
    }

    /// Whether it may list and remove a job that `maker` made.
    pub fn may_manage(&self, maker: &Caller) -> bool {
        self.lodger()
            .is_none_or(|name| maker.person() == Some(name))
    }

    /// The agent as this caller has it. A lodger gets nothing that reaches past the fence unasked.
    pub fn bound<'a>(&self, agent: &'a Agent) -> Cow<'a, Agent> {
        if self.lodger().is_none() {
            return Cow::Borrowed(agent);
        }
        Cow::Owned(Agent {
            exec: match agent.exec {
                ExecMode::Full => ExecMode::Sandbox,
                mode => mode,
            },
            allow_commands: Vec::new(),
            read_dirs: Vec::new(),
            write_dirs: Vec::new(),
            ..agent.clone()
        })
    }
}

/// Who reads the reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Private,
    Group,
}

impl Scope {
    /// From the switch that the API and older records have.
    pub fn of(is_group: bool) -> Scope {
        if is_group {
            Scope::Group
        } else {
            Scope::Private
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub caller: Caller,
    scope: Scope,
    /// Private, so that nothing outside this file can add one.
    rights: Vec<Right>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    warrant: Option<Box<Warrant>>,
}

/// The entry of the config that let in someone who is not one of its `people`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Warrant {
    AllowFrom {
        channel: String,
        user: String,
        /// The `owner` that made them speak for the owner, if it did.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        owner: Option<Target>,
    },
    Webhook(String),
}

impl Grant {
    pub fn under(self, warrant: Warrant) -> Grant {
        Grant {
            warrant: Some(warrant.into()),
            ..self
        }
    }

    pub fn has_warrant(&self) -> bool {
        self.warrant.is_some()
    }

    pub fn is_webhooks(&self) -> bool {
        matches!(self.warrant.as_deref(), Some(Warrant::Webhook(_)))
    }

    /// Less what its caller has lost since it was given. Someone who was removed gets nothing.
    pub fn renewed(mut self, config: &Config) -> Result<Grant> {
        let removed = |who: &str| Code::Forbidden.error(format!("{who} is no longer served here."));
        match self.warrant.as_deref() {
            Some(Warrant::AllowFrom {
                channel,
                user,
                owner,
            }) => {
                let id = format!("{channel}:{user}");
                if !config.served_on(channel).contains(user) {
                    return Err(removed(&id));
                }
                match config.person_with(&id) {
                    Some((_, person)) if person.role == Role::Owner => {}
                    Some((name, person)) => self.caller = Caller::of(name, &person),
                    None if self.caller == Caller::Owner && *owner != config.owner => {
                        self.caller = Caller::Allowed;
                    }
                    None => {}
                }
            }
            Some(Warrant::Webhook(name)) => {
                let webhook = config
                    .webhooks
                    .get(name)
                    .ok_or_else(|| removed(&format!("The webhook {name}")))?;
                self.rights
                    .retain(|right| webhook.grant.contains(right) || *right == Right::OwnJob);
            }
            None => {}
        }
        let is_listed = |token: &String| Caller::of_chat_token(token) == self.caller;
        if matches!(self.caller, Caller::ChatToken(_)) && !config.chat_tokens.iter().any(is_listed)
        {
            return Err(removed("That chat token"));
        }
        if let Caller::Person { name, role } = &mut self.caller {
            let person = config.person(name).map_err(|_| removed(name))?;
            *role = person.role.min(*role);
            self.rights.retain(|right| has_right(&person, *right));
        }
        let has_nobody = config.channels.is_empty() && config.everyone().is_empty();
        if has_nobody || matches!(self.caller, Caller::ChatToken(_)) {
            return Ok(self.without(Right::Message));
        }
        Ok(self)
    }

    /// What `agent` gives a conversation of this scope. A person's must then be `renewed`.
    pub fn new(caller: Caller, scope: Scope, agent: &Agent) -> Grant {
        Grant {
            caller,
            scope,
            rights: EVERY_RIGHT.to_vec(),
            warrant: None,
        }
        .within_scope(agent.groups)
    }

    /// What a run in the owner's terminal gets, where nothing can be delivered later.
    pub fn of_terminal(agent: &Agent) -> Grant {
        let grant = Grant::new(Caller::Owner, Scope::Private, agent).within(agent, Scope::Private);
        grant.without_delivery().without_server()
    }

    /// Less what needs a process that outlives the run.
    pub fn without_server(self) -> Grant {
        self.without(Right::Spawn).without(Right::Message)
    }

    /// For a webhook, whose caller is nobody.
    pub fn of_webhook(name: &str, rights: &[Right]) -> Grant {
        let given = EVERY_RIGHT
            .into_iter()
            .filter(|right| rights.contains(right));
        Grant {
            rights: given.collect(),
            ..Grant::nothing().under(Warrant::Webhook(name.to_owned()))
        }
    }

    /// For a job's run, which can schedule nothing more.
    pub fn for_job(mut self, is_recurring: bool) -> Grant {
        self.rights.extend(is_recurring.then_some(Right::OwnJob));
        self.without(Right::Cron)
    }

    /// For a job that `editor` has reworded: it can do no more than they can.
    pub fn edited_by(mut self, editor: &Grant) -> Grant {
        if !editor.caller.is_owner() {
            return editor.clone();
        }
        self.rights.retain(|right| editor.allows(*right));
        self
    }

    /// For a child run, which reports to its parent alone.
    pub fn for_child(self) -> Grant {
        self.without_delivery()
            .without(Right::Spawn)
            .without(Right::OwnJob)
    }

    /// An owner in private sees and changes everyone's jobs and processes.
    pub fn oversees(&self) -> bool {
        self.caller.is_owner() && self.scope == Scope::Private
    }

    /// What was begun in private stays unseen if its chat becomes a group.
    pub fn may_manage(&self, maker: &Grant) -> bool {
        self.scope == maker.scope && self.caller.may_manage(&maker.caller)
    }

    pub fn without_delivery(self) -> Grant {
        self.without(Right::Cron).without(Right::Send)
    }

    /// For work that peacrab makes itself and that asks no model: a delivery, or a deletion.
    pub fn nothing() -> Grant {
        Grant {
            caller: Caller::Allowed,
            scope: Scope::Private,
            rights: Vec::new(),
            warrant: None,
        }
    }

    /// Format 1 stored only whether it was a group, and left the rest to the config, which
    /// `within` applies before the run. It did not store who asked, so that is not the owner.
    pub fn of_format_1(is_group: bool) -> Grant {
        let rights = EVERY_RIGHT.to_vec();
        Grant {
            caller: Caller::Allowed,
            scope: Scope::of(is_group),
            rights,
            warrant: None,
        }
        .without_server()
    }

    /// Less what today's config withholds. In a session that is a group, any grant is a group's.
    pub fn within(mut self, agent: &Agent, session: Scope) -> Grant {
        if session == Scope::Group {
            self.scope = Scope::Group;
        }
        // An MCP server is not confined, so nothing could keep its tools from the network.
        self.rights.retain(|right| match right {
            Right::Exec => agent.exec != ExecMode::Off,
            Right::Web | Right::Mcp => agent.network != Network::Off,
            _ => true,
        });
        self.within_scope(agent.groups)
    }

    /// Whose files a run with this grant works in.
    pub fn quarters(&self) -> Quarters {
        let room = match (&self.caller, self.scope) {
            (Caller::Person { name, role }, Scope::Private) if *role != Role::Owner => Room::Own {
                person: name.clone(),
                shares: *role == Role::Member,
            },
            (
                Caller::Person {
                    role: Role::Member, ..
                },
                Scope::Group,
            ) => Room::Shared,
            (
                Caller::Person {
                    role: Role::Guest, ..
                },
                Scope::Group,
            ) => Room::Lobby,
            (caller, scope) => Room::Agents {
                owner: caller
                    .person()
                    .filter(|_| scope == Scope::Private)
                    .map(str::to_owned),
            },
        };
        Quarters {
            room,
            memory: self.allows(Right::Memory),
        }
    }

    fn within_scope(mut self, groups: GroupRights) -> Grant {
        let private = self.scope == Scope::Private;
        // In a group the only memory is the owner's.
        let shares_memory = groups.memory && self.caller.lodger().is_none();
        self.rights.retain(|right| match right {
            Right::Read | Right::Web | Right::Cron | Right::Send | Right::OwnJob => true,
            Right::Message | Right::Spawn => private,
            Right::Write => private || groups.write,
            Right::Exec => private || groups.exec,
            Right::Memory => private || shares_memory,
            Right::Mcp => private || groups.mcp,
        });
        self
    }

    pub fn without(mut self, right: Right) -> Grant {
        self.rights.retain(|held| *held != right);
        self
    }

    pub fn allows(&self, right: Right) -> bool {
        self.rights.contains(&right)
    }

    pub fn scope(&self) -> Scope {
        self.scope
    }

    pub fn rights(&self) -> &[Right] {
        &self.rights
    }
}
