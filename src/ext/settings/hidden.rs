//! Asking for a secret on a terminal, without showing it.

use std::io::{self, Read, Write};

use peacrab::base::{Code, Result, invalid};
use peacrab::sys::terminal::RawMode;

/// Far above any key, and above a certificate's.
pub const SECRET_BYTES: usize = 64 << 10;

const INTERRUPT: u8 = 3;
const END_OF_INPUT: u8 = 4;
const ERASE_LINE: u8 = 21;

/// What was typed, without the space around it. Ctrl-C gives the error `Interrupted`.
pub fn ask(question: &str) -> Result<String> {
    let unreadable = |cause| invalid(format!("Cannot read from the terminal: {cause}."));
    let _raw = RawMode::enter().map_err(unreadable)?;
    let _ = write!(io::stderr(), "{question} ");
    let (mut typed, mut keys) = (Vec::new(), io::stdin().lock().bytes());
    let outcome = loop {
        match keys.next().transpose().map_err(unreadable)? {
            None | Some(INTERRUPT | END_OF_INPUT) => break Err(Code::Interrupted.error("Stopped.")),
            Some(b'\r' | b'\n') => break Ok(String::from_utf8_lossy(&typed).trim().to_owned()),
            Some(8 | 127) => while typed.pop().is_some_and(|byte| byte & 0xc0 == 0x80) {},
            Some(ERASE_LINE) => typed.clear(),
            Some(_) if typed.len() >= SECRET_BYTES => break Err(too_long()),
            Some(byte) => typed.push(byte),
        }
    };
    let _ = writeln!(io::stderr());
    outcome
}

pub fn too_long() -> peacrab::base::Error {
    invalid("That is over 64 KiB, and so no key. Nothing was stored.")
}
