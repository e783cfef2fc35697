//! A small line editor. The terminal driver's own erases one column for a wide character, and splits a
//! paste into lines.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use peacrab::limits::INPUT_BYTES;
use peacrab::sys::signals::Signals;
use peacrab::sys::{self, terminal};

use super::limits::RECALLED_LINES;

const PROMPT: &str = "> ";

#[derive(Default)]
pub struct Editor {
    history: Vec<Vec<char>>,
    line: Vec<char>,
    cursor: usize,
    /// The screen rows between the prompt's and the cursor's.
    rows_up: usize,
}

struct Keyboard(File);

impl Keyboard {
    fn waiting(&self) -> bool {
        sys::readable(&self.0, Duration::from_millis(5))
    }

    fn byte(&mut self) -> Option<u8> {
        let mut byte = [0];
        self.0.read_exact(&mut byte).ok().map(|()| byte[0])
    }

    fn char(&mut self) -> Option<char> {
        let mut bytes = vec![self.byte()?];
        for _ in 1..bytes[0].leading_ones().min(4) {
            bytes.push(self.byte()?);
        }
        String::from_utf8_lossy(&bytes).chars().next()
    }

    /// What follows an escape, such as `[A` for the up arrow.
    fn sequence(&mut self) -> String {
        let mut sequence = String::new();
        while sequence.len() < 16 && sys::readable(&self.0, Duration::from_millis(50)) {
            let Some(c) = self.char() else { break };
            sequence.push(c);
            if !matches!(sequence.as_str(), "[" | "O") && !c.is_ascii_digit() && c != ';' {
                break;
            }
        }
        sequence
    }
}

impl Editor {
    /// The next message, or `None` at Ctrl-D.
    pub fn read(&mut self, signals: &Signals) -> io::Result<Option<String>> {
        let _raw = terminal::RawMode::enter()?;
        let mut keys = Keyboard(io::stdin().as_fd().try_clone_to_owned()?.into());
        (self.line, self.cursor, self.rows_up) = (Vec::new(), 0, 0);
        write!(io::stderr(), "\x1b[?2004h{PROMPT}")?; // asks the terminal to mark pastes
        let entered = self.edit(&mut keys, signals);
        self.cursor = self.line.len();
        self.draw();
        writeln!(io::stderr(), "\x1b[?2004l")?;
        self.history
            .extend(Some(self.line.clone()).filter(|line| !line.is_empty()));
        self.history
            .drain(..self.history.len().saturating_sub(RECALLED_LINES));
        Ok(entered.map(|()| self.line.iter().collect()))
    }

    fn edit(&mut self, keys: &mut Keyboard, signals: &Signals) -> Option<()> {
        let (mut pasting, mut recalled) = (false, self.history.len());
        loop {
            while !sys::readable(&keys.0, Duration::from_millis(500)) {
                if signals.wait(Duration::ZERO) {
                    return None;
                }
            }
            let key = match keys.char()? {
                '\x1b' => format!("\x1b{}", keys.sequence()),
                c => c.to_string(),
            };
            let (cursor, end) = (self.cursor, self.line.len());
            match key.as_str() {
                "\x1b[200~" => pasting = true,
                "\x1b[201~" => pasting = false,
                // A terminal that does not mark pastes still sends them faster than anyone types.
                "\n" | "\r" if pasting || keys.waiting() => self.insert('\n'),
                "\n" | "\r" => return Some(()),
                "\x1b\n" | "\x1b\r" => self.insert('\n'),
                "\x04" if end == 0 => return None,
                "\x04" if self.line.ends_with(&['\n']) => return Some(()),
                "\x04" | "\x1b[3~" => self.erase(cursor, self.step_right()),
                "\x7f" | "\x08" => self.erase(self.step_left(), cursor),
                "\x03" | "\x15" => self.erase(0, end),
                "\x0b" => self.erase(cursor, end),
                "\x17" => self.erase(
                    self.line[..cursor.saturating_sub(1)]
                        .iter()
                        .rposition(|c| c.is_whitespace())
                        .map_or(0, |at| at + 1),
                    cursor,
                ),
                "\x1b[D" | "\x1bOD" => self.cursor = self.step_left(),
                "\x1b[C" | "\x1bOC" => self.cursor = self.step_right(),
                "\x01" | "\x1b[H" | "\x1bOH" | "\x1b[1~" => self.cursor = 0,
                "\x05" | "\x1b[F" | "\x1bOF" | "\x1b[4~" => self.cursor = end,
                "\x1b[A" | "\x1bOA" | "\x1b[B" | "\x1bOB" => {
                    recalled = if key.ends_with('A') {
                        recalled.saturating_sub(1)
                    } else {
                        (recalled + 1).min(self.history.len())
                    };
                    self.line = self.history.get(recalled).cloned().unwrap_or_default();
                    self.cursor = self.line.len();
                }
                _ => key
                    .chars()
                    .take(1)
                    .filter(|&c| !c.is_control() || c == '\t')
                    .for_each(|c| self.insert(c)),
            }
            if !sys::readable(&keys.0, Duration::ZERO) && !pasting {
                self.draw();
            }
        }
    }

    fn insert(&mut self, c: char) {
        if self.line.len() < INPUT_BYTES {
            self.line.insert(self.cursor, c);
            self.cursor += 1;
        }
    }

    fn erase(&mut self, from: usize, to: usize) {
        self.line.drain(from..to);
        self.cursor = from;
    }

    /// Accents move with their letter.
    fn step_left(&self) -> usize {
        self.line[..self.cursor]
            .iter()
            .rposition(|&c| width(c) > 0)
            .unwrap_or(0)
    }

    fn step_right(&self) -> usize {
        (self.cursor + 1..self.line.len())
            .find(|&at| width(self.line[at]) > 0)
            .unwrap_or(self.line.len())
    }

    /// Draws the whole input again, breaking rows itself so that it knows where the cursor is.
    fn draw(&mut self) {
        let up = |rows: usize| {
            if rows > 0 {
                format!("\x1b[{rows}A")
            } else {
                String::new()
            }
        };
        let columns = terminal::columns().max(8) - 1;
        let mut drawn = format!("{}\r\x1b[J{PROMPT}", up(self.rows_up));
        let (mut row, mut column, mut place) = (0, PROMPT.len(), None);
        for (at, &c) in self.line.iter().enumerate() {
            place = place.or((at == self.cursor).then_some((row, column)));
            if c == '\n' || column + width(c) > columns {
                drawn.push_str("\r\n  ");
                (row, column) = (row + 1, PROMPT.len());
            }
            if c != '\n' {
                drawn.push(if c == '\t' { ' ' } else { c });
                column += width(c);
            }
        }
        if let Some((cursor_row, cursor_column)) = place {
            drawn += &format!("{}\r\x1b[{cursor_column}C", up(row - cursor_row));
        }
        self.rows_up = place.map_or(row, |(row, _)| row);
        let _ = io::stderr().write_all(drawn.as_bytes());
    }
}

/// The columns that a terminal gives a character.
fn width(c: char) -> usize {
    match u32::from(c) {
        0x300..=0x36f | 0x200b..=0x200f | 0x20d0..=0x20ff | 0x3099..=0x309a | 0xfe00..=0xfe0f => 0,
        0x1100..=0x115f | 0x2e80..=0xa4cf | 0xac00..=0xd7a3 | 0xf900..=0xfaff | 0xfe30..=0xfe6f => {
            2
        }
        0xff00..=0xff60 | 0xffe0..=0xffe6 | 0x1f300..=0x1faff | 0x20000..=0x3fffd => 2,
        _ => 1,
    }
}
