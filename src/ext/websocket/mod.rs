//! A WebSocket over the same proxy, trust roots and timeouts as every other connection.
//!
//! It stores nothing, and connects only to the address that a channel gives it.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use peacrab::base::{lock, mask, net};
use peacrab::extension::Rows;
use peacrab::limits::CONNECT_WAIT;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Message, WebSocket};
use ureq::http::Uri;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport, TransportAdapter,
};

use crate::ext::channels::ChannelError;
use crate::ext::channels::limits::{CHANNEL_CALL_WAIT, CHANNEL_REPLY_BYTES};

pub struct Socket(WebSocket<TransportAdapter>);

pub enum SocketEvent {
    /// A message, whether text or binary.
    Data(Vec<u8>),
    Nothing,
    /// With its code, or 0.
    Closed(u16),
}

impl Socket {
    pub fn open(url: &str) -> Result<Socket, ChannelError> {
        let failed = |problem: String| {
            ChannelError::transient(format!("the socket did not open: {}", mask(&problem)))
        };
        let mut stream = stream_to(&url.replacen("ws", "http", 1)).map_err(failed)?;
        allow(&mut stream, CHANNEL_CALL_WAIT);
        let sizes = WebSocketConfig::default()
            .read_buffer_size(8 << 10)
            .write_buffer_size(0)
            .max_frame_size(Some(CHANNEL_REPLY_BYTES))
            .max_message_size(Some(CHANNEL_REPLY_BYTES));
        let opened = tungstenite::client::client_with_config(url, stream, Some(sizes));
        Ok(Socket(opened.map_err(|error| failed(error.to_string()))?.0))
    }

    pub fn read(&mut self, wait: Duration) -> Result<SocketEvent, ChannelError> {
        allow(self.0.get_mut(), wait.max(Duration::from_millis(10)));
        match self.0.read() {
            Ok(message @ (Message::Text(_) | Message::Binary(_))) => {
                Ok(SocketEvent::Data(message.into_data().into()))
            }
            Ok(Message::Close(frame)) => Ok(SocketEvent::Closed(
                frame.map_or(0, |frame| frame.code.into()),
            )),
            Ok(_) => Ok(SocketEvent::Nothing),
            Err(tungstenite::Error::Io(cause)) if is_timeout(&cause) => Ok(SocketEvent::Nothing),
            Err(error) => Err(broken(error)),
        }
    }

    pub fn send(&mut self, message: impl Into<Message>) -> Result<(), ChannelError> {
        allow(self.0.get_mut(), CHANNEL_CALL_WAIT);
        self.0.send(message.into()).map_err(broken)
    }
}

fn broken(error: tungstenite::Error) -> ChannelError {
    ChannelError::transient(format!("the socket broke: {error}"))
}

fn is_timeout(cause: &io::Error) -> bool {
    let inner = cause.get_ref().and_then(|inner| inner.downcast_ref());
    matches!(inner, Some(ureq::Error::Timeout(_)))
}

fn allow(stream: &mut TransportAdapter, wait: Duration) {
    stream.set_timeout(NextTimeout {
        after: wait.into(),
        ..NextTimeout::default()
    });
}

/// ureq has no `Upgrade`. So it connects as for a request, and the connection is then taken from it.
fn stream_to(url: &str) -> Result<TransportAdapter, String> {
    let target: Uri = url.parse().map_err(|_| "its address is not valid")?;
    let taken = Arc::new(Mutex::new(None));
    let connector = DefaultConnector::new().chain(Handover {
        target,
        taken: Arc::clone(&taken),
    });
    let settings = net::client(url, None)?
        .timeout_resolve(Some(CONNECT_WAIT))
        .build();
    let outcome = ureq::Agent::with_parts(settings, connector, DefaultResolver::default())
        .get(url)
        .call();
    let stream = lock(&taken).take();
    stream.ok_or_else(|| {
        outcome
            .err()
            .map_or("no connection".into(), |error| net::describe(&error))
    })
}

struct Handover {
    target: Uri,
    taken: Arc<Mutex<Option<TransportAdapter>>>,
}

impl std::fmt::Debug for Handover {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Handover")
    }
}

impl Connector<Box<dyn Transport>> for Handover {
    type Out = Box<dyn Transport>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        chained: Option<Self::Out>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        // The connection to a proxy passes through here first.
        if details.uri.authority() != self.target.authority() {
            return Ok(chained);
        }
        let adapt = |transport| TransportAdapter::new(transport, details.current_time.clone());
        *lock(&self.taken) = chained.map(adapt);
        Err(ureq::Error::ConnectionFailed)
    }
}

/// It is only a library for the channels that need one.
pub const ROWS: Rows = &[];
