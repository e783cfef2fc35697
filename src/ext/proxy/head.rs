//! The head of a request to the proxy.

use std::io::{BufRead, Read};

use ureq::http::Uri;

use super::limits::{HEAD_BYTES, HEADERS};

/// They are meant for us, or for this one connection.
const NOT_FORWARDED: [&str; 5] = [
    "host",
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authorization",
];

const NOT_FOR_A_PROXY: &str =
    "this is peacrab's proxy, and the sandbox has no other way to the network. Use $https_proxy";

#[derive(Debug)]
pub struct Head {
    pub method: String,
    /// Absolute, and without a login. A tunnel's is `https://host:port/`.
    pub url: String,
    /// The host and any port, as `url` has them.
    pub authority: String,
    path: String,
    minor_version: u8,
    pub headers: Vec<(String, Vec<u8>)>,
}

/// The bytes up to the first empty line, and none after it.
pub fn read_lines(source: &mut impl BufRead) -> Result<Vec<u8>, String> {
    let (mut source, mut bytes) = (source.take(HEAD_BYTES as u64), Vec::new());
    // What starts otherwise, such as TLS, would never bring a line's end.
    if !source
        .fill_buf()
        .is_ok_and(|start| start.first().is_some_and(u8::is_ascii_uppercase))
    {
        return Err(NOT_FOR_A_PROXY.into());
    }
    while !(bytes.ends_with(b"\n\r\n") || bytes.ends_with(b"\n\n")) {
        if !source
            .read_until(b'\n', &mut bytes)
            .is_ok_and(|read| read > 0)
        {
            return Err(format!(
                "the request's head is unfinished, or over {HEAD_BYTES} bytes"
            ));
        }
    }
    Ok(bytes)
}

impl Head {
    pub fn parse(bytes: &[u8]) -> Result<Head, String> {
        let mut headers = [httparse::EMPTY_HEADER; HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let is_whole = request
            .parse(bytes)
            .is_ok_and(|status| status.is_complete());
        let (true, Some(method), Some(target), Some(minor_version)) =
            (is_whole, request.method, request.path, request.version)
        else {
            return Err(NOT_FOR_A_PROXY.into());
        };
        let is_tunnel = method == "CONNECT";
        let written = if is_tunnel {
            format!("https://{target}")
        } else {
            target.to_owned()
        };
        let uri: Uri = written.parse().map_err(|_| "that is no address")?;
        let (Some(scheme @ ("http" | "https")), Some(host), Some(whole)) =
            (uri.scheme_str(), uri.host(), uri.authority())
        else {
            return Err(NOT_FOR_A_PROXY.into());
        };
        let authority = uri
            .port_u16()
            .map_or(host.to_owned(), |port| format!("{host}:{port}"));
        // A login, or a port that is no number, could be read in two ways.
        if host.is_empty()
            || whole.as_str() != authority
            || (is_tunnel && (target != authority || uri.port_u16().is_none()))
        {
            return Err("give a plain host and port".into());
        }
        let path = format!(
            "{}{}",
            uri.path(),
            uri.query()
                .map_or(String::new(), |query| format!("?{query}"))
        );
        Ok(Head {
            method: method.to_owned(),
            url: format!("{scheme}://{authority}{path}"),
            authority,
            path,
            minor_version,
            headers: request
                .headers
                .iter()
                .map(|header| (header.name.to_owned(), header.value.to_owned()))
                .collect(),
        })
    }

    pub fn is_tunnel(&self) -> bool {
        self.method == "CONNECT"
    }

    pub fn header(&self, name: &str) -> Option<String> {
        let found = self
            .headers
            .iter()
            .find(|(own, _)| own.eq_ignore_ascii_case(name));
        found.map(|(_, value)| String::from_utf8_lossy(value).trim().to_ascii_lowercase())
    }

    pub fn forwarded_headers(&self) -> impl Iterator<Item = &(String, Vec<u8>)> {
        self.headers.iter().filter(|(name, _)| {
            !NOT_FORWARDED
                .iter()
                .any(|own| name.eq_ignore_ascii_case(own))
        })
    }

    /// For the host. `Host` is the one that was judged, and the connection ends with this request, since
    /// the next may be for another.
    pub fn forwarded(&self) -> Vec<u8> {
        let Head {
            method,
            path,
            authority,
            minor_version,
            ..
        } = self;
        let mut head =
            format!("{method} {path} HTTP/1.{minor_version}\r\nHost: {authority}\r\n").into_bytes();
        for (name, value) in self.forwarded_headers() {
            head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
        let connection = if self.header("upgrade").is_some() {
            "upgrade"
        } else {
            "close"
        };
        head.extend(format!("Connection: {connection}\r\n\r\n").as_bytes());
        head
    }
}
