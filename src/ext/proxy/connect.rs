//! `peacrab connect`: standard input and output, joined to a host through the proxy.

use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};

use peacrab::base::{Code, Result, exhausted, invalid, spawn};
use peacrab::cli::{Args, Exit};
use peacrab::sandbox::PROXY_PORT;

use super::head;

pub fn run(args: &Args) -> Result<Exit> {
    let (host, port) = match &args.rest()[..] {
        [host, port] if port.parse::<u16>().is_ok() && !host.contains(char::is_whitespace) => {
            (host.to_string(), port.to_string())
        }
        _ => return Err(invalid("Use `peacrab connect HOST PORT`.")),
    };
    let failed = |cause: io::Error| {
        Code::Internal.error(format!(
            "The proxy does not answer ({cause}). This command works only in the sandbox."
        ))
    };
    let mut proxy = TcpStream::connect((Ipv4Addr::LOCALHOST, PROXY_PORT)).map_err(failed)?;
    let host = if host.contains(':') {
        format!("[{host}]")
    } else {
        host
    };
    proxy
        .write_all(format!("CONNECT {host}:{port} HTTP/1.1\r\n\r\n").as_bytes())
        .map_err(failed)?;
    let mut received = BufReader::new(proxy.try_clone().map_err(failed)?);
    let answer =
        head::read_lines(&mut received).map_err(|problem| failed(io::Error::other(problem)))?;
    if answer.get(9..12) != Some(b"200") {
        let status = String::from_utf8_lossy(&answer)
            .lines()
            .next()
            .unwrap_or("")
            .to_owned();
        return Err(Code::Forbidden.error(format!("The proxy has answered {status}.")));
    }
    let send = move || {
        let _ = io::copy(&mut io::stdin(), &mut proxy);
        let _ = proxy.shutdown(Shutdown::Write);
    };
    spawn("input", send).map_err(exhausted)?;
    let (mut output, mut buffer) = (io::stdout(), [0; 16 << 10]);
    loop {
        match received.read(&mut buffer).map_err(failed)? {
            0 => return Ok(Exit::Success),
            read => output
                .write_all(&buffer[..read])
                .and_then(|()| output.flush())
                .map_err(failed)?,
        }
    }
}
