//! An OpenAI-style model that answers at once with 50 deltas, each in a write of its own. Prints its port.
//!
//! `GET /seen` gives the calls since the last look, and the sizes of the first and the last.
//! `GET /hold/MS` makes replies wait, and `GET /pad/BYTES` makes each delta longer.

#[allow(dead_code)]
mod http;

use std::io::{self, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

const DELTAS: usize = 50;

#[derive(Clone, Copy)]
struct State {
    calls: usize,
    first_bytes: usize,
    last_bytes: usize,
    hold: u64,
    pad: usize,
}

static STATE: Mutex<State> = Mutex::new(State {
    calls: 0,
    first_bytes: 0,
    last_bytes: 0,
    hold: 0,
    pad: 0,
});

fn main() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?.port());
    for socket in listener.incoming() {
        let socket = socket?;
        thread::spawn(move || serve(&socket));
    }
    Ok(())
}

fn serve(socket: &TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut input = BufReader::with_capacity(64 << 10, socket);
    loop {
        let head = http::read_head(&mut input)?;
        let body = http::read_body(&mut input, &head, |_| {})?;
        match head.first_line.split(' ').collect::<Vec<_>>()[..] {
            ["POST", "/v1/chat/completions", _] => complete(socket, &body)?,
            [_, path, _] => send_json(socket, &control(path))?,
            _ => return Ok(()),
        }
    }
}

fn control(path: &str) -> String {
    let mut state = STATE.lock().unwrap();
    match path.split('/').collect::<Vec<_>>()[1..] {
        ["hold", millis] => state.hold = millis.parse().unwrap(),
        ["pad", bytes] => state.pad = bytes.parse().unwrap(),
        ["seen"] => {
            let State {
                calls,
                first_bytes,
                last_bytes,
                ..
            } = *state;
            state.calls = 0;
            return format!(r#"{{"calls":{calls},"first":{first_bytes},"last":{last_bytes}}}"#);
        }
        _ => {}
    }
    "{}".into()
}

fn send_json(mut socket: &TcpStream, body: &str) -> io::Result<()> {
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json";
    socket.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
}

fn complete(mut socket: &TcpStream, request: &[u8]) -> io::Result<()> {
    let State { hold, pad, .. } = {
        let mut state = STATE.lock().unwrap();
        if state.calls == 0 {
            state.first_bytes = request.len();
        }
        state.calls += 1;
        state.last_bytes = request.len();
        *state
    };
    thread::sleep(Duration::from_millis(hold));

    let middle = format!(" word{}", "s".repeat(pad));
    let mut deltas = vec![middle.as_str(); DELTAS];
    (deltas[0], deltas[DELTAS - 1]) = ("alpha", " omega");
    let (input, total) = (request.len() / 4, request.len() / 4 + DELTAS);
    let usage = format!(
        r#""usage":{{"prompt_tokens":{input},"completion_tokens":{DELTAS},"total_tokens":{total}}}"#
    );
    let start = r#""id":"c","created":1,"model":"m""#;

    let request = std::str::from_utf8(request).unwrap_or("");
    if !request.contains(r#""stream":true"#) && !request.contains(r#""stream": true"#) {
        let message = format!(
            r#""message":{{"role":"assistant","content":"{}"}}"#,
            deltas.concat()
        );
        let choices = format!(r#""choices":[{{"index":0,{message},"finish_reason":"stop"}}]"#);
        return send_json(
            socket,
            &format!(r#"{{{start},"object":"chat.completion",{choices},{usage}}}"#),
        );
    }
    let chunk = |data: &str| format!("{:x}\r\ndata: {data}\n\n\r\n", data.len() + 8);
    let event = |rest: &str| {
        chunk(&format!(
            r#"{{{start},"object":"chat.completion.chunk",{rest}}}"#
        ))
    };
    socket.write_all(
        b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n",
    )?;
    for delta in deltas {
        let choices = format!(
            r#""choices":[{{"index":0,"delta":{{"content":"{delta}"}},"finish_reason":null}}]"#
        );
        socket.write_all(event(&choices).as_bytes())?;
    }
    let last = event(&format!(
        r#""choices":[{{"index":0,"delta":{{}},"finish_reason":"stop"}}],{usage}"#
    ));
    socket.write_all(format!("{last}{}0\r\n\r\n", chunk("[DONE]")).as_bytes())
}
