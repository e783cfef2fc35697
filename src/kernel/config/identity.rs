//! The config as the source of rights. The kernel knows only the owner. Anyone else is served only
//! if an extension vouches for them.

use std::borrow::Cow;

use jiff::tz::TimeZone;

use super::schema::{Agent, Config};
use super::zone::named_zone;
use crate::base::{Code, Error, Result, SessionKey};
use crate::extension::{self, Row};
use crate::sandbox::{
    AuthSource, Authority, ExecMode, Grant, Network, Policy, Principal, Restrictions, Right, Scope,
    WorkspaceScope, person_of,
};

pub trait Identity: Sync {
    /// `None` for a caller that is not this extension's to judge.
    fn policy(
        &self,
        config: &Config,
        caller: &Principal,
        auth_source: Option<&AuthSource>,
    ) -> Option<Result<Policy>>;

    /// Who has this bearer token.
    fn authenticate(&self, _config: &Config, _token: &str) -> Option<Principal> {
        None
    }

    /// Whether anyone is known whom the owner could write to.
    fn has_recipients(&self, _config: &Config) -> bool {
        false
    }

    fn profile(&self, _config: &Config, _person: &str) -> Option<Profile> {
        None
    }

    /// The member or guest whose own conversation this is.
    fn owner_of(&self, _config: &Config, _session: &SessionKey) -> Option<Principal> {
        None
    }

    /// What the model is told of who it is talking with.
    fn introduce(&self, _config: &Config, _scope: &WorkspaceScope) -> Option<String> {
        None
    }
}

impl Row for &'static dyn Identity {}

#[derive(Default)]
pub struct Profile {
    /// What the model calls them.
    pub name: String,
    /// That is only made from their id.
    pub is_unnamed: bool,
    /// The only agent that they may use, unless they are an owner.
    pub agent: Option<String>,
    pub time_zone: Option<String>,
}

pub(crate) fn identities() -> impl Iterator<Item = &'static dyn Identity> {
    extension::rows().copied()
}

impl Authority for Config {
    fn policy(&self, caller: &Principal, auth_source: Option<&AuthSource>) -> Result<Policy> {
        if auth_source.is_none() && matches!(caller, Principal::Owner | Principal::Allowed) {
            return Ok(self.policy_with(caller.clone(), |_| true));
        }
        let vouched = identities().find_map(|identity| identity.policy(self, caller, auth_source));
        vouched.unwrap_or_else(|| Err(not_served("Whoever sent this")))
    }
}

pub fn not_served(who: &str) -> Error {
    Code::Forbidden.error(format!("{who} is no longer served here."))
}

impl Config {
    /// The policy that gives `caller` each right for which `has` holds.
    pub fn policy_with(&self, caller: Principal, has: impl Fn(Right) -> bool) -> Policy {
        Policy {
            caller,
            rights: Right::ALL.into_iter().filter(|right| has(*right)).collect(),
            has_recipients: identities().any(|identity| identity.has_recipients(self)),
        }
    }

    /// The owner's grant in a private conversation.
    pub fn owners_grant(&self, agent: &Agent) -> Result<Grant> {
        Grant::issue(self, Principal::Owner, None, Scope::Private, agent.groups)
    }

    /// What a run in the owner's terminal gets, where nothing can be delivered later.
    pub fn terminal_grant(&self, agent: &Agent) -> Result<Grant> {
        let grant = self
            .owners_grant(agent)?
            .within(agent.restrictions(), Scope::Private);
        Ok(grant.without_delivery().without_server())
    }

    /// What a run reads stays in its conversation. So in a member's own, an owner has this grant,
    /// which is the member's. `None` where `grant` holds as it is.
    pub(crate) fn grant_in(&self, session: &SessionKey, grant: &Grant) -> Result<Option<Grant>> {
        let member = identities().find_map(|identity| identity.owner_of(self, session));
        let Some(member) = member.filter(|_| grant.caller.is_owner()) else {
            return Ok(None);
        };
        let groups = self.agent(&session.agent)?.groups;
        let theirs = Grant::issue(self, member, None, grant.scope(), groups)?;
        theirs.renewed(self).map(Some)
    }

    /// Refuses a person's conversation if nothing in this build knows people, since `grant_in` then
    /// cannot hold an owner to their rights. `speaker` is the person who has last spoken there.
    pub(crate) fn check_people_known(
        &self,
        session: &SessionKey,
        speaker: Option<&str>,
    ) -> Result<()> {
        let is_known = |name| identities().any(|identity| identity.profile(self, name).is_some());
        if speaker.or(person_of(session)).is_none_or(is_known) {
            return Ok(());
        }
        Err(Code::Forbidden.error(
            "This is a person's own conversation, and this build lacks the extension for people. Use another session.",
        ))
    }

    pub fn profile(&self, person: &str) -> Profile {
        let known = identities().find_map(|identity| identity.profile(self, person));
        known.unwrap_or_default()
    }

    /// The person's `timeZone`, else the config's.
    pub fn zone_name(&self, person: Option<&str>) -> Option<String> {
        let own = person.and_then(|person| self.profile(person).time_zone);
        own.or(self.time_zone.clone())
    }

    pub fn zone_of(&self, person: Option<&str>) -> TimeZone {
        let own = person.and_then(|person| named_zone(&self.profile(person).time_zone?));
        own.unwrap_or_else(|| self.zone().clone())
    }

    /// How others are told who a message is from.
    pub fn title(&self, caller: &Principal, session: &SessionKey) -> String {
        match caller {
            Principal::Person { name, .. } => self.profile(name).name,
            Principal::Owner => "the owner".into(),
            Principal::Allowed | Principal::ChatToken(_) => {
                format!("the conversation {}", session.name)
            }
        }
    }
}

impl Agent {
    pub fn restrictions(&self) -> Restrictions {
        Restrictions {
            exec: self.exec,
            is_offline: self.network == Network::Off,
            groups: self.groups,
        }
    }

    /// The agent as this caller has it. A member or a guest gets nothing that reaches past their
    /// own folders unasked.
    pub fn for_caller(&self, caller: &Principal) -> Cow<'_, Agent> {
        if caller.non_owner().is_none() {
            return Cow::Borrowed(self);
        }
        Cow::Owned(Agent {
            exec: match self.exec {
                ExecMode::Full => ExecMode::Sandbox,
                mode => mode,
            },
            allow_commands: Vec::new(),
            read_dirs: Vec::new(),
            write_dirs: Vec::new(),
            ..self.clone()
        })
    }
}
