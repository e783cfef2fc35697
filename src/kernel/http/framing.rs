//! Where a request's head and body end, by strict HTTP/1.0 and 1.1. Whatever is doubtful is refused.
//! tiny_http cannot be left to decide that: it takes a short body for a whole one, and a bad length for none.

use std::io::{BufRead, Read};

use crate::base::{Code, Error, Result, invalid};
use crate::limits::{HEAD_BYTES, HEAD_LINES};

#[derive(Debug)]
pub struct Head {
    /// The request line and the headers for tiny_http to parse, each ending in CRLF. No header that
    /// announces a body is among them, because tiny_http would allocate whatever length it claims.
    pub forwarded: String,
    pub keep_alive: bool,
    pub expects_continue: bool,
    /// `None` for a chunked body.
    pub length: Option<u64>,
}

fn malformed(what: &str) -> Error {
    invalid(format!("This is not a valid HTTP/1.1 request: {what}."))
}

pub fn too_large(limit: usize) -> Error {
    Code::TooLarge.error(format!(
        "The body is over the limit of {limit} bytes. Send less, or raise limits.requestBytes."
    ))
}

/// One line without its CRLF, paid for from `budget`.
fn line(source: &mut impl BufRead, budget: &mut usize) -> Result<String> {
    let mut line = Vec::new();
    *budget -= source
        .take(*budget as u64)
        .read_until(b'\n', &mut line)
        .map_err(|_| malformed("it did not arrive in time"))?;
    match line.strip_suffix(b"\r\n") {
        Some(line)
            if line
                .iter()
                .all(|&byte| byte == b'\t' || !byte.is_ascii_control()) =>
        {
            Ok(String::from_utf8_lossy(line).into_owned())
        }
        None if *budget == 0 => Err(Code::TooLarge.error(format!(
            "The request's headers are over {HEAD_BYTES} bytes."
        ))),
        _ => Err(malformed(
            "a line has a control character, or does not end in CRLF",
        )),
    }
}

/// Returns whether the version is 1.0. tiny_http leaks a thread at a version above 1.1.
fn check_request_line(line: &str) -> Result<bool> {
    let [method, target, version @ ("HTTP/1.0" | "HTTP/1.1")] =
        line.split(' ').collect::<Vec<_>>()[..]
    else {
        return Err(malformed(
            "the first line must be a method, a path and HTTP/1.1",
        ));
    };
    let is_method =
        (1..=16).contains(&method.len()) && method.bytes().all(|byte| byte.is_ascii_uppercase());
    if !is_method || !target.starts_with('/') || !is_word(target) {
        return Err(malformed(
            "the path must start with / and be percent-encoded",
        ));
    }
    Ok(version == "HTTP/1.0")
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

pub fn read_head(source: &mut impl BufRead) -> Result<Head> {
    let mut budget = HEAD_BYTES;
    let first = match line(source, &mut budget)? {
        blank if blank.is_empty() => line(source, &mut budget)?,
        first => first,
    };
    let old_version = check_request_line(&first)?;
    let mut head = Head {
        forwarded: first + "\r\n",
        keep_alive: !old_version,
        expects_continue: false,
        length: Some(0),
    };
    let mut framed = false;
    for _ in 0..=HEAD_LINES {
        let header = line(source, &mut budget)?;
        if header.is_empty() {
            return Ok(head);
        }
        let (name, value) = header
            .split_once(':')
            .filter(|(name, _)| is_word(name))
            .ok_or_else(|| malformed("a header has no name"))?;
        let value = value.trim_matches([' ', '\t']);
        match name.to_ascii_lowercase().as_str() {
            "content-length" | "transfer-encoding" if std::mem::replace(&mut framed, true) => {
                return Err(malformed("the body's length is given twice"));
            }
            "content-length"
                if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit()) =>
            {
                head.length = Some(value.parse().unwrap_or(u64::MAX));
            }
            "transfer-encoding" if value.eq_ignore_ascii_case("chunked") && !old_version => {
                head.length = None
            }
            "content-length" | "transfer-encoding" => {
                return Err(malformed(
                    "give a Content-Length in digits, or send it chunked",
                ));
            }
            "connection" => head.keep_alive &= !value.to_ascii_lowercase().contains("close"),
            "expect" => {
                head.expects_continue = value.eq_ignore_ascii_case("100-continue") && !old_version
            }
            // tiny_http would let this header choose the response's framing.
            "te" => {}
            // tiny_http would close the connection without a word.
            _ if !value.is_ascii() => {}
            _ => head.forwarded.extend([&header, "\r\n"]),
        }
    }
    Err(Code::TooLarge.error(format!("The request has over {HEAD_LINES} headers.")))
}

/// Without a `length`, it is chunked. `reserve` is asked before the body grows to a size, and may refuse.
pub fn read_body(
    source: &mut impl BufRead,
    length: Option<u64>,
    limit: usize,
    reserve: &mut dyn FnMut(usize) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    let mut take = |source: &mut dyn Read, length: u64| {
        let total = usize::try_from(length)
            .ok()
            .and_then(|length| length.checked_add(body.len()));
        let (start, total) = (
            body.len(),
            total
                .filter(|&total| total <= limit)
                .ok_or_else(|| too_large(limit))?,
        );
        reserve(total)?;
        body.resize(total, 0);
        source
            .read_exact(&mut body[start..])
            .map_err(|_| malformed("the body is shorter than announced, or too slow"))
    };
    if let Some(length) = length {
        take(source, length)?;
        return Ok(body);
    }
    loop {
        let size = line(source, &mut 256)?;
        let size = size
            .split(';')
            .next()
            .filter(|size| size.bytes().all(|byte| byte.is_ascii_hexdigit()));
        match size
            .and_then(|size| u64::from_str_radix(size, 16).ok())
            .ok_or_else(|| malformed("a chunk has no size"))?
        {
            0 => break,
            size => take(source, size)?,
        }
        line(source, &mut 2).map_err(|_| malformed("a chunk is longer than announced"))?;
    }
    let mut trailers = HEAD_BYTES;
    while !line(source, &mut trailers)?.is_empty() {}
    Ok(body)
}
