//! Searching notes and past conversations.

use crate::harness::*;

fn search_as(home: &Home, server: &Server, token: &str, mut request: Value, query: &str) -> String {
    home.model
        .reply([call("memory_search", json!({"query": query}))]);
    (request["message"], request["respond"]) = (format!("about {query}").into(), "final".into());
    server.call_as(token, "POST", "/v1/runs", request);
    home.model.last().newest().to_owned()
}

fn search(home: &Home, server: &Server, query: &str) -> String {
    let found = search_as(home, server, TOKEN, json!({"sessionKey": "asking"}), query);
    server.call_as(TOKEN, "DELETE", "/v1/sessions/asking", Value::Null);
    found
}

#[test]
fn what_was_said_is_found_after_new_and_compaction_with_its_date_and_answer_until_it_is_deleted() {
    let home = Home::new();
    let server = home.serve();
    home.model.reply([text("Noted: 4,200 euros, \"firm\".")]);
    server.say("The roofer gave his quote.\nAllergic to nuts, too.");
    server.say("/new");
    server.say("我对花生过敏");
    server.say("İstanbul");
    server.say("something else");
    server.say("/compact");
    let today = peacrab::base::clock::iso(peacrab::base::clock::now());
    for query in ["what did the roofing cost?", "allergy", "roof today"] {
        let found = search(&home, &server, query);
        has(&found, "4,200 euros");
        has(&found, today.split_at(10).0);
    }
    has(search(&home, &server, "过敏"), "花生");
    has(search(&home, &server, "İstanbul"), "İstanbul");
    has(
        search(&home, &server, "usage cost model timestamp"),
        "Nothing in memory",
    );
    has(
        search_as(&home, &server, TOKEN, json!({}), "zebra"),
        "Nothing in memory",
    );
    let hit = server.get("/v1/sessions?q=roofer+quote")["items"][0].clone();
    assert_eq!(
        (&hit["key"], &hit["setAside"]),
        (&json!("agent:main:main"), &json!(true))
    );
    has(
        home.cli(&["sessions", "search", "roofer", "quote"]).out,
        "4,200",
    );
    home.cli(&["sessions", "delete", "main"]);
    has(search(&home, &server, "roofer"), "Nothing in memory");
}

#[test]
fn a_day_that_is_asked_for_comes_first() {
    let home = Home::new();
    let today = jiff::Timestamp::now()
        .to_string()
        .split_at(10)
        .0
        .parse::<jiff::civil::Date>()
        .unwrap();
    for (back, note) in [
        (1, "Plumber, plumber: the plumber is late."),
        (3, "The plumber came, and fixed the tap under the sink."),
        (9, "A plumber."),
    ] {
        home.write(
            &format!(
                "workspace/memory/{}.md",
                today - jiff::Span::new().days(back)
            ),
            note,
        );
    }
    let server = home.serve();
    for query in [
        "plumber 3 days ago",
        "what did we talk about three days ago?",
    ] {
        has(
            search(&home, &server, query).lines().nth(1).unwrap(),
            "fixed the tap",
        );
    }
}

#[test]
fn a_search_never_crosses_from_one_person_or_group_to_another() {
    let person =
        |role: &str, name: &str| json!({"role": role, "token": format!("the-token-of-{name}")});
    let people = json!({"ada": person("owner", "ada"), "bob": person("owner", "bob"), "kari": person("member", "kari"), "ola": person("guest", "ola")});
    let home = Home::with(
        json!({"people": people, "owner": "person:ada", "chatTokens": ["the-token-of-app"], "agents": {"main": {"groups": {"memory": true}}}}),
    );
    let server = home.serve();
    let peer =
        |peer: &str, group: bool| json!({"channel": {"name": "sms", "peer": peer, "group": group}});
    let speakers = [
        ("ada", json!({"sessionKey": "a"})),
        ("bob", json!({"sessionKey": "b"})),
        ("kari", json!({})),
        ("ola", json!({})),
        ("app", json!({})),
        ("ada", peer("club", true)),
        ("ada", peer("choir", true)),
        ("", peer("ann", false)),
        ("", peer("ben", false)),
    ];
    let token = |name: &str| {
        if name.is_empty() {
            TOKEN.to_owned()
        } else {
            format!("the-token-of-{name}")
        }
    };
    for (number, (name, request)) in speakers.iter().enumerate() {
        for message in [format!("My password is word{number}x"), "/new".into()] {
            let mut request = request.clone();
            (request["message"], request["respond"]) = (message.into(), "final".into());
            server.call_as(&token(name), "POST", "/v1/runs", request);
        }
    }
    let owners_of = |found: String| {
        (0..speakers.len())
            .filter(|number| found.contains(&format!("word{number}x")))
            .collect::<Vec<_>>()
    };
    for (number, (name, request)) in speakers.iter().enumerate() {
        assert_eq!(
            owners_of(search_as(
                &home,
                &server,
                &token(name),
                request.clone(),
                "password"
            )),
            [number]
        );
    }
    assert_eq!(owners_of(search(&home, &server, "password")), [0]);
    assert_eq!(
        owners_of(
            server
                .call_as(
                    &token("kari"),
                    "GET",
                    "/v1/sessions?q=password",
                    Value::Null
                )
                .1
                .to_string()
        ),
        [2]
    );
}

#[test]
fn the_one_good_passage_is_kept_among_thousands_that_match() {
    let home = Home::new();
    let filler = "The garden is green.\n\n".repeat(3000);
    home.write(
        "workspace/memory/a.md",
        format!("{filler}The garden key is under the pot.\n\n{filler}"),
    );
    home.write("secret.md", "the garden key's secret");
    std::os::unix::fs::symlink(
        home.path.join("secret.md"),
        home.path.join("workspace/memory/link.md"),
    )
    .unwrap();
    let found = search(&home, &home.serve(), "garden key");
    assert!(
        found.starts_with("memory/a.md:6001\nThe garden key"),
        "{found}"
    );
    lacks(found, "secret");
}

#[test]
fn accents_do_not_matter() {
    let home = Home::new();
    let cases = [
        ("Müller", "Muller"),
        ("Garcia", "García"),
        ("ÉMILE", "emile"),
        ("Zoe\u{308}lla", "Zoëlla"),
        ("Hauptstraße", "hauptstrasse"),
        ("Łódź", "lodz"),
        ("Nguyễn", "nguyen"),
        ("ёлка", "елка"),
        ("książki", "książka"),
    ];
    let filler = "ệ ".repeat(2000);
    let server = home.serve();
    for (said, _) in cases {
        server.say(&format!("{filler}{said} {filler}"));
        server.say("/new");
    }
    for (said, query) in cases {
        has(search(&home, &server, query), said);
    }
}
