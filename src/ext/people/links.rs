//! The tokens that `peacrab link NAME` makes. Only a digest is stored. This is part of the trusted base.

use std::collections::BTreeSet;

use peacrab::agent::{Change, Hub, hook};
use peacrab::base::{Digest, Result, masks, same};
use peacrab::sys;
use serde::{Deserialize, Serialize};

use super::directory::{Directory, HasDirectory};
use super::pairings::{PairingStore, change_pairings};
use super::person::Person;
use super::reused_names::digests;

const TOKEN_BYTES: usize = 24;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SignInLink {
    digest: String,
    /// The digests of the ids and the token that its person had when last seen.
    holder: BTreeSet<String>,
}

fn digest(token: &str) -> String {
    Digest::of(token).hex(32)
}

/// A person has one. Whoever was signed in with their earlier one is signed out.
pub fn make(hub: &Hub, name: &str) -> Result<String> {
    let token = sys::random_hex(TOKEN_BYTES);
    masks::register("token", &token);
    change_pairings(hub, |config, pairings| {
        let link = SignInLink {
            digest: digest(&token),
            holder: digests(&config.directory().person(name)?),
        };
        pairings.links.insert(name.to_owned(), link);
        Ok(())
    })?;
    hook::publish(&Change::Disconnect);
    Ok(token)
}

/// Drops the links of those who have gone, and lets the others follow their person's ids.
pub fn renew(directory: &Directory, pairings: &mut PairingStore) {
    pairings.links.retain(|name, link| {
        let person = directory.holder_of(name, link);
        person.is_some_and(|person| {
            link.holder = digests(&person);
            true
        })
    });
}

impl Directory {
    /// `None` if the name has gone, or has none of the ids and the token that it had.
    fn holder_of(&self, name: &str, link: &SignInLink) -> Option<Person> {
        let is_same =
            |person: &Person| link.holder.is_empty() || !link.holder.is_disjoint(&digests(person));
        self.person(name).ok().filter(is_same)
    }

    pub(super) fn person_with_link(&self, token: &str) -> Option<(&str, Person)> {
        let given = digest(token);
        let mut links = self.pairings.links.iter();
        let (name, link) = links.find(|(_, link)| same(&given, &link.digest))?;
        // After a restart, this is the first that is seen of it.
        masks::register("token", token);
        Some((name, self.holder_of(name, link)?))
    }
}
