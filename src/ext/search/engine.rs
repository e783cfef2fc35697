//! One entry of `search`: who answers `web_search`.

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct Engine {
    pub provider: EngineKind,
    pub base_url: Option<String>,
    pub api_key: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EngineKind {
    Searxng,
    Brave,
    Tavily,
    Bocha,
}

impl EngineKind {
    /// Its name, its usual address, and the usual variable for its key.
    pub fn defaults(self) -> (&'static str, &'static str, &'static str) {
        match self {
            EngineKind::Searxng => ("SearXNG", "", "SEARXNG_API_KEY"),
            EngineKind::Brave => ("Brave", "https://api.search.brave.com", "BRAVE_API_KEY"),
            EngineKind::Tavily => ("Tavily", "https://api.tavily.com", "TAVILY_API_KEY"),
            EngineKind::Bocha => ("Bocha", "https://api.bochaai.com", "BOCHA_API_KEY"),
        }
    }
}

impl Engine {
    pub fn url(&self) -> &str {
        self.base_url
            .as_deref()
            .unwrap_or(self.provider.defaults().1)
            .trim()
            .trim_end_matches('/')
    }
}

pub fn one_or_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Engine>, D::Error> {
    struct Engines;
    impl<'de> Visitor<'de> for Engines {
        type Value = Vec<Engine>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("an object with `provider`, or a list of them")
        }

        fn visit_map<A: MapAccess<'de>>(self, one: A) -> Result<Vec<Engine>, A::Error> {
            Engine::deserialize(MapAccessDeserializer::new(one)).map(|engine| vec![engine])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<Engine>, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(list))
        }
    }
    deserializer.deserialize_any(Engines)
}
