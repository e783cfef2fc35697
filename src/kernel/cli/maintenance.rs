//! What a server does between signals: it notices files of its home that were changed or removed,
//! gives each service its turn, and applies the retention rules.
//! Looking costs a few `stat` calls, and writes nothing.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::agent::{Change, Hub, hook, service};
use crate::base::{Stamp, disk, lock, reserve};
use crate::config::{Lock, home};
use crate::limits::TIDY_EVERY;

pub struct Maintenance<'a> {
    hub: &'a Arc<Hub>,
    lock: Lock,
    token: &'a Mutex<String>,
    address: SocketAddr,
    /// Of the token's file and of the config, as they were when last read.
    stamps: [Stamp; 2],
    tidied: Option<Instant>,
    /// The runs that had ended, at the last two looks that found all quiet.
    rested_at: [Option<[u64; 3]>; 2],
}

fn stamps(home: &Path) -> [Stamp; 2] {
    ["token", "config.json"].map(|name| disk::stamp(&home.join(name)))
}

impl<'a> Maintenance<'a> {
    pub fn new(
        hub: &'a Arc<Hub>,
        lock: Lock,
        token: &'a Mutex<String>,
        address: SocketAddr,
    ) -> Self {
        Maintenance {
            hub,
            lock,
            token,
            address,
            stamps: stamps(&hub.config().home),
            tidied: None,
            rested_at: [None; 2],
        }
    }

    pub fn publish(&mut self) {
        let services = self.hub.services();
        match self.lock.publish(self.address) {
            Ok(()) => services.forget("unpublished"),
            Err(cause) if services.is_first_report("unpublished") => {
                log::warn!("other commands will not find this server for now: {cause}")
            }
            Err(_) => {}
        }
    }

    pub fn look(&mut self) {
        self.publish();
        reserve::take();
        let home = &self.hub.config().home;
        let [token, config] = stamps(home);
        // A file that is there but empty is being saved.
        if token != self.stamps[0]
            && (token.is_none() || home::token(home).is_some())
            && let Ok(owner) = self.lock.token()
        {
            log::info!("the token's file has changed, and the token in it counts from now on");
            *lock(self.token) = owner;
            hook::publish(&Change::Disconnect);
            self.stamps[0] = token;
        }
        if std::mem::replace(&mut self.stamps[1], config) != config
            && config != self.hub.config().stamp
        {
            log::warn!("config.json has changed; run `peacrab reload` to use it");
        }
        service::services().for_each(|service| service.tick(self.hub));
        // Twice, since the threads that have just left may not have freed all yet.
        let ended = Some(self.hub.queue.endings());
        if self.rested_at != [ended; 2] && self.hub.queue.rest() {
            self.rested_at = [self.rested_at[1], ended];
        }
        if self.tidied.is_none_or(|at| at.elapsed() >= TIDY_EVERY) {
            self.hub.tidy();
            self.tidied = Some(Instant::now());
        }
    }
}
