//! The rights of everyone but the owner's own token. This is part of the trusted base.

use peacrab::base::{Result, SessionKey, Target, released_hash, same, text};
use peacrab::config::{Config, Identity, Profile, not_served};
use peacrab::queue::Request;
use peacrab::sandbox::{AuthSource, Grant, Policy, Principal, Right, Role, Scope, WorkspaceScope};

use super::allow_from::AllowFrom;
use super::directory::{Directory, HasDirectory};
use super::introduction;
use super::person::Person;

pub struct Household;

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
        let linked = || config.directory().person_with_link(given);
        chat_token
            .map(|token| caller_of_chat_token(token))
            .or_else(|| person().map(|(name, person)| caller_of(name, person)))
            .or_else(|| linked().map(|(name, person)| caller_of(name, &person)))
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
            is_unnamed: directory.is_unnamed(person),
            agent: own.and_then(|own| own.agent.clone()),
            time_zone: own.and_then(|own| own.time_zone.clone()),
        })
    }

    fn owner_of(&self, config: &Config, session: &SessionKey) -> Option<Principal> {
        let (name, person) = config.directory().non_owner_in(session)?;
        Some(caller_of(name, &person))
    }

    fn introduce(&self, config: &Config, scope: &WorkspaceScope) -> Option<String> {
        introduction::describe(config, scope)
    }
}

/// Who a user that a channel's `allowFrom` let in is today.
fn allowed_user(directory: &Directory, caller: &Principal, source: AllowFrom) -> Result<Principal> {
    let id = format!("{}:{}", source.channel, source.user);
    Ok(match directory.person_with(&id) {
        Some((name, person)) if person.role != Role::Owner => caller_of(name, &person),
        None if directory.first_id() != Some(&id) => return Err(not_served(&id)),
        None if source.owner != directory.owner => Principal::Allowed,
        _ => caller.clone(),
    })
}

/// Everyone has the rights of a `Person`. Those without a name have a preset.
fn policy_of(config: &Config, caller: Principal) -> Result<Policy> {
    let directory = config.directory();
    let owner_less = |deny: &[Right]| Person {
        role: Role::Owner,
        deny: deny.to_vec(),
        ..Person::default()
    };
    let (caller, person) = match caller {
        Principal::Owner | Principal::Allowed => (caller, owner_less(&[])),
        Principal::ChatToken(_) => {
            let mut tokens = directory.chat_tokens.iter();
            if !tokens.any(|token| caller_of_chat_token(token) == caller) {
                return Err(not_served("That chat token"));
            }
            (caller, owner_less(&[Right::Message]))
        }
        Principal::Person { name, role } => {
            // A member of `allowFrom` who has since been given a name keeps their jobs.
            let renamed = directory
                .allowed
                .get(&name)
                .and_then(|id| directory.person_with(id));
            let name = renamed.map_or(name, |(name, _)| name.to_owned());
            // So does one who has since become the first id, with a member's rights still.
            let member = || Person {
                role: Role::Member,
                ..Person::default()
            };
            let person = directory.person(&name).ok();
            let person = person
                .or(directory.is_unnamed(&name).then(member))
                .filter(|_| !directory.has_new_bearer(&name))
                .ok_or_else(|| not_served(&name))?;
            let role = person.role.min(role);
            (Principal::Person { name, role }, person)
        }
    };
    Ok(config.policy_with(caller, |right| has_right(&person, right)))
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
    // The folder would be of no use without the tools for it.
    let by_shared =
        matches!(right, Right::Read | Right::Write) && person.grant.contains(&Right::Shared);
    (by_role || by_shared || is_in(&person.grant)) && !is_in(&person.deny)
}

/// A reply that someone else reads is written without the memory that is closed to them.
pub fn for_readers(grant: Grant, to: Option<&Target>, config: &Config) -> Grant {
    let directory = config.directory();
    let Some(to) = to else { return grant };
    let reader = directory.reader_of(to);
    let first_owner = directory
        .owners_chat()
        .and_then(|chat| directory.reader_of(&chat));
    let maker = grant.caller.person().or(first_owner.map(|(name, _)| name));
    let is_their_own = reader.as_ref().is_some_and(|(name, _)| maker == Some(name));
    let has_outsiders = directory.has_outsiders(to);
    let is_members = grant.caller.non_owner().is_some();
    if is_their_own || (reader.is_none() && !has_outsiders && !is_members) {
        return grant;
    }
    let mut grant = grant.read_by(match &reader {
        Some((name, person)) => format!("{} ({})", directory.name_of(name), person.role.name()),
        None if has_outsiders => "a group".into(),
        None => "the owner".into(),
    });
    if has_outsiders || is_members {
        grant = grant.without(Right::Memory);
    }
    if reader.is_some_and(|(_, person)| !has_right(&person, Right::Shared)) {
        grant = grant.without(Right::Shared);
    }
    grant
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
