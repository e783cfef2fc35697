//! A name that someone else has had before. What they left is never handed to its new bearer.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use peacrab::agent::transcript::paths;
use peacrab::agent::{Hub, Remembered};
use peacrab::base::{Digest, Result, SessionKey, clock, disk, storage};
use peacrab::extension;
use peacrab::sandbox::workspace_scope::folder_of;
use peacrab::sandbox::{Role, session_prefix};
use serde::{Deserialize, Serialize};

use super::allow_from::name_for;
use super::directory::{Directory, HasDirectory};
use super::pairings::change_pairings;
use super::person::Person;
use super::{links, revoke};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    /// Of their ids and their token.
    digests: BTreeSet<String>,
    is_owner: bool,
    has_left: bool,
}

pub(super) fn digests(person: &Person) -> BTreeSet<String> {
    let all = person.ids.iter().chain(&person.token);
    all.map(|own| Digest::of(own).hex(8)).collect()
}

impl Directory {
    /// Whether the name was gone, and has come back with none of the ids and the token that it had.
    pub fn has_new_bearer(&self, name: &str) -> bool {
        let earlier = self.pairings.holders.get(name).filter(|own| own.has_left);
        earlier
            .zip(self.person(name).ok())
            .is_some_and(|(earlier, person)| {
                let digests = digests(&person);
                !digests.is_empty() && earlier.digests.is_disjoint(&digests)
            })
    }

    /// Whether the name has come back, and nothing shows yet whose it is now.
    pub(super) fn has_unknown_bearer(&self, name: &str) -> bool {
        let earlier = self.pairings.holders.get(name);
        earlier.is_some_and(|own| own.has_left) && self.named(name).is_some()
    }

    /// Whether this id has been a named member's or guest's.
    pub(super) fn was_no_owner(&self, id: &str) -> bool {
        let mut holders = self.pairings.holders.values();
        holders.any(|holder| !holder.is_owner && holder.digests.contains(&Digest::of(id).hex(8)))
    }
}

/// Notes who is here now. It is called whenever that may have changed.
pub fn note_people(hub: &Arc<Hub>) -> Result<()> {
    let config = hub.config();
    for name in config.directory().everyone() {
        if config.directory().has_new_bearer(name) {
            start_afresh(hub, name)?;
        }
        // What they had as a member of `allowFrom` goes with them.
        let folder = folder_of(&config.home, name);
        for id in config.directory().person(name)?.ids {
            let before = folder_of(&config.home, &name_for(&id));
            if before.exists() && !folder.exists() {
                rename(&before, &folder)?;
            }
        }
    }
    change_pairings(hub, |config, pairings| {
        let directory = config.directory();
        // The ids of someone who is gone must not come back with their name.
        pairings
            .ids
            .retain(|_, name| directory.named(name).is_some());
        links::renew(directory, pairings);
        for holder in pairings.holders.values_mut() {
            holder.has_left = true;
        }
        // A name that is made from an id can be nobody else's.
        let named = directory
            .everyone()
            .into_iter()
            .filter(|name| !directory.is_unnamed(name));
        for name in named.filter(|name| !directory.has_new_bearer(name)) {
            let person = directory.person(name)?;
            let holder = Holder {
                digests: digests(&person),
                is_owner: person.role == Role::Owner,
                has_left: false,
            };
            // Who it is shows only once they have an id, a token or a link.
            if !holder.digests.is_empty() || pairings.links.contains_key(name) {
                pairings.holders.insert(name.to_owned(), holder);
            }
        }
        Ok(())
    })
}

/// Sets aside the files and the conversations that go by this name, and ends its jobs. Returns where they are.
pub fn start_afresh(hub: &Arc<Hub>, name: &str) -> Result<Option<PathBuf>> {
    let config = hub.config();
    extension::rows::<Remembered>().try_for_each(|own| (own.forget)(&config, name))?;
    let folder = folder_of(&config.home, name);
    let sessions = sessions_of(&config.home, name);
    for (key, transcript) in &sessions {
        let copies = folder.join(".sessions").join(&key.agent);
        disk::make_folder(&copies)
            .and_then(|()| fs::read(transcript))
            .and_then(|text| disk::replace(&copies.join(disk::file_name(transcript)), &text, None))
            .map_err(|cause| storage(&copies, cause))?;
    }
    for key in sessions.iter().map(|(key, _)| key).collect::<HashSet<_>>() {
        hub.delete(key)?;
    }
    if !folder.exists() && !config.directory().pairings.holders.contains_key(name) {
        return Ok(None);
    }
    revoke::end_unserved(hub, Some((name, &config)))?;
    let aside = folder.with_file_name(format!("{name}.removed-{}", clock::now()));
    if folder.exists() {
        rename(&folder, &aside)?;
    }
    change_pairings(hub, |_, pairings| {
        pairings.holders.remove(name);
        pairings.links.remove(name);
        pairings.reused.insert(name.to_owned());
        Ok(Some(aside).filter(|aside| aside.exists()))
    })
}

fn rename(folder: &Path, to: &Path) -> Result<()> {
    fs::rename(folder, to)
        .and_then(|()| disk::sync_parent(folder))
        .map_err(|cause| storage(folder, cause))
}

/// Each transcript that a token of this name could open.
fn sessions_of(home: &Path, name: &str) -> Vec<(SessionKey, PathBuf)> {
    let mut found = Vec::new();
    for agent in disk::entries(&home.join("agents")) {
        for path in disk::entries(&agent.join("sessions")) {
            let key = paths::identity(&path).map(|info| info.key);
            let key = key.filter(|key| key.name.starts_with(&session_prefix(name)));
            found.extend(key.map(|key| (key, path)));
        }
    }
    found
}
