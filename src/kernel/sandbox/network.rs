//! An agent's `network`: what its tools may reach.

use serde::Deserialize;
use serde_json::Value;

use crate::base::net;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub enum Network {
    #[default]
    Open,
    Off,
    /// Each is `host`, `host:port` or `*.domain`, in lower case.
    Hosts(Vec<String>),
}

const EXPECTED: &str = "expected \"open\", \"off\" or a list of hosts such as [\"example.org\", \
    \"*.example.org\", \"nas.lan:8080\"], with no scheme or path";

impl TryFrom<Value> for Network {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Network, Self::Error> {
        let word = |value: &Value| Some(value.as_str()?.trim().to_ascii_lowercase());
        let is_host = |entry: &String| {
            let host = entry.strip_prefix("*.").unwrap_or(entry);
            !host.contains(['/', '*', '@', '?', '#', ','])
                && net::host(&format!("http://{host}")).is_some()
        };
        let entries = match (word(&written).as_deref(), &written) {
            (Some("open"), _) => return Ok(Network::Open),
            (Some("off"), _) => return Ok(Network::Off),
            // Without a dot it is more likely a mistaken word than a host.
            (Some(one), _) if one.contains('.') => std::slice::from_ref(&written),
            (_, Value::Array(entries)) => entries,
            _ => return Err(EXPECTED),
        };
        let hosts = entries.iter().map(|entry| word(entry).filter(is_host));
        hosts
            .collect::<Option<_>>()
            .map(Network::Hosts)
            .ok_or(EXPECTED)
    }
}

impl Network {
    /// Whether the list has this very host, and not only its domain.
    pub fn names(&self, host: &str, port: u16) -> bool {
        matches!(self, Network::Hosts(entries) if is_among(entries, host, port))
    }

    pub fn allows_url(&self, url: &str) -> bool {
        self.allows(&net::host(url).unwrap_or_default(), net::port(url))
    }

    pub fn allows(&self, host: &str, port: u16) -> bool {
        let is_under = |entry: &String| {
            entry.strip_prefix('*').is_some_and(|domain| {
                host.ends_with(domain) || format!("{host}:{port}").ends_with(domain)
            })
        };
        match self {
            Network::Open => true,
            Network::Off => false,
            Network::Hosts(entries) => self.names(host, port) || entries.iter().any(is_under),
        }
    }
}

pub(super) fn is_among(entries: &[String], host: &str, port: u16) -> bool {
    let spellings = [
        host.to_owned(),
        format!("{host}:{port}"),
        format!("[{host}]"),
        format!("[{host}]:{port}"),
    ];
    entries
        .iter()
        .any(|entry| spellings.contains(&entry.trim().to_ascii_lowercase()))
}
