//! A run on the terminal: the reply on standard output, and all else on standard error.

use std::io::{self, IsTerminal, Write};

use crate::base::{Written, env, text};

const SPINNER: [char; 4] = ['|', '/', '-', '\\'];

#[derive(Clone, Copy)]
pub enum Tone {
    Quiet,
    Warning,
    Error,
}

pub struct Screen {
    /// Standard output is a terminal, so text appears as it comes. A pipe gets only attempts that succeeded.
    live: bool,
    animated: bool,
    coloured: bool,
    reply: String,
    written: Written,
    mid_line: bool,
    spins: usize,
    spinning: bool,
    /// Nobody reads standard output any more.
    pub closed: bool,
}

impl Screen {
    pub(crate) fn new() -> Screen {
        let animated =
            io::stderr().is_terminal() && env::variable("TERM").is_none_or(|term| term != "dumb");
        let coloured = animated && env::variable("NO_COLOR").is_none();
        Screen {
            live: io::stdout().is_terminal(),
            animated,
            coloured,
            reply: Default::default(),
            written: Default::default(),
            mid_line: false,
            spins: 0,
            spinning: false,
            closed: false,
        }
    }

    pub(crate) fn is_animated(&self) -> bool {
        self.animated
    }

    pub fn text(&mut self, delta: &str) {
        self.reply.push_str(delta);
        if self.live {
            self.written.0.push_str(delta);
            self.write(delta);
        }
    }

    pub fn reset(&mut self, reply: &str) {
        reply.clone_into(&mut self.reply);
        if self.live {
            self.commit();
        }
    }

    /// Writes what has not been written of the reply.
    pub fn commit(&mut self) {
        let reply = self.reply.clone();
        let (withdrawn, new) = self.written.reset(&reply);
        if withdrawn {
            self.line(
                Tone::Warning,
                "[The text above was interrupted and is withdrawn.]",
            );
        }
        self.write(new);
    }

    fn write(&mut self, new: &str) {
        // After a tool line, the blank line between rounds is there already.
        let new = if self.live && !self.mid_line {
            new.strip_prefix("\n\n").unwrap_or(new)
        } else {
            new
        };
        if !new.is_empty() {
            self.stop_spinning();
            let mut out = io::stdout();
            self.closed |= out
                .write_all(text::printable(&new.replace('\r', "")).as_bytes())
                .and_then(|()| out.flush())
                .is_err();
            self.mid_line = !new.ends_with('\n');
        }
    }

    pub(crate) fn end_line(&mut self) {
        self.stop_spinning();
        if self.mid_line {
            self.write("\n");
        }
    }

    pub fn line(&mut self, tone: Tone, line: &str) {
        self.stop_spinning();
        if self.live {
            self.end_line();
        }
        let colour = ["\x1b[2m", "\x1b[33m", "\x1b[31m"][tone as usize];
        let (on, off) = if self.coloured {
            (colour, "\x1b[0m")
        } else {
            ("", "")
        };
        let _ = writeln!(io::stderr(), "{on}{}{off}", text::printable(line));
    }

    /// A sign of life, drawn after the cursor, which stays where it was.
    pub(crate) fn spin(&mut self, label: &str) {
        if self.animated {
            self.spins += 1;
            let label = if self.mid_line && self.live {
                ""
            } else {
                text::head(label, 60)
            };
            let shown = format!(
                "{} {}",
                SPINNER[self.spins % SPINNER.len()],
                text::printable(label)
            );
            let _ = write!(
                io::stderr(),
                "\x1b7\x1b[?7l{}\x1b[K\x1b[?7h\x1b8",
                shown.trim_end()
            );
            self.spinning = true;
        }
    }

    fn stop_spinning(&mut self) {
        if std::mem::take(&mut self.spinning) {
            let _ = write!(io::stderr(), "\x1b[K");
        }
    }
}
