//! The channels of an open home, from its start through each reload.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};

use peacrab::agent::{Health, Hub, Report, Restarted, Service, Services};
use peacrab::base::{Result, Target, invalid, lock, text};
use peacrab::config::Config;
use peacrab::extension::{self, State};

use super::channel::{Channel, ChannelService, ChannelSetup, Channels, Purpose};
use super::manager::ChannelManager;
use super::sender;
use crate::ext::delivery::{owners_target, post_to_owner};
use crate::ext::people::{HasDirectory, pairing};

/// Fetches a file from a chat service, by the id that its channel gave it.
pub type Download = Arc<dyn Fn(&str) -> Result<Box<dyn Read>, String> + Send + Sync>;

#[derive(Default)]
pub struct Connections {
    /// By channel.
    pub downloads: Mutex<BTreeMap<String, Download>>,
    /// By channel, whether it is receiving, or why not. One that has not heard from its service yet is absent.
    pub states: Mutex<BTreeMap<String, Result<(), String>>>,
    /// Connected, and waiting for the server to start.
    attached: Mutex<Channels>,
    manager: Mutex<ChannelManager>,
}

impl State for Connections {
    fn new(_: &Path) -> Connections {
        Connections::default()
    }
}

pub struct Lifecycle;

impl Service for Lifecycle {
    /// A command needs them too, since a chat's backlog may need its files.
    fn open(&self, hub: &Arc<Hub>, is_server: bool) {
        let purpose = if is_server {
            Purpose::Serving
        } else {
            Purpose::Command
        };
        *lock(&hub.state::<Connections>().attached) = attach(hub, purpose, |_| true);
    }

    fn start(&self, hub: &Arc<Hub>) -> Result<()> {
        let connections = hub.state::<Connections>();
        let attached = std::mem::take(&mut *lock(&connections.attached));
        lock(&connections.manager).start(hub, attached)
    }

    fn reload(&self, hub: &Arc<Hub>) -> Result<Option<Restarted>> {
        let names = lock(&hub.state::<Connections>().manager).follow_config(hub)?;
        Ok(Some(Restarted {
            key: "channels",
            title: "Channels",
            names,
        }))
    }

    fn examine(&self, config: &Config, _: &Services, report: Report) {
        for name in config.directory().channels.keys() {
            let (title, outcome) = match connect(config, name, Purpose::Command) {
                Ok(channel) => (channel.title().to_owned(), examine(config, name, &*channel)),
                Err(error) => (name.clone(), Err(error)),
            };
            match outcome {
                Ok(found) => report(&title, (Health::Ok, found)),
                Err(error) => report(&title, (Health::Failed, error.message)),
            }
        }
    }
}

/// A channel has stopped for good. Sent through that channel, the notice would arrive only once it worked again.
pub fn report_channel(hub: &Arc<Hub>, channel: &str, message: &str) {
    log::error!("{message}");
    lock(&hub.state::<Connections>().states).insert(channel.to_owned(), Err(message.to_owned()));
    if !matches!(owners_target(hub), Some(Target::Chat(chat)) if chat.channel == channel) {
        post_to_owner(hub, message);
    }
}

fn connect(config: &Config, name: &str, purpose: Purpose) -> Result<Arc<dyn Channel>> {
    let own = &config.directory().channels[name];
    let service = extension::rows::<ChannelService>().find(|service| service.kind.name == own.kind);
    let service = service.ok_or_else(|| invalid("This build has no such channel."))?;
    (service.connect)(&ChannelSetup {
        name,
        config: own,
        home: &config.home,
        purpose,
    })
}

/// Connects each configured channel that is wanted, and lets runs fetch their files from it.
/// One that cannot be used is reported, and the others go on.
pub fn attach(hub: &Arc<Hub>, purpose: Purpose, is_wanted: impl Fn(&String) -> bool) -> Channels {
    let (config, mut channels) = (hub.config(), Channels::new());
    for name in config
        .directory()
        .channels
        .keys()
        .filter(|name| is_wanted(name))
    {
        match connect(&config, name, purpose) {
            Ok(channel) => {
                channels.insert(name.clone(), Arc::clone(&channel));
                let download = Arc::new(move |id: &str| channel.download(id));
                lock(&hub.state::<Connections>().downloads).insert(name.clone(), download);
            }
            Err(error) if purpose == Purpose::Serving => {
                report_channel(hub, name, &format!("{name} is not served: {error}"));
            }
            Err(error) => log::warn!("{name}: {error}"),
        }
    }
    channels
}

/// One pass over the outbox, for a command that has no server behind it.
pub fn send_waiting(hub: &Arc<Hub>) -> Result<()> {
    sender::pass(hub, &attach(hub, Purpose::Command, |_| true))
}

/// The bot's name, as its service gives it.
pub fn bot_name(config: &Config, channel: &str) -> Result<String> {
    connect(config, channel, Purpose::Command)?.examine()
}

/// For `peacrab doctor`: who the bot is, or what is wrong.
fn examine(config: &Config, name: &str, channel: &dyn Channel) -> Result<String> {
    let directory = config.directory();
    let (bot, served) = (channel.examine()?, directory.served_on(name).len());
    if served == 0 && !pairing::is_open(&directory.pairings) {
        return Err(invalid(format!(
            "{bot} serves nobody, as {}.allowFrom is empty and nobody is paired. Run `peacrab pair NAME --role owner`, and send it the code.",
            directory.channels[name].key
        )));
    }
    Ok(format!("{bot} serves {}", text::count(served, "user")))
}
