//! What a server does between signals: it notices files of its home that were changed or removed,
//! reports processes that have ended, applies the retention rules and warms a local model up.
//! Looking costs a few `stat` calls, and writes nothing.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use crate::base::threads::lock;
use crate::config::home::{self, Lock};
use crate::front::http::Bearers;
use crate::limits::TIDY_EVERY;
use crate::session::Hub;
use crate::storage::disk::{self, Stamp};
use crate::storage::reserve;

pub struct Upkeep<'a> {
    hub: &'a Arc<Hub>,
    lock: Lock,
    bearers: &'a Bearers,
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

impl<'a> Upkeep<'a> {
    pub fn new(hub: &'a Arc<Hub>, lock: Lock, bearers: &'a Bearers, address: SocketAddr) -> Self {
        Upkeep {
            hub,
            lock,
            bearers,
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
            Err(cause) if services.is_news("unpublished") => {
                log::warn!("other commands will not find this server for now: {cause}")
            }
            Err(_) => {}
        }
    }

    #[cfg(feature = "warm")]
    fn warm_up(&self) {
        let hub = Arc::clone(self.hub);
        let warmth = &self.hub.services().warmth;
        if let Some(due) = warmth.take_due(|| hub.all_open().is_empty()) {
            // Without a thread, the next message only has to wait as it would have.
            let _ = crate::base::threads::spawn("warm", move || {
                crate::run::warm::send(hub.services(), &hub.config(), &due);
                hub.services().warmth.finish(&due);
            });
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
            *lock(&self.bearers.owner) = owner;
            self.hub.services().board.dismiss();
            self.stamps[0] = token;
        }
        if std::mem::replace(&mut self.stamps[1], config) != config
            && config != self.hub.config().stamp
        {
            log::warn!("config.json has changed; run `peacrab reload` to use it");
        }
        self.hub.services().toolbox.jobs.notice_edits();
        #[cfg(feature = "processes")]
        crate::session::watch::look(self.hub);
        #[cfg(feature = "warm")]
        self.warm_up();
        // Twice, since the threads that have just left may not have freed all yet.
        let ended = Some(self.hub.endings());
        if self.rested_at != [ended; 2] && self.hub.rest() {
            self.rested_at = [self.rested_at[1], ended];
        }
        if self.tidied.is_none_or(|at| at.elapsed() >= TIDY_EVERY) {
            self.hub.tidy();
            self.tidied = Some(Instant::now());
        }
    }
}
