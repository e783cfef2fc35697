//! A server's channels: one thread that receives for each, and one sender for all.

use super::channel::Purpose;
use super::connections::attach;
use super::section::COMMON_KEYS;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use peacrab::agent::Hub;
use peacrab::base::{Cancel, Result, Stop, exhausted, keep_running, lock};
use serde_json::Value;

use super::channel::{Channel, Channels};
use super::connections::Connections;
use super::inbox::Inbox;
use super::limits::CHANNEL_HANDOVER;
use super::{listener, sender};
use crate::ext::delivery::Outbox;
use crate::ext::people::{ChannelConfig, HasDirectory};

#[derive(Default)]
pub struct ChannelManager {
    listening: BTreeMap<String, Listener>,
    /// What the sender sends through.
    channels: Arc<Mutex<Channels>>,
    has_sender: bool,
}

struct Listener {
    connection_settings: Value,
    retired: Arc<Cancel>,
    thread: JoinHandle<()>,
}

/// What a connection is made from. The other keys are read anew for each message.
fn connection_settings(config: &ChannelConfig) -> Value {
    let mut section: serde_json::Map<String, Value> =
        serde_json::from_str(&config.section).unwrap_or_default();
    section.retain(|key, _| !COMMON_KEYS.contains(&key.as_str()));
    serde_json::json!([config.kind, section])
}

impl ChannelManager {
    /// Starts receiving and sending through channels that `attach` has made.
    pub fn start(&mut self, hub: &Arc<Hub>, channels: Channels) -> Result<()> {
        for (name, channel) in channels {
            self.listen(hub, name, channel)?;
        }
        if !self.has_sender && !self.listening.is_empty() {
            let (hub, channels) = (Arc::clone(hub), Arc::clone(&self.channels));
            keep_running("sender", move || sender::serve(&hub, &channels)).map_err(exhausted)?;
            self.has_sender = true;
        }
        hub.state::<Outbox>().wake();
        Ok(())
    }

    fn listen(&mut self, hub: &Arc<Hub>, name: String, channel: Arc<dyn Channel>) -> Result<()> {
        let retired = Arc::<Cancel>::default();
        let (inbox, own) = (
            Inbox::new(hub, &name, channel.clone(), &retired),
            Arc::clone(&channel),
        );
        let thread =
            keep_running(&name, move || listener::serve(&inbox, &*own)).map_err(exhausted)?;
        let connection_settings = hub
            .config()
            .directory()
            .channels
            .get(&name)
            .map(connection_settings)
            .unwrap_or_default();
        lock(&self.channels).insert(name.clone(), channel);
        self.listening.insert(
            name,
            Listener {
                connection_settings,
                retired,
                thread,
            },
        );
        Ok(())
    }

    /// After a reload: ends the channels that are gone, and starts those that are new, changed or
    /// had given up. Returns the names of both.
    pub fn follow_config(&mut self, hub: &Arc<Hub>) -> Result<Vec<String>> {
        let config = hub.config();
        let configured = &config.directory().channels;
        let goes_on = |(name, own): &(String, Listener)| {
            !own.thread.is_finished()
                && configured
                    .get(name)
                    .is_some_and(|wanted| connection_settings(wanted) == own.connection_settings)
        };
        let (kept, ending): (BTreeMap<_, _>, _) = std::mem::take(&mut self.listening)
            .into_iter()
            .partition(goes_on);
        let mut names: Vec<String> = configured
            .keys()
            .filter(|name| !kept.contains_key(*name))
            .cloned()
            .collect();
        self.listening = kept;
        for (name, own) in &ending {
            own.retired.stop(Stop::Shutdown);
            lock(&self.channels).remove(name);
        }
        let services = hub.state::<Connections>();
        lock(&services.states).retain(|name, _| self.listening.contains_key(name));
        lock(&services.downloads).retain(|name, _| configured.contains_key(name));
        let fresh = attach(hub, Purpose::Serving, |name| names.contains(name));

        // A listener that is in a long poll ends later, and takes nothing more.
        let deadline = Instant::now() + CHANNEL_HANDOVER;
        while ending.values().any(|own| !own.thread.is_finished()) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.start(hub, fresh)?;
        names.extend(
            ending
                .into_keys()
                .filter(|name| !configured.contains_key(name)),
        );
        Ok(names)
    }
}
