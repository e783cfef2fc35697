//! A bridge's running program. Threads do its reading and writing, so that nobody waits on its pipes.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::prelude::BASE64_STANDARD;
use base64::write::EncoderWriter;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use peacrab::base::{lock, mask, spawn, text};
use peacrab::sandbox::{CommandSpec, SupervisorHandle, child};
use serde::Deserialize;
use serde_json::Value;

use super::limits::{BRIDGE_LINE_BYTES, BRIDGE_UNREAD_LINES};
use crate::ext::channels::{ChannelError, LooseId, Purpose, Retry, pause};

/// `EX_CONFIG`: starting it again cannot help.
const MISCONFIGURED: i32 = 78;
const LOG_LINE_BYTES: u64 = 2048;

pub struct BridgeProcess {
    handle: Mutex<SupervisorHandle>,
    input: Sender<Outgoing>,
    /// Its `message` lines. It closes when the program does.
    pub messages: Receiver<Vec<u8>>,
    /// Closes when its log does.
    log_ended: Receiver<()>,
    shared: Arc<BridgeLines>,
    /// The listener has reported its end.
    end_reported: AtomicBool,
}

/// A line for the bridge, and a file that goes into its `files` with this name and type.
pub struct Outgoing(pub Value, pub Option<(Value, File)>);

/// Each `send` that waits for its answer, by its id.
type OpenSends = HashMap<String, Sender<Result<(), ChannelError>>>;

struct BridgeLines {
    name: String,
    /// `None` once the program's output has ended.
    waiting: Mutex<Option<OpenSends>>,
    last_log_line: Mutex<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LineHead {
    #[serde(rename = "type", default)]
    kind: String,
    id: Option<LooseId>,
    #[serde(default)]
    message: Value,
    retry_seconds: Option<f64>,
}

impl BridgeProcess {
    pub fn start(name: &str, command: CommandSpec, purpose: Purpose) -> io::Result<BridgeProcess> {
        let ((their_input, input), (output, their_output), (errors, their_errors)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let stdio = [their_input.into(), their_output.into(), their_errors.into()];
        let handle = child::spawn(&command, stdio)?.into();
        let shared = Arc::new(BridgeLines {
            name: name.to_owned(),
            waiting: Mutex::new(Some(HashMap::new())),
            last_log_line: Mutex::default(),
        });
        let ((lines, unwritten), (pass_on, messages), (logging, log_ended)) =
            (bounded(BRIDGE_UNREAD_LINES), bounded(0), bounded(0));
        let (reader, logger) = (Arc::clone(&shared), Arc::clone(&shared));
        spawn("bridge-write", move || {
            _ = write_lines(&unwritten, BufWriter::new(input))
        })?;
        // Without a server nobody takes a message, and the bridge keeps what has no `ack`.
        let pass_on = Some(pass_on).filter(|_| purpose == Purpose::Serving);
        spawn("bridge-read", move || {
            reader.read(BufReader::new(output), pass_on)
        })?;
        spawn("bridge-log", move || {
            logger.log(BufReader::new(errors), logging)
        })?;
        Ok(BridgeProcess {
            handle,
            input: lines,
            messages,
            log_ended,
            shared,
            end_reported: false.into(),
        })
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.shared.waiting).is_none() || self.exit_code().is_some()
    }

    fn exit_code(&self) -> Option<i32> {
        // A bridge whose supervisor is gone counts as stopped.
        lock(&self.handle).exit_code().unwrap_or(Some(-1))
    }

    pub fn report_end(&self) -> ChannelError {
        self.end_reported.store(true, SeqCst);
        self.end()
    }

    pub fn is_end_reported(&self) -> bool {
        self.end_reported.load(SeqCst)
    }

    /// Why it has ended.
    fn end(&self) -> ChannelError {
        let deadline = Instant::now() + Duration::from_millis(500);
        let _ = self.log_ended.recv_deadline(deadline);
        while self.exit_code().is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
        let said = lock(&self.shared.last_log_line).clone();
        let said = if said.is_empty() {
            said
        } else {
            format!(" ({said})")
        };
        match self.exit_code() {
            Some(MISCONFIGURED) => ChannelError::permanent(format!(
                "the bridge cannot work as it is set up{said}. Correct bridges.{}, and reload.",
                self.shared.name
            )),
            _ => ChannelError::transient(format!("the bridge has stopped{said}")),
        }
    }

    pub fn write(&self, line: Outgoing) -> Result<(), ChannelError> {
        self.input
            .try_send(line)
            .map_err(|_| ChannelError::transient("the bridge does not read its input"))
    }

    /// Writes a `send`, and waits for its `sent` or `failed`.
    pub fn send(&self, id: &str, line: Outgoing, wait: Duration) -> Result<(), ChannelError> {
        let (answer, answered) = bounded(1);
        let with_waiting =
            |act: &dyn Fn(&mut OpenSends)| lock(&self.shared.waiting).iter_mut().for_each(act);
        with_waiting(&|waiting| _ = waiting.insert(id.to_owned(), answer.clone()));
        drop(answer);
        let outcome = self
            .write(line)
            .and_then(|()| match answered.recv_timeout(wait) {
                Ok(outcome) => outcome,
                Err(RecvTimeoutError::Timeout) => Err(ChannelError::transient(format!(
                    "the bridge did not answer within {wait:?}"
                ))),
                Err(RecvTimeoutError::Disconnected) => {
                    Err(ChannelError::transient(self.end().message))
                }
            });
        with_waiting(&|waiting| _ = waiting.remove(id));
        outcome
    }
}

/// A file is streamed, so that it is never in memory whole.
fn write_lines(lines: &Receiver<Outgoing>, mut input: impl Write) -> io::Result<()> {
    let unclosed = |object: &Value| {
        let mut json = object.to_string();
        json.pop();
        json
    };
    for Outgoing(line, file) in lines {
        match file {
            None => writeln!(input, "{line}")?,
            Some((about, mut content)) => {
                write!(
                    input,
                    "{},\"files\":[{},\"data\":\"",
                    unclosed(&line),
                    unclosed(&about)
                )?;
                let mut encoder = EncoderWriter::new(&mut input, &BASE64_STANDARD);
                io::copy(&mut content, &mut encoder)?;
                encoder.finish()?.write_all(b"\"}]}\n")?;
            }
        }
        input.flush()?;
    }
    Ok(())
}

impl BridgeLines {
    fn read(&self, mut output: impl BufRead, messages: Option<Sender<Vec<u8>>>) {
        loop {
            let mut line = Vec::new();
            let mut bounded = output.by_ref().take(BRIDGE_LINE_BYTES as u64);
            if !matches!(bounded.read_until(b'\n', &mut line), Ok(1..)) {
                break;
            }
            if line.len() == BRIDGE_LINE_BYTES && !line.ends_with(b"\n") {
                log::warn!(
                    "{}: a line of over {} was left out. Give large files by `path`.",
                    self.name,
                    text::size(line.len() as u64)
                );
                let _ = output.skip_until(b'\n');
                continue;
            }
            if line.starts_with("\u{feff}".as_bytes()) {
                line.drain(..3);
            }
            match serde_json::from_slice::<LineHead>(&line) {
                Ok(head) if head.kind == "message" => {
                    _ = messages.as_ref().map(|listener| listener.send(line))
                }
                Ok(head) => self.settle(head),
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(cause) => log::warn!(
                    "{}: a line was left out, as it is not a JSON object of the protocol ({cause}). A bridge logs to standard error.",
                    self.name
                ),
            }
        }
        lock(&self.waiting).take();
    }

    fn settle(&self, head: LineHead) {
        let outcome = match head.kind.as_str() {
            "sent" => Ok(()),
            "failed" => Err(ChannelError {
                message: text::preview(
                    &mask(head.message.as_str().unwrap_or("the bridge gave no reason")),
                    300,
                ),
                retry: head
                    .retry_seconds
                    .and_then(pause)
                    .map_or(Retry::Never, Retry::After),
            }),
            _ => return,
        };
        let mut waiting = lock(&self.waiting);
        if let Some(waiter) = waiting
            .as_mut()
            .zip(head.id)
            .and_then(|(waiting, id)| waiting.remove(&id.0))
        {
            let _ = waiter.try_send(outcome);
        }
    }

    fn log(&self, mut errors: impl BufRead, _open: Sender<()>) {
        let mut line = Vec::new();
        while matches!(
            errors
                .by_ref()
                .take(LOG_LINE_BYTES)
                .read_until(b'\n', &mut line),
            Ok(1..)
        ) {
            let said = text::preview(&mask(&String::from_utf8_lossy(&line)), 300);
            if !said.is_empty() {
                log::info!("{}: {said}", self.name);
                *lock(&self.last_log_line) = said;
            }
            line.clear();
        }
    }
}
