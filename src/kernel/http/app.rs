//! What the HTTP server serves: the routes, to callers whose tokens or secrets let them in.

use std::sync::{Arc, Mutex};

use super::guard::{Allowance, BODY_COPIES};
use super::request::HttpRequest;
use super::response::{Body, Response};
use super::route::Proof;
use super::routes;
use super::server::App;
use crate::agent::Hub;
use crate::base::{Budget, Code, Lease, Result, lock, same};
use crate::config::identities;
use crate::limits::SIGNED_BODY_BYTES;
use crate::sandbox::Principal;

pub struct HttpApp {
    hub: Arc<Hub>,
    /// It changes when the token's file does.
    owners_token: Arc<Mutex<String>>,
    /// For bodies whose senders are not known yet, so that strangers cannot take the runs' memory.
    unproven: Arc<Budget>,
    /// How much of the runs' memory may go to bodies that are not an owner's, which may come slowly on purpose.
    others_share: Arc<Budget>,
    /// What all bodies will take once they are whole, so that those let in can all be handled.
    announced: Arc<Budget>,
}

impl HttpApp {
    pub fn new(hub: &Arc<Hub>, owners_token: &Arc<Mutex<String>>) -> HttpApp {
        HttpApp {
            hub: Arc::clone(hub),
            owners_token: Arc::clone(owners_token),
            unproven: Budget::new(2 * BODY_COPIES * SIGNED_BODY_BYTES),
            others_share: Budget::new(hub.config().limits.memory_bytes / 4 * 3),
            announced: Budget::new(hub.config().limits.memory_bytes),
        }
    }

    fn caller(&self, request: &HttpRequest) -> Result<Principal> {
        let header = request
            .header("authorization")
            .and_then(|header| header.split_once(' '));
        let bearer = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let given = bearer.map_or("", |(_, token)| token.trim());
        if same(given, &lock(&self.owners_token)) {
            return Ok(Principal::Owner);
        }
        let config = self.hub.config();
        let caller = identities().find_map(|identity| identity.authenticate(&config, given));
        caller.ok_or_else(|| {
            Code::Unauthorized.error(
                "Send `Authorization: Bearer TOKEN`, with the token in the home's `token` file.",
            )
        })
    }
}

impl App for HttpApp {
    fn connection_limit(&self) -> usize {
        self.hub.config().limits.connections
    }

    fn body_limit(&self) -> usize {
        self.hub.config().limits.request_bytes
    }

    fn admit(&self, request: &HttpRequest) -> Result<Allowance> {
        let (limit, memory) = (self.body_limit(), &self.hub.services().memory);
        let from_share = || vec![self.others_share.lease(), self.announced.lease()];
        let open =
            routes::open_route(request).map(|route| (route.admit)(&self.hub.config(), request));
        let (bytes, leases, held) = match open.transpose()? {
            Some(Proof::NotNeeded) => (0, Vec::new(), None),
            Some(Proof::InBody) => (
                limit.min(SIGNED_BODY_BYTES),
                vec![self.unproven.lease()],
                None,
            ),
            None if self.caller(request)?.is_owner() => {
                (limit, vec![self.announced.lease()], Some(memory.lease()))
            }
            Some(Proof::Given) | None => (limit, from_share(), Some(memory.lease())),
        };
        Ok(Allowance {
            bytes,
            leases,
            held,
        })
    }

    fn handle(&self, request: &HttpRequest) -> Result<Response> {
        if let Some(route) = routes::open_route(request) {
            return (route.handle)(&self.hub, request)
                .unwrap_or_else(|| Err(routes::no_route(request)));
        }
        let caller = self.caller(request)?;
        let response = routes::handle(&self.hub, &caller, request)?;
        // A reload ends the streams that it finds, and this one may have begun just after that.
        if request.only_reads()
            && matches!(response.body, Body::Stream(_))
            && self.caller(request)? != caller
        {
            return Err(Code::Busy.error("The config has just been reloaded. Try again."));
        }
        Ok(response)
    }

    fn response_lease(&self) -> Lease {
        self.hub.services().memory.lease()
    }
}
