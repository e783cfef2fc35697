//! A tool's or a command's way to the network. A host is judged by its name, before any lookup, which
//! would itself carry data. Its addresses are then checked for the connection that uses them.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ureq::http::{Request, Response, Uri};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use ureq::{Agent, AsSendBody, Body};

use super::network::{Hosts, Network};
use super::question::{Always, Approver, Question, QuestionKind};
use crate::base::{Cancel, lock, net, text};
use crate::limits::{CONNECT_WAIT, REFUSALS, SILENCE_WAIT};

/// It comes from a `Permit`, and borrows nothing, so that other threads can use it.
pub struct WebAccess {
    pub(super) agent_id: String,
    pub(super) network: Network,
    pub(super) allow_hosts: Hosts,
    /// A member or a guest, for whom nobody is asked about this machine or its network.
    pub(super) is_non_owner: bool,
    pub(super) approver: Arc<dyn Approver>,
    /// The answer for each host, which holds for the whole call, and the number of refusals.
    pub(super) answers: Mutex<(HashMap<String, Answer>, usize)>,
}

type Answer = Result<(), String>;

pub enum WebError {
    NotHttp,
    /// Why the host may not be reached, with the remedy.
    Refused(String),
    Transport(String),
}

/// Who chose an address.
#[derive(Clone, Copy, PartialEq)]
pub enum Chooser {
    Model,
    /// A person or a page did, so it carries nothing of the model's.
    Other,
    /// Likewise, and an owner has led to its host, which may therefore be local.
    Owner,
}

/// Leave to reach one address.
pub struct Route {
    url: String,
    may_be_private: bool,
    /// The line to add, should it prove to be private.
    setting: String,
}

impl WebAccess {
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// If a person must be asked, they are shown `purpose`, or else the whole address.
    pub fn route(
        &self,
        url: &str,
        chooser: Chooser,
        purpose: Option<&str>,
        cancel: &Cancel,
    ) -> Result<Route, WebError> {
        let (host, port) = (net::host(url).ok_or(WebError::NotHttp)?, net::port(url));
        let is_name = host.len() <= 253
            && host
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        if !is_name && host.parse::<IpAddr>().is_err() {
            return Err(WebError::NotHttp);
        }
        let is_local = net::is_local(url);
        let entry = match (host.contains(':'), port) {
            (true, _) => format!("[{host}]:{port}"),
            (false, 80 | 443) if !is_local => host.clone(),
            (false, _) => format!("{host}:{port}"),
        };
        let setting = |key: &str| format!("add \"{entry}\" to agents.{}.{key}", self.agent_id);
        let mut may_be_private = self.allow_hosts.names(&host, port);
        match &self.network {
            // A public name in the list must still not lead to a private address.
            Network::Hosts(hosts) if hosts.matches(&host, port) => may_be_private |= is_local,
            Network::Hosts(_) | Network::Off => {
                let problem = format!(
                    "{entry} is not among the hosts that may be reached. The owner can {}",
                    setting("network")
                );
                return Err(WebError::Refused(problem));
            }
            Network::Ask | Network::Open if self.allow_hosts.matches(&host, port) => {
                may_be_private |= is_local
            }
            Network::Open => {}
            // It is refused below, unasked.
            Network::Ask if is_local && self.is_non_owner => {}
            Network::Ask if chooser == Chooser::Owner => may_be_private = is_local,
            Network::Ask if chooser == Chooser::Other && !is_local => {}
            Network::Ask => {
                let place = if is_local {
                    ", which is this machine or on its network"
                } else {
                    ""
                };
                let question = Question {
                    kind: QuestionKind::Host,
                    title: format!("reach {entry}{place}"),
                    subject: purpose.map_or(url.to_owned(), |purpose| {
                        format!("{entry}\n\nFor: {}", text::excerpt(purpose, 2000))
                    }),
                    always: Always::of(&entry),
                    is_personal: !is_local,
                    setting: Some(setting("allowHosts")),
                };
                self.ask(Some(&entry), question, cancel)
                    .map_err(|why| WebError::Refused(format!("{entry} was not approved: {why}")))?;
                may_be_private = is_local;
            }
        }
        let route = Route {
            url: url.to_owned(),
            may_be_private,
            setting: setting("allowHosts"),
        };
        if is_local && !may_be_private {
            Err(route.private())
        } else {
            self.approver.audit("host", &entry);
            Ok(route)
        }
    }

    /// One question at a time, so that a command's other connections share the answer for a `host`.
    pub fn ask(
        &self,
        host: Option<&str>,
        question: Question,
        cancel: &Cancel,
    ) -> Result<(), String> {
        let (by_host, refusals) = &mut *lock(&self.answers);
        if let Some(known) = host.and_then(|host| by_host.get(host)) {
            return known.clone();
        }
        if *refusals >= REFUSALS {
            return Err(format!(
                "{REFUSALS} requests of this call have been refused already"
            ));
        }
        let answer = self
            .approver
            .ask(question, cancel)
            .inspect_err(|_| *refusals += 1);
        by_host.extend(host.map(|host| (host.to_owned(), answer.clone())));
        answer
    }
}

impl Route {
    fn private(&self) -> WebError {
        let host = net::host(&self.url).unwrap_or_default();
        WebError::Refused(format!(
            "{host} was refused: it is a private, loopback or link-local address. The owner can {}",
            self.setting
        ))
    }

    fn addresses(&self) -> Result<Vec<SocketAddr>, WebError> {
        let host = net::host(&self.url).unwrap_or_default();
        let found = (host.as_str(), net::port(&self.url)).to_socket_addrs();
        let found: Vec<_> = found
            .map_err(|cause| WebError::Transport(format!("{host}: {cause}")))?
            .collect();
        if self.may_be_private || found.iter().all(|address| net::is_public(address.ip())) {
            Ok(found)
        } else {
            Err(self.private())
        }
    }

    /// The server's own proxy, if one is set. That resolves the name itself, so the best that we can do is to look first.
    pub fn upstream(&self) -> Result<Option<ureq::Proxy>, WebError> {
        let proxy = net::proxy_for(&self.url).map_err(WebError::Refused)?;
        match proxy.as_ref().map(|_| self.addresses()) {
            Some(Err(refused @ WebError::Refused(_))) => Err(refused),
            _ => Ok(proxy),
        }
    }

    /// A connection to the host, or to `upstream`.
    pub fn connect(&self) -> Result<TcpStream, WebError> {
        let failed = |cause: std::io::Error| WebError::Transport(cause.to_string());
        let addresses = match self.upstream()? {
            Some(proxy) => (proxy.host().trim_matches(['[', ']']), proxy.port())
                .to_socket_addrs()
                .map_err(failed)?
                .collect(),
            None => self.addresses()?,
        };
        let mut outcome = Err(std::io::ErrorKind::NotFound.into());
        for address in &addresses {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(address, CONNECT_WAIT));
        }
        outcome.map_err(failed)
    }

    /// Sends `request` to this address. It follows no redirect, so each is judged by itself.
    pub fn send(
        &self,
        mut request: Request<impl AsSendBody>,
        wait: Duration,
    ) -> Result<Response<Body>, WebError> {
        *request.uri_mut() = self.url.parse().map_err(|_| WebError::NotHttp)?;
        let config = net::client(&self.url, None).map_err(WebError::Refused)?;
        let config = config.accept_encoding("gzip").timeout_global(Some(wait));
        let config = config
            .timeout_recv_response(Some(SILENCE_WAIT))
            .timeout_per_read(Some(SILENCE_WAIT))
            .allow_non_standard_methods(true)
            .build();
        let agent = if self.upstream()?.is_some() || self.may_be_private {
            config.new_agent()
        } else {
            Agent::with_parts(config, DefaultConnector::default(), PublicOnly)
        };
        agent.run(request).map_err(|error| match error {
            ureq::Error::Other(_) => self.private(),
            error => WebError::Transport(net::describe(&error)),
        })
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
