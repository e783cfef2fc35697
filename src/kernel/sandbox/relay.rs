//! A supervisor's part in the proxy: it hands each connection of its command to the server. So the
//! descriptor says whose a connection is, and the proxy needs no port or password.

use std::fs::File;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

use super::command::CommandSpec;
use super::link;
use crate::limits::LOOPBACK_WAIT;
use crate::sys::{self, socket_supply};

/// Where a command finds the proxy, on its own loopback.
pub const PROXY_PORT: u16 = 3128;
/// In a folder: where a later server finds a supervisor that has outlived the first.
const SOCKET: &str = "proxy";

pub enum Connections {
    /// In the command's network namespace.
    Listener(TcpListener),
    /// Without namespaces: its seccomp filter's requests for sockets.
    Requests(OwnedFd),
}

pub struct Relay {
    connections: Connections,
    /// Connections wait while there is none.
    server: Option<UnixStream>,
    later_servers: Option<UnixListener>,
}

/// The folder is named by a descriptor, since a socket's path can have only 107 bytes.
fn in_folder<T>(folder: &Path, open: fn(std::path::PathBuf) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(folder)?;
    open(sys::path_of(&folder).join(SOCKET))
}

impl Relay {
    pub(super) fn new(connections: Connections, server: OwnedFd) -> Relay {
        Relay {
            connections,
            server: Some(server.into()),
            later_servers: None,
        }
    }

    /// Lets a later server find this relay, with `RelayLink::to_folder`.
    pub fn listen_in(&mut self, folder: &Path) {
        self.later_servers = in_folder(folder, UnixListener::bind).ok();
    }

    /// What `serve` waits for.
    pub(super) fn sources(&self) -> Vec<BorrowedFd<'_>> {
        let connections = match &self.connections {
            Connections::Listener(listener) => listener.as_fd(),
            Connections::Requests(requests) => requests.as_fd(),
        };
        match &self.server {
            Some(server) => vec![server.as_fd(), connections],
            None => self.later_servers.iter().map(AsFd::as_fd).collect(),
        }
    }

    /// Does what is due, without waiting. False once no connection can come any more.
    pub(super) fn serve(&mut self) -> bool {
        let Some(server) = &self.server else {
            let waiting = self
                .later_servers
                .as_ref()
                .filter(|own| sys::has_input(own));
            self.server = waiting
                .and_then(|own| own.accept().ok())
                .map(|(server, _)| server);
            return true;
        };
        if sys::readable(server, Duration::ZERO) {
            match link::receive(server) {
                Ok((port, [answer])) => self.dial(port, &answer.into()),
                Err(_) => self.server = None,
            }
            return true;
        }
        let connection: io::Result<OwnedFd> = match &self.connections {
            Connections::Listener(listener) if sys::has_input(listener) => {
                listener.accept().map(|(own, _)| own.into())
            }
            Connections::Listener(_) => return true,
            Connections::Requests(requests) if sys::has_input(requests) => {
                socket_supply::answer_next(requests).map(Into::into)
            }
            Connections::Requests(requests) => {
                // A request may have come between the two looks.
                let has_hung_up =
                    sys::readable(requests, Duration::ZERO) && !sys::has_input(requests);
                return !has_hung_up;
            }
        };
        // If the server has just gone, this one connection is closed.
        let _ = connection.and_then(|connection| link::send(server, &(), &[connection]));
        true
    }

    /// Connects to a server that the command has started.
    fn dial(&self, port: u16, answer: &UnixStream) {
        if port == PROXY_PORT || !matches!(self.connections, Connections::Listener(_)) {
            return;
        }
        let connect = |own: IpAddr| TcpStream::connect_timeout(&(own, port).into(), LOOPBACK_WAIT);
        let connected =
            connect(Ipv4Addr::LOCALHOST.into()).or_else(|_| connect(Ipv6Addr::LOCALHOST.into()));
        let _ = connected.and_then(|stream| link::send(answer, &(), &[stream.into()]));
    }
}

/// The server's end of a relay.
pub struct RelayLink(UnixStream);

impl RelayLink {
    /// Tells `command` of the proxy, in each spelling that programs know.
    pub(super) fn for_command(command: &mut CommandSpec) -> io::Result<RelayLink> {
        let (ours, theirs) = UnixStream::pair()?;
        command.relay = Some(theirs.into());
        for name in ["http_proxy", "https_proxy", "all_proxy"] {
            let address = format!("http://127.0.0.1:{PROXY_PORT}");
            command
                .env(name, &address)
                .env(name.to_uppercase(), address);
        }
        command.env("RSYNC_PROXY", format!("127.0.0.1:{PROXY_PORT}"));
        command.envs([
            ("no_proxy", ""),
            ("NO_PROXY", ""),
            ("NODE_USE_ENV_PROXY", "1"),
        ]);
        Ok(RelayLink(ours))
    }

    pub fn to_folder(folder: &Path) -> io::Result<RelayLink> {
        in_folder(folder, UnixStream::connect).map(RelayLink)
    }

    /// Waits for the command's next connection. `None` once it has ended.
    pub fn accept(&self) -> Option<OwnedFd> {
        link::receive(&self.0)
            .ok()
            .map(|((), [connection])| connection)
    }

    /// A connection to this port of the command's own loopback, if it listens there. One call at a time.
    pub fn dial(&self, port: u16) -> Option<TcpStream> {
        let (answer, theirs) = UnixStream::pair().ok()?;
        answer.set_read_timeout(Some(3 * LOOPBACK_WAIT)).ok()?;
        link::send(&self.0, &port, &[theirs.into()]).ok()?;
        link::receive(&answer)
            .ok()
            .map(|((), [stream])| stream.into())
    }
}
