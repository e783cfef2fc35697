//! The rights of everyone but the owner's own token. This is part of the trusted base.

use peacrab::base::{Result, SessionKey, Target, released_hash, same, text};
use peacrab::config::{Config, Identity, Profile, not_served};
use peacrab::queue::Request;
use peacrab::sandbox::{AuthSource, Grant, Policy, Principal, Right, Role, Scope, WorkspaceKind};
use serde::{Deserialize, Serialize};

use super::directory::{Directory, HasDirectory};
use super::introduction;
use super::person::Person;

pub struct Household;

/// A user whom a channel's `allowFrom` has let in.
#[derive(Serialize, Deserialize)]
pub struct AllowFrom {
    pub channel: String,
    pub user: String,
    /// The `owner` that made them speak for the owner, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Target>,
}

impl AllowFrom {
    const KIND: &str = "allowFrom";

    pub fn of(source: &AuthSource) -> Option<AllowFrom> {
        source.data(AllowFrom::KIND)
    }

    pub fn source(&self) -> AuthSource {
        AuthSource::new(AllowFrom::KIND, self)
    }
}

impl Identity for Household {
    fn policy(
        &self,
        config: &Config,
        caller: &Principal,
        auth_source: Option<&AuthSource>,
    ) -> Option<Result<Policy>> {
        let caller = match auth_source {
            None => Ok(caller.clone()),
            Some(source) => allowed_user(config.directory(), caller, AllowFrom::of(source)?),
        };
        Some(caller.and_then(|caller| policy_of(config, caller)))
    }

    fn authenticate(&self, config: &Config, given: &str) -> Option<Principal> {
        let Directory {
            chat_tokens,
            people,
            ..
        } = config.directory();
        let has_it = |person: &Person| {
            person
                .token
                .as_ref()
                .is_some_and(|token| same(given, token))
        };
        let chat_token = chat_tokens.iter().find(|token| same(given, token.trim()));
        let person = || people.iter().find(|(_, person)| has_it(person));
        chat_token
            .map(|token| caller_of_chat_token(token))
            .or_else(|| person().map(|(name, person)| caller_of(name, person)))
    }

    fn has_recipients(&self, config: &Config) -> bool {
        let directory = config.directory();
        !(directory.channels.is_empty() && directory.everyone().is_empty())
    }

    fn profile(&self, config: &Config, person: &str) -> Option<Profile> {
        let directory = config.directory();
        let own = directory.people.get(person);
        Some(Profile {
            name: directory.name_of(person),
            agent: own.and_then(|own| own.agent.clone()),
            time_zone: own.and_then(|own| own.time_zone.clone()),
        })
    }

    fn owner_of(&self, config: &Config, session: &SessionKey) -> Option<Principal> {
        let (name, person) = config.directory().non_owner_in(session)?;
        Some(caller_of(name, &person))
    }

    fn introduce(&self, config: &Config, kind: &WorkspaceKind) -> Option<String> {
        introduction::describe(config, kind)
    }
}

/// Who a user that a channel's `allowFrom` let in is today.
fn allowed_user(
    directory: &Directory,
    caller: &Principal,
    AllowFrom {
        channel,
        user,
        owner,
    }: AllowFrom,
) -> Result<Principal> {
    let id = format!("{channel}:{user}");
    if !directory.served_on(&channel).contains(&user) {
        return Err(not_served(&id));
    }
    Ok(match directory.person_with(&id) {
        Some((name, person)) if person.role != Role::Owner => caller_of(name, &person),
        None if *caller == Principal::Owner && owner != directory.owner => Principal::Allowed,
        _ => caller.clone(),
    })
}

fn policy_of(config: &Config, caller: Principal) -> Result<Policy> {
    let directory = config.directory();
    match caller {
        Principal::Owner | Principal::Allowed => Ok(config.policy_with(caller, |_| true)),
        Principal::ChatToken(_) => {
            let mut tokens = directory.chat_tokens.iter();
            if !tokens.any(|token| caller_of_chat_token(token) == caller) {
                return Err(not_served("That chat token"));
            }
            Ok(config.policy_with(caller, |right| right != Right::Message))
        }
        Principal::Person { name, role } => {
            let person = directory.person(&name).map_err(|_| not_served(&name))?;
            let caller = Principal::Person {
                name,
                role: person.role.min(role),
            };
            Ok(config.policy_with(caller, |right| has_right(&person, right)))
        }
    }
}

pub fn caller_of(name: &str, person: &Person) -> Principal {
    Principal::Person {
        name: name.to_owned(),
        role: person.role,
    }
}

fn caller_of_chat_token(token: &str) -> Principal {
    Principal::ChatToken(format!(
        "chat-{}:",
        text::tail(&released_hash(token.trim()), 8)
    ))
}

fn has_right(person: &Person, right: Right) -> bool {
    let by_role = match person.role {
        Role::Owner => true,
        Role::Member => !matches!(right, Right::ExternalTools | Right::Spawn),
        Role::Guest => matches!(
            right,
            Right::Web | Right::Memory | Right::Schedule | Right::EndSchedule
        ),
    };
    let is_in = |listed: &[Right]| {
        listed.contains(&right) || (right == Right::Message && listed.contains(&Right::Send))
    };
    (by_role || is_in(&person.grant)) && !is_in(&person.deny)
}

/// A reply that others read is written without the owner's memory.
pub fn for_readers(grant: Grant, to: Option<&Target>, config: &Config) -> Grant {
    if to.is_some_and(|to| config.directory().has_outsiders(to)) {
        grant.without(Right::Memory)
    } else {
        grant
    }
}

/// A failure shows a task's wording, data and errors, which only its maker may read. `None` if its
/// reply goes to them anyway. If they have no chat, the result has no target.
pub fn readdressed_to_maker(request: &Request, config: &Config) -> Option<Request> {
    let (directory, grant) = (config.directory(), &request.grant);
    let to = request.options().to.as_ref()?;
    let is_owners = grant.caller.is_owner() && grant.scope() == Scope::Private;
    let is_for_others = request.from.is_some() || (is_owners && directory.has_outsiders(to));
    let person = grant.caller.person();
    let own = person.map(|name| Target::Person(name.to_owned()));
    let own = own.or(directory.owners_chat());
    is_for_others.then(|| {
        let mut request = request.clone();
        request.from = None;
        request.origin.options.to =
            own.and_then(|own| directory.in_private(&directory.reach(&own).ok()?, person));
        request
    })
}
