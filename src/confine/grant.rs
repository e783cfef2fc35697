//! Authority as a value. Each accepted request carries a `Grant`, which is journalled with it.
//! From there it can only be narrowed: by the session, by the config, and for a job.

use serde::{Deserialize, Serialize};

use crate::base::address::SessionKey;
use crate::config::{Agent, ExecMode, GroupRights};

/// Each tool names the one that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    Read,
    Write,
    Exec,
    Web,
    Memory,
    Cron,
    Send,
    Mcp,
}

const EVERY_RIGHT: [Right; 8] = [
    Right::Read,
    Right::Write,
    Right::Exec,
    Right::Web,
    Right::Memory,
    Right::Cron,
    Right::Send,
    Right::Mcp,
];

/// Who asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Caller {
    Owner,
    /// Someone whom the owner lets chat.
    Member,
    /// One of the `chatTokens`. The names of its sessions begin with this prefix.
    ChatToken(String),
}

impl Caller {
    pub fn may_see(&self, session: &SessionKey) -> bool {
        match self {
            Caller::Owner | Caller::Member => true,
            Caller::ChatToken(prefix) => session.name.starts_with(prefix),
        }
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
}

impl Grant {
    /// What `agent` gives a conversation of this scope.
    pub fn new(caller: Caller, scope: Scope, agent: &Agent) -> Grant {
        Grant {
            caller,
            scope,
            rights: EVERY_RIGHT.to_vec(),
        }
        .within_scope(agent.groups)
    }

    /// What a run in the owner's terminal gets, where nothing can be delivered later.
    pub fn of_terminal(agent: &Agent) -> Grant {
        let grant = Grant::new(Caller::Owner, Scope::Private, agent).within(agent, Scope::Private);
        grant.without_delivery()
    }

    pub fn without_delivery(self) -> Grant {
        self.without(Right::Cron).without(Right::Send)
    }

    /// For work that peacrab makes itself and that asks no model: a delivery, or a deletion.
    pub fn nothing() -> Grant {
        Grant {
            caller: Caller::Member,
            scope: Scope::Private,
            rights: Vec::new(),
        }
    }

    /// Format 1 stored only whether it was a group, and left the rest to the config, which
    /// `within` applies before the run. It did not store who asked, so that is not the owner.
    pub fn of_format_1(is_group: bool) -> Grant {
        let rights = EVERY_RIGHT.to_vec();
        Grant {
            caller: Caller::Member,
            scope: Scope::of(is_group),
            rights,
        }
    }

    /// Less what today's config withholds. In a session that is a group, any grant is a group's.
    pub fn within(mut self, agent: &Agent, session: Scope) -> Grant {
        if session == Scope::Group {
            self.scope = Scope::Group;
        }
        let grant = self.within_scope(agent.groups);
        if agent.exec == ExecMode::Off {
            grant.without(Right::Exec)
        } else {
            grant
        }
    }

    fn within_scope(mut self, groups: GroupRights) -> Grant {
        let private = self.scope == Scope::Private;
        self.rights.retain(|right| match right {
            Right::Read | Right::Web | Right::Cron | Right::Send => true,
            Right::Write => private || groups.write,
            Right::Exec => private || groups.exec,
            Right::Memory => private || groups.memory,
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
