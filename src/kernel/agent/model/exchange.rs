//! One HTTP request to a provider, on a pool thread.

use std::collections::HashMap;
use std::io::{ErrorKind, Read};
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use ureq::{Agent, SendBody};

use super::failure::{Class, ModelError, wait_in_headers};
use super::wire::{self, Decoder, Piece, Reply, RequestBody};
use crate::base::{disk, lock, net};
use crate::config::Model;
use crate::limits::ERROR_BYTES;

/// One pool thread's clients, which keep their connections warm, by all that they are made from.
pub type Clients = HashMap<(String, Option<PathBuf>, Duration), Agent>;

pub enum Heard {
    /// The model made progress, and these pieces of it can be shown.
    Pieces(Vec<Piece>),
    /// The server is alive and its model is thinking, perhaps with nothing to show for it.
    Thinking,
}

/// Lets another thread end a blocked read.
#[derive(Default)]
pub struct Connection(Mutex<ConnectionState>);

#[derive(Default)]
struct ConnectionState {
    in_use: Option<Agent>,
    hung_up: bool,
}

impl Connection {
    pub(crate) fn hang_up(&self) {
        let mut state = lock(&self.0);
        state.hung_up = true;
        if let Some(client) = state.in_use.take() {
            client.shutdown();
        }
    }
}

pub fn run(
    clients: &mut Clients,
    model: &Model,
    body: RequestBody,
    line: &Connection,
    heard: &dyn Fn(Heard),
    done: &dyn Fn(Result<Reply, ModelError>),
) {
    if model.needs_key && model.api_key.is_none() {
        return done(Err(
            Class::Auth.failure(format!("{} is not set", model.key_source))
        ));
    }
    let key = (model.base_url.clone(), model.ca_file.clone(), model.connect);
    let reused = clients.contains_key(&key);
    let client = match clients.remove(&key).map_or_else(|| connect(model), Ok) {
        Ok(client) => client,
        Err(failure) => return done(Err(failure)),
    };
    match &mut *lock(&line.0) {
        state if state.hung_up => return,
        state => state.in_use = Some(client.clone()),
    }
    let mut decoder = Decoder::new(wire::of(model), body.sent);
    match send(&client, model, body, reused) {
        Ok(mut stream) => {
            let outcome = read_reply(&mut stream, &mut decoder, heard)
                .and_then(|()| decoder.finish(&|pieces| heard(Heard::Pieces(pieces))));
            let succeeded = outcome.is_ok();
            done(outcome);
            if succeeded {
                let _ = disk::read_up_to(stream, ERROR_BYTES);
            }
        }
        Err(failure) => {
            lock(&line.0).in_use = None;
            done(Err(failure));
        }
    }
    // A client that was shut down is dead for good, and one whose request failed has no warm connection.
    if lock(&line.0).in_use.take().is_some() && clients.len() < 8 {
        clients.insert(key, client);
    }
}

fn connect(model: &Model) -> Result<Agent, ModelError> {
    let client = net::client(&model.base_url, model.ca_file.as_deref())
        .map_err(|e| Class::BadRequest.failure(e))?;
    // A limit on the lookup costs a thread for each request, which an address does not need.
    let is_address = net::host(&model.base_url).is_some_and(|host| host.parse::<IpAddr>().is_ok());
    let client = client
        .timeout_connect(Some(model.connect))
        .timeout_resolve((!is_address).then_some(model.connect));
    Ok(client.timeout_per_write(None).build().new_agent())
}

fn send(
    client: &Agent,
    model: &Model,
    body: RequestBody,
    reused: bool,
) -> Result<impl Read + use<>, ModelError> {
    let sent = body.sent;
    let (length, mut content) = body
        .open()
        .map_err(|e| Class::Local.failure(format!("cannot read an image: {e}")))?;
    let request = wire::authorise(client.post((wire::of(model).url)(&model.base_url)), model);
    let request = request
        .header("content-type", "application/json")
        .header("content-length", length);
    let response = request
        .send(SendBody::from_reader(&mut content))
        .map_err(|error| transport_failure(&error, reused))?;
    let status = response.status().as_u16();
    let header = |name| {
        response
            .headers()
            .get(name)
            .and_then(|value| value.to_str().ok())
    };
    let wait = wait_in_headers(header("retry-after-ms"), header("retry-after"));
    let stream = response.into_body().into_reader();
    if (200..300).contains(&status) {
        return Ok(stream);
    }
    let (error, _) = disk::read_up_to(stream, ERROR_BYTES).unwrap_or_default();
    Err(ModelError::from_response(
        status,
        &String::from_utf8_lossy(&error),
        wait,
        sent,
    ))
}

/// Whatever one read brings goes on as one batch, so a fast model costs few wake-ups.
fn read_reply(
    stream: &mut impl Read,
    decoder: &mut Decoder,
    heard: &dyn Fn(Heard),
) -> Result<(), ModelError> {
    let mut buffer = vec![0; 16 << 10];
    while !decoder.is_done() {
        match stream.read(&mut buffer) {
            Ok(0) => break,
            Ok(read) => {
                decoder.push(&buffer[..read], &|pieces| heard(Heard::Pieces(pieces)))?;
                if decoder.is_thinking() {
                    heard(Heard::Thinking);
                }
            }
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            Err(_) if decoder.is_complete() => break,
            Err(cause) => {
                return Err(Class::Transient.failure(format!("the stream was cut: {cause}")));
            }
        }
    }
    Ok(())
}

fn transport_failure(error: &ureq::Error, reused: bool) -> ModelError {
    let class = match error {
        ureq::Error::Io(cause) => match (cause.raw_os_error(), cause.kind()) {
            (Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::ENOBUFS), _) => Class::Local,
            (_, ErrorKind::ConnectionReset | ErrorKind::BrokenPipe | ErrorKind::UnexpectedEof) => {
                Class::Transient
            }
            _ => Class::Unreachable,
        },
        ureq::Error::Protocol(_) => Class::Transient,
        _ => Class::Unreachable,
    };
    let class = if reused && class == Class::Transient {
        Class::Stale
    } else {
        class
    };
    class.failure(net::describe(error))
}
