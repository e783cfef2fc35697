//! `peacrab serve`: start the front ends, wait for a signal, and leave in order.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::args::Args;
use super::command::Command;
use super::maintenance::Maintenance;
use super::output::{Exit, load_config, print};
use crate::agent::workspace::stray_entries;
use crate::agent::{Change, Hub, hook, service};
use crate::base::{Code, Result, disk, exhausted, invalid, reserve};
use crate::config::{Holder, home};
use crate::http::{HttpApp, Server};
use crate::limits::{HOME_CHECK_EVERY, SHORTEST_SECRET};
use crate::sandbox::{ExecMode, WorkspaceScope, confinement};
use crate::sys;
use crate::sys::signals::{Signal, Signals};

pub(crate) const COMMAND: Command = Command {
    options: &["--listen"],
    switches: &["--no-new-privileges"],
    ..Command::new(
        "serve",
        (
            30,
            "serve [--listen ADDR]   The server: the HTTP API, and all that runs in the background",
        ),
        run,
    )
};

fn run(args: &Args) -> Result<Exit> {
    let home = &args.make_home()?;
    sys::restart_with_small_caches();
    // For a service manager that cannot do this. Threads and programs that start later inherit it.
    if args
        .get("--no-new-privileges")
        .is_some_and(|value| value != "false")
    {
        sys::deny_new_privileges().map_err(exhausted)?;
    }
    let config = load_config(home)?;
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
    let token = lock.token()?;
    if token.len() < SHORTEST_SECRET && !address.ip().is_loopback() {
        return Err(invalid(format!(
            "The token has under {SHORTEST_SECRET} characters, and {address} can be reached from the network. Unset PEACRAB_TOKEN or remove the file `token`, and a random one is made."
        )));
    }
    let token = Arc::new(Mutex::new(token));
    reserve::keep_in(home);
    let hub = Hub::open(config, &lock, true)?;
    prepare_agents(&hub);
    hub.resume();
    service::services().try_for_each(|service| service.start(&hub))?;
    let server = Server::start(listener, home.join("run"), HttpApp::new(&hub, &token))
        .map_err(|cause| Code::Internal.error(format!("Cannot start the HTTP server: {cause}.")))?;

    let mut local = address;
    match address.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => local.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(ip) if ip.is_unspecified() => local.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    let mut maintenance = Maintenance::new(&hub, lock, &token, local);
    maintenance.publish();
    // A full disk under the log must not keep the server from starting.
    let _ = print(&format!("listening on http://{address}"));

    if !address.ip().is_loopback() {
        log::warn!(
            "{address} can be reached from the network without TLS, so the token can be overheard; see docs/install.md"
        );
    }

    loop {
        maintenance.look();
        match signals.next(HOME_CHECK_EVERY) {
            Some(Signal::Leave) => break,
            Some(Signal::Hangup) => service::services().for_each(|service| service.on_hangup(&hub)),
            None => {}
        }
    }
    log::info!("shutting down");
    hub.queue.close(hub.config().limits.grace_seconds.0);
    hook::publish(&Change::Disconnect);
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
pub fn prepare_agents(hub: &Hub) {
    let config = hub.config();

    stray_entries(&config)
        .iter()
        .for_each(|warning| log::warn!("{warning}"));
    for (id, agent) in config.agents.iter().filter(|(_, agent)| agent.enabled.0) {
        if agent.model.is_none() {
            log::warn!(
                "the agent {id} has no model; run `peacrab init`, or set agents.{id}.model or PEACRAB_MODEL"
            );
        }
        if agent.exec == ExecMode::Sandbox && confinement::effective(agent.exec) != agent.exec {
            log::warn!("{}", confinement::NO_JAIL);
        }
        match hub
            .services()
            .workspaces
            .current(&config, id, &WorkspaceScope::agents(true))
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
