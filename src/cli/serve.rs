//! `peacrab serve`: start the front ends, wait for a signal, and leave in order.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::args::Args;
use super::output::{Exit, print};
use super::upkeep::Upkeep;
use super::wiring;
use crate::base::error::{Code, Result, exhausted, invalid};
use crate::base::threads::{self, keep_running};
use crate::config::ExecMode;
use crate::config::home::{self, Holder};
use crate::confine::quarters::Quarters;
use crate::confine::sandbox;
use crate::front::channel::seam::Purpose;
use crate::front::http::Bearers;
use crate::front::http::app::HttpApp;
use crate::front::http::server::Server;
use crate::front::reload::{self, Reloader};
use crate::front::{channel, schedule};
use crate::limits::HOME_CHECK_EVERY;
use crate::session::{self, Hub};
use crate::storage::{disk, reserve};
use crate::sys::signals::{Signal, Signals};
use crate::sys::{self, landlock};
use crate::workspace::stray_entries;

pub fn run(home: &Path, args: &Args) -> Result<Exit> {
    sys::restart_with_small_caches();
    let config = wiring::config(home)?;
    let signals = Signals::catch().map_err(exhausted)?;
    signals.catch_hangup();
    let lock = match home::claim(home, |pause| !signals.wait(pause))? {
        Holder::Us(lock) => lock,
        Holder::Server(address) => {
            return Err(Code::Busy.error(format!(
                "A server is already running on this home, at {address}. Stop it, or use another --home."
            )));
        }
    };
    let listen = args
        .get("--listen")
        .or(config.listen.as_deref())
        .unwrap_or("127.0.0.1:18790");
    let bound = bind(listen).and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) = bound.map_err(|cause| {
        let message =
            format!("Cannot listen on {listen}: {cause}. Choose another HOST:PORT with --listen.");
        if cause.kind() == std::io::ErrorKind::AddrInUse {
            Code::Busy.error(message)
        } else {
            invalid(message)
        }
    })?;
    disk::settle(home);
    let tokens = Arc::new(Bearers::new(lock.token()?, &config));
    reserve::keep_in(home);
    let hub = session::open(config, &lock)?;
    prepare_agents(&hub);
    #[cfg(feature = "mcp")]
    hub.services().toolbox.mcp().start();
    let channels = channel::attach(&hub, Purpose::Serving);
    let reloader = Arc::new(Reloader {
        parts: wiring::parts(),
        bearers: Arc::clone(&tokens),
        switchboard: Default::default(),
    });
    // A reload that comes early waits until the channels have been started.
    let mut switchboard = threads::lock(&reloader.switchboard);
    let shared = Arc::clone(&reloader);
    let reload = hub
        .reload
        .get_or_init(|| Box::new(move |hub| shared.reload(hub).inspect(|_| prepare_agents(hub))));
    reload::settle_rights(&hub);
    hub.resume();
    let server = Server::start(listener, home.join("run"), HttpApp::new(&hub, &tokens))
        .map_err(|cause| Code::Internal.error(format!("Cannot start the HTTP server: {cause}.")))?;
    let scheduling = Arc::clone(&hub);
    keep_running("schedule", move || schedule::serve(&scheduling)).map_err(exhausted)?;
    switchboard.start(&hub, channels)?;
    drop(switchboard);

    let mut local = address;
    match address.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => local.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(ip) if ip.is_unspecified() => local.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    let mut upkeep = Upkeep::new(&hub, lock, &tokens, local);
    upkeep.publish();
    // A full disk under the log must not keep the server from starting.
    let _ = print(&format!("listening on http://{address}"));
    #[cfg(feature = "web")]
    log::info!("`peacrab link` prints the web page's address, signed in");
    if !address.ip().is_loopback() {
        log::warn!(
            "{address} can be reached from the network without TLS, so the token can be overheard; see docs/install.md"
        );
    }

    loop {
        upkeep.look();
        match signals.next(HOME_CHECK_EVERY) {
            Some(Signal::Leave) => break,
            Some(Signal::Hangup) => drop(reload(&hub)), // the log has the outcome
            None => {}
        }
    }
    log::info!("shutting down");
    hub.close(hub.config().limits.grace_seconds.0);
    server.close();
    Ok(Exit::Success)
}

/// After a crash, a child that was just starting can hold the port for a moment longer.
fn bind(address: &str) -> std::io::Result<TcpListener> {
    for _ in 0..25 {
        match TcpListener::bind(address) {
            Err(cause) if cause.kind() == std::io::ErrorKind::AddrInUse => {
                std::thread::sleep(Duration::from_millis(20))
            }
            bound => return bound,
        }
    }
    TcpListener::bind(address)
}

/// Builds each skill list now, and says what a first message would otherwise be the one to find out.
fn prepare_agents(hub: &Hub) {
    let config = hub.config();
    #[cfg(feature = "warm")]
    hub.services()
        .warmth
        .expect(crate::run::warm::first_listener(&config));
    stray_entries(&config)
        .iter()
        .for_each(|warning| log::warn!("{warning}"));
    if config
        .agents
        .values()
        .any(|agent| agent.enabled.0 && agent.exec == ExecMode::Sandbox)
    {
        sandbox::way_out(sys::is_root(), landlock::version())
            .inspect(|warning| log::warn!("{warning}"));
    }
    for (id, agent) in config.agents.iter().filter(|(_, agent)| agent.enabled.0) {
        if agent.model.is_none() {
            log::warn!(
                "the agent {id} has no model; run `peacrab init`, or set agents.{id}.model or PEACRAB_MODEL"
            );
        }
        if agent.exec == ExecMode::Sandbox && sandbox::effective(agent.exec) != agent.exec {
            log::warn!("{}", sandbox::NO_LANDLOCK);
        }
        match hub
            .services()
            .workspaces
            .current(&config, id, &Quarters::agents(true))
        {
            Ok(workspace) => {
                workspace
                    .misread()
                    .iter()
                    .for_each(|warning| log::warn!("{warning}"));
                for skill in workspace
                    .skills
                    .iter()
                    .filter(|skill| skill.description.is_empty())
                {
                    log::warn!(
                        "{} is skipped: {}",
                        skill.path.display(),
                        skill.reason.as_deref().unwrap_or("")
                    );
                }
            }
            Err(error) => log::warn!("{error}"),
        }
    }
}
