//! `peacrab link NAME`, and whose chats someone finds on the page.

use crate::harness::*;
use crate::household::House;

fn link(home: &Home, name: &str) -> String {
    let made = home.cli(&["link", name]);
    assert_eq!(made.code, 0, "{}", made.err);
    made.out.trim().split_once("#token=").unwrap().1.to_owned()
}

fn get(server: &Server, token: &str, path: &str) -> (u16, Value) {
    server.call_as(token, "GET", path, Value::Null)
}

fn keys(server: &Server, token: &str, path: &str) -> Vec<String> {
    let (status, page) = get(server, token, path);
    assert_eq!(status, 200, "{page}");
    let items = page["items"].as_array().unwrap().iter();
    let mut keys: Vec<_> = items
        .map(|item| item["key"].as_str().unwrap().replace("agent:main:", ""))
        .collect();
    keys.sort();
    keys
}

#[test]
fn a_link_lasts_until_the_next_or_until_its_person_is_removed() {
    let house = House::new(&[], json!({}));
    house.pairs(222, "kari", "member");
    let (home, server) = (&house.home, &house.server);
    has(home.cli(&["link", "kary"]).err, "Did you mean `kari`");
    let [first, second] = ["kari", "Kari"].map(|name| link(home, name));
    assert_eq!(get(server, &first, "/v1/me").0, 401);
    let me = get(server, &second, "/v1/me").1;
    assert_eq!(
        (&me["name"], &me["isOwner"], &me["people"]),
        (&json!("kari"), &json!(false), &json!([]))
    );
    assert_eq!(
        server
            .call_as(&second, "POST", "/v1/people/kari/link", Value::Null)
            .0,
        403
    );
    lacks(home.read("people.json"), &second);
    server.say(&format!("Her link ends in {second}"));
    lacks(home.model.last().newest(), &second);

    let events = server.events_as(&second, "GET", "/v1/events", Value::Null);
    assert_eq!(home.cli(&["people", "remove", "kari"]).code, 0);
    assert!(events.take(10).count() < 10, "her stream goes on");
    assert_eq!(get(server, &second, "/v1/me").0, 401);
    house.pairs(222, "kari", "member");
    assert_eq!(get(server, &second, "/v1/me").0, 401);
}

#[test]
fn a_link_outlasts_a_restart_and_passes_to_no_new_bearer_of_the_name() {
    let with = |ids: &[&str]| json!({"people": {"kari": {"role": "member", "ids": ids}}});
    let home = Home::with(with(&["telegram:1"]));
    let server = home.serve();
    let token = link(&home, "kari");
    drop(server);
    let server = home.serve();
    let status_under = |config: Value, token: &str| {
        home.configure(config);
        assert_eq!(home.cli(&["reload"]).code, 0);
        get(&server, token, "/v1/me").0
    };
    assert_eq!(
        status_under(with(&["telegram:1", "telegram:2"]), &token),
        200
    );
    assert_eq!(status_under(with(&["telegram:2"]), &token), 200);
    assert_eq!(status_under(with(&["telegram:3"]), &token), 401);
    assert_eq!(status_under(with(&["telegram:2"]), &token), 401);

    let token = link(&home, "kari");
    home.write(
        "allowed.json",
        r#"[{"kind": "host", "what": "hers.example", "person": "kari"}]"#,
    );
    has(get(&server, &token, "/v1/allowed").1, "hers.example");
    assert_eq!(status_under(json!({"people": {}}), &token), 401);
    assert_eq!(status_under(with(&["telegram:4"]), &token), 401);
    lacks(server.get("/v1/allowed"), "hers.example");
}

#[test]
fn a_member_reads_their_own_chats_on_other_channels_and_no_others() {
    let house = House::new(&[111, 444], json!({"owner": "telegram:111"}));
    let (home, server) = (&house.home, &house.server);
    house.pairs(222, "kari", "member");
    house.says(222, 222, "passport of the first Kari", vec![]);
    home.cli(&["people", "remove", "kari"]);
    house.pairs(333, "kari", "member");
    for (user, chat) in [(111, 111), (333, 333), (444, 444), (333, -5)] {
        house.says(user, chat, &format!("passport {chat}"), vec![]);
    }
    let kari = link(home, "kari");
    for path in ["/v1/chats", "/v1/chats?q=passport"] {
        assert_eq!(keys(server, &kari, path), ["telegram:333"]);
        assert_eq!(
            keys(server, &link(home, "telegram-444"), path),
            ["telegram:444"]
        );
        assert_eq!(keys(server, TOKEN, path), ["telegram:-5", "telegram:111"]);
    }
    assert_eq!(
        keys(server, TOKEN, "/v1/chats?person=kari"),
        ["telegram:333"]
    );
    assert_eq!(
        keys(server, TOKEN, "/v1/chats?q=passport&person=(removed)"),
        ["telegram:222"]
    );
    assert_eq!(get(server, &kari, "/v1/chats?person=telegram-444").0, 403);

    let own = "/v1/chats/agent:main:telegram:333";
    has(
        get(server, &kari, &format!("{own}/record")).1,
        "passport 333",
    );
    assert_eq!(get(server, &kari, own).1["isReadOnly"], true);
    assert_eq!(server.get(own)["person"], "kari");
    let message = json!({"message": "hi", "sessionKey": "agent:main:telegram:333"});
    assert_eq!(server.call_as(&kari, "POST", "/v1/runs", message).0, 403);
    for other in ["111", "222", "444", "-5"] {
        for end in ["", "/record"] {
            assert_eq!(
                get(
                    server,
                    &kari,
                    &format!("/v1/chats/agent:main:telegram:{other}{end}")
                )
                .0,
                403
            );
        }
    }

    let mut events = server.events_as(&kari, "GET", "/v1/events", Value::Null);
    events.find(|event| event["stream"] == "synced");
    house.says(444, 444, "not hers", vec![]);
    house.says(333, 333, "hers", vec![]);
    let heard = events
        .find(|event| event["sessionKey"].is_string())
        .unwrap();
    assert_eq!(
        (&heard["stream"], &heard["sessionKey"]),
        (&json!("changed"), &json!("agent:main:telegram:333"))
    );
}

#[test]
fn what_was_said_with_the_owners_memory_stays_closed_to_a_later_member() {
    let house = House::new(&[222], json!({}));
    house.says(222, 222, "passport from before", vec![]);
    house.pairs(222, "kari", "member");
    let (server, kari) = (&house.server, link(&house.home, "kari"));
    let all_she_gets = || {
        let paths = [
            "",
            "?q=passport",
            "?title=passport",
            "/agent:main:telegram:222",
            "/agent:main:telegram:222/record",
        ];
        json!(paths.map(|path| get(server, &kari, &format!("/v1/chats{path}")).1))
    };
    lacks(all_she_gets(), "from before");
    house.says(222, 222, "passport of today", vec![]);
    has(all_she_gets(), "of today");
    lacks(all_she_gets(), "from before");
}

#[test]
fn someone_with_only_a_link_keeps_their_chats_and_the_next_of_that_name_gets_none() {
    let with_kari = json!({"people": {"kari": {"role": "member"}}});
    let home = Home::with(with_kari.clone());
    let server = home.serve();
    server.run_answering(&link(&home, "kari"), json!({"message": "hi"}), no());
    let token = link(&home, "kari");
    assert_eq!(keys(&server, &token, "/v1/chats"), ["person:kari:main"]);
    for config in [json!({"people": {}}), with_kari] {
        home.configure(config);
        assert_eq!(home.cli(&["reload"]).code, 0);
    }
    assert_eq!(get(&server, &token, "/v1/me").0, 401);
    assert!(keys(&server, &link(&home, "kari"), "/v1/chats").is_empty());
}

#[test]
fn what_an_owner_wrote_while_she_was_removed_stays_closed_to_her() {
    let house = House::new(&[111], json!({}));
    let (home, server) = (&house.home, &house.server);
    house.pairs(333, "kari", "member");
    house.says(333, 333, "hello", vec![]);
    home.cli(&["people", "remove", "kari"]);
    let key = "agent:main:telegram:333";
    server.run(json!({"message": "the owner's secret", "sessionKey": key}));
    house.pairs(333, "kari", "member");
    let kari = link(home, "kari");
    lacks(
        get(server, &kari, &format!("/v1/chats/{key}/record")).1,
        "secret",
    );
    house.says(333, 333, "back again", vec![]);
    lacks(home.model.last().raw, "owner's secret");
    house.says(333, 333, "and on", vec![]);
    has(home.model.last().raw, "back again");
}

#[test]
fn each_owner_lists_their_own_chats_of_the_page() {
    let owner = |id: &str| json!({"role": "owner", "ids": [id]});
    let home =
        Home::with(json!({"people": {"ann": owner("telegram:1"), "bo": owner("telegram:2")}}));
    let server = home.serve();
    let bo = link(&home, "bo");
    for (token, key) in [(TOKEN, "web:a"), (&bo, "web:b")] {
        server.run_answering(token, json!({"message": "hi", "sessionKey": key}), no());
    }
    assert_eq!(keys(&server, TOKEN, "/v1/chats"), ["web:a"]);
    assert_eq!(keys(&server, &bo, "/v1/chats"), ["web:b"]);
    assert_eq!(keys(&server, TOKEN, "/v1/chats?person=bo"), ["web:b"]);
}
