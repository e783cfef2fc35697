//! The HTTP server, and the bounds on it.

use std::io::{Read, Write};

use crate::harness::*;

fn post(headers: &str, body: &str) -> String {
    format!(
        "POST /v1/runs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n{headers}\r\n{body}"
    )
}

#[test]
fn bad_framing_is_refused_and_the_server_lives() {
    let home = Home::new();
    let server = home.serve();
    let cases = [
        ("POST /v1/runs HTTP/1.1\r\nContent-Length: 99999999999999999999999\r\n\r\n".to_owned(), 413),
        (post("Content-Length: 9000000\r\n", ""), 413),
        (post("Transfer-Encoding: chunked\r\n", "ffffffff\r\n"), 413),
        (format!("GET /healthz HTTP/1.1\r\nX: {}\r\n\r\n", "y".repeat(2_000_000)), 413),
        (format!("GET /healthz HTTP/1.1\r\n{}\r\n", "X: y\r\n".repeat(201)), 413),
        ("GET /healthz HTTP/2.0\r\n\r\n".into(), 400),
        ("GET /healthz HTTP/1.1\r\nX: a\nb\r\n\r\n".into(), 400),
        ("\u{16}\u{3}\u{1}\n".into(), 400),
        (post("Content-Length: +5\r\n", "hello"), 400),
        (post("Content-Length : 5\r\n", "hello"), 400),
        (post("Content-Length: 5\r\nTransfer-Encoding: chunked\r\n", "0\r\n\r\n"), 400),
        (post("Content-Length: 99\r\n", "{\"message\":\"short\"}"), 400),
        (
            "POST /v1/runs HTTP/1.1\r\nOrigin: http://other.example\r\nContent-Length: 15\r\n\r\n{\"message\":\"x\"}"
                .into(),
            401,
        ),
        ("GET /metrics HTTP/1.1\r\nAuthorization: Bearer \r\n\r\n".into(), 401),
    ];
    for (request, status) in cases {
        let reply = server.raw(&request);
        assert!(
            reply.starts_with(&format!("HTTP/1.1 {status} "))
                && reply.matches("HTTP/1.1 4").count() == 1,
            "{status}: {reply}"
        );
        has(reply, "{\"error\":{\"code\":");
    }
    assert!(home.model.requests().is_empty());
    has(server.raw("GET /healthz HTTP/1.1\r\n\r\n"), "200 OK");
}

#[test]
fn real_clients_framing_works() {
    let home = Home::new();
    let server = home.serve();
    let chunked = post(
        "Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n",
        "5\r\n{\"mes\r\na;x=1\r\nsage\":\"x\"}\r\n0\r\n\r\n",
    );
    let reply = server.raw(format!(
        "{chunked}{}",
        post("Content-Length: 15\r\n", "{\"message\":\"y\"}")
    ));
    assert!(reply.starts_with("HTTP/1.1 100 Continue"));
    assert_eq!(
        (
            reply.matches("\"stream\":\"end\"").count(),
            reply.matches("\r\n0\r\n\r\n").count()
        ),
        (2, 2)
    );
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_burst_of_a_hundred_streams_is_served_by_a_pool_of_four() {
    let home = Home::new();
    let gate = Gate::default();
    let step = gate.step();
    home.model
        .otherwise(move |_| vec![step.clone(), text("ok")]);
    let server = &home.serve();
    std::thread::scope(|scope| {
        for number in 0..100 {
            scope.spawn(move || {
                assert_eq!(
                    server
                        .run(json!({"message": "hi", "sessionKey": format!("s{number}")}))
                        .reply(),
                    "ok"
                )
            });
        }
        until("all are waiting", || {
            server.get("/v1/status")["pool"] == json!({"size": 4, "busy": 4, "waiting": 96})
                && gate.arrivals() == 4
        });
        gate.open();
    });
    has(
        server.get("/metrics").as_str().unwrap(),
        "peacrab_runs_total{status=\"ok\"} 100\n",
    );
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn full_queues_refuse_and_idle_workers_give_way() {
    let home = Home::with(
        json!({"limits": {"queuePerSession": 2, "liveSessions": 1, "idleSeconds": 0.2}}),
    );
    let gate = Gate::default();
    home.model.reply([gate.step(), text("ok")]);
    let server = home.serve();
    let ids = ["running", "one", "two"].map(|message| server.accept(message));
    let refusal = |request| server.post("/v1/runs", request);
    assert_eq!(
        refusal(json!({"message": "three"})).1["error"]["code"],
        "queue_full"
    );
    assert_eq!(
        refusal(json!({"message": "x", "sessionKey": "other"})).1["error"]["code"],
        "busy"
    );
    has(server.say("/status").reply(), "1 running, 2 waiting");
    gate.open();
    assert_eq!(server.attach(&ids[2]).reply(), "ok");
    assert_eq!(
        server
            .run(json!({"message": "x", "sessionKey": "other"}))
            .reply(),
        "ok"
    );
    until("the workers retire", || server.threads("session") == 0);
    assert_eq!(server.get("/v1/status")["memory"]["heldBytes"], 0);
}

#[test]
fn no_message_is_lost_to_a_retiring_worker() {
    let home = Home::with(json!({"limits": {"idleSeconds": 0.0005}}));
    let server = home.serve();
    (0..60).for_each(|_| assert_eq!(server.say("hi").reply(), "ok"));
    assert_eq!(home.model.last().messages().len(), 120);
}

#[test]
fn too_many_connections_or_too_few_descriptors_are_a_refusal() {
    let home = Home::new();
    let mut command = std::process::Command::new("/bin/sh");
    let serve = home.command(&[]);
    command
        .args(["-c", "ulimit -n 64; exec \"$0\" serve --listen 127.0.0.1:0"])
        .arg(serve.get_program());
    command.envs(
        serve
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    command
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped());
    let server = Server::start(command);
    let mut held: Vec<_> = (0..100).map(|_| server.connect()).collect();
    let mut refusal = String::new();
    let last = held.last_mut().unwrap();
    last.write_all(b"GET /healthz HTTP/1.1\r\n\r\n").unwrap();
    let _ = last.read_to_string(&mut refusal);
    has(refusal, "503");
    drop(held);
    until("it serves again", || {
        server
            .raw("GET /healthz HTTP/1.1\r\n\r\n")
            .contains("200 OK")
    });
    assert_eq!(server.say("hi").reply(), "ok");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_small_memory_budget_makes_work_wait() {
    let home = Home::with(json!({"limits": {"memoryBytes": 200_000}}));
    let server = home.serve();
    let start = |number| loop {
        let request = json!({"message": "word ".repeat(6000), "sessionKey": format!("s{number}"), "respond": "accepted"});
        match server.post("/v1/runs", request) {
            (202, accepted) => break accepted["runId"].as_str().unwrap().to_owned(),
            (status, refusal) => {
                assert_eq!((status, &refusal["error"]["code"]), (429, &json!("busy")))
            }
        }
    };
    for id in (0..12).map(start).collect::<Vec<_>>() {
        assert_eq!(server.attach(&id).reply(), "ok");
    }
    assert!(
        server.get("/v1/status")["memory"]["heldBytes"]
            .as_u64()
            .unwrap()
            <= 200_000
    );
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_deep_home_gets_a_private_token() {
    use std::os::unix::fs::PermissionsExt;
    let home = Home::new();
    let deep = home.path.join("d".repeat(150));
    let mut command = home.command(&[
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--home",
        deep.to_str().unwrap(),
    ]);
    command.env_remove("PEACRAB_TOKEN");
    let server = Server::start(command);
    let mode = |path: std::path::PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        (mode(deep.clone()), mode(deep.join("token"))),
        (0o700, 0o600)
    );
    let token = std::fs::read_to_string(deep.join("token")).unwrap();
    assert_eq!(
        server
            .call_as(token.trim(), "GET", "/v1/status", Value::Null)
            .0,
        200
    );
    assert_eq!(
        server.call_as(TOKEN, "GET", "/v1/status", Value::Null).0,
        401
    );
}

#[test]
fn a_client_that_gives_up_waiting_frees_its_connection() {
    let home = Home::with(json!({"limits": {"connections": 1}}));
    let gate = Gate::default();
    home.model.reply([gate.step(), text("ok")]);
    let server = home.serve();
    let (mut client, body) = (server.connect(), r#"{"message": "hi", "respond": "final"}"#);
    client
        .write_all(post(&format!("Content-Length: {}\r\n", body.len()), body).as_bytes())
        .unwrap();
    gate.reached();
    drop(client);
    until("another client is served", || {
        server
            .raw("GET /healthz HTTP/1.1\r\n\r\n")
            .contains("200 OK")
    });
}

#[test]
fn odd_headers_change_neither_the_answer_nor_its_framing() {
    let home = Home::new();
    let server = home.serve();
    let odd = "X: caf\u{e9}\r\nTE: chunked\r\nExpect: more\r\nConnection: upgrade\r\nX-Guard-Request-Id: 1\r\n";
    let reply = server.raw(format!(
        "GET /healthz HTTP/1.1\r\n{odd}\r\nHEAD /healthz HTTP/1.1\r\nConnection: close\r\n\r\n"
    ));
    has(&reply, "200 OK\r\nConnection: keep-alive\r\n");
    has(&reply, "200 OK\r\nConnection: close\r\n");
    assert_eq!(reply.matches("Content-Length: 16\r\n").count(), 2);
    assert_eq!(reply.matches("{\"status\":\"ok\"}").count(), 1);
}

#[test]
fn a_confined_command_cannot_find_the_backends_socket() {
    if !has_jail() {
        return;
    }
    let home = Home::new();
    let server = home.serve();
    let (pid, run) = (server.child.id(), home.path.join("run"));
    let search = format!(
        "for path in {}/*/http /proc/{pid}/fd/*/http $(seq -f /proc/{pid}/fd/%g/http 40); \
         do test -S $path && echo found; done; echo done",
        run.display()
    );
    let mut unconfined = std::process::Command::new("/bin/sh");
    let seen = unconfined.args(["-c", &search]).output().unwrap().stdout;
    assert_eq!(seen, b"found\nfound\nfound\ndone\n");
    assert_eq!(tool(&home, &server, exec(&search)), "done\n");

    let folder = run.read_dir().unwrap().next().unwrap().unwrap().file_name();
    let sockets = std::fs::read_to_string("/proc/net/unix").unwrap();
    assert!(!sockets.contains(folder.to_str().unwrap()));
}

#[test]
fn the_backend_is_restarted_after_a_lack_of_descriptors_or_the_loss_of_its_socket() {
    let home = Home::new();
    let server = home.serve();
    let pid = server.child.id().to_string();
    let limit_descriptors = |most: usize| {
        let mut prlimit = std::process::Command::new("prlimit");
        prlimit.args(["--pid", &pid, &format!("--nofile={most}:")]);
        assert!(prlimit.status().unwrap().success());
    };
    let health = || server.raw("GET /healthz HTTP/1.1\r\n\r\n");
    let open = std::fs::read_dir(format!("/proc/{pid}/fd"))
        .unwrap()
        .count();
    // Each limit runs out at another step of a request.
    for spare in 0..8 {
        limit_descriptors(open + spare);
        health();
        limit_descriptors(512);
        until("it serves again", || health().contains("200 OK"));
    }
    std::fs::remove_dir_all(home.path.join("run")).unwrap();
    has(health(), "200 OK");
}
