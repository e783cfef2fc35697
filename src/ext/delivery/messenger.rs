//! Delivery, as the kernel sees it.

use std::sync::Arc;

use peacrab::agent::{Ended, Hub, Messenger, Pending, Service};
use peacrab::base::{Code, Result, Stop, Target};
use peacrab::config::Config;
use peacrab::queue::Request;
use peacrab::sandbox::Right;
use serde_json::Value;

use super::outbox::Outbox;
use super::send::Delivery;
use super::{owner, results, staged};
use crate::ext::people::HasDirectory;

pub struct Deliveries;

impl Messenger for Deliveries {
    /// An owner's reply may go anywhere. Another's goes only to known people, and says whose it is.
    fn address(
        &self,
        config: &Config,
        request: &Request,
        to: &Target,
    ) -> Result<(Target, Option<String>)> {
        let (grant, caller) = (&request.grant, &request.grant.caller);
        let is_their_own = caller
            .person()
            .is_some_and(|name| *to == Target::Person(name.to_owned()));
        if caller.is_owner() || is_their_own {
            return config.check_target(to).map(|()| (to.clone(), None));
        }
        if !grant.allows(Right::Message) {
            return Err(Code::Forbidden.error("This token cannot send to others. Leave out `to`."));
        }
        let to = config.directory().known_target(&to.to_string())?;
        config.check_target(&to)?;
        Ok((to, Some(config.title(caller, &request.session))))
    }

    fn deliver(&self, hub: &Arc<Hub>, request: &Request, ended: &Ended) -> Result<(), Stop> {
        results::deliver(hub, request, &ended.result, Delivery::of(ended)).map(drop)
    }

    fn owners_chat(&self, config: &Config) -> Option<Target> {
        config.directory().owners_chat()
    }

    fn tell_owner(&self, hub: &Arc<Hub>, message: &str) {
        owner::post_to_owner(hub, message);
    }

    fn ask(&self, hub: &Arc<Hub>, pending: &Pending, words: &str) -> bool {
        owner::ask(hub, pending, words)
    }
}

impl Service for Deliveries {
    fn tidy(&self, hub: &Arc<Hub>) {
        hub.state::<Outbox>().sweep();
        staged::sweep(&hub.config().home);
    }

    fn referring_files(&self, hub: &Hub) -> Vec<std::path::PathBuf> {
        peacrab::base::disk::entries(&hub.config().home.join("outbox")).collect()
    }

    fn status(&self, hub: &Hub, status: &mut Value) {
        status["outbox"] = hub.state::<Outbox>().waiting().into();
    }
}
