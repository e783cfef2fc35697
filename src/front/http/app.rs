//! What the HTTP server serves: the routes, to callers whose tokens or secrets let them in.

use std::sync::Arc;

use super::bearers::Bearers;
use super::guard::Allowance;
#[cfg(feature = "webhooks")]
use super::guard::BODY_COPIES;
use super::request::{HttpRequest, path_in};
use super::response::Response;
use super::routes;
use super::server::App;
use crate::base::budget::{Budget, Lease};
use crate::base::error::{Code, Result};
use crate::confine::grant::Caller;
#[cfg(feature = "webhooks")]
use crate::limits::SIGNED_BODY_BYTES;
use crate::session::Hub;

pub struct HttpApp {
    hub: Arc<Hub>,
    tokens: Arc<Bearers>,
    /// For bodies whose senders are not known yet, so that strangers cannot take the runs' memory.
    #[cfg(feature = "webhooks")]
    unproven: Arc<Budget>,
    /// How much of the runs' memory may go to bodies that are not an owner's, which may come slowly on purpose.
    others_share: Arc<Budget>,
}

impl HttpApp {
    pub fn new(hub: &Arc<Hub>, tokens: &Arc<Bearers>) -> HttpApp {
        HttpApp {
            hub: Arc::clone(hub),
            tokens: Arc::clone(tokens),
            #[cfg(feature = "webhooks")]
            unproven: Budget::new(2 * BODY_COPIES * SIGNED_BODY_BYTES),
            others_share: Budget::new(hub.config().limits.memory_bytes / 4 * 3),
        }
    }

    fn caller(&self, request: &HttpRequest) -> Result<Option<Caller>> {
        self.tokens
            .caller(&request.target, request.header("authorization"))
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
        let from_share = || vec![self.others_share.lease(), memory.lease()];
        #[cfg(feature = "webhooks")]
        if let Some(is_proven) = super::webhooks::admit(&self.hub.config(), request)? {
            let (bytes, leases) = if is_proven {
                (limit, from_share())
            } else {
                (limit.min(SIGNED_BODY_BYTES), vec![self.unproven.lease()])
            };
            return Ok(Allowance { bytes, leases });
        }
        let (bytes, leases) = match self.caller(request)? {
            None => (0, Vec::new()),
            Some(caller) if caller.is_owner() => (limit, vec![memory.lease()]),
            Some(_) => (limit, from_share()),
        };
        Ok(Allowance { bytes, leases })
    }

    fn handle(&self, request: &HttpRequest) -> Result<Response> {
        let caller = self.caller(request)?;
        let response = routes::handle(&self.hub, caller.as_ref(), request)?;
        // A reload ends the streams that it finds, and this one may have begun just after that.
        if path_in(&request.target) == "/v1/events" && self.caller(request)? != caller {
            return Err(Code::Busy.error("The config has just been reloaded. Try again."));
        }
        Ok(response)
    }

    fn response_lease(&self) -> Lease {
        self.hub.services().memory.lease()
    }
}
