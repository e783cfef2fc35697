//! A bridge as a channel.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use peacrab::base::{Result, Store, invalid, lock, store};
use peacrab::queue::RunHandle;
use serde_json::json;

use super::incoming;
use super::process::{BridgeProcess, Outgoing};
use super::settings::{self, BridgeSection};
use crate::ext::channels::limits::{CHANNEL_BACK_OFF, CHANNEL_CALL_WAIT, CHANNEL_FILE_WAIT};
use crate::ext::channels::{
    Channel, ChannelError, ChannelService, ChannelSetup, Inbox, Part, Purpose, typing,
};

pub const SERVICE: ChannelService = ChannelService {
    kind: settings::KIND,
    connect,
};

const TYPING_DURATION: Duration = Duration::from_secs(4);

struct Bridge {
    name: String,
    section: BridgeSection,
    home: PathBuf,
    purpose: Purpose,
    process: Mutex<Option<Arc<BridgeProcess>>>,
    /// A message that could not be stored yet. A bridge need not send it again while it runs.
    held: Mutex<Option<Vec<u8>>>,
}

fn connect(setup: &ChannelSetup) -> Result<Arc<dyn Channel>> {
    Ok(Arc::new(Bridge {
        name: setup.name.to_owned(),
        section: setup.section()?,
        home: setup.home.to_owned(),
        purpose: setup.purpose,
        process: Mutex::default(),
        held: Mutex::default(),
    }))
}

impl Bridge {
    /// Starts it on first use. Only the listener starts it again, so that its back-off holds.
    fn process(
        &self,
        replace: impl Fn(&BridgeProcess) -> bool,
    ) -> Result<Arc<BridgeProcess>, ChannelError> {
        let mut slot = lock(&self.process);
        if let Some(process) = slot.as_ref().filter(|process| !replace(process)) {
            return Ok(Arc::clone(process));
        }
        if let Some(program) = self.section.missing_program(&self.home) {
            return Err(ChannelError::transient(self.no_program(&program)));
        }
        let started =
            BridgeProcess::start(&self.name, self.section.command(&self.home), self.purpose);
        let started = started.map_err(|cause| {
            ChannelError::transient(format!(
                "the bridge could not be started: {cause}. Check bridges.{}.command",
                self.name
            ))
        })?;
        Ok(Arc::clone(slot.insert(Arc::new(started))))
    }

    fn no_program(&self, program: &str) -> String {
        format!(
            "there is no program `{program}`. Correct bridges.{}.command",
            self.name
        )
    }
}

impl Channel for Bridge {
    fn receive(&self, inbox: &Inbox) -> Result<(), ChannelError> {
        let process = self.process(BridgeProcess::is_end_reported)?;
        let mut held = lock(&self.held);
        let next = || inbox.retired.recv(&process.messages, CHANNEL_BACK_OFF);
        let asked_at = Instant::now();
        let line = match held.take().map_or_else(next, |line| Ok(Some(line))) {
            Ok(Some(line)) => line,
            Err(_) => return Ok(()),
            // A child of the program may hold its output open.
            Ok(None) if asked_at.elapsed() >= CHANNEL_BACK_OFF && !process.has_ended() => {
                return Ok(());
            }
            Ok(None) => return Err(process.report_end()),
        };
        match incoming::take(inbox, &self.name, &self.home, &line) {
            Ok(answer) => process.write(Outgoing(answer, None)),
            Err(error) => {
                *held = Some(line);
                Err(error.into())
            }
        }
    }

    /// Only the bridge knows what its service takes.
    fn split(&self, text: &str, _: bool) -> Vec<String> {
        Some(text.to_owned())
            .filter(|text| !text.trim().is_empty())
            .into_iter()
            .collect()
    }

    fn send(&self, peer: &str, part: &Part, key: &str) -> Result<(), ChannelError> {
        let mut line = json!({"type": "send", "id": key, "peer": peer, "text": ""});
        let (mut file, mut wait) = (None, CHANNEL_CALL_WAIT);
        match part {
            Part::Markdown(text) => line["text"] = (*text).into(),
            Part::Verbatim { text, approval } => {
                (line["text"], line["plain"]) = ((*text).into(), true.into());
                line["approvalId"] = approval.map(|approval| approval.id.as_str()).into();
                if approval.is_some_and(|approval| approval.always.is_some()) {
                    line["canAlways"] = true.into();
                }
            }
            Part::File { name, content } => {
                let content = content
                    .try_clone()
                    .map_err(|cause| ChannelError::transient(cause.to_string()))?;
                let about = json!({"name": name, "mimeType": store::mime_type_of(name)});
                (file, wait) = (Some((about, content)), CHANNEL_FILE_WAIT);
            }
        }
        self.process(|_| false)?
            .send(key, Outgoing(line, file), wait)
    }

    fn download(&self, id: &str) -> Result<Box<dyn Read>, String> {
        let path = Store::new(&self.home, &Default::default())
            .find(id)
            .ok_or("it has expired")?;
        Ok(Box::new(
            File::open(path).map_err(|cause| cause.to_string())?,
        ))
    }

    /// It is not started, since a second copy could take the running one's messages.
    fn examine(&self) -> Result<String> {
        match self.section.missing_program(&self.home) {
            Some(program) => Err(invalid(self.no_program(&program) + ".")),
            None => Ok("the bridge (not started here)".into()),
        }
    }

    fn title(&self) -> &str {
        &self.name
    }

    fn show(&self, peer: &str, _: &str, run: &RunHandle) {
        typing::while_running(run, TYPING_DURATION, || {
            let typing = Outgoing(json!({"type": "typing", "peer": peer}), None);
            let _ = self
                .process(|_| false)
                .and_then(|process| process.write(typing));
        });
    }
}
