//! Chat services. Each is one folder that holds only what is particular to it, and one line in
//! `SERVICES`. Order, retries, the outbox, approvals and rights are written once, beside them.

pub mod inbox;
mod listener;
pub mod seam;
mod sender;
#[cfg(feature = "telegram")]
pub mod telegram;

use std::sync::Arc;

use self::inbox::Inbox;
use self::seam::{Channel, Channels, Service};

use crate::base::error::{Result, exhausted, invalid};
use crate::base::text;
use crate::base::threads::{keep_running, lock};
use crate::config::Config;
use crate::session::Hub;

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

pub const SERVICES: &[Service] = &[service!("telegram", telegram::SERVICE)];

fn connect(config: &Config) -> impl Iterator<Item = (&'static Service, Result<Arc<dyn Channel>>)> {
    let configured = |service: &'static Service| {
        Some((
            service,
            (service.connect)(config.channels.get(service.kind.name)?),
        ))
    };
    SERVICES.iter().filter_map(configured)
}

/// Connects each configured service, and lets runs fetch their files from it.
pub fn attach(hub: &Hub) -> Result<Channels> {
    let mut channels = Channels::new();
    for (service, channel) in connect(&hub.config()) {
        let (name, channel) = (service.kind.name, channel?);
        channels.insert(name, Arc::clone(&channel));
        lock(&hub.services().downloads)
            .insert(name.to_owned(), Arc::new(move |id| channel.download(id)));
    }
    Ok(channels)
}

/// Starts a thread that receives for each configured service, and one sender for all.
pub fn start(hub: &Arc<Hub>, channels: Channels) -> Result<()> {
    for (name, channel) in channels.clone() {
        let inbox = Inbox::new(hub, name, channel.clone());
        keep_running(name, move || listener::serve(&inbox, &*channel)).map_err(exhausted)?;
    }
    if !channels.is_empty() {
        let hub = Arc::clone(hub);
        keep_running("sender", move || sender::serve(&hub, &channels)).map_err(exhausted)?;
    }
    Ok(())
}

/// One pass over the outbox, for a command that has no server behind it.
pub fn send_waiting(hub: &Hub) -> Result<()> {
    sender::pass(hub, &attach(hub)?)
}

/// For `peacrab doctor`: each configured service's title, with who the bot is or what is wrong.
pub fn examine(config: &Config) -> Vec<(&'static str, Result<String>)> {
    let examine = |service: &Service, channel: Result<Arc<dyn Channel>>| {
        let (bot, name) = (channel?.examine()?, service.kind.name);
        match config.channels[name].allow_from.len() {
            0 => Err(invalid(format!(
                "{name}.allowFrom is empty, so nobody is served. Write to the bot, and add the id that the log shows."
            ))),
            allowed => Ok(format!("{bot} serves {}", text::count(allowed, "user"))),
        }
    };
    connect(config)
        .map(|(service, channel)| (service.title, examine(service, channel)))
        .collect()
}
