//! Server-sent events, from bytes that may be split anywhere.

use crate::limits::EVENT_BYTES;

#[derive(Default)]
pub struct EventReader {
    line: Vec<u8>,
    data: String,
    after_cr: bool,
}

/// One event outgrew `EVENT_BYTES`.
#[derive(Debug, PartialEq)]
pub struct TooLong;

impl EventReader {
    /// The data of each event that `bytes` completes.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<String>, TooLong> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n' || byte == b'\r') {
            let rest_of_crlf = self.after_cr && piece == b"\n";
            self.after_cr = piece.ends_with(b"\r");
            if self.line.len() + self.data.len() + piece.len() > EVENT_BYTES {
                return Err(TooLong);
            }
            match piece {
                _ if rest_of_crlf => {}
                [line @ .., b'\n' | b'\r'] => {
                    self.line.extend_from_slice(line);
                    events.extend(self.end_line());
                }
                _ => self.line.extend_from_slice(piece),
            }
        }
        Ok(events)
    }

    /// The last event, when the stream ends without a blank line.
    pub fn finish(&mut self) -> Option<String> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<String> {
        if self.line.is_empty() {
            let data = std::mem::take(&mut self.data);
            return (!data.trim().is_empty()).then_some(data);
        }
        let line = self
            .line
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&self.line);
        if let Some(value) = line.strip_prefix(b"data:") {
            if !self.data.is_empty() {
                self.data.push('\n');
            }
            let value = value.strip_prefix(b" ").unwrap_or(value);
            self.data
                .push_str(&encoding_rs::UTF_8.decode_without_bom_handling(value).0);
        }
        self.line.clear();
        None
    }
}
