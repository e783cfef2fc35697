//! MCP over Streamable HTTP: each message is a POST, answered with JSON or with events.

use std::io::{BufRead, BufReader};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use peacrab::base::{Cancel, Halt, Stop, lock, net, text};
use peacrab::config::Strings;
use peacrab::limits::REDIRECTS;
use serde_json::Value;
use ureq::http::Response;
use ureq::{Agent, Body};

use super::buffer::{MessageBuffer, RpcMessage, Spool};
use super::events::{self, interrupted};
use super::protocol::{ConnectionStatus, McpError, STATELESS};
use super::redirect;

pub struct Http(Arc<Endpoint>);

struct Endpoint {
    /// Where the last redirect led, so that only the first message makes the detour.
    url: Mutex<String>,
    headers: Strings,
    session: Mutex<Option<String>>,
    status: Arc<ConnectionStatus>,
    spool: Spool,
}

/// One request, with all that it needs to run on another thread.
struct Post {
    client: Agent,
    endpoint: Arc<Endpoint>,
    headers: Vec<(String, String)>,
    /// Cancelled when nobody waits for the reply any more.
    wanted: Arc<Cancel>,
}

impl Http {
    pub fn new(url: &str, headers: &Strings, status: Arc<ConnectionStatus>, spool: Spool) -> Http {
        Http(Arc::new(Endpoint {
            url: url.trim().to_owned().into(),
            headers: headers.clone(),
            session: Mutex::default(),
            status,
            spool,
        }))
    }

    /// `mirrored` pairs the pointer to an argument with the name of the header which repeats it.
    pub fn send(
        &self,
        message: &Value,
        version: &str,
        mirrored: &[(String, String)],
        wait: Duration,
        cancel: &Cancel,
    ) -> Result<Option<RpcMessage>, McpError> {
        let mut headers: Vec<_> = self.0.headers.clone().into_iter().collect();
        if !version.is_empty() {
            headers.push(("mcp-protocol-version".into(), version.into()));
        }
        if version == STATELESS {
            headers.extend(routing_headers(message, mirrored));
        }
        let url = lock(&self.0.url).clone();
        let config = net::client(&url, None).map_err(McpError::Broken)?;
        let client = config.timeout_global(Some(wait)).build().new_agent();
        let wanted = Arc::<Cancel>::default();
        wanted.stop_after(wait);
        let post = Post {
            client: client.clone(),
            endpoint: Arc::clone(&self.0),
            headers,
            wanted: Arc::clone(&wanted),
        };
        let message = message.clone();
        let outcome = cancel.detach(move || post.exchange(&message));
        let late = wanted.check().is_err();
        wanted.stop(Stop::Aborted);
        client.shutdown();
        match outcome {
            Ok(Err(McpError::Broken(_))) if late => Err(McpError::Unanswered),
            Ok(reply) => reply,
            Err(Halt::Stopped(_)) => Err(McpError::Unanswered),
            Err(Halt::Failed(error)) => Err(McpError::Broken(error.message)),
        }
    }
}

/// The stateless version repeats parts of the message in headers, for proxies to route by.
fn routing_headers(message: &Value, mirrored: &[(String, String)]) -> Vec<(String, String)> {
    let mut headers = vec![
        ("mcp-method".to_owned(), &message["method"]),
        ("mcp-name".to_owned(), &message["params"]["name"]),
    ];
    for (argument, header) in mirrored {
        let value = message["params"]["arguments"].pointer(argument);
        headers.extend(value.map(|value| (format!("mcp-param-{header}"), value)));
    }
    let written = |value: &Value| {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        let plain = text.trim() == text
            && !text.starts_with("=?")
            && text.bytes().all(|b| (b' '..=b'~').contains(&b));
        if plain {
            text
        } else {
            format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
        }
    };
    headers
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| (name, written(value)))
        .collect()
}

impl Post {
    fn post(&self, message: &str) -> Result<Response<Body>, McpError> {
        let mut url = lock(&self.endpoint.url).clone();
        for _ in 0..=REDIRECTS {
            let response = self.post_to(&url, message)?;
            // Not 303, which says that the request has been carried out.
            let moved = matches!(response.status().as_u16(), 301 | 302 | 307 | 308);
            let Some(location) = header(&response, "location").filter(|_| moved) else {
                *lock(&self.endpoint.url) = url;
                return Ok(response);
            };
            url = redirect::follow(&url, location).map_err(McpError::Broken)?;
        }
        Err(McpError::Broken(format!("more than {REDIRECTS} redirects")))
    }

    fn post_to(&self, url: &str, message: &str) -> Result<Response<Body>, McpError> {
        self.wanted.check().map_err(|_| McpError::Unanswered)?;
        let mut request = self
            .client
            .post(url)
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream");
        let session = lock(&self.endpoint.session).clone();
        let session = session.map(|id| ("mcp-session-id".to_owned(), id));
        for (name, value) in self.headers.iter().chain(&session) {
            request = request.header(name, value);
        }
        let error = match request.send(message) {
            Ok(response) if response.status() == 404 && session.is_some() => McpError::Expired,
            Ok(response) => return Ok(response),
            Err(ureq::Error::Timeout(_)) => return Err(McpError::Unanswered),
            // We closed the connection ourselves, which says nothing about the session.
            Err(_) if self.wanted.check().is_err() => return Err(McpError::Unanswered),
            Err(error) => McpError::Broken(net::describe(&error)),
        };
        self.endpoint.status.dead.store(true, SeqCst);
        Err(error)
    }

    fn exchange(&self, message: &Value) -> Result<Option<RpcMessage>, McpError> {
        let response = self.post(&message.to_string())?;
        let status = response.status();
        if message["method"] == "initialize" {
            *lock(&self.endpoint.session) = header(&response, "mcp-session-id").map(str::to_owned);
        }
        let Some(id) = message["id"].as_u64() else {
            return Ok(None);
        };
        let streams = response.body().mime_type() == Some("text/event-stream");
        let body = BufReader::new(response.into_body().into_reader());
        if streams {
            return self.reply_in(body, id).map(Some);
        }
        // Some servers answer a forgotten session with 400, so start over after any such refusal.
        if status == 400 && lock(&self.endpoint.session).is_some() {
            self.endpoint.status.dead.store(true, SeqCst);
        }
        let reply = self.whole(body)?;
        if !reply.envelope().is_some_and(|reply| reply.is_reply()) {
            let said = text::preview(&reply.text, 200);
            return Err(McpError::Broken(format!("HTTP {status}: {said}")));
        }
        Ok(Some(reply))
    }

    fn whole(&self, mut body: impl BufRead) -> Result<RpcMessage, McpError> {
        let mut buffer = MessageBuffer::new(&self.endpoint.spool);
        loop {
            let bytes = body.fill_buf().map_err(interrupted)?;
            if bytes.is_empty() {
                return buffer.finish(&self.wanted);
            }
            buffer.push(bytes)?;
            let length = bytes.len();
            body.consume(length);
        }
    }

    fn reply_in(&self, mut stream: impl BufRead, id: u64) -> Result<RpcMessage, McpError> {
        while let Some(event) = events::next(&mut stream, &self.endpoint.spool)? {
            let message = event.finish(&self.wanted)?;
            let Some(envelope) = message.envelope() else {
                continue;
            };
            if envelope.answers() == Some(id) {
                return Ok(message);
            }
            if let Some(answer) = self.endpoint.status.answer(&envelope) {
                // The message's share of the memory budget is released before waiting for the server.
                drop(message);
                let _ = self.post(&answer);
            }
        }
        Err(McpError::Broken(
            "the server closed the stream without a reply".into(),
        ))
    }
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}
