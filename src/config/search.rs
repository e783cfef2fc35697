//! Completing and checking the `search` key.

use super::engine::Engine;
use super::explain::{Checked, lacks_feature, require};
use super::schema::Config;
use crate::base::env::variable;
use crate::base::{masks, net};

impl Config {
    /// Finds each key, and gives each agent the engines that it may reach: a query can carry anything out.
    pub(super) fn check_search(&mut self) -> Checked {
        for engine in &mut self.search {
            let (name, _, usual) = engine.provider.facts();
            require(cfg!(feature = "search"), "search", &lacks_feature("search"))?;
            require(
                net::host(engine.url()).is_some(),
                "search",
                &format!("{name} needs a `baseUrl` that starts with http:// or https://"),
            )?;
            let key = engine.api_key.take().or_else(|| variable(usual));
            engine.api_key = key
                .map(|key| key.trim().to_owned())
                .filter(|key| !key.is_empty());
            masks::register("search.apiKey", engine.api_key.as_deref().unwrap_or(""));
            masks::register_within("search", engine.url());
        }
        for agent in self.agents.values_mut() {
            let is_open = |engine: &&Engine| {
                agent.network.allows(
                    &net::host(engine.url()).unwrap_or_default(),
                    net::port(engine.url()),
                )
            };
            agent.search = self.search.iter().filter(is_open).cloned().collect();
        }
        Ok(())
    }
}
