//! Credentials that can be used and not read.

use std::sync::{Arc, Mutex};

use crate::harness::*;

const KEY: &str = "the+long/key of\"the$house";
const KARI: &str = "the-token-of-kari";

/// With what its stand-in for Home Assistant has been sent, with the right key.
fn house(mut more: Value) -> (Home, Arc<Mutex<Vec<String>>>) {
    let log = Arc::<Mutex<Vec<String>>>::default();
    let own = Arc::clone(&log);
    let port = wire::serve(true, move |seen, socket| {
        let login = seen.header("authorization").unwrap_or("").to_owned();
        if login != format!("Bearer {KEY}") {
            return wire::respond(socket, 401, "", "who?");
        }
        own.lock().unwrap().push(
            format!("{} {} {}", seen.method, seen.path, seen.raw)
                .trim()
                .to_owned(),
        );
        match seen.path.as_str() {
            "/api/echo" => {
                let body = format!(
                    "{login} {} {} {}",
                    json!(login),
                    base64(login.as_bytes()),
                    peacrab::base::percent_encode(&login)
                );
                wire::respond(
                    socket,
                    200,
                    &format!("X-Seen: {login}\r\nSet-Cookie: session=another-key\r\n"),
                    body,
                )
            }
            "/api/away" => wire::respond(socket, 302, "Location: http://198.51.100.1/\r\n", ""),
            "/api/moved" => wire::respond(
                socket,
                302,
                &format!(
                    "Location: https://{}/api/states\r\n",
                    seen.header("host").unwrap()
                ),
                "",
            ),
            _ => wire::respond(socket, 200, "", "[{\"state\": \"on\"}]"),
        }
    });
    let service = &mut more["services"]["house"];
    service["baseUrl"] = format!("https://localhost:{port}/api").into();
    service["caFile"] = json!(fixture("tls/ca.pem"));
    (service["headers"], service["about"]) = (
        json!({"Authorization": "Bearer ${HA}"}),
        "Home Assistant".into(),
    );
    more["people"] = json!({"kari": {"role": "member", "token": KARI}});
    let mut home = Home::with(more);
    home.env.push(("HA", KEY.into()));
    (home, log)
}

#[test]
fn it_can_be_used_and_neither_an_echo_nor_a_redirect_gives_the_key_away() {
    let (mut home, log) = house(json!({}));
    let internet = Internet::for_home(&mut home, |_| Default::default());
    let server = home.serve();
    let run = |step: Step| converse(&home, &server, "go", [step], once()).1;
    has(run(exec("curl -sL http://house.internal/moved")), "\"on\"");
    has(run(fetch("http://house.internal/api/moved")), "\"on\"");
    has(
        home.model.last().system(),
        "- http://house.internal/ Home Assistant",
    );

    // The command could encode what it gets, so the key must be gone before that.
    run(exec(
        "curl -si -H 'Range: bytes=8-12' http://house.internal/echo > got; env >> got",
    ));
    let got = home.read("workspace/got");
    has(&got, "Bearer [secret:house.Authorization]");
    let in_base64 = base64(format!("Bearer {KEY}").as_bytes());
    ["long", "another-key", in_base64.get(14..26).unwrap()]
        .iter()
        .for_each(|part| lacks(&got, part));

    run(exec(
        "curl -sL --location-trusted http://house.internal/away",
    ));
    run(fetch("http://house.internal/away"));
    assert_eq!(internet.requests(), ["http://198.51.100.1/"; 2]);
    let before = log.lock().unwrap().len();
    for refused in [
        "--path-as-is http://house.internal/../admin",
        "http://house.internal/%2e%2E/admin",
        "-X TRACE http://house.internal/",
        "https://house.internal/",
    ] {
        has(run(exec(&format!("curl -s {refused}"))), "[Network: ");
    }
    assert_eq!(log.lock().unwrap().len(), before);
}

#[test]
fn a_change_asks_unless_it_may_write_and_only_its_people_use_it() {
    let unlock = || {
        call(
            "web_fetch",
            json!({"url": "http://house.internal/unlock", "method": "POST", "body": {"door": 1}}),
        )
    };
    let (home, log) = house(json!({}));
    let server = home.serve();
    let steps = [
        unlock(),
        exec("curl -s -X DELETE house.internal/x"),
        exec("curl -s 'house.internal/x?_method=PUT'"),
    ];
    let (asked, _) = converse(&home, &server, "go", steps, no());
    assert_eq!(
        (asked.len(), &asked[0]["command"]),
        (
            3,
            &json!("POST http://house.internal/unlock\n\n{\"door\":1}")
        )
    );
    home.model.reply([fetch("http://house.internal/states")]);
    server.run_answering(KARI, json!({"message": "go"}), no());
    has(home.model.last().newest(), "is the owner's");
    lacks(home.model.last().system(), "house.internal");
    assert_eq!(log.lock().unwrap().len(), 0);
    converse(
        &home,
        &server,
        "go",
        [exec("echo on | curl -s -T - house.internal/lamp")],
        once(),
    );
    assert_eq!(*log.lock().unwrap(), ["PUT /api/lamp on"]);

    let (home, log) = house(json!({"services": {"house": {"write": true, "people": ["kari"]}}}));
    home.model.reply([unlock()]);
    assert!(
        home.serve()
            .run_answering(KARI, json!({"message": "go"}), no())
            .is_empty()
    );
    assert_eq!(*log.lock().unwrap(), ["POST /api/unlock {\"door\":1}"]);
}
