//! An agent's `network`: what its tools may reach.

use serde::Deserialize;
use serde_json::Value;

use crate::base::net;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub enum Network {
    /// What no person has chosen is asked about.
    #[default]
    Ask,
    Open,
    Off,
    Hosts(Hosts),
}

/// Each is `host`, `host:port` or `*.domain`, in lower case.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Hosts(pub Vec<String>);

const EXAMPLE: &str = "a list of hosts such as [\"example.org\", \"*.example.org\", \"nas.lan:8080\"], with no scheme or path";

impl TryFrom<Vec<String>> for Hosts {
    type Error = String;

    fn try_from(written: Vec<String>) -> Result<Hosts, String> {
        let entries: Vec<_> = written
            .iter()
            .map(|entry| entry.trim().to_ascii_lowercase())
            .collect();
        let is_host = |entry: &String| {
            let host = entry.strip_prefix("*.").unwrap_or(entry);
            let has_url = !host.contains(['/', '*', '@', '?', '#', ','])
                && net::host(&format!("http://{host}")).is_some();
            has_url || host.parse::<std::net::Ipv6Addr>().is_ok()
        };
        if entries.iter().all(is_host) {
            Ok(Hosts(entries))
        } else {
            Err(format!("expected {EXAMPLE}"))
        }
    }
}

impl TryFrom<Value> for Network {
    type Error = String;

    fn try_from(written: Value) -> Result<Network, String> {
        let list = match written
            .as_str()
            .map(|word| word.trim().to_ascii_lowercase())
            .as_deref()
        {
            Some("ask") => return Ok(Network::Ask),
            Some("open") => return Ok(Network::Open),
            Some("off") => return Ok(Network::Off),
            // Without a dot it is more likely a mistaken word than a host.
            Some(one) if one.contains('.') => Value::from([one]),
            _ => written,
        };
        let hosts = Hosts::deserialize(list)
            .map_err(|_| format!("expected \"ask\", \"open\", \"off\" or {EXAMPLE}"));
        hosts.map(Network::Hosts)
    }
}

impl Network {
    /// Whether a tool may use an address that the config itself gives it, such as a provider's.
    pub fn allows_configured(&self, url: &str) -> bool {
        match self {
            Network::Ask | Network::Open => true,
            Network::Off => false,
            Network::Hosts(hosts) => {
                hosts.matches(&net::host(url).unwrap_or_default(), net::port(url))
            }
        }
    }
}

impl Hosts {
    /// Whether the list has this very host, and not only its domain.
    pub fn names(&self, host: &str, port: u16) -> bool {
        let spellings = [
            host.to_owned(),
            format!("{host}:{port}"),
            format!("[{host}]"),
            format!("[{host}]:{port}"),
        ];
        self.0.iter().any(|entry| spellings.contains(entry))
    }

    pub fn matches(&self, host: &str, port: u16) -> bool {
        let is_under =
            |domain: &str| host.ends_with(domain) || format!("{host}:{port}").ends_with(domain);
        self.names(host, port)
            || self
                .0
                .iter()
                .filter_map(|entry| entry.strip_prefix('*'))
                .any(is_under)
    }
}
