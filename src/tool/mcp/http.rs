//! MCP over Streamable HTTP: each message is a POST, answered with JSON or with events.

use std::io::Read;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use ureq::http::Response;
use ureq::{Agent, Body};

use super::protocol::{ListedTool, STATELESS, Signs, Trouble};
use crate::base::cancel::{Cancel, Halt};
use crate::base::threads::lock;
use crate::base::{net, sse, text};
use crate::config::Strings;
use crate::limits::MCP_MESSAGE_BYTES;
use crate::storage::disk;

pub struct Http {
    url: String,
    headers: Strings,
    session: Arc<Mutex<Option<String>>>,
    signs: Arc<Signs>,
}

/// One request, with all that it needs to run on another thread.
struct Post {
    client: Agent,
    url: String,
    headers: Vec<(String, String)>,
    session: Arc<Mutex<Option<String>>>,
    signs: Arc<Signs>,
}

impl Http {
    pub fn new(url: &str, headers: &Strings, signs: Arc<Signs>) -> Http {
        Http {
            url: url.trim().to_owned(),
            headers: headers.clone(),
            session: Arc::default(),
            signs,
        }
    }

    pub fn send(
        &self,
        message: &Value,
        version: &str,
        tool: Option<&ListedTool>,
        wait: Duration,
        cancel: &Cancel,
    ) -> Result<Value, Trouble> {
        let mut headers: Vec<_> = self.headers.clone().into_iter().collect();
        if version.is_empty() {
            *lock(&self.session) = None;
        } else {
            headers.push(("mcp-protocol-version".into(), version.into()));
        }
        if version == STATELESS {
            headers.extend(routing_headers(message, tool));
        }
        let client = net::client(&self.url, None)
            .map_err(Trouble::Broken)?
            .timeout_global(Some(wait))
            .build()
            .new_agent();
        let (session, signs) = (Arc::clone(&self.session), Arc::clone(&self.signs));
        let post = Post {
            client: client.clone(),
            url: self.url.clone(),
            headers,
            session,
            signs,
        };
        let message = message.clone();
        let outcome = cancel.detach(move || post.exchange(&message));
        client.shutdown();
        outcome.map_err(|halt| match halt {
            Halt::Stopped(_) => Trouble::Unanswered,
            Halt::Failed(error) => Trouble::Broken(error.message),
        })?
    }
}

/// The stateless era repeats parts of the message in headers, for proxies to route by.
fn routing_headers(message: &Value, tool: Option<&ListedTool>) -> Vec<(String, String)> {
    let mut headers = vec![
        ("mcp-method".to_owned(), &message["method"]),
        ("mcp-name".to_owned(), &message["params"]["name"]),
    ];
    for (name, property) in tool
        .and_then(|tool| tool.input_schema["properties"].as_object())
        .into_iter()
        .flatten()
    {
        if let Some(header) = property["x-mcp-header"].as_str() {
            headers.push((
                format!("mcp-param-{header}"),
                &message["params"]["arguments"][name],
            ));
        }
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
    fn post(&self, message: &Value) -> Result<Response<Body>, Trouble> {
        let request = self
            .client
            .post(&self.url)
            .header("content-type", "application/json");
        let mut request = request.header("accept", "application/json, text/event-stream");
        let session = lock(&self.session)
            .clone()
            .map(|id| ("mcp-session-id".to_owned(), id));
        for (name, value) in self.headers.iter().chain(&session) {
            request = request.header(name, value);
        }
        match request.send(message.to_string()) {
            Ok(response) if response.status() == 404 && session.is_some() => Err(Trouble::Expired),
            Ok(response) => Ok(response),
            Err(ureq::Error::Timeout(_)) => Err(Trouble::Unanswered),
            Err(error) => {
                self.signs.dead.store(true, SeqCst);
                Err(Trouble::Broken(net::describe(&error)))
            }
        }
    }

    fn exchange(&self, message: &Value) -> Result<Value, Trouble> {
        let response = self.post(message)?;
        let status = response.status();
        if let Some(id) = response
            .headers()
            .get("mcp-session-id")
            .filter(|_| message["method"] == "initialize")
        {
            *lock(&self.session) = id.to_str().ok().map(str::to_owned);
        }
        let Some(id) = message.get("id") else {
            return Ok(Value::Null);
        };
        let streams = response.body().mime_type() == Some("text/event-stream");
        let body = response.into_body().into_reader();
        if streams {
            return self.reply_in(body, id);
        }
        // Some servers answer a forgotten session with 400, so start over after any such refusal.
        self.signs
            .dead
            .fetch_or(status == 400 && lock(&self.session).is_some(), SeqCst);
        let (bytes, _) =
            disk::read_up_to(body, MCP_MESSAGE_BYTES).map_err(|_| Trouble::Unanswered)?;
        let reply = serde_json::from_slice(&bytes)
            .ok()
            .filter(|reply: &Value| reply.get("jsonrpc").is_some());
        reply.ok_or_else(|| {
            Trouble::Broken(format!(
                "HTTP {status}: {}",
                text::preview(&String::from_utf8_lossy(&bytes), 200)
            ))
        })
    }

    fn reply_in(&self, mut stream: impl Read, id: &Value) -> Result<Value, Trouble> {
        let (mut decoder, mut buffer) = (sse::EventReader::default(), vec![0; 16 << 10]);
        loop {
            let read = stream.read(&mut buffer).map_err(|_| Trouble::Unanswered)?;
            let events = if read == 0 {
                Ok(Vec::from_iter(decoder.finish()))
            } else {
                decoder.push(&buffer[..read])
            };
            let events = events
                .map_err(|_| Trouble::Broken("the server sent an event of over 2 MiB".into()))?;
            for message in events
                .iter()
                .filter_map(|data| serde_json::from_str::<Value>(data).ok())
            {
                if message.get("method").is_some() {
                    let _ = self.signs.answer(&message).map(|answer| self.post(&answer));
                } else if message["id"] == *id {
                    return Ok(message);
                }
            }
            if read == 0 {
                return Err(Trouble::Broken(
                    "the server closed the stream without a reply".into(),
                ));
            }
        }
    }
}
