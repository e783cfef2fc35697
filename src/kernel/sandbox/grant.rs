//! Authority as a value. Each accepted request carries a `Grant`, which is journalled with it.
//! From there it can only be narrowed: by the session, by the config, and for later work. The gate
//! narrows it again for each call.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::policy::{Authority, ExecMode, GroupRights, Policy, Restrictions, Right};
use super::principal::{AuthSource, Principal};
use super::workspace_scope::{WorkspaceKind, WorkspaceScope};
use crate::base::Result;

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
#[serde(remote = "Self")]
pub struct Grant {
    pub caller: Principal,
    scope: Scope,
    /// Private, so that nothing outside this file can add one.
    rights: Vec<Right>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "warrant")]
    auth_source: Option<Box<AuthSource>>,
    /// Who reads the reply, if that is not the caller.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reader: Option<String>,
    /// False as format 2 stored it, where `shared/` went with the role and was no right.
    #[serde(default, rename = "listsShared")]
    lists_shared: bool,
}

impl Serialize for Grant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Grant::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Grant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Grant, D::Error> {
        let mut grant = Grant::deserialize(deserializer)?;
        if !grant.lists_shared && !grant.caller.is_guest() {
            grant.rights.push(Right::Shared);
        }
        grant.lists_shared = true;
        Ok(grant)
    }
}

impl Grant {
    /// Gives a stored grant this source if it has none. That can only narrow it when it is renewed.
    pub fn under(mut self, auth_source: AuthSource) -> Grant {
        self.auth_source.get_or_insert(auth_source.into());
        self
    }

    pub fn auth_source(&self) -> Option<&AuthSource> {
        self.auth_source.as_deref()
    }

    /// What the policy gives `caller` in a conversation of this scope. The only other way to
    /// have a grant with a right is to read one from disk, and the gate narrows both.
    pub fn issue(
        authority: &dyn Authority,
        caller: Principal,
        auth_source: Option<AuthSource>,
        scope: Scope,
        groups: GroupRights,
    ) -> Result<Grant> {
        let Policy { caller, rights, .. } = authority.policy(&caller, auth_source.as_ref())?;
        let grant = Grant {
            caller,
            scope,
            rights,
            auth_source: auth_source.map(Box::new),
            reader: None,
            lists_shared: true,
        };
        Ok(grant.without(Right::EndSchedule).within_scope(groups))
    }

    /// Less what its caller has lost since it was given. Someone who was removed gets nothing.
    pub fn renewed(mut self, authority: &dyn Authority) -> Result<Grant> {
        let policy = authority.policy(&self.caller, self.auth_source.as_deref())?;
        self.caller = policy.caller;
        self.rights.retain(|right| policy.rights.contains(right));
        if !policy.has_recipients {
            return Ok(self.without(Right::Message));
        }
        Ok(self)
    }

    /// Less what needs a process that outlives the run.
    pub(crate) fn without_server(self) -> Grant {
        self.without(Right::Spawn).without(Right::Message)
    }

    /// For a scheduled run, which can schedule nothing more.
    pub fn for_schedule(mut self, is_recurring: bool) -> Grant {
        self.rights
            .extend(is_recurring.then_some(Right::EndSchedule));
        self.without(Right::Schedule)
    }

    /// For later work that `editor` has reworded: it can do no more than they can.
    pub fn edited_by(mut self, editor: &Grant) -> Grant {
        if !editor.caller.is_owner() {
            return editor.clone();
        }
        self.rights.retain(|right| editor.allows(*right));
        self
    }

    /// For work whose reply goes to someone else, whom the model is then told of.
    pub fn read_by(self, reader: String) -> Grant {
        Grant {
            reader: Some(reader),
            ..self
        }
    }

    /// For a child run, which reports to its parent alone.
    pub fn for_child(self) -> Grant {
        self.without_delivery()
            .without(Right::Spawn)
            .without(Right::EndSchedule)
    }

    /// An owner in private sees and changes everyone's scheduled and background work.
    pub fn oversees(&self) -> bool {
        self.caller.is_owner() && self.scope == Scope::Private
    }

    /// What was begun in private stays unseen if its chat becomes a group.
    pub fn may_manage(&self, maker: &Grant) -> bool {
        self.scope == maker.scope && self.caller.may_manage(&maker.caller)
    }

    pub(crate) fn without_delivery(self) -> Grant {
        self.without(Right::Schedule).without(Right::Send)
    }

    /// For work that peacrab makes itself and that asks no model: a delivery, or a deletion.
    pub fn nothing() -> Grant {
        Grant {
            caller: Principal::Allowed,
            scope: Scope::Private,
            rights: Vec::new(),
            auth_source: None,
            reader: None,
            lists_shared: true,
        }
    }

    /// Less what today's config withholds. In a session that is a group, any grant is a group's.
    pub fn within(mut self, agent: Restrictions, session: Scope) -> Grant {
        if session == Scope::Group {
            self.scope = Scope::Group;
        }
        // Another program's tools are not confined, so nothing could keep them from the network.
        self.rights.retain(|right| match right {
            Right::Exec => agent.exec != ExecMode::Off,
            Right::Web | Right::ExternalTools => !agent.is_offline,
            _ => true,
        });
        self.within_scope(agent.groups)
    }

    /// Whose files a run with this grant works in.
    pub fn workspace_scope(&self) -> WorkspaceScope {
        let kind = match (self.scope, self.caller.non_owner()) {
            (Scope::Group, speaker) => WorkspaceKind::Group {
                is_owners: speaker.is_none(),
            },
            (Scope::Private, Some(person)) => WorkspaceKind::Own {
                person: person.to_owned(),
            },
            (Scope::Private, None) => WorkspaceKind::Agents {
                owner: self.caller.person().map(str::to_owned),
            },
        };
        WorkspaceScope {
            kind,
            memory: self.allows(Right::Memory),
            shared: self.allows(Right::Shared),
            reader: self.reader.clone(),
        }
    }

    fn within_scope(mut self, groups: GroupRights) -> Grant {
        let private = self.scope == Scope::Private;
        let has_folder = self.allows(Right::Shared);
        // In a group, this right opens the owner's private memory.
        let shares_memory = groups.memory && self.caller.non_owner().is_none();
        self.rights.retain(|right| match right {
            Right::Read | Right::Web | Right::Send | Right::Shared => true,
            Right::Schedule | Right::EndSchedule => true,
            Right::Message | Right::Spawn => private,
            Right::Write => private || (has_folder && groups.write != Some(false)),
            Right::Exec => private || groups.exec,
            Right::Memory => private || shares_memory,
            Right::ExternalTools => private || groups.external_tools,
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
