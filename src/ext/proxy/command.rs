//! The connections of one command. No thread is left once it has ended.

use std::io;
use std::net::{IpAddr, Shutdown, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, Weak};

use peacrab::agent::tool::ProxiedCommand;
use peacrab::base::{Cancel, Counted, Stop, lock, net, spawn};

use super::connection;
use super::limits::{CONNECTIONS, CONNECTIONS_OF_ONE};

pub struct Client {
    pub command: ProxiedCommand,
    /// Stopped once the command has ended, which withdraws its questions.
    pub cancel: Cancel,
    /// The far ends, which may be silent for ever.
    hosts: Mutex<Vec<Weak<TcpStream>>>,
    dialling: Mutex<()>,
}

static CLIENTS: Mutex<Vec<Weak<Client>>> = Mutex::new(Vec::new());
static OPEN: AtomicUsize = AtomicUsize::new(0);

pub fn start(command: ProxiedCommand) -> io::Result<()> {
    let client = Arc::new(Client {
        command,
        cancel: Cancel::default(),
        hosts: Mutex::default(),
        dialling: Mutex::default(),
    });
    lock(&CLIENTS).push(Arc::downgrade(&client));
    spawn("proxy", move || accept_all(&client)).map(drop)
}

fn accept_all(client: &Arc<Client>) {
    while let Some(connection) = client.command.link.accept() {
        // Each connection's thread holds the client.
        if Arc::strong_count(client) > CONNECTIONS_OF_ONE || OPEN.load(SeqCst) >= CONNECTIONS {
            client.command.call.remark(format!(
                "Connections were closed, since at most {CONNECTIONS_OF_ONE} may be open at once."
            ));
            continue;
        }
        let client = Arc::clone(client);
        // It may be a TCP socket too. Only the calls that both kinds have are used.
        let connection = UnixStream::from(connection);
        let _ = spawn("proxied", move || {
            let _open = Counted::new(&OPEN);
            connection::serve(&client, &connection);
        });
    }
    client.cancel.stop(Stop::Aborted);
    for host in lock(&client.hosts).iter().filter_map(Weak::upgrade) {
        // What the command has sent is still passed on.
        let _ = host.shutdown(Shutdown::Read);
    }
    lock(&CLIENTS).retain(|other| {
        other.strong_count() > 0 && !std::ptr::eq(other.as_ptr(), Arc::as_ptr(client))
    });
}

impl Client {
    /// Has the connection end with the command.
    pub fn watch(&self, host: TcpStream) -> Arc<TcpStream> {
        let (host, mut hosts) = (Arc::new(host), lock(&self.hosts));
        hosts.retain(|other| other.strong_count() > 0);
        hosts.push(Arc::downgrade(&host));
        if self.cancel.check().is_err() {
            let _ = host.shutdown(Shutdown::Read);
        }
        host
    }

    /// A server that this command has started on its loopback, or another command in the same sandbox.
    pub fn own_server(&self, url: &str) -> Option<TcpStream> {
        let host = net::host(url)?;
        if host != "localhost"
            && !host
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback() || address.is_unspecified())
        {
            return None;
        }
        let clients: Vec<_> = lock(&CLIENTS).iter().filter_map(Weak::upgrade).collect();
        clients
            .iter()
            .rev()
            .filter(|other| other.command.sandbox == self.command.sandbox)
            .find_map(|other| {
                let _dialling = lock(&other.dialling);
                other.command.link.dial(net::port(url))
            })
    }
}
