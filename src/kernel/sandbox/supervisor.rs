//! The supervisor: this program again, as the parent of one command and of all its orphans.
//! It is not confined, reads no config, and listens only to the server that started it.
//!
//! The server sends a `CommandSpec` with its three descriptors, and then any relay's link. The supervisor answers with the
//! command's id or a `StartError`, and later with an `ExitReport`. When the link closes, as it
//! does when the server crashes, the supervisor kills the command.

use super::command::CommandNetwork;
use super::jail::Parent;
use super::relay::{Connections, PROXY_PORT, Relay};
use crate::sys::namespaces;
use std::io::{self, PipeReader, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{ExitStatusExt, parent_id};
use std::process::{ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use libc::c_int;
use serde::{Deserialize, Serialize};

use super::command::CommandSpec;
use super::procfs::{self, ProcessStat};
use super::{jail, link};
use crate::extension::{self, Row};
use crate::limits::{FOREVER, KILL_WAIT};
use crate::sys::signals::Signals;
use crate::sys::{self, children};

/// What a supervisor does once its command has started. `main` lists the modes.
pub struct SupervisorMode {
    /// The first argument that selects it. As an unknown option, it stops a test binary at once.
    pub argument: &'static str,
    pub run: fn(Supervisor, UnixStream),
}

/// The command's session ends with the link. A daemon that it has started goes on, unless it is confined.
pub(crate) const ATTACHED: SupervisorMode = SupervisorMode {
    argument: "--supervise",
    run: |mut supervisor, link| {
        supervisor.watch(&link, Duration::ZERO);
        supervisor.kill(if supervisor.is_confined {
            KillScope::All
        } else {
            KillScope::Session
        });
    },
};

#[derive(Serialize, Deserialize)]
pub struct StartError {
    pub errno: Option<i32>,
    pub message: String,
}

impl From<io::Error> for StartError {
    fn from(cause: io::Error) -> StartError {
        StartError {
            errno: cause.raw_os_error(),
            message: cause.to_string(),
        }
    }
}

/// Sent once the command's first process has ended.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ExitReport {
    pub code: i32,
    /// As `Supervisor::orphans_code`.
    pub orphans_code: i32,
    /// How many processes are still in its session.
    pub in_session: usize,
    /// How many have left that.
    pub daemons: usize,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum KillScope {
    /// Daemons are spared.
    Session,
    All,
}

pub struct Supervisor {
    /// The command's first process, whose id is also that of its session.
    leader: u32,
    /// The leader's, once it has ended.
    pub exit_code: Option<i32>,
    /// Of the first process that outlived the leader and failed, else 0.
    pub orphans_code: i32,
    /// With namespaces, `leader` is their init, which writes the command's exit code here if it stays.
    init: Option<PipeReader>,
    has_init: bool,
    is_confined: bool,
    pub relay: Option<Relay>,
    signals: Signals,
    /// The signals that came up to the end of the last `wait`.
    pub received: Vec<c_int>,
}

/// Does a supervisor's work if this process was started as one. Call it before any thread starts.
pub(crate) fn run_if_asked() -> Option<ExitCode> {
    let argument = std::env::args_os().nth(1)?;
    let mode = extension::rows::<SupervisorMode>().find(|mode| argument == mode.argument)?;
    Some(supervise(mode).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn supervise(mode: &SupervisorMode) -> io::Result<()> {
    let link = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (command, stdio): (CommandSpec, _) = link::receive(&link)?;
    let server = match command.jail.network {
        CommandNetwork::Proxy => link::receive(&link).map(|((), [server])| Some(server))?,
        _ => None,
    };
    let started = Supervisor::start(command, stdio, server);
    let answer = started.as_ref().map(|supervisor| supervisor.leader);
    // If the server is gone, the mode finds the link closed and kills the command.
    let _ = link::send(&link, &answer, &[]);
    if let Ok(supervisor) = started {
        (mode.run)(supervisor, link);
    }
    Ok(())
}

/// As a shell reports it: 128 plus the number of a fatal signal.
pub(super) fn code_of(status: ExitStatus) -> i32 {
    let by_signal = status.signal().map(|signal| 128 + signal);
    status.code().or(by_signal).unwrap_or(1)
}

impl Supervisor {
    fn start(
        command: CommandSpec,
        stdio: [OwnedFd; 3],
        server: Option<OwnedFd>,
    ) -> Result<Supervisor, StartError> {
        children::new_session()?;
        children::inherit_orphans()?;
        // SIGTERM and SIGUSR1 are for a mode to act on, and must not end the supervisor before it does.
        // SIGHUP is meant for the server, but `pidof peacrab` lists supervisors too.
        let caught = [libc::SIGCHLD, libc::SIGTERM, libc::SIGUSR1, libc::SIGHUP];
        let signals = Signals::catch_only(&caught)?;
        let protected = [parent_id(), std::process::id()];
        let (has_namespaces, is_confined) = (
            command.jail.has_namespaces(),
            command.jail.confinement.is_some(),
        );
        jail::prepare(&command.jail)?;
        let mut connections = None;
        if has_namespaces && server.is_some() {
            connections = Some(Connections::Listener(TcpListener::bind((
                Ipv4Addr::LOCALHOST,
                PROXY_PORT,
            ))?));
        }

        // The jail's end closes at exec, so no error before that means that the command has started.
        let (from_jail, jails_end) = UnixStream::pair()?;
        let (init, exit_code) = io::pipe()?;
        let run_jail = move || {
            sys::signals::restore_defaults(&caught);
            let supply_sockets =
                &|requests| link::send(&jails_end, &None::<StartError>, &[requests]);
            let Err(cause) = jail::exec(
                &command,
                stdio,
                Parent {
                    protected,
                    supply_sockets,
                    exit_code,
                },
            );
            let _ = link::send(&jails_end, &Some(StartError::from(cause)), &[]);
        };
        let leader = if has_namespaces {
            namespaces::fork(run_jail)?
        } else {
            children::fork(run_jail)?
        };
        while let Ok((error, mut fds)) = link::receive_any::<Option<StartError>>(&from_jail) {
            error.map_or(Ok(()), Err)?;
            connections = fds.pop().map(Connections::Requests);
        }
        Ok(Supervisor {
            leader,
            exit_code: None,
            orphans_code: 0,
            init: has_namespaces.then_some(init),
            has_init: has_namespaces,
            is_confined,
            relay: connections
                .zip(server)
                .map(|(connections, server)| Relay::new(connections, server)),
            signals,
            received: Vec::new(),
        })
    }

    /// Reports the command's end, and returns as soon as the server writes or hangs up.
    /// What the command leaves gets `linger` to end by itself before the report.
    pub fn watch(&mut self, link: &UnixStream, linger: Duration) {
        let (mut report_at, mut has_reported) = (None, false);
        while !sys::readable(link, Duration::ZERO) {
            let (has_children, mut wait) = (self.reap(), FOREVER);
            if let Some(code) = self.exit_code.filter(|_| !has_reported) {
                let at = *report_at.get_or_insert(Instant::now() + linger);
                wait = at.saturating_duration_since(Instant::now());
                if !has_children || wait.is_zero() {
                    // The server may have hung up meanwhile.
                    let _ = link::send(link, &self.report(code), &[]);
                    has_reported = true;
                }
            }
            self.wait(Some(link.as_fd()), wait);
        }
    }

    fn report(&mut self, code: i32) -> ExitReport {
        let mut left = self.living(KillScope::All);
        left.retain(|own| own.id != self.leader);
        let in_session = left.iter().filter(|own| own.session == self.leader).count();
        ExitReport {
            code,
            orphans_code: self.orphans_code,
            in_session,
            daemons: left.len() - in_session,
        }
    }

    /// Waits for a signal, or until `source` can be read. Meanwhile it relays connections.
    pub fn wait(&mut self, source: Option<BorrowedFd>, timeout: Duration) {
        let mut sources: Vec<_> = source.into_iter().chain([self.signals.as_fd()]).collect();
        sources.extend(self.init.iter().map(AsFd::as_fd));
        sources.extend(self.relay.iter().flat_map(Relay::sources));
        sys::any_readable(&sources, timeout);
        self.relay.take_if(|relay| !relay.serve());
        self.received = std::iter::from_fn(|| self.signals.take()).collect();
    }

    fn read_init(&mut self) {
        let mut code = [0];
        if let Some(init) = &mut self.init
            && sys::readable(&*init, Duration::ZERO)
        {
            self.exit_code = init.read_exact(&mut code).ok().map(|()| code[0].into());
            self.init = None;
        }
    }

    /// Collects the children that have ended, and says whether any is left.
    pub fn reap(&mut self) -> bool {
        loop {
            let reaped = children::reap();
            // In this order, since the init writes before it ends.
            self.read_init();
            match reaped {
                Ok(Some((child, status))) => {
                    if child == self.leader && self.exit_code.is_none() {
                        self.exit_code = Some(code_of(status));
                    } else if self.exit_code.is_some() && self.orphans_code == 0 {
                        self.orphans_code = code_of(status);
                    }
                }
                reaped => return reaped.is_ok(),
            }
        }
    }

    pub fn living(&mut self, scope: KillScope) -> Vec<ProcessStat> {
        // Most commands leave nothing, and need no walk through `/proc`.
        if !self.reap() {
            return Vec::new();
        }
        let mut living = procfs::descendants(self.has_init.then_some(self.leader));
        living.retain(|own| scope == KillScope::All || own.session == self.leader);
        living
    }

    /// Whether nothing in `scope` is left.
    pub fn is_over(&mut self, scope: KillScope) -> bool {
        match scope {
            KillScope::Session => self.living(scope).is_empty(),
            KillScope::All => !self.reap(),
        }
    }

    /// What is stuck on a dead disk, or is another user's, is given up after a while.
    pub fn kill(&mut self, scope: KillScope) {
        let deadline = Instant::now() + KILL_WAIT;
        while !self.is_over(scope) && Instant::now() < deadline {
            let living = self.living(scope);
            if self.has_init {
                // Its end is that of all in its namespace.
                children::signal(self.leader, libc::SIGKILL);
            }
            // No fork outruns a signal to a group. While the session lives, its id is no other's.
            if living.iter().any(|own| own.session == self.leader) {
                children::kill_group(self.leader);
            }
            for process in living {
                children::signal(process.id, libc::SIGKILL);
            }
            self.wait(None, Duration::from_millis(10));
        }
        self.reap();
    }
}

impl Row for SupervisorMode {}
