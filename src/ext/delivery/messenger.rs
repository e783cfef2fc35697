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
use crate::ext::people::{HasDirectory, for_readers};

pub struct Deliveries;

impl Messenger for Deliveries {
    /// An owner's reply may go anywhere. Another's goes only to known people, and says whose it is.
    fn address(&self, config: &Config, request: &mut Request, to: &Target) -> Result<Target> {
        let (caller, mut to) = (&request.grant.caller, to.clone());
        let is_their_own = caller
            .person()
            .is_some_and(|name| to == Target::Person(name.to_owned()));
        if !caller.is_owner() && !is_their_own {
            if !request.grant.allows(Right::Message) {
                return Err(
                    Code::Forbidden.error("This token cannot send to others. Leave out `to`.")
                );
            }
            to = config.directory().known_target(&to.to_string())?;
            request.from = Some(config.title(caller, &request.session));
        }
        config.check_target(&to)?;
        request.grant = for_readers(request.grant.clone(), Some(&to), config);
        Ok(to)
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
        in_outbox(hub, ".json")
    }

    fn status(&self, hub: &Hub, status: &mut Value) {
        status["outbox"] = hub.state::<Outbox>().waiting().into();
    }
}

impl peacrab::agent::Hook for Deliveries {
    fn on_delete(&self, hub: &Arc<Hub>, deletion: &mut peacrab::agent::Deletion) {
        deletion.by_run.extend(in_outbox(hub, ".failed"));
    }
}

fn in_outbox(hub: &Hub, extension: &str) -> Vec<std::path::PathBuf> {
    let all = peacrab::base::disk::entries(&hub.config().home.join("outbox"));
    all.filter(|path| peacrab::base::disk::file_name(path).ends_with(extension))
        .collect()
}
