//! The idempotency keys that are being accepted just now. A second message with one of them waits,
//! so that looking a key up and accepting it are one step, with no wider lock around them.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex, PoisonError};

use crate::base::{SessionKey, lock};

#[derive(Default)]
pub struct KeyLocks {
    held: Mutex<HashSet<(SessionKey, String)>>,
    freed: Condvar,
}

pub struct KeyGuard<'a> {
    all: &'a KeyLocks,
    key: (SessionKey, String),
}

impl KeyLocks {
    /// The wait is for one acceptance: its hooks, which have time limits, and its sync.
    pub fn hold(&self, session: &SessionKey, key: &str) -> KeyGuard<'_> {
        let key = (session.clone(), key.to_owned());
        let waited = self
            .freed
            .wait_while(lock(&self.held), |held| held.contains(&key));
        waited
            .unwrap_or_else(PoisonError::into_inner)
            .insert(key.clone());
        KeyGuard { all: self, key }
    }
}

impl Drop for KeyGuard<'_> {
    fn drop(&mut self) {
        lock(&self.all.held).remove(&self.key);
        self.all.freed.notify_all();
    }
}
