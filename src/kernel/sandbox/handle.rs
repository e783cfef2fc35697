//! The server's end of a supervisor.

use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Stdio};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::command::CommandSpec;
use super::supervisor::{ExitReport, StartError, SupervisorMode};
use super::{link, procfs};
use crate::limits::KILL_WAIT;
use crate::sys;

/// A running command. Dropping this kills it, and waits for that.
pub struct SupervisorHandle {
    link: UnixStream,
    /// `None` once it has been released.
    supervisor: Option<Child>,
    session: Option<u32>,
    /// Set by `exit_code`, once the command has ended.
    pub report: Option<ExitReport>,
}

fn lost(_: io::Error) -> io::Error {
    io::Error::other("its supervisor was killed")
}

impl SupervisorHandle {
    /// Returns once the command has started, with `stdio` as its input, output and errors.
    pub fn spawn(
        mode: &SupervisorMode,
        command: &CommandSpec,
        stdio: [OwnedFd; 3],
    ) -> io::Result<SupervisorHandle> {
        let (link, their_link) = UnixStream::pair()?;
        // This path leads to the running program even after an upgrade has replaced its file.
        let supervisor = process::Command::new("/proc/self/exe")
            .arg0("peacrab")
            .arg(mode.argument)
            .env_clear()
            .stdin(OwnedFd::from(their_link))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let mut handle = SupervisorHandle {
            link,
            supervisor: Some(supervisor),
            session: None,
            report: None,
        };
        link::send(&handle.link, command, &stdio)?;
        if let Some(relay) = &command.relay {
            link::send(&handle.link, &(), std::slice::from_ref(relay))?;
        }
        let (started, []) = link::receive(&handle.link).map_err(lost)?;
        match started {
            Ok(leader) => handle.session = Some(leader),
            Err(StartError { errno, message }) => {
                return Err(errno.map_or(io::Error::other(message), io::Error::from_raw_os_error));
            }
        }
        Ok(handle)
    }

    /// `None` while the command runs. It does not wait.
    pub fn exit_code(&mut self) -> io::Result<Option<i32>> {
        if self.report.is_none() && sys::readable(&self.link, Duration::ZERO) {
            let (report, []) = link::receive(&self.link).map_err(lost)?;
            self.report = Some(report);
        }
        Ok(self.report.map(|report| report.code))
    }

    pub fn supervisor_id(&self) -> Option<u32> {
        self.supervisor.as_ref().map(Child::id)
    }

    /// Gives the supervisor's mode a last message, and leaves the command to it.
    /// Returns the supervisor, to be waited for.
    pub fn release(mut self, message: &impl Serialize, fds: &[OwnedFd]) -> Option<Child> {
        link::send(&self.link, message, fds).ok()?;
        self.supervisor.take()
    }
}

impl Drop for SupervisorHandle {
    fn drop(&mut self) {
        let Some(supervisor) = &mut self.supervisor else {
            return;
        };
        let _ = self.link.shutdown(Shutdown::Write);
        let deadline = Instant::now() + KILL_WAIT + Duration::from_secs(1);
        let mut nap = Duration::from_micros(100);
        while matches!(supervisor.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(nap);
            nap = (2 * nap).min(Duration::from_millis(10));
        }
        // A supervisor that was itself killed or stopped has not done its work.
        let has_finished = matches!(supervisor.try_wait(), Ok(Some(status)) if status.success());
        if let Some(session) = self.session.filter(|_| !has_finished) {
            procfs::kill_session(session);
        }
    }
}
