//! Messages from server-sent events. Unlike `base::sse`, this passes data on as it comes, and never
//! holds a line: one may have megabytes.

use std::io::{self, BufRead};

use super::inflow::{Inflow, McpRoom};
use super::protocol::McpError;

const DATA: &[u8] = b"data:";
const BOM: &[u8] = "\u{feff}".as_bytes();

pub struct McpEvents<R> {
    stream: R,
    after_cr: bool,
}

impl<R: BufRead> McpEvents<R> {
    pub fn new(stream: R) -> McpEvents<R> {
        McpEvents {
            stream,
            after_cr: false,
        }
    }

    /// The next event that has data, or `None` at the end of the stream.
    pub fn next<'a>(&mut self, room: &'a McpRoom) -> Result<Option<Inflow<'a>>, McpError> {
        let mut data = Inflow::new(room);
        // The line's start, for as long as it may still turn out to be data.
        let mut field = Vec::new();
        loop {
            let buffer = self.stream.fill_buf().map_err(interrupted)?;
            let Some(&first) = buffer.first() else {
                return Ok((!data.is_empty()).then_some(data));
            };
            let after_cr = std::mem::replace(&mut self.after_cr, first == b'\r');
            let is_data = field == DATA;
            if is_line_end(first) {
                self.stream.consume(1);
                if is_data {
                    data.push(b"\n")?;
                }
                let rest_of_crlf = after_cr && first == b'\n';
                if field.is_empty() && !rest_of_crlf && !data.is_empty() {
                    return Ok(Some(data));
                }
                field.clear();
            } else if field.len() < DATA.len() {
                self.stream.consume(1);
                field.push(first);
                if field == BOM {
                    field.clear();
                }
            } else {
                let end = buffer.iter().position(|&byte| is_line_end(byte));
                let length = end.unwrap_or(buffer.len());
                if is_data {
                    data.push(&buffer[..length])?;
                }
                self.stream.consume(length);
            }
        }
    }
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

pub fn interrupted(cause: io::Error) -> McpError {
    McpError::Broken(format!("the server's reply broke off: {cause}"))
}
