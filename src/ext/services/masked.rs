//! A response's body, without the secrets that it may echo. It need not be text.

use std::io::{self, Read};

use peacrab::base::{Secret, masks};
use peacrab::sys;

pub struct Masked<R> {
    source: R,
    secrets: Vec<Secret>,
    /// Masked, but its end may be the start of a secret.
    held: Vec<u8>,
    has_ended: bool,
}

impl<R: Read> Masked<R> {
    pub fn new(source: R) -> Masked<R> {
        Masked {
            source,
            secrets: masks::known().clone(),
            held: Vec::new(),
            has_ended: false,
        }
    }

    fn ready(&self) -> usize {
        let begun = |secret: &Secret| {
            let value = secret.value.as_bytes();
            (1..value.len())
                .rev()
                .find(|&length| self.held.ends_with(&value[..length]))
        };
        let begun = self
            .secrets
            .iter()
            .filter(|_| !self.has_ended)
            .filter_map(begun)
            .max();
        self.held.len() - begun.unwrap_or(0)
    }
}

impl<R: Read> Read for Masked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready() == 0 && !self.has_ended && !buffer.is_empty() {
            let read = self.source.read(buffer)?;
            self.has_ended = read == 0;
            self.held.extend_from_slice(&buffer[..read]);
            for Secret { value, mask } in &self.secrets {
                let mut from = 0;
                while let Some(at) =
                    sys::find(&self.held[from..], value.as_bytes()).map(|at| from + at)
                {
                    self.held.splice(at..at + value.len(), mask.bytes());
                    from = at + mask.len();
                }
            }
        }
        let length = self.ready().min(buffer.len());
        buffer[..length].copy_from_slice(&self.held[..length]);
        self.held.drain(..length);
        Ok(length)
    }
}
