//! A small HTTP server on loopback, under the mock model and the other fakes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::Value;

pub trait Socket: Read + Write {}
impl<T: Read + Write> Socket for T {}

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub raw: String,
    pub json: Value,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }
}

pub fn read_request(socket: &mut dyn Socket) -> Option<Seen> {
    let mut reader = BufReader::new(socket);
    let lines: Vec<String> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let mut first = lines.first()?.split(' ').map(str::to_owned);
    let headers = lines.iter().filter_map(|line| line.split_once(": "));
    let headers = headers
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    let mut seen = Seen {
        method: first.next()?,
        path: first.next()?,
        headers,
        raw: String::new(),
        json: Value::Null,
    };
    let mut body = vec![
        0;
        seen.header("content-length")
            .map_or(0, |length| length.parse().unwrap())
    ];
    reader.read_exact(&mut body).ok()?;
    seen.raw = String::from_utf8_lossy(&body).into_owned();
    seen.json = serde_json::from_str(&seen.raw).unwrap_or_default();
    Some(seen)
}

pub fn respond(socket: &mut dyn Socket, status: u16, headers: &str, body: impl AsRef<[u8]>) {
    let body = body.as_ref();
    let head = format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n",
        body.len()
    );
    let _ = socket
        .write_all(&[head.as_bytes(), body].concat())
        .and_then(|()| socket.flush());
}

/// Serves one request for each connection, and returns the port.
pub fn serve(tls: bool, handle: impl Fn(Seen, &mut dyn Socket) + Send + Sync + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let handle = Arc::new(handle);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handle = Arc::clone(&handle);
            std::thread::spawn(move || {
                stream.set_nodelay(true).unwrap();
                let mut socket: Box<dyn Socket> = if tls {
                    Box::new(rustls::StreamOwned::new(tls_server(), stream))
                } else {
                    Box::new(stream)
                };
                if let Some(seen) = read_request(&mut socket) {
                    handle(seen, &mut socket);
                }
            });
        }
    });
    port
}

fn tls_server() -> rustls::ServerConnection {
    let certificate = CertificateDer::from_pem_file(super::fixture("tls/server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(super::fixture("tls/server.key")).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    )
    .with_safe_default_protocol_versions()
    .unwrap()
    .with_no_client_auth()
    .with_single_cert(vec![certificate], key)
    .unwrap();
    rustls::ServerConnection::new(Arc::new(config)).unwrap()
}
