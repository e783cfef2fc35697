//! The proxy through which confined commands reach the network, and `peacrab connect`.
//!
//! It listens on no port: each command's supervisor hands it that command's connections. It connects only
//! by a `Route` from the gate, to a service, or to a server that a command like it has started.

mod command;
mod connect;
mod connection;
pub mod head;
mod limits;

use peacrab::agent::tool::Proxy;
use peacrab::cli::Command;
use peacrab::extension::Rows;

pub const ROWS: Rows = &[
    &Proxy {
        start: command::start,
    },
    &Command {
        takes_words: true,
        ..Command::new(
            "connect",
            (
                136,
                "connect HOST PORT       In the sandbox: a connection through the proxy, as for ssh's ProxyCommand",
            ),
            connect::run,
        )
    },
];
