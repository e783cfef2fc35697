//! A command in the foreground that may yet be adopted. Dropping it kills all that it has started.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Child;
use std::time::Duration;

use peacrab::base::{Cancel, masks};
use peacrab::sandbox::{ChildExit, KillScope, PermittedCommand, SupervisorHandle, child};
use peacrab::sys::pty;

use super::detached::DETACHABLE;
use super::limits::PROCESS_SHOWN_BYTES;
use super::protocol::DetachMessage;

pub struct Adoptable {
    pub handle: SupervisorHandle,
    output: File,
    input: OwnedFd,
    has_terminal: bool,
    /// The end of its output so far.
    tail: Vec<u8>,
}

fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))
}

impl Adoptable {
    pub fn start(
        command: PermittedCommand,
        has_terminal: bool,
        has_input: bool,
    ) -> io::Result<Self> {
        let (output, their_output) = if has_terminal { pty::open()? } else { pipe()? };
        let (mut their_input, input) = if has_terminal {
            (their_output.try_clone()?, output.try_clone()?)
        } else {
            pipe()?
        };
        if !has_terminal && !has_input {
            their_input = File::open("/dev/null")?.into();
        }
        let stdio = [their_input, their_output.try_clone()?, their_output];
        Ok(Adoptable {
            handle: command.spawn(&DETACHABLE, stdio)?,
            output: output.into(),
            input,
            has_terminal,
            tail: Vec::new(),
        })
    }

    /// As `child::run`. After a time-out the command is still running.
    pub fn follow(
        &mut self,
        timeout: Duration,
        cancel: &Cancel,
        sink: &mut dyn FnMut(&[u8]) -> bool,
    ) -> io::Result<ChildExit> {
        let (output, exit_code) = (&mut self.output, &mut || self.handle.exit_code());
        child::follow(output, exit_code, timeout, cancel, &mut |bytes| {
            self.tail.extend_from_slice(bytes);
            self.tail
                .drain(..self.tail.len().saturating_sub(PROCESS_SHOWN_BYTES as usize));
            sink(bytes)
        })
    }

    /// Leaves out a word that the cut has halved, which no mask would know for a secret.
    fn earlier_output(&self) -> String {
        let is_cut = self.tail.len() as u64 >= PROCESS_SHOWN_BYTES;
        let gap = self.tail.iter().position(u8::is_ascii_whitespace);
        let start = if is_cut {
            gap.unwrap_or(self.tail.len())
        } else {
            0
        };
        String::from_utf8_lossy(&self.tail[start..]).into_owned()
    }

    /// From now on the supervisor works alone. Returns it, to be waited for, unless it is gone.
    pub fn detach(
        self,
        folder: Option<PathBuf>,
        time_limit: Duration,
        scope: KillScope,
    ) -> Option<Child> {
        let secrets = folder.as_ref().map(|_| masks::known().clone());
        let message = DetachMessage {
            folder,
            time_limit,
            scope,
            has_terminal: self.has_terminal,
            is_leftover: self.handle.report.is_some(),
            earlier_output: self.earlier_output(),
            secrets: secrets.unwrap_or_default(),
        };
        let fds = [self.output.into(), self.input];
        self.handle.release(&message, &fds)
    }
}
