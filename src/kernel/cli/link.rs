//! A command's way to the hub: through the running server, or with the same routes in its own process.

use std::any::Any;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, bounded};
use serde::Deserialize;
use serde_json::Value;

use super::output::{eprint_line, load_config};
use crate::agent::{Hub, service};
use crate::base::{Code, Error, Event, Numbered, Result, exhausted, net, spawn};
use crate::config::{Holder, Lock, home};
use crate::http::{Body, HttpRequest, routes};
use crate::sandbox::Principal;
use crate::sys::signals::Signals;

pub enum Link {
    Own {
        hub: Arc<Hub>,
        _lock: Lock,
    },
    Server {
        address: SocketAddr,
        token: String,
        client: ureq::Agent,
    },
}

impl Link {
    /// With a server, the config is not read: its variables need not be set in this shell.
    pub fn open(home: &Path, signals: Option<&Signals>) -> Result<Link> {
        let (mut waited, mut interrupted) = (Duration::ZERO, false);
        let holder = home::claim(home, |pause| {
            waited += pause;
            if waited == Duration::from_secs(2) {
                eprint_line("Waiting for another peacrab command to finish.");
            }
            match signals {
                Some(signals) => interrupted = signals.wait(pause),
                None => std::thread::sleep(pause),
            }
            !interrupted
        });
        match holder {
            Err(_) if interrupted => Err(Code::Interrupted.error("Interrupted.")),
            Err(error) => Err(error),
            Ok(Holder::Server(address)) => Ok(Link::to_server(home, address)),
            Ok(Holder::Us(lock)) => {
                let hub = Hub::open(load_config(home)?, &lock, false)?;
                Ok(Link::Own { hub, _lock: lock })
            }
        }
    }

    pub fn to_server(home: &Path, address: SocketAddr) -> Link {
        let client = net::direct()
            .timeout_per_read(Some(Duration::from_secs(3600)))
            .build()
            .new_agent();
        Link::Server {
            address,
            token: home::token(home).unwrap_or_default(),
            client,
        }
    }

    pub fn programs(&self) -> Vec<Arc<dyn Any>> {
        match self {
            Link::Own { hub, .. } => service::services()
                .filter_map(|service| service.keep_alive(hub))
                .collect(),
            Link::Server { .. } => Vec::new(),
        }
    }

    pub fn is_server(&self) -> bool {
        matches!(self, Link::Server { .. })
    }

    pub fn call(&self, method: &str, target: &str, body: &Value) -> Result<Value> {
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let reply = match self {
            Link::Own { hub, .. } => {
                let request = HttpRequest {
                    method: method.into(),
                    target: target.into(),
                    body,
                    ..HttpRequest::default()
                };
                match routes::handle(hub, &Principal::Owner, &request)?.body {
                    Body::Bytes(bytes) => serde_json::from_slice(&bytes),
                    _ => Ok(Value::Null),
                }
            }
            Link::Server { .. } => serde_json::from_reader(self.fetch(method, target, body)?),
        };
        reply.map_err(|cause| {
            Code::Internal.error(format!("The server's reply was cut off: {cause}."))
        })
    }

    fn fetch(
        &self,
        method: &str,
        target: &str,
        body: Vec<u8>,
    ) -> Result<impl BufRead + Send + use<>> {
        let Link::Server {
            address,
            token,
            client,
        } = self
        else {
            return Err(Code::Internal.error("There is no server."));
        };
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{address}{target}"));
        let request = request
            .header("authorization", format!("Bearer {token}"))
            .body(body);
        let unreachable = |cause: String| {
            Code::Internal.error(format!("The server at {address} does not answer: {cause}."))
        };
        let response = client
            .run(request.map_err(|e| unreachable(e.to_string()))?)
            .map_err(|e| unreachable(net::describe(&e)))?;
        let (succeeded, reader) = (
            response.status().is_success(),
            BufReader::new(response.into_body().into_reader()),
        );
        if succeeded {
            return Ok(reader);
        }
        let refusal: Value = serde_json::from_reader(reader).unwrap_or_default();
        Err(match Error::deserialize(&refusal["error"]) {
            Ok(error) if error.code == Code::Unauthorized => error
                .code
                .error("The server has another token. Set PEACRAB_TOKEN to it."),
            Ok(error) => error,
            Err(_) => unreachable("its reply is not peacrab's".into()),
        })
    }

    /// A run's events from the start. The channel closes early if the server goes away.
    pub fn events(&self, run_id: &str) -> Result<Receiver<Event>> {
        let (sender, events) = bounded(64);
        let started = match self {
            Link::Own { hub, .. } => {
                let handle = hub
                    .queue
                    .find(run_id)
                    .ok_or_else(|| Code::NotFound.error("The run is gone."))?;
                let silence = hub.config().limits.waiting_seconds.0;
                spawn("events", move || {
                    let pass_on = |batch: Vec<Numbered>| {
                        batch
                            .into_iter()
                            .try_for_each(|n| sender.send(n.event).map_err(drop))
                    };
                    let _ = handle.follow(0, silence, pass_on);
                })
            }
            Link::Server { .. } => {
                let stream = self.fetch(
                    "GET",
                    &format!("/v1/runs/{}/events", net::percent_encode(run_id)),
                    Vec::new(),
                )?;
                let parsed = stream
                    .lines()
                    .map_while(std::io::Result::ok)
                    .filter_map(|line| serde_json::from_str::<Numbered>(&line).ok());
                spawn("events", move || {
                    for numbered in parsed {
                        if sender.send(numbered.event).is_err() {
                            break;
                        }
                    }
                })
            }
        };
        started.map(|_| events).map_err(exhausted)
    }
}

/// The wait is for what follows a run, which has itself ended.
impl Drop for Link {
    fn drop(&mut self) {
        if let Link::Own { hub, .. } = self {
            service::services().for_each(|service| service.finish(hub));
            hub.queue.close(Duration::from_secs(60));
        }
    }
}

pub fn running_server(home: &Path) -> Result<SocketAddr> {
    home::server(home).ok_or_else(|| {
        Code::NotFound.error(format!(
            "No server is running on {}. Start one with `peacrab serve`.",
            home.display()
        ))
    })
}
