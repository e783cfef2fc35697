//! What a supervisor does for a command that may be adopted. This runs in the supervisor's process.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use peacrab::base::{masks, memo};
use peacrab::limits::FOREVER;
use peacrab::sandbox::{KillScope, Supervisor, SupervisorMode, link};
use peacrab::sys::{self, children};

use super::limits::{PROCESS_GRACE, PROCESS_LINGER};
use super::output::OutputLog;
use super::protocol::{DetachMessage, ENDED, INPUT, INPUT_ENDS, ProcessEnd};

/// All that the command has started ends with the link, unless a `DetachMessage` comes first.
pub const DETACHABLE: SupervisorMode = SupervisorMode {
    argument: "--supervise-detachable",
    run,
};

/// A supervisor whose server has handed its command over.
struct Detached {
    supervisor: Supervisor,
    output: Option<File>,
    /// Without one, the output is dropped.
    log: Option<OutputLog>,
    input: Option<File>,
    /// How much of the file `INPUT` has been passed on.
    passed: u64,
}

fn run(mut supervisor: Supervisor, link: UnixStream) {
    supervisor.watch(&link, PROCESS_LINGER);
    let Ok((message, [output, input])) = link::receive::<DetachMessage, 2>(&link) else {
        return supervisor.kill(KillScope::All);
    };
    if message.is_leftover {
        supervisor.exit_code = Some(0);
    }
    let mut detached = Detached {
        supervisor,
        output: Some(output.into()),
        log: None,
        input: Some(input.into()),
        passed: 0,
    };
    if let Some(folder) = &message.folder {
        detached.record(&message, folder);
    }
    // A daemon that still writes here must not die of a closed pipe.
    while detached.supervisor.reap() && detached.output.is_some() {
        detached.listen(FOREVER);
    }
}

impl Detached {
    /// Writes the command's output to `folder`, and then its end.
    fn record(&mut self, message: &DetachMessage, folder: &Path) {
        masks::take_over(message.secrets.clone());
        self.supervisor
            .relay
            .iter_mut()
            .for_each(|relay| relay.listen_in(folder));
        let log = self.log.insert(OutputLog::new(folder));
        log.push(message.earlier_output.as_bytes());
        let end = self.follow(message, folder);
        // What was written last. A daemon could write for ever.
        for _ in 0..64 {
            self.listen(Duration::ZERO);
        }
        if let Some(mut log) = self.log.take() {
            if message.scope == KillScope::Session && self.supervisor.reap() {
                log.push(b"\n[It has left a daemon running, whose end is not followed.]\n");
            }
            log.finish();
        }
        // If this fails, the process is reported as lost.
        let _ = memo::write(&folder.join(ENDED), &end);
    }

    fn follow(&mut self, message: &DetachMessage, folder: &Path) -> ProcessEnd {
        let deadline = Instant::now() + message.time_limit;
        // Nothing tells us when a process leaves the session, so that is looked for, ever more seldom.
        let (mut next_look, mut pause) = (Instant::now(), PROCESS_LINGER);
        let mut has_input = true;
        loop {
            let (supervisor, now) = (&mut self.supervisor, Instant::now());
            if supervisor.received.contains(&libc::SIGCHLD) {
                (next_look, pause) = (now, PROCESS_LINGER);
            }
            let mut is_over = !supervisor.reap();
            // What an unconfined shell has left may be a service, so it has no time limit.
            let may_be_service =
                message.scope == KillScope::Session && supervisor.exit_code.is_some();
            if may_be_service && now >= next_look {
                is_over |= supervisor.is_over(KillScope::Session);
                next_look = now + pause;
                pause = (2 * pause).min(Duration::from_secs(60));
            }
            if is_over {
                let failure = supervisor.exit_code.filter(|code| *code != 0);
                return ProcessEnd::Exited(failure.unwrap_or(supervisor.orphans_code));
            }
            if now >= deadline && !may_be_service {
                self.terminate(message.scope);
                return ProcessEnd::TimedOut;
            }
            if supervisor.received.contains(&libc::SIGTERM) {
                self.terminate(message.scope);
                return ProcessEnd::Killed;
            }
            has_input = (has_input || supervisor.received.contains(&libc::SIGUSR1))
                && self.pass_input(folder, message.has_terminal);
            let until = if may_be_service { next_look } else { deadline };
            let most = if has_input { PROCESS_LINGER } else { FOREVER };
            self.listen(until.saturating_duration_since(Instant::now()).min(most));
        }
    }

    /// Waits for a signal or for output.
    fn listen(&mut self, timeout: Duration) {
        self.supervisor
            .wait(self.output.as_ref().map(File::as_fd), timeout);
        if let Some(mut output) = self.output.as_ref()
            && sys::readable(output, Duration::ZERO)
        {
            let mut buffer = [0; 16 << 10];
            match (output.read(&mut buffer), &mut self.log) {
                (Ok(read @ 1..), Some(log)) => log.push(&buffer[..read]),
                (Ok(1..), None) => {}
                _ => self.output = None,
            }
        }
    }

    /// Says whether some is left, which the command is not ready for.
    fn pass_input(&mut self, folder: &Path, has_terminal: bool) -> bool {
        const END_OF_FILE: &[u8] = b"\x04\x04";
        let (ends, given) = (
            folder.join(INPUT_ENDS).exists(),
            File::open(folder.join(INPUT)),
        );
        let mut buffer = [0; 512];
        while let Some(mut input) = self.input.as_ref() {
            if !sys::writable(input) {
                return true;
            }
            match given
                .as_ref()
                .map(|given| given.read_at(&mut buffer, self.passed))
            {
                Ok(Ok(read @ 1..)) if input.write_all(&buffer[..read]).is_ok() => {
                    self.passed += read as u64
                }
                _ if ends => {
                    // The first only ends a line that has begun.
                    let _ = input.write_all(if has_terminal { END_OF_FILE } else { b"" });
                    self.input = None;
                }
                _ => break,
            }
        }
        false
    }

    /// Sends SIGTERM, and after a while SIGKILL.
    fn terminate(&mut self, scope: KillScope) {
        for process in self.supervisor.living(scope) {
            children::signal(process.id, libc::SIGTERM);
        }
        let deadline = Instant::now() + PROCESS_GRACE;
        while !self.supervisor.is_over(scope) && Instant::now() < deadline {
            self.listen(Duration::from_millis(10));
        }
        self.supervisor.kill(scope);
    }
}
