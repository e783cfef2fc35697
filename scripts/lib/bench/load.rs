//! A load client for streamed chat completions. A reply that is not the mock's whole answer stops it.
//!
//!     load PORT TOKEN RUNS CLIENTS SESSIONS SYNCS < body.json
//!
//! Run `n` goes to session `n % SESSIONS`, whose number replaces `#N#` in the body. It prints, for each run, the
//! seconds to the first delta and to the end; then the seconds for all. `SYNCS` appends to a file and syncs it
//! that many times in each run, the last of them after the reply: the least that a durable server could do.

mod http;

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};
use std::{env, thread};

struct Plan {
    port: u16,
    token: String,
    body: String,
    runs: usize,
    clients: usize,
    sessions: usize,
    syncs: usize,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [port, token, runs, clients, sessions, syncs] = &arguments[..] else {
        return Err("usage: load PORT TOKEN RUNS CLIENTS SESSIONS SYNCS < body.json".into());
    };
    let plan = &Plan {
        port: port.parse()?,
        token: token.clone(),
        body: io::read_to_string(io::stdin())?,
        runs: runs.parse()?,
        clients: clients.parse()?,
        sessions: sessions.parse()?,
        syncs: syncs.parse()?,
    };
    let start = Instant::now();
    let reports: io::Result<String> = thread::scope(|scope| {
        let clients: Vec<_> = (0..plan.clients)
            .map(|index| scope.spawn(move || client(plan, index)))
            .collect();
        clients
            .into_iter()
            .map(|client| client.join().unwrap())
            .collect()
    });
    let seconds = start.elapsed().as_secs_f64();
    println!("{}{seconds}", reports?);
    Ok(())
}

fn connect(port: u16) -> io::Result<BufReader<TcpStream>> {
    let socket = TcpStream::connect(("127.0.0.1", port))?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(Duration::from_secs(300)))?;
    Ok(BufReader::new(socket))
}

fn client(plan: &Plan, index: usize) -> io::Result<String> {
    let mut journal = File::create(format!("floor-{index}"))?;
    let mut sync = || {
        journal
            .write_all(&[b'x'; 400])
            .and_then(|()| journal.sync_data())
    };
    let mut connection = connect(plan.port)?;
    let mut report = String::new();
    for run in (index..plan.runs).step_by(plan.clients) {
        let body = plan.body.replace("#N#", &(run % plan.sessions).to_string());
        let (token, length) = (&plan.token, body.len());
        let request = format!(
            "POST /v1/chat/completions HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        let start = Instant::now();
        (1..plan.syncs).try_for_each(|_| sync())?;
        connection.get_mut().write_all(request.as_bytes())?;
        let head = http::read_head(&mut connection)?;
        let mut first = None;
        let reply = http::read_body(&mut connection, &head, |so_far| {
            if first.is_none() && so_far.windows(5).any(|window| window == b"alpha") {
                first = Some(start.elapsed());
            }
        })?;
        if plan.syncs > 0 {
            sync()?;
        }
        let total = start.elapsed();
        let reply = String::from_utf8_lossy(&reply);
        let Some(first) = first.filter(|_| reply.contains("omega") && reply.contains("[DONE]"))
        else {
            return Err(io::Error::other(format!(
                "run {run}: {}: {reply:.600}",
                head.first_line
            )));
        };
        report += &format!("{} {}\n", first.as_secs_f64(), total.as_secs_f64());
        if head.close {
            connection = connect(plan.port)?;
        }
    }
    Ok(report)
}
