//! Outgoing HTTP: one place for trust roots, proxies, timeouts and buffer sizes.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ureq::config::ConfigBuilder;
use ureq::http::Uri;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::typestate::AgentScope;
use ureq::{Agent, Proxy};

use super::env::variable;
use super::hash::fingerprint;
use super::masks::{self, mask};
use super::threads::lock;
use super::{clock, text};
use crate::limits::{CONNECT_WAIT, WRITE_WAIT};

/// The settings for talking to `url`. Redirects are off, since a key in a header would follow them.
pub fn client(url: &str, ca_file: Option<&Path>) -> Result<ConfigBuilder<AgentScope>, String> {
    let builder = direct().proxy(proxy_for(url)?);
    if is_https(url) {
        Ok(builder.tls_config(trust(ca_file)?))
    } else {
        Ok(builder)
    }
}

pub fn direct() -> ConfigBuilder<AgentScope> {
    Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false)
        .max_redirects(0)
        // A packed stream would arrive in lumps.
        .accept_encoding(ureq::config::AutoHeaderValue::None)
        .user_agent(concat!("peacrab/", env!("CARGO_PKG_VERSION")))
        .input_buffer_size(32 << 10)
        .output_buffer_size(16 << 10)
        .max_response_header_size(32 << 10)
        .timeout_connect(Some(CONNECT_WAIT))
        .timeout_per_write(Some(WRITE_WAIT))
}

/// The roots in `ca_file` or `SSL_CERT_FILE`, else the bundled ones.
pub fn trust(ca_file: Option<&Path>) -> Result<TlsConfig, String> {
    type Roots = Weak<Vec<Certificate<'static>>>;
    /// A system bundle takes 200 KB, so the clients that are alive share one copy of each content.
    static IN_USE: Mutex<Vec<(u64, Roots)>> = Mutex::new(Vec::new());

    let Some(path) = ca_file
        .map(Path::to_owned)
        .or_else(|| variable("SSL_CERT_FILE").map(PathBuf::from))
    else {
        return Ok(TlsConfig::default());
    };
    let problem = |what: &str| format!("{} {what}; check caFile or SSL_CERT_FILE", path.display());
    let pem =
        std::fs::read(&path).map_err(|cause| problem(&format!("cannot be read ({cause})")))?;
    let content = fingerprint(&pem);
    let mut in_use = lock(&IN_USE);
    in_use.retain(|(_, roots)| roots.strong_count() > 0);
    let shared = in_use.iter().find(|(known, _)| *known == content);
    let roots = match shared.and_then(|(_, roots)| roots.upgrade()) {
        Some(roots) => roots,
        None => {
            let roots = Arc::new(certificates(&pem));
            in_use.push((content, Arc::downgrade(&roots)));
            roots
        }
    };
    if roots.is_empty() {
        return Err(problem("holds no PEM certificate"));
    }
    Ok(TlsConfig::builder()
        .root_certs(RootCerts::Specific(roots))
        .build())
}

fn certificates(pem: &[u8]) -> Vec<Certificate<'static>> {
    let pem = text::decode(pem).text;
    let certificates = parse_pem(pem.as_bytes()).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    certificates.collect()
}

/// `text` as one part of a URL's path or query.
pub fn percent_encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn percent_decode(text: &str) -> Option<String> {
    percent_decode_str(text)
        .decode_utf8()
        .ok()
        .map(String::from)
}

/// ureq's own reading of these variables ignores the scheme, proxies loopback and trips over spaces.
pub(crate) fn proxy_for(url: &str) -> Result<Option<Proxy>, String> {
    let either_case = |name: &str| variable(&name.to_lowercase()).or_else(|| variable(name));
    let name = if is_https(url) {
        "HTTPS_PROXY"
    } else {
        "HTTP_PROXY"
    };
    let Some(proxy) = either_case(name).or_else(|| either_case("ALL_PROXY")) else {
        return Ok(None);
    };
    let host = host(url).unwrap_or_default();
    let exempts = |entry: &str| {
        let domain = entry
            .trim()
            .trim_start_matches(['*', '.'])
            .to_ascii_lowercase();
        entry.trim() == "*"
            || host == domain
            || (!domain.is_empty() && host.ends_with(&format!(".{domain}")))
    };
    if is_local(url) || either_case("NO_PROXY").is_some_and(|list| list.split(',').any(exempts)) {
        return Ok(None);
    }
    match Proxy::new(&proxy) {
        Ok(parsed) if !proxy.starts_with("socks") => {
            masks::register_within("proxy", &proxy);
            Ok(Some(parsed))
        }
        _ => Err(format!(
            "{name} or ALL_PROXY is not an http:// or https:// address; correct or unset it"
        )),
    }
}

/// The host of an http or https URL, in lower case and without an IPv6 address's brackets.
pub fn host(url: &str) -> Option<String> {
    let uri: Uri = url.parse().ok()?;
    let host = uri.host()?.trim_matches(['[', ']']).to_ascii_lowercase();
    (matches!(uri.scheme_str()?, "http" | "https") && !host.is_empty()).then_some(host)
}

fn is_https(url: &str) -> bool {
    url.get(..6)
        .is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:"))
}

pub fn port(url: &str) -> u16 {
    let named = url.parse::<Uri>().ok().and_then(|uri| uri.port_u16());
    named.unwrap_or(if is_https(url) { 443 } else { 80 })
}

/// Whether `url` names this machine or its network, judged without a lookup.
pub(crate) fn is_local(url: &str) -> bool {
    const ENDINGS: [&str; 5] = [".local", ".lan", ".localhost", ".internal", ".home.arpa"];
    host(url).is_some_and(|host| match host.parse() {
        Ok(address) => !is_public(address),
        Err(_) => !host.contains('.') || ENDINGS.iter().any(|ending| host.ends_with(ending)),
    })
}

/// False for loopback, private, link-local, shared, multicast and reserved addresses, however they are wrapped.
pub(crate) fn is_public(address: IpAddr) -> bool {
    let embedded = |high: u16, low: u16| {
        is_public(IpAddr::V4((u32::from(high) << 16 | u32::from(low)).into()))
    };
    match address {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
                | [198, 18..=19, ..]
        ),
        IpAddr::V6(address) => match address.segments() {
            [0, 0, 0, 0, 0, 0xffff, high, low] => embedded(high, low),
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] => embedded(high, low), // NAT64
            [0x2002, high, low, ..] => embedded(high, low),               // 6to4
            [0x2001, 0, ..] => false,                                     // Teredo
            [first, ..] => first & 0xe000 == 0x2000,
        },
    }
}

/// A transport error in words, with any secret in its URL masked.
pub fn describe(error: &ureq::Error) -> String {
    let said = mask(error.to_string().trim_start_matches("io: "));
    if !said.contains("certificate") {
        said
    } else if said.contains("not valid yet") || said.contains("expired") {
        format!(
            "{said}; this box's clock says {}, so check that first",
            clock::iso(clock::now())
        )
    } else {
        format!(
            "{said}; if the server has a private certificate authority, set caFile or SSL_CERT_FILE"
        )
    }
}
