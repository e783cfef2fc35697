//! MCP with a child process: one JSON message a line.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Sender, bounded};
use serde_json::Value;

use super::protocol::{Signs, Trouble};
use crate::base::cancel::Cancel;
use crate::base::threads::{lock, spawn};
use crate::config::McpServer;
use crate::confine::child::{self, Group};
use crate::limits::MCP_MESSAGE_BYTES;

pub struct Stdio {
    process: Mutex<Group>,
    shared: Arc<Pipes>,
}

struct Pipes {
    /// A socket and not a pipe, so that writing to a server that has stopped reading can time out.
    input: Mutex<UnixStream>,
    pending: Mutex<HashMap<u64, Sender<Value>>>,
    /// The last line that was no message: usually why the server died.
    last_words: Mutex<String>,
    signs: Arc<Signs>,
}

impl Stdio {
    pub fn start(
        name: &str,
        program: &str,
        config: &McpServer,
        home: &Path,
        signs: Arc<Signs>,
    ) -> io::Result<Stdio> {
        let (input, their_input) = UnixStream::pair()?;
        input.set_write_timeout(Some(Duration::from_millis(800)))?;
        let ((output, their_output), (errors, their_errors)) = (io::pipe()?, io::pipe()?);
        let mut command = child::configured(program, &config.args, home);
        command
            .envs(&config.env)
            .stdin(OwnedFd::from(their_input))
            .stdout(their_output)
            .stderr(their_errors);
        let process = Group::spawn(command)?.into();
        let shared = Arc::new(Pipes {
            input: input.into(),
            pending: Mutex::default(),
            last_words: Mutex::default(),
            signs,
        });
        let (reader, logger, name) = (Arc::clone(&shared), Arc::clone(&shared), name.to_owned());
        spawn("mcp-read", move || reader.read(output))?;
        spawn("mcp-log", move || {
            for line in lines(errors, 4096).filter(|line| !line.trim_ascii().is_empty()) {
                let line = String::from_utf8_lossy(line.trim_ascii()).into_owned();
                log::debug!("MCP server {name}: {line}");
                *lock(&logger.last_words) = line;
            }
        })?;
        Ok(Stdio { process, shared })
    }

    pub fn send(&self, message: &Value, wait: Duration, cancel: &Cancel) -> Result<Value, Trouble> {
        let Some(id) = message["id"].as_u64() else {
            return self.shared.write(message).map(|()| Value::Null);
        };
        let (sender, reply) = bounded(1);
        lock(&self.shared.pending).insert(id, sender);
        let outcome = self
            .shared
            .write(message)
            .and_then(|()| match cancel.recv(&reply, wait) {
                Ok(Some(reply)) => Ok(reply),
                _ if self.shared.signs.dead.load(SeqCst) => Err(self.shared.death()),
                _ => Err(Trouble::Unanswered),
            });
        lock(&self.shared.pending).remove(&id);
        outcome
    }
}

/// Closing its input asks a server to leave. What has not left after a moment is killed.
impl Drop for Stdio {
    fn drop(&mut self) {
        let _ = lock(&self.shared.input).shutdown(Shutdown::Both);
        let deadline = Instant::now() + Duration::from_millis(300);
        while matches!(lock(&self.process).child.try_wait(), Ok(None)) && Instant::now() < deadline
        {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Pipes {
    fn write(&self, message: &Value) -> Result<(), Trouble> {
        if self.signs.dead.load(SeqCst)
            || lock(&self.input)
                .write_all(format!("{message}\n").as_bytes())
                .is_err()
        {
            self.signs.dead.store(true, SeqCst);
            return Err(self.death());
        }
        Ok(())
    }

    fn death(&self) -> Trouble {
        Trouble::Broken(
            format!("the server has stopped {}", lock(&self.last_words))
                .trim()
                .to_owned(),
        )
    }

    fn read(&self, output: impl Read) {
        for line in lines(output, MCP_MESSAGE_BYTES) {
            if line.len() == MCP_MESSAGE_BYTES {
                *lock(&self.last_words) = "after a message of over 8 MiB".into();
                break;
            }
            let Ok(message) = serde_json::from_slice::<Value>(&line) else {
                continue;
            };
            // A server's own ids can equal ours, so only `method` tells a request from a reply.
            if message.get("method").is_some() {
                let _ = self
                    .signs
                    .answer(&message)
                    .map(|answer| self.write(&answer));
            } else if let Some(waiter) = message["id"]
                .as_u64()
                .and_then(|id| lock(&self.pending).remove(&id))
            {
                let _ = waiter.send(message);
            }
        }
        self.signs.dead.store(true, SeqCst);
        lock(&self.pending).clear();
    }
}

/// Lines, of which a longer one comes in pieces of `longest`.
fn lines(source: impl Read, longest: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut source = BufReader::new(source);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        source
            .by_ref()
            .take(longest as u64)
            .read_until(b'\n', &mut line)
            .ok()
            .filter(|&read| read > 0)
            .map(|_| line)
    })
}
