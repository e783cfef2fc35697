//! MCP with a child process: one JSON message a line.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};
use peacrab::base::{Cancel, Stop, lock, spawn};
use peacrab::sandbox::{CommandSpec, SupervisorHandle, child};
use serde_json::Value;

use super::buffer::{MessageBuffer, RpcMessage, Spool};
use super::limits::{MCP_LEAVE_WAIT, MCP_LOG_LINE_BYTES, MCP_UNREAD_MESSAGES};
use super::protocol::{ConnectionStatus, McpError};

pub struct Stdio {
    process: Mutex<SupervisorHandle>,
    shared: Arc<Pipes>,
}

struct Pipes {
    /// A thread does the writing, so that no run waits for a server that reads slowly or not at all.
    input: Mutex<Option<Sender<String>>>,
    pending: Mutex<HashMap<u64, Sender<RpcMessage>>>,
    /// The last line of its log: usually why the server died.
    last_log_line: Mutex<String>,
    /// Why we stopped reading, if it was not the server that closed the pipe.
    read_error: Mutex<Option<String>>,
    closing: Cancel,
    status: Arc<ConnectionStatus>,
}

impl Stdio {
    pub fn start(
        name: &str,
        command: CommandSpec,
        status: Arc<ConnectionStatus>,
        spool: Spool,
    ) -> io::Result<Stdio> {
        let (input, their_input) = UnixStream::pair()?;
        let ((output, their_output), (errors, their_errors)) = (io::pipe()?, io::pipe()?);
        let theirs = [their_input.into(), their_output.into(), their_errors.into()];
        let (lines, unwritten) = bounded(MCP_UNREAD_MESSAGES);
        let stdio = Stdio {
            process: child::spawn(&command, theirs)?.into(),
            shared: Arc::new(Pipes {
                input: Some(lines).into(),
                pending: Mutex::default(),
                last_log_line: Mutex::default(),
                read_error: Mutex::default(),
                closing: Cancel::default(),
                status,
            }),
        };
        let [writer, reader, logger] = [(); 3].map(|()| Arc::clone(&stdio.shared));
        let name = name.to_owned();
        spawn("mcp-write", move || writer.write(&unwritten, input))?;
        spawn("mcp-read", move || reader.read(output, &spool))?;
        spawn("mcp-log", move || logger.log(&name, errors))?;
        Ok(stdio)
    }

    pub fn send(
        &self,
        message: &Value,
        wait: Duration,
        cancel: &Cancel,
    ) -> Result<Option<RpcMessage>, McpError> {
        let Some(id) = message["id"].as_u64() else {
            return self.shared.queue(message.to_string()).map(|()| None);
        };
        let (sender, reply) = bounded(1);
        lock(&self.shared.pending).insert(id, sender);
        let queued = self.shared.queue(message.to_string());
        let outcome = queued.and_then(|()| match cancel.recv(&reply, wait) {
            Ok(Some(reply)) => Ok(Some(reply)),
            _ if self.shared.status.dead.load(SeqCst) => Err(self.shared.exit_error()),
            _ => Err(McpError::Unanswered),
        });
        lock(&self.shared.pending).remove(&id);
        outcome
    }
}

/// Closing its input asks a server to exit. One that has not after `MCP_LEAVE_WAIT` is killed.
impl Drop for Stdio {
    fn drop(&mut self) {
        self.shared.closing.stop(Stop::Shutdown);
        lock(&self.shared.input).take();
        let deadline = Instant::now() + MCP_LEAVE_WAIT;
        while matches!(lock(&self.process).exit_code(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Pipes {
    fn queue(&self, message: String) -> Result<(), McpError> {
        let input = lock(&self.input);
        let Some(input) = input.as_ref().filter(|_| !self.status.dead.load(SeqCst)) else {
            return Err(self.exit_error());
        };
        input.try_send(message + "\n").map_err(|error| match error {
            TrySendError::Full(_) => McpError::Unanswered,
            TrySendError::Disconnected(_) => self.exit_error(),
        })
    }

    fn exit_error(&self) -> McpError {
        let stopped = || format!("the server has stopped {}", lock(&self.last_log_line));
        let why = lock(&self.read_error).clone().unwrap_or_else(stopped);
        McpError::Broken(why.trim().to_owned())
    }

    fn end(&self) {
        self.status.dead.store(true, SeqCst);
        lock(&self.pending).clear();
    }

    fn write(&self, lines: &Receiver<String>, mut input: UnixStream) {
        for line in lines {
            if input.write_all(line.as_bytes()).is_err() {
                return self.end();
            }
        }
    }

    fn read(&self, output: impl Read, spool: &Spool) {
        if let Err(error) = self.read_lines(BufReader::new(output), spool) {
            *lock(&self.read_error) = Some(error.to_string());
        }
        self.end();
    }

    fn read_lines(&self, mut output: impl BufRead, spool: &Spool) -> Result<(), McpError> {
        let mut line = MessageBuffer::new(spool);
        while let Ok(bytes @ [_, ..]) = output.fill_buf() {
            let end = bytes.iter().position(|&byte| byte == b'\n');
            let length = end.map_or(bytes.len(), |end| end + 1);
            line.push(&bytes[..length])?;
            output.consume(length);
            if end.is_some() {
                self.take(line.finish(&self.closing)?);
                line = MessageBuffer::new(spool);
            }
        }
        self.take(line.finish(&self.closing)?);
        Ok(())
    }

    fn take(&self, message: RpcMessage) {
        let Some(envelope) = message.envelope() else {
            return;
        };
        if let Some(answer) = self.status.answer(&envelope) {
            let _ = self.queue(answer);
        } else if let Some(id) = envelope.answers()
            && let Some(waiter) = lock(&self.pending).remove(&id)
        {
            let _ = waiter.send(message);
        }
    }

    fn log(&self, name: &str, errors: impl Read) {
        let mut errors = BufReader::new(errors);
        loop {
            let mut line = Vec::new();
            let mut piece = errors.by_ref().take(MCP_LOG_LINE_BYTES);
            if !matches!(piece.read_until(b'\n', &mut line), Ok(1..)) {
                return;
            }
            let line = String::from_utf8_lossy(line.trim_ascii());
            if !line.is_empty() {
                log::debug!("MCP server {name}: {line}");
                *lock(&self.last_log_line) = line.into_owned();
            }
        }
    }
}
