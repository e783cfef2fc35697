//! Chat services. Each is one folder that holds only what is particular to it, and one line in
//! `SERVICES`. Order, retries, the outbox, approvals and rights are written once, beside them.

pub mod arrival;
#[cfg(feature = "bridges")]
pub mod bridges;
#[cfg(feature = "discord")]
pub mod discord;
#[cfg(feature = "feishu")]
pub mod feishu;
pub mod inbox;
#[cfg(feature = "chat-kit")]
pub mod kit;
mod listener;
#[cfg(feature = "matrix")]
pub mod matrix;
mod overheard;
pub mod seam;
mod sender;
mod switchboard;
#[cfg(feature = "telegram")]
pub mod telegram;

use std::sync::Arc;

use self::seam::{Channel, Channels, Outlet, Purpose, Service};
pub use self::switchboard::Switchboard;
use super::pairing;
use crate::base::error::{Result, invalid};
use crate::base::text;
use crate::base::threads::lock;
use crate::config::Config;
use crate::session::{Hub, delivery};

/// A service whose name is also its cargo feature. A build without that still knows the name.
macro_rules! service {
    ($name:literal, $service:path) => {{
        #[cfg(feature = $name)]
        let service = $service;
        #[cfg(not(feature = $name))]
        let service = Service::absent($name);
        service
    }};
}

pub const SERVICES: &[Service] = &[
    service!("telegram", telegram::SERVICE),
    service!("matrix", matrix::SERVICE),
    service!("discord", discord::SERVICE),
    service!("feishu", feishu::SERVICE),
    service!("bridges", bridges::SERVICE),
];

fn connect(config: &Config, name: &str, purpose: Purpose) -> Result<Arc<dyn Channel>> {
    let own = &config.channels[name];
    let service = SERVICES
        .iter()
        .find(|service| service.kind.name == own.kind);
    let service = service.ok_or_else(|| invalid("This build has no such channel."))?;
    (service.connect)(&Outlet {
        name,
        config: own,
        home: &config.home,
        purpose,
    })
}

/// Connects each configured channel, and lets runs fetch their files from it.
/// One that cannot be used is reported, and the others go on.
pub fn attach(hub: &Arc<Hub>, purpose: Purpose) -> Channels {
    attach_these(
        hub,
        &hub.config().channels.keys().cloned().collect::<Vec<_>>(),
        purpose,
    )
}

pub fn attach_these(hub: &Arc<Hub>, names: &[String], purpose: Purpose) -> Channels {
    let (config, mut channels) = (hub.config(), Channels::new());
    for name in names {
        match connect(&config, name, purpose) {
            Ok(channel) => {
                channels.insert(name.clone(), Arc::clone(&channel));
                let download = Arc::new(move |id: &str| channel.download(id));
                lock(&hub.services().downloads).insert(name.clone(), download);
            }
            Err(error) if purpose == Purpose::Serving => {
                delivery::report_channel(hub, name, &format!("{name} is not served: {error}"));
            }
            Err(error) => log::warn!("{name}: {error}"),
        }
    }
    channels
}

/// One pass over the outbox, for a command that has no server behind it.
pub fn send_waiting(hub: &Arc<Hub>) -> Result<()> {
    sender::pass(hub, &attach(hub, Purpose::Errand))
}

/// For `peacrab doctor`: each channel's title, with who the bot is or what is wrong.
pub fn examine(config: &Config) -> Vec<(String, Result<String>)> {
    let examine = |name: &str, channel: &dyn Channel| {
        let (bot, served) = (channel.examine()?, config.served_on(name).len());
        if served == 0 && !pairing::is_open(&config.roster) {
            return Err(invalid(format!(
                "{bot} serves nobody, as {}.allowFrom is empty and nobody is paired. Run `peacrab pair NAME --role owner`, and send it the code.",
                config.channels[name].key
            )));
        }
        Ok(format!("{bot} serves {}", text::count(served, "user")))
    };
    let finding = |name: &String| match connect(config, name, Purpose::Errand) {
        Ok(channel) => (channel.title().to_owned(), examine(name, &*channel)),
        Err(error) => (name.clone(), Err(error)),
    };
    config.channels.keys().map(finding).collect()
}
