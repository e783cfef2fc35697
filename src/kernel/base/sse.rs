//! Server-sent events, from bytes that may be split anywhere.

use crate::limits::EVENT_BYTES;

#[derive(Default)]
pub struct EventReader {
    line: Vec<u8>,
    data: Vec<u8>,
    after_cr: bool,
}

/// One event outgrew `EVENT_BYTES`.
#[derive(Debug, PartialEq)]
pub struct TooLong;

impl EventReader {
    /// The data of each event that `bytes` completes.
    pub fn push(&mut self, mut bytes: &[u8]) -> Result<Vec<String>, TooLong> {
        let mut events = Vec::new();
        while !bytes.is_empty() {
            let has_ended = self.read(&mut bytes);
            if self.line.len() + self.data.len() > EVENT_BYTES {
                return Err(TooLong);
            }
            if has_ended {
                events.extend(self.finish());
            }
        }
        Ok(events)
    }

    /// The last event, when the stream ends without a blank line.
    pub fn finish(&mut self) -> Option<String> {
        let (text, _) = encoding_rs::UTF_8.decode_without_bom_handling(&self.data);
        let event = (!text.trim().is_empty()).then(|| text.trim_matches('\n').to_owned());
        self.data.clear();
        event
    }

    /// Advances `bytes` by at most one line, and says whether that ended an event.
    pub fn read(&mut self, bytes: &mut &[u8]) -> bool {
        let end = bytes.iter().position(|&b| b == b'\n' || b == b'\r');
        let piece;
        (piece, *bytes) = bytes.split_at(end.map_or(bytes.len(), |end| end + 1));
        let rest_of_crlf = self.after_cr && piece == b"\n";
        self.after_cr = piece.ends_with(b"\r");
        self.line
            .extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
        let line = self.line.strip_prefix("\u{feff}".as_bytes());
        if let Some(value) = line.unwrap_or(&self.line).strip_prefix(b"data:") {
            self.data
                .extend_from_slice(value.strip_prefix(b" ").unwrap_or(value));
            if end.is_some() {
                self.data.push(b'\n');
            } else if !value.is_empty() {
                // With the optional space, so that the rest of the line loses none of its own.
                self.line = b"data: ".to_vec();
            }
        }
        let is_blank = end.is_some() && self.line.is_empty() && !rest_of_crlf;
        if end.is_some() {
            self.line.clear();
        }
        is_blank
    }

    /// The data so far. Calling this after each `read` keeps memory small, however long a line is.
    pub fn take_data(&mut self) -> Vec<u8> {
        self.line.truncate("\u{feff}data: ".len());
        std::mem::take(&mut self.data)
    }
}
