//! Standard input, as a command's message or as the rest of it.

use std::fs::{self, File, Metadata};
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;

use super::output::eprint_line;
use crate::base::{Code, Error, Result, disk, invalid, text};
use crate::limits::{INPUT_BYTES, PIPE_SILENCE, PIPE_START_WAIT};
use crate::sys;

/// For a command that has no other message, and so waits until the pipe is closed.
pub fn piped_text(otherwise: &str) -> Result<String> {
    if io::stdin().is_terminal() {
        return Err(invalid(otherwise));
    }
    read_text(io::stdin())
}

/// `message`, and after it what is piped in, unless that is one of the command's `files`.
/// ssh and some schedulers leave a pipe open and silent, so it is not waited for long.
pub fn with_piped_text<'a>(
    message: &str,
    files: impl IntoIterator<Item = &'a str>,
) -> Result<String> {
    let input = io::stdin().as_fd().try_clone_to_owned();
    let input = File::from(input.map_err(unreadable)?);
    let identity = |file: io::Result<Metadata>| file.ok().map(|file| (file.dev(), file.ino()));
    let is_input = |path| identity(fs::metadata(path)) == identity(input.metadata());
    if input.is_terminal() || files.into_iter().any(is_input) {
        return Ok(message.to_owned());
    }
    if !sys::readable(&input, PIPE_START_WAIT) {
        eprint_line(&format!(
            "Standard input gave nothing for {} s, so it is left out. Write a slow program's output to a file first, or add </dev/null if there is none.",
            PIPE_START_WAIT.as_secs()
        ));
        return Ok(message.to_owned());
    }
    let piped = read_text(UntilSilent(input))?;
    Ok(format!("{message}\n\n{piped}").trim().to_owned())
}

/// Unbuffered, since the wait could not see into a buffer.
struct UntilSilent(File);

impl Read for UntilSilent {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !sys::readable(&self.0, PIPE_SILENCE) {
            return Err(io::Error::other(format!(
                "it is still open after {} s of silence. Pipe in something that ends",
                PIPE_SILENCE.as_secs()
            )));
        }
        match self.0.read(buffer) {
            // nohup leaves one that is open only for writing.
            Err(cause) if cause.raw_os_error() == Some(libc::EBADF) => Ok(0),
            read => read,
        }
    }
}

fn read_text(input: impl Read) -> Result<String> {
    let (bytes, is_cut) = disk::read_up_to(input, INPUT_BYTES).map_err(unreadable)?;
    if is_cut {
        return Err(Code::TooLarge
            .error("The input is over 5 MiB. Put it in a workspace file, and refer to that."));
    }
    let piped = text::decode(&bytes);
    piped
        .warning("Standard input")
        .inspect(|warning| eprint_line(warning));
    Ok(piped.text)
}

fn unreadable(cause: io::Error) -> Error {
    invalid(format!("Cannot read standard input: {cause}."))
}
