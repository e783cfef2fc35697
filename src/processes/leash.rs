//! Our end of a command that runs under a keeper. Dropping it kills all that the command has started.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use super::family::Birth;
use super::protocol::{Orders, Remains, WORD};
use crate::base::cancel::Cancel;
use crate::confine::child::{self, ChildExit};
use crate::limits::{PROCESS_SHOWN_BYTES, TASKS_KEPT};
use crate::sys::{self, keeper};

/// A command's connections, before it starts.
pub struct Plumbing {
    link: UnixStream,
    output: File,
    has_terminal: bool,
}

pub struct Leash {
    plumbing: Plumbing,
    /// `None` once it has its orders.
    keeper: Option<Child>,
    /// Known once the shell has ended.
    pub remains: Option<Remains>,
    /// The end of its output so far.
    tail: Vec<u8>,
}

impl Plumbing {
    /// Call it before anything that confines the command.
    pub fn lay(command: &mut Command, has_terminal: bool, has_input: bool) -> io::Result<Plumbing> {
        let pipe =
            || io::pipe().map(|(reader, writer)| (OwnedFd::from(reader), OwnedFd::from(writer)));
        let (output, their_output) = if has_terminal {
            keeper::open_terminal()?
        } else {
            pipe()?
        };
        let (their_input, input) = if has_terminal {
            (their_output.try_clone()?, output.try_clone()?)
        } else {
            pipe()?
        };
        if has_terminal {
            command.env("TERM", "vt100");
        }
        if has_terminal || has_input {
            command.stdin(their_input);
        }
        command
            .stdout(their_output.try_clone()?)
            .stderr(their_output);
        let (link, their_link) = UnixStream::pair()?;
        keeper::put_under_keeper(
            command,
            WORD,
            [their_link.into(), output.try_clone()?, input],
            has_terminal,
        );
        sys::spare_tasks(command, TASKS_KEPT);
        Ok(Plumbing {
            link,
            output: output.into(),
            has_terminal,
        })
    }

    pub fn start(self, mut command: Command) -> io::Result<Leash> {
        let keeper = command.spawn()?;
        // Tells the keeper that the command has started. If it is gone, `follow` finds that.
        let _ = (&self.link).write_all(b"\n");
        Ok(Leash {
            keeper: Some(keeper),
            plumbing: self,
            remains: None,
            tail: Vec::new(),
        })
    }
}

impl Leash {
    /// As `child::run`. After a time-out the command is still running.
    pub fn follow(
        &mut self,
        timeout: Duration,
        cancel: &Cancel,
        sink: &mut dyn FnMut(&[u8]) -> bool,
    ) -> io::Result<ChildExit> {
        let Plumbing { link, output, .. } = &mut self.plumbing;
        let mut exit_code = || {
            if sys::readable(&*link, Duration::ZERO) {
                let mut line = String::new();
                BufReader::new(&*link).read_line(&mut line)?;
                let remains = serde_json::from_str(&line)
                    .map_err(|_| io::Error::other("its keeper was killed"))?;
                self.remains = Some(remains);
            }
            Ok(self.remains.map(|remains| remains.code))
        };
        child::follow(output, &mut exit_code, timeout, cancel, &mut |bytes| {
            self.tail.extend_from_slice(bytes);
            self.tail
                .drain(..self.tail.len().saturating_sub(PROCESS_SHOWN_BYTES as usize));
            sink(bytes)
        })
    }

    /// Without a word that the cut has halved, which no mask would know for a secret.
    pub(super) fn earlier_output(&self) -> String {
        let is_cut = self.tail.len() as u64 >= PROCESS_SHOWN_BYTES;
        let gap = self.tail.iter().position(u8::is_ascii_whitespace);
        let start = if is_cut {
            gap.unwrap_or(self.tail.len())
        } else {
            0
        };
        String::from_utf8_lossy(&self.tail[start..]).into_owned()
    }

    pub(super) fn birth(&self) -> Option<Birth> {
        Birth::of(self.keeper.as_ref()?.id())
    }

    pub(super) fn has_terminal(&self) -> bool {
        self.plumbing.has_terminal
    }

    /// From now on the keeper works alone. Returns it, to be waited for.
    pub(super) fn release(mut self, orders: &Orders) -> io::Result<Option<Child>> {
        self.plumbing
            .link
            .write_all(format!("{}\n", serde_json::to_string(orders)?).as_bytes())?;
        Ok(self.keeper.take())
    }
}

impl Drop for Leash {
    fn drop(&mut self) {
        let Some(keeper) = &mut self.keeper else {
            return;
        };
        let _ = self.plumbing.link.shutdown(Shutdown::Write);
        let (deadline, mut nap) = (
            Instant::now() + Duration::from_secs(3),
            Duration::from_micros(100),
        );
        while matches!(keeper.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(nap);
            nap = (2 * nap).min(Duration::from_millis(10));
        }
    }
}
