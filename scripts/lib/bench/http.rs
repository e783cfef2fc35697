//! The little HTTP/1.1 that the mock and the load client need.

use std::io::{self, BufRead, Read};

pub struct Head {
    pub first_line: String,
    pub close: bool,
    length: Option<u64>,
    chunked: bool,
}

fn line(input: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    if input.read_line(&mut line)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(line.trim_end().to_owned())
}

pub fn read_head(input: &mut impl BufRead) -> io::Result<Head> {
    let mut head = Head {
        first_line: line(input)?,
        close: false,
        length: None,
        chunked: false,
    };
    while let Some((name, value)) = line(input)?.to_ascii_lowercase().split_once(':') {
        match (name, value.trim()) {
            ("content-length", length) => head.length = length.parse().ok(),
            ("transfer-encoding", "chunked") => head.chunked = true,
            ("connection", "close") => head.close = true,
            _ => {}
        }
    }
    Ok(head)
}

/// Reads the body, showing `progress` all that has arrived after each chunk.
pub fn read_body(
    input: &mut impl BufRead,
    head: &Head,
    mut progress: impl FnMut(&[u8]),
) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    if !head.chunked {
        input
            .take(head.length.unwrap_or(0))
            .read_to_end(&mut body)?;
        return Ok(body);
    }
    loop {
        let size = u64::from_str_radix(&line(input)?, 16).map_err(io::Error::other)?;
        input.take(size).read_to_end(&mut body)?;
        progress(&body);
        line(input)?;
        if size == 0 {
            return Ok(body);
        }
    }
}
