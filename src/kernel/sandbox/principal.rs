//! Who asked, and which entry of the config let them in.

use crate::base::SessionKey;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// From the least to the most. One that was left out gives the least.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Guest,
    Member,
    Owner,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Role::Guest => "guest",
            Role::Member => "member",
            Role::Owner => "owner",
        }
    }
}

/// The start of the names of a person's sessions over HTTP.
pub fn session_prefix(person: &str) -> String {
    format!("person:{person}:")
}

/// The person whose prefix a session's name has.
pub(crate) fn person_of(session: &SessionKey) -> Option<&str> {
    let (person, _) = session.name.strip_prefix("person:")?.split_once(':')?;
    Some(person)
}

/// Who asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Principal {
    Owner,
    /// Someone whom an `AuthSource` lets in, and who shares the owner's files and memory.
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

impl Principal {
    pub fn is_owner(&self) -> bool {
        matches!(
            self,
            Principal::Owner
                | Principal::Person {
                    role: Role::Owner,
                    ..
                }
        )
    }

    pub fn is_guest(&self) -> bool {
        matches!(self, Principal::Person { role, .. } if *role == Role::Guest)
    }

    pub fn person(&self) -> Option<&str> {
        match self {
            Principal::Person { name, .. } => Some(name),
            _ => None,
        }
    }

    /// The name of a member or a guest: someone who is kept apart from the owner's things.
    pub fn non_owner(&self) -> Option<&str> {
        self.person().filter(|_| !self.is_owner())
    }

    /// Over HTTP it has only the sessions whose names begin with this.
    pub fn prefix(&self) -> Option<String> {
        match self {
            Principal::ChatToken(prefix) => Some(prefix.clone()),
            _ => self.non_owner().map(session_prefix),
        }
    }

    pub fn may_see(&self, session: &SessionKey) -> bool {
        self.prefix()
            .is_none_or(|prefix| session.name.starts_with(&prefix))
    }

    pub fn may_choose_model(&self) -> bool {
        self.prefix().is_none()
    }

    /// Whether it may list and remove later work that `maker` made.
    pub fn may_manage(&self, maker: &Principal) -> bool {
        self.non_owner()
            .is_none_or(|name| maker.person() == Some(name))
    }
}

/// The entry of the config that let someone in, stored as `{"kind": data}`. Only the `Identity`
/// that knows the kind can read it, and a kind that none knows is refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuthSource(Map<String, Value>);

impl AuthSource {
    pub fn new(kind: &str, data: impl Serialize) -> AuthSource {
        AuthSource(Map::from_iter([(kind.to_owned(), json!(data))]))
    }

    /// `None` for a source of another kind.
    pub fn data<T: DeserializeOwned>(&self, kind: &str) -> Option<T> {
        T::deserialize(self.0.get(kind)?).ok()
    }
}
