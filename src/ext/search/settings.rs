//! The config's `search`.

use peacrab::base::{masks, net, variable};
use peacrab::config::{Checked, Config, Document, Section, require};
use peacrab::sandbox::Network;
use serde::Deserialize;

use super::engine::Engine;

pub const SECTION: Section = Section {
    keys: &["search"],
    read,
    check: |_| Ok(()),
};

#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Engines(#[serde(deserialize_with = "super::engine::one_or_list")] pub Vec<Engine>);

fn read(document: &Document, config: &mut Config) -> Checked {
    let mut engines: Engines = document.get("search")?;
    for engine in &mut engines.0 {
        let (name, _, usual) = engine.provider.defaults();
        let problem = format!("{name} needs a `baseUrl` that starts with http:// or https://");
        require(net::host(engine.url()).is_some(), "search", &problem)?;
        let key = engine.api_key.take().or_else(|| config.variable(usual));
        engine.api_key = key
            .map(|key| key.trim().to_owned())
            .filter(|key| !key.is_empty());
        masks::register("search.apiKey", engine.api_key.as_deref().unwrap_or(""));
        masks::register_within("search", engine.url());
    }
    config.set_section(engines);
    Ok(())
}

/// Those that the agent's `network` lets it reach: a query can carry anything out.
pub fn engines_of<'a>(config: &'a Config, network: &Network) -> Vec<&'a Engine> {
    let all = config.section::<Engines>().0.iter();
    all.filter(|engine| network.allows_configured(engine.url()))
        .collect()
}
