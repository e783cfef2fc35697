//! A tool's way to the web. Addresses are checked where they are resolved, for the connection that
//! then uses them.

use std::net::ToSocketAddrs;
use std::time::Instant;

use ureq::http::{Response, Uri};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use ureq::{Agent, Body};

use super::network::{Network, is_among};
use crate::base::net;

/// It comes from a `Permit`, and borrows nothing, so that another thread can wait for the host.
pub struct WebAccess {
    network: Network,
    /// The agent's `allowHosts`.
    private_hosts: Vec<String>,
}

pub enum WebError {
    NotHttp,
    /// The agent's `network` leaves the host out.
    NotListed,
    /// The host has a private, loopback or link-local address.
    Private,
    /// The proxy or the trusted roots are set wrongly.
    Settings(String),
    Transport(String),
}

impl WebAccess {
    pub(super) fn new(network: &Network, private_hosts: &[String]) -> WebAccess {
        WebAccess {
            network: network.clone(),
            private_hosts: private_hosts.to_vec(),
        }
    }

    pub fn network(&self) -> &Network {
        &self.network
    }

    /// It follows no redirect, so each address is judged by itself.
    pub fn get(&self, url: &str, deadline: Instant) -> Result<Response<Body>, WebError> {
        let response = self.client(url, deadline)?.get(url).call();
        response.map_err(|error| match error {
            ureq::Error::Other(_) => WebError::Private,
            error => WebError::Transport(net::describe(&error)),
        })
    }

    fn client(&self, url: &str, deadline: Instant) -> Result<Agent, WebError> {
        let (host, port) = (net::host(url).ok_or(WebError::NotHttp)?, net::port(url));
        if !self.network.allows(&host, port) {
            return Err(WebError::NotListed);
        }
        let config = net::client(url, None)
            .map_err(WebError::Settings)?
            .accept_encoding("gzip")
            .timeout_global(Some(deadline.saturating_duration_since(Instant::now())))
            .build();
        // A public name in the list must still not lead to a private address.
        let may_be_private = is_among(&self.private_hosts, &host, port)
            || (self.network.names(&host, port) && net::is_local(url));
        if may_be_private {
            return Ok(config.new_agent());
        }
        if config.proxy().is_none() {
            let connector = DefaultConnector::default();
            return Ok(Agent::with_parts(config, connector, PublicOnly));
        }
        // A proxy resolves the name itself, so the best that we can do is to look first.
        let resolved = (host.as_str(), port).to_socket_addrs();
        let mut addresses = resolved.into_iter().flatten();
        if !addresses.all(|address| net::is_public(address.ip())) {
            return Err(WebError::Private);
        }
        Ok(config.new_agent())
    }
}

#[derive(Debug)]
struct PublicOnly;

impl Resolver for PublicOnly {
    fn resolve(
        &self,
        uri: &Uri,
        config: &ureq::config::Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        if !addresses.iter().all(|address| net::is_public(address.ip())) {
            return Err(ureq::Error::Other("the address is not public".into()));
        }
        Ok(addresses)
    }
}
