//! Messages from server-sent events. Data is passed on as it comes, since one line may have megabytes.

use std::io::{self, BufRead};

use peacrab::base::sse::EventReader;

use super::buffer::{MessageBuffer, Spool};
use super::protocol::McpError;

/// The next event that has data, or `None` at the end of the stream.
pub fn next<'a>(
    stream: &mut impl BufRead,
    spool: &'a Spool,
) -> Result<Option<MessageBuffer<'a>>, McpError> {
    let (mut reader, mut data) = (EventReader::default(), MessageBuffer::new(spool));
    while let mut bytes @ [_, ..] = stream.fill_buf().map_err(interrupted)? {
        let available = bytes.len();
        let has_ended = reader.read(&mut bytes);
        let taken = available - bytes.len();
        stream.consume(taken);
        data.push(&reader.take_data())?;
        if has_ended && !data.is_empty() {
            break;
        }
    }
    Ok((!data.is_empty()).then_some(data))
}

pub fn interrupted(cause: io::Error) -> McpError {
    McpError::Broken(format!("the server's reply broke off: {cause}"))
}
