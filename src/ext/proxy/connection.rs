//! One connection, which carries one request.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use peacrab::base::{Code, Lease, mask, net, spawn, text};
use peacrab::http::framing;
use peacrab::sandbox::{Chooser, Route, WebError};
use peacrab::sys;
use ureq::http::{Request, StatusCode};

use super::command::Client;
use super::head::{self, Head};
use super::limits::{BODY_BYTES, FETCH_WAIT, READ_WAIT};
use crate::ext::services::{ServiceCall, ServiceRequest, ServiceResponse, is_service};

/// A status, and the cause.
struct Refusal(u16, String);

impl From<WebError> for Refusal {
    fn from(error: WebError) -> Refusal {
        match error {
            WebError::NotHttp => Refusal(400, "that is no host's name".into()),
            WebError::Refused(why) => Refusal(403, why),
            WebError::Transport(why) => Refusal(502, why),
        }
    }
}

impl From<io::Error> for Refusal {
    fn from(cause: io::Error) -> Refusal {
        Refusal(502, cause.to_string())
    }
}

type Source<'a> = BufReader<&'a UnixStream>;

pub fn serve(client: &Client, connection: &UnixStream) {
    let _ = connection.set_read_timeout(Some(READ_WAIT));
    let mut source = BufReader::new(connection);
    // Programs open sockets that they never use.
    if !io::BufRead::fill_buf(&mut source).is_ok_and(|start| !start.is_empty()) {
        return;
    }
    let head = head::read_lines(&mut source).and_then(|lines| Head::parse(&lines));
    let served = head
        .map_err(|problem| Refusal(400, problem))
        .and_then(|head| forward(client, &head, &mut source));
    if let Err(Refusal(status, why)) = served {
        // Most programs show no body of a proxy's refusal.
        let why = mask(&why);
        client.command.call.remark(format!("Network: {why}."));
        let body = Box::new(io::Cursor::new(format!("peacrab: {why}.\n")));
        let headers = vec![("content-type".into(), "text/plain".into())];
        let _ = respond(
            connection,
            ServiceResponse {
                status,
                headers,
                body,
            },
            true,
        );
        // Closing with its request unread would reset the connection before it has read this.
        let _ = connection.shutdown(Shutdown::Write);
        let _ = io::copy(&mut source.take(BODY_BYTES as u64), &mut io::sink());
    }
}

fn forward(client: &Client, head: &Head, source: &mut Source) -> Result<(), Refusal> {
    let (command, connection) = (&client.command, *source.get_ref());
    let has_body = head.method != "HEAD";
    if head.method == "TRACE" {
        return Err(Refusal(
            403,
            "TRACE is not passed on, since it echoes logins".into(),
        ));
    }
    if is_service(&command.call, &head.url) {
        if head.is_tunnel() {
            return Err(Refusal(
                403,
                "call a service with http://, since peacrab speaks TLS to it".into(),
            ));
        }
        let (body, _room) = read_body(client, head, source)?;
        let request = ServiceRequest {
            method: head.method.clone(),
            url: head.url.clone(),
            headers: head.headers.clone(),
            body,
        };
        let permitted =
            ServiceCall::authorize(request, &command.web, &command.call, &client.cancel)?;
        admit_outside_text(client)?;
        let _ = respond(connection, permitted.send()?, has_body);
        return Ok(());
    }
    if let Some(server) = client
        .own_server(&head.url)
        .filter(|_| head.is_tunnel() || head.url.starts_with("http:"))
    {
        return pass_on(client, head, source, server);
    }
    let route = command.web.route(
        &head.url,
        Chooser::Model,
        Some(&command.text),
        &client.cancel,
    )?;
    admit_outside_text(client)?;
    let upstream = route.upstream()?;
    // BusyBox's wget leaves TLS to its proxy. And another proxy would obey any request that followed this one.
    if !head.is_tunnel() && (head.url.starts_with("https:") || upstream.is_some()) {
        let (body, _room) = read_body(client, head, source)?;
        let _ = respond(connection, fetch(&route, head, body)?, has_body);
        return Ok(());
    }
    let host = route.connect()?;
    upstream
        .iter()
        .try_for_each(|proxy| open_tunnel(&host, proxy, &head.authority))?;
    pass_on(client, head, source, host)
}

/// Asks the server's own proxy for a tunnel.
fn open_tunnel(
    mut connection: &TcpStream,
    proxy: &ureq::Proxy,
    authority: &str,
) -> Result<(), Refusal> {
    if proxy.uri().scheme_str() == Some("https") {
        return Err(Refusal(
            502,
            "commands cannot go through the server's own proxy, since that is an https:// one"
                .into(),
        ));
    }
    let decoded = |part: Option<&str>| net::percent_decode(part.unwrap_or("")).unwrap_or_default();
    let login = BASE64_STANDARD.encode(format!(
        "{}:{}",
        decoded(proxy.username()),
        decoded(proxy.password())
    ));
    let login = proxy.username().map_or(String::new(), |_| {
        format!("Proxy-Authorization: Basic {login}\r\n")
    });
    connection.write_all(
        format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{login}\r\n").as_bytes(),
    )?;
    connection.set_read_timeout(Some(READ_WAIT))?;
    // A byte at a time, since what follows its answer is the host's.
    let answer = head::read_lines(&mut BufReader::with_capacity(1, connection)).unwrap_or_default();
    if answer.get(9) != Some(&b'2') {
        let status = String::from_utf8_lossy(answer.get(9..12).unwrap_or(b"nothing"));
        return Err(Refusal(
            502,
            format!(
                "the server's own proxy has answered {}",
                text::printable(&status)
            ),
        ));
    }
    Ok(connection.set_read_timeout(None)?)
}

/// From now on the command may be steered by what it reads.
fn admit_outside_text(client: &Client) -> io::Result<()> {
    client.command.call.note_outside_text();
    client.command.call.before_change()
}

/// Joins the command to `host`.
fn pass_on(
    client: &Client,
    head: &Head,
    source: &mut Source,
    host: TcpStream,
) -> Result<(), Refusal> {
    let (mut connection, host) = (*source.get_ref(), client.watch(host));
    host.set_nodelay(true)?;
    host.set_write_timeout(Some(READ_WAIT))?;
    if head.is_tunnel() {
        connection.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
    } else {
        (&*host).write_all(&head.forwarded())?;
    }
    (&*host).write_all(source.buffer())?;
    connection.set_read_timeout(None)?;
    let (sent_from, sent_to) = (connection.try_clone()?, Arc::clone(&host));
    let sending = spawn("proxied", move || {
        let ended = sys::splice_all(sent_from.as_fd(), sent_to.as_fd());
        let _ = sent_to.shutdown(if ended.is_ok() {
            Shutdown::Write
        } else {
            Shutdown::Both
        });
    })?;
    let _ = sys::splice_all(host.as_fd(), connection.as_fd());
    let _ = connection.shutdown(Shutdown::Both);
    // Until then it counts as open.
    let _ = sending.join();
    Ok(())
}

fn read_body(
    client: &Client,
    head: &Head,
    source: &mut Source,
) -> Result<(Vec<u8>, Lease), Refusal> {
    let length = match (
        head.header("transfer-encoding").as_deref(),
        head.header("content-length"),
    ) {
        (Some("chunked"), None) => None,
        (None, length) => Some(
            length
                .map_or(Ok(0), |length| length.parse())
                .map_err(|_| Refusal(400, "the body's length is no number".into()))?,
        ),
        _ => {
            return Err(Refusal(
                400,
                "give the body's length, or send it chunked".into(),
            ));
        }
    };
    if head.header("expect").is_some() {
        source
            .get_mut()
            .write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
    }
    let mut room = client.command.call.hub.services().toolbox.documents.lease();
    let mut reserve = |bytes| {
        if room.try_resize(bytes) {
            Ok(())
        } else {
            Err(Code::Busy.error("Memory is short just now."))
        }
    };
    let body =
        framing::read_body(source, length, BODY_BYTES, &mut reserve).map_err(
            |error| match error.code {
                Code::TooLarge => Refusal(
                    413,
                    format!("the body is over {}", text::size(BODY_BYTES as u64)),
                ),
                code => Refusal(code.http_status(), error.message),
            },
        )?;
    Ok((body, room))
}

fn fetch(route: &Route, head: &Head, body: Vec<u8>) -> Result<ServiceResponse, WebError> {
    let is_framing = |name: &str| {
        [
            "content-length",
            "transfer-encoding",
            "connection",
            "expect",
        ]
        .iter()
        .any(|own| name.eq_ignore_ascii_case(own))
    };
    let headers = head
        .forwarded_headers()
        .filter(|(name, _)| !is_framing(name));
    let request = headers.fold(
        Request::builder().method(head.method.as_str()),
        |request, (name, value)| request.header(name, value.as_slice()),
    );
    let response = if body.is_empty() {
        request
            .body(())
            .map(|request| route.send(request, FETCH_WAIT))
    } else {
        request
            .body(body)
            .map(|request| route.send(request, FETCH_WAIT))
    };
    let (head, body) = response.map_err(|_| WebError::NotHttp)??.into_parts();
    let headers = head
        .headers
        .iter()
        .filter(|(name, _)| !is_framing(name.as_str()));
    let headers = headers.map(|(name, value)| {
        (
            name.to_string(),
            String::from_utf8_lossy(value.as_bytes()).into_owned(),
        )
    });
    Ok(ServiceResponse {
        status: head.status.as_u16(),
        headers: headers.collect(),
        body: Box::new(body.into_reader()),
    })
}

/// The body is sent in chunks, so that one that is cut short is not taken for whole.
fn respond(
    mut connection: &UnixStream,
    mut response: ServiceResponse,
    has_body: bool,
) -> io::Result<()> {
    let has_body = has_body && ![204, 304].contains(&response.status);
    let reason = StatusCode::from_u16(response.status)
        .ok()
        .and_then(|status| status.canonical_reason());
    let mut head = format!(
        "HTTP/1.1 {} {}\r\nConnection: close\r\n",
        response.status,
        reason.unwrap_or("Unknown")
    );
    response
        .headers
        .iter()
        .for_each(|(name, value)| head += &format!("{name}: {value}\r\n"));
    if !has_body {
        return connection.write_all((head + "\r\n").as_bytes());
    }
    connection.write_all((head + "Transfer-Encoding: chunked\r\n\r\n").as_bytes())?;
    let mut buffer = vec![0; 32 << 10];
    loop {
        let read = response.body.read(&mut buffer)?;
        connection
            .write_all(&[format!("{read:x}\r\n").as_bytes(), &buffer[..read], b"\r\n"].concat())?;
        if read == 0 {
            return Ok(());
        }
    }
}
