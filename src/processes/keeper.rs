//! The keeper: this program again, as the parent of one command and the heir of all its orphans.
//! It is not confined, reads no config, and takes orders only from the process that started it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use super::family::{self, Relative};
use super::output::Recorder;
use super::protocol::{ENDED, Fate, INPUT, INPUT_ENDS, Orders, Remains, WORD};
use crate::base::masks;
use crate::confine::child::code_of;
use crate::limits::{FOREVER, KEEPER_START_WAIT, PROCESS_GRACE, PROCESS_LINGER};
use crate::storage::memo;
use crate::sys::keeper::{self, Summons};
use crate::sys::{self};

struct Keeper {
    /// The command's shell, whose id is also that of its session.
    shell: u32,
    shells_code: Option<i32>,
    /// Of the first that outlived the shell and failed, else 0.
    orphans_code: i32,
    summons: Summons,
    output: Option<File>,
    input: Option<File>,
    /// How much of the file `INPUT` has been passed on.
    passed: u64,
}

/// Does the keeper's work if this process was started as one, and says whether it was.
pub fn run_if_asked() -> bool {
    let mut words = std::env::args_os().skip(1);
    if words
        .next()
        .is_none_or(|word| word.as_encoded_bytes() != WORD.to_bytes())
    {
        return false;
    }
    let shell = words.next().and_then(|id| id.to_str()?.parse().ok());
    shell.map(keep).is_some()
}

fn keep(shell: u32) -> io::Result<()> {
    let (link, output, input) = keeper::standard_files()?;
    let mut keeper = Keeper {
        shell,
        shells_code: None,
        orphans_code: 0,
        summons: Summons::catch()?,
        output: Some(output),
        input: Some(input),
        passed: 0,
    };
    let Some(orders) = keeper.await_orders(&link) else {
        keeper.kill(false, Duration::ZERO, &mut |_| {});
        return Ok(());
    };
    drop(link);
    if orders.is_leftover {
        keeper.shells_code = Some(0);
    }
    if let Some(folder) = &orders.folder {
        masks::take_over(orders.secrets.clone());
        let mut recorder = Recorder::new(folder);
        recorder.push(orders.earlier_output.as_bytes());
        let fate = keeper.follow(&orders, folder, &mut |bytes| recorder.push(bytes));
        if orders.spares_daemons && keeper.reap() {
            recorder.push(b"\n[It has left a daemon running, whose end is not followed.]\n");
        }
        recorder.finish();
        let _ = memo::write(&folder.join(ENDED), &fate);
    }
    // A daemon that still writes here must not die of a closed pipe.
    while keeper.reap() && keeper.output.is_some() {
        while keeper.summons.take().is_some() {}
        keeper.listen(FOREVER, &mut |_| {});
    }
    Ok(())
}

type Sink<'a> = &'a mut dyn FnMut(&[u8]);

impl Keeper {
    /// Says whether any child is left.
    fn reap(&mut self) -> bool {
        loop {
            match keeper::reap() {
                Ok(Some((child, status))) => {
                    if child == self.shell && self.shells_code.is_none() {
                        self.shells_code = Some(code_of(status));
                    } else if self.shells_code.is_some() && self.orphans_code == 0 {
                        self.orphans_code = code_of(status);
                    }
                }
                reaped => return reaped.is_ok(),
            }
        }
    }

    /// While the command is in the foreground, where the server reads its output.
    fn await_orders(&mut self, mut link: &File) -> Option<Orders> {
        // If the command could not start, the server's `spawn` returns only once we have left.
        while !sys::readable(link, KEEPER_START_WAIT) {
            if !self.reap() {
                return None;
            }
        }
        link.read_exact(&mut [0]).ok()?;
        let (mut lingers_until, mut has_reported) = (None, false);
        while !sys::readable(link, Duration::ZERO) {
            while self.summons.take().is_some() {}
            let (has_children, mut wait) = (self.reap(), FOREVER);
            if let Some(code) = self.shells_code.filter(|_| !has_reported) {
                let until = *lingers_until.get_or_insert(Instant::now() + PROCESS_LINGER);
                wait = until.saturating_duration_since(Instant::now());
                if !has_children || wait.is_zero() {
                    let left = if has_children {
                        family::descendants()
                    } else {
                        Vec::new()
                    };
                    let in_session = left.iter().filter(|own| own.session == self.shell).count();
                    let remains = Remains {
                        code,
                        orphans_code: self.orphans_code,
                        in_session,
                        daemons: left.len() - in_session,
                    };
                    // The server may have given its orders, and hung up.
                    let _ = link.write_all(format!("{}\n", serde_json::json!(remains)).as_bytes());
                    has_reported = true;
                }
            }
            keeper::await_any(&[link.as_fd(), self.summons.0.as_fd()], wait);
        }
        let mut line = String::new();
        BufReader::new(link).read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }

    fn charges(&self, spares_daemons: bool) -> Vec<Relative> {
        let mut all = family::descendants();
        all.retain(|own| !spares_daemons || own.session == self.shell || own.id == self.shell);
        all
    }

    fn follow(&mut self, orders: &Orders, folder: &Path, sink: Sink) -> Fate {
        let mut deadline = Instant::now() + orders.time_limit;
        // Nothing tells us when a process leaves the session, so that is looked for, ever more seldom.
        let (mut next_look, mut pause) = (Instant::now(), PROCESS_LINGER);
        let mut has_input = true;
        let fate = loop {
            let signals: Vec<_> = std::iter::from_fn(|| self.summons.take()).collect();
            if signals.contains(&libc::SIGCHLD) {
                (next_look, pause) = (Instant::now(), PROCESS_LINGER);
            }
            let mut is_over = !self.reap();
            let may_have_daemons = orders.spares_daemons && self.shells_code.is_some();
            if may_have_daemons && Instant::now() >= next_look {
                is_over |= self.charges(true).is_empty();
                (next_look, pause) = (
                    Instant::now() + pause,
                    (2 * pause).min(Duration::from_secs(60)),
                );
            }
            if is_over {
                break Fate::Exited(
                    self.shells_code
                        .filter(|code| *code != 0)
                        .unwrap_or(self.orphans_code),
                );
            }
            // What an unconfined shell has left may be a service.
            if may_have_daemons {
                deadline = Instant::now() + FOREVER;
            }
            let is_late = Instant::now() >= deadline;
            if is_late || signals.contains(&libc::SIGTERM) {
                self.kill(orders.spares_daemons, PROCESS_GRACE, sink);
                break if is_late {
                    Fate::TimedOut
                } else {
                    Fate::Killed
                };
            }
            has_input = (has_input || signals.contains(&libc::SIGUSR1))
                && self.pass_input(folder, orders.has_terminal);
            let until = if may_have_daemons {
                next_look.min(deadline)
            } else {
                deadline
            };
            let wait = until.saturating_duration_since(Instant::now());
            self.listen(
                if has_input {
                    wait.min(PROCESS_LINGER)
                } else {
                    wait
                },
                sink,
            );
        };
        // What was written last. A daemon could write for ever.
        for _ in 0..64 {
            self.listen(Duration::ZERO, sink);
        }
        fate
    }

    /// Waits for a signal or for output.
    fn listen(&mut self, wait: Duration, sink: Sink) {
        if !wait.is_zero() {
            let sources = self.output.iter().chain([&self.summons.0]);
            keeper::await_any(&sources.map(File::as_fd).collect::<Vec<_>>(), wait);
        }
        if let Some(mut output) = self
            .output
            .as_ref()
            .filter(|output| sys::readable(output, Duration::ZERO))
        {
            let mut buffer = [0; 16 << 10];
            match output.read(&mut buffer) {
                Ok(read @ 1..) => sink(&buffer[..read]),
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

    /// What is stuck on a dead disk, or is another user's, is given up after a while.
    fn kill(&mut self, spares_daemons: bool, grace: Duration, sink: Sink) {
        let began = Instant::now();
        let mut signal = Some(libc::SIGTERM);
        while self.reap() && began.elapsed() < grace + PROCESS_GRACE {
            let charges = self.charges(spares_daemons);
            if charges.is_empty() && spares_daemons {
                return;
            }
            if let Some(signal) = Some(libc::SIGKILL)
                .filter(|_| began.elapsed() >= grace)
                .or(signal.take())
            {
                charges
                    .iter()
                    .for_each(|own| keeper::signal(own.id, signal));
            }
            while self.summons.take().is_some() {}
            self.listen(Duration::from_millis(10), sink);
        }
    }
}
