//! `peacrab pair` and `peacrab people`.

use crate::harness::*;
use crate::telegram::{bot, message, reply};

pub fn from(user: i64, text: &str) -> Value {
    message(user, user, json!({"text": text}))
}

pub fn pair(home: &Home, name: &str, role: &str) -> String {
    let output = home.cli(&["pair", name, "--role", role]);
    assert_eq!(output.code, 0, "{}", output.err);
    output.out.trim().to_owned()
}

#[test]
fn a_code_works_once_as_people_type_it_and_is_stored_nowhere() {
    let (home, api) = bot(json!({}));
    let code = pair(&home, "kari", "Member");
    let server = home.serve();
    api.push(from(
        7,
        &format!("/start {}", code.to_lowercase().replace('-', " ")),
    ));
    api.push(from(8, &code));
    api.push(from(7, "hello"));
    until("all are answered", || api.calls("sendMessage").len() == 4);
    let sent_to = |user: i64| {
        let sent = api
            .calls("sendMessage")
            .into_iter()
            .filter(|sent| sent.json["chat_id"] == user);
        sent.map(|sent| sent.json["text"].to_string())
            .collect::<String>()
    };
    has(sent_to(7), "Welcome, kari");
    has(sent_to(8), "has been used");
    has(sent_to(1), "telegram:7 is now kari");
    has(home.model.last().system(), "kari, a member");
    lacks(
        home.read("people.json") + &server.log() + &home.model.last().raw,
        &code,
    );
    has(home.cli(&["people"]).out, "kari  member, paired");
    has(
        home.cli(&["pair", "kari", "--role", "owner"]).err,
        "has the role member",
    );
    has(home.cli(&["pair", "new"]).err, "Give a role");
}

#[test]
fn a_code_expires_and_cannot_be_found_by_trying() {
    let (home, api) = bot(json!({}));
    let old = pair(&home, "per", "guest");
    let mut roster: Value = serde_json::from_str(&home.read("people.json")).unwrap();
    roster["codes"][0]["expiresAt"] = (peacrab::base::clock::now() - 1).into();
    home.write("people.json", roster.to_string());
    let code = pair(&home, "kari", "owner");
    let _server = home.serve();
    api.push(from(9, &old));
    has(reply(&api, 1), "has expired");
    (0..5).for_each(|_| api.push(from(8, "AAAA-AAAA-AAAA")));
    api.push(from(8, &code));
    api.push(from(7, &code));
    api.all_confirmed();
    let people = home.cli(&["people", "--json"]).json();
    assert_eq!(
        (
            people.as_array().unwrap().len(),
            &people[0]["ids"],
            &people[1]["key"]
        ),
        (2, &json!(["telegram:7"]), &json!("telegram-2"))
    );
    assert!(
        api.calls("sendMessage")
            .iter()
            .all(|sent| sent.json["chat_id"] != 8)
    );
}

#[test]
fn someone_who_is_removed_is_a_stranger_at_once_and_their_work_ends() {
    let (home, api) = bot(json!({}));
    let gate = Gate::default();
    home.model.reply([call(
        "cron",
        json!({"action": "add", "every": "1d", "message": "water"}),
    )]);
    home.model.reply([gate.step(), text("Too late.")]);
    let server = home.serve();
    api.push(from(7, &pair(&home, "kari", "member")));
    api.push(from(7, "remind me"));
    gate.reached();
    assert_eq!(server.get("/v1/jobs")["items"][0]["person"], "kari");
    has(
        home.cli(&["people", "remove", "kari"]).out,
        "Removed, with their jobs",
    );
    gate.open();
    api.push(from(7, "still there?"));
    server.logs("ignored user 7");
    assert_eq!(
        (
            &server.get("/v1/jobs")["items"],
            home.model.requests().len()
        ),
        (&json!([]), 2)
    );
    has(
        home.cli(&["people", "remove", "kari"]).err,
        "There is no person",
    );
}

#[test]
fn a_member_can_read_the_file_that_they_sent() {
    let (home, api) = bot(json!({}));
    let _server = home.serve();
    home.model
        .otherwise(|seen| match seen.newest().split_once("[file: ") {
            Some((_, rest)) => vec![call("read", json!({"path": rest.split(',').next()}))],
            None => vec![text("ok")],
        });
    api.push(from(7, &pair(&home, "kari", "member")));
    api.push(message(
        7,
        7,
        json!({"document": {"file_id": "d", "file_name": "a.txt"}}),
    ));
    until("the file is read", || home.model.requests().len() == 2);
    has(home.model.last().newest(), "file content");
}

#[test]
fn a_code_that_a_group_has_seen_is_void_and_no_code_changes_who_someone_is() {
    let (home, api) = bot(json!({}));
    let _server = home.serve();
    let shown = pair(&home, "kari", "owner");
    api.push(message(7, -5, json!({"text": format!("is it {shown} ?")})));
    has(reply(&api, 1), "no longer works");
    api.push(from(8, &shown));
    api.push(from(7, &pair(&home, "per", "guest")));
    api.all_confirmed();
    api.push(from(7, &pair(&home, "ola", "member")));
    let said = |part: &str| {
        api.calls("sendMessage")
            .iter()
            .any(|sent| sent.raw.contains(part))
    };
    until("the second code is refused", || {
        said("paired as someone else")
    });
    assert_eq!(home.cli(&["people"]).out.matches("paired").count(), 1);
    api.push(message(7, -5, json!({"text": "/new@crab_bot"})));
    until("a guest cannot clear a group", || said("A guest cannot"));
    api.push(message(1, -5, json!({"text": "@crab_bot what was said?"})));
    until("the model is asked", || !home.model.requests().is_empty());
    lacks(home.model.last().raw, &shown);

    home.cli(&[
        "jobs",
        "add",
        "--every",
        "1d",
        "-m",
        "pills",
        "--to",
        "person:per",
    ]);
    has(home.cli(&["jobs"]).out, "pills");
    home.cli(&["people", "remove", "per"]);
    lacks(home.cli(&["jobs"]).out, "pills");
}

#[test]
fn someone_who_becomes_a_member_leaves_their_conversation_behind() {
    let (home, api) = bot(json!({}));
    let _server = home.serve();
    home.model.reply([text("The safe's code is 4711.")]);
    api.push(from(2, "what is the code?"));
    reply(&api, 1);
    api.push(from(2, &pair(&home, "kari", "member")));
    api.push(from(2, "again?"));
    until("the model is asked again", || {
        home.model.requests().len() == 2
    });
    lacks(home.model.last().raw, "4711");
}

#[test]
fn a_code_among_other_words_is_void_and_reaches_no_model() {
    let (home, api) = bot(json!({}));
    let _server = home.serve();
    for (count, chat) in [(1, -5), (2, 2)] {
        let code = pair(&home, "kari", "owner");
        api.push(message(2, chat, json!({"text": format!("my code:{code}")})));
        has(reply(&api, count), "no longer works");
    }
    assert!(home.model.requests().is_empty());
}

#[test]
fn whoever_was_paired_as_an_owner_first_stays_first() {
    let (home, api) = bot(json!({}));
    let mut config: Value = serde_json::from_str(&home.read("config.json")).unwrap();
    config.as_object_mut().unwrap().remove("owner");
    home.write("config.json", config.to_string());
    let _server = home.serve();
    for (user, name, role) in [
        (7, "zoe", "owner"),
        (8, "ada", "owner"),
        (9, "kari", "member"),
    ] {
        api.push(from(user, &pair(&home, name, role)));
        until("they are paired", || {
            home.read("people.json")
                .contains(&format!("telegram:{user}"))
        });
    }
    let notice = || {
        api.calls("sendMessage")
            .into_iter()
            .find(|sent| sent.json["text"].to_string().contains("is now kari"))
    };
    until("an owner is told", || notice().is_some());
    assert_eq!(notice().unwrap().json["chat_id"], 7);
}

#[test]
fn a_new_person_gets_nothing_of_an_earlier_one_of_that_name() {
    let (home, api) = bot(json!({}));
    let server = home.serve();
    let ask = |user: i64, step: Step, said: &str| {
        api.push(from(user, &pair(&home, "visitor", "guest")));
        let asked = home.model.requests().len();
        home.model.reply([step]);
        api.push(from(user, said));
        until("it is answered", || {
            home.model.requests().len() == asked + 2
        });
        server.settles();
        home.model.last().raw
    };
    ask(
        7,
        call("memory_add", json!({"text": "My gate code is 4711"})),
        "My gate code is 4711",
    );
    assert_eq!(home.cli(&["people", "remove", "visitor"]).code, 0);
    let seen = ask(
        8,
        call("memory_search", json!({"query": "gate code"})),
        "Hello",
    );
    has(&seen, "visitor, a guest");
    lacks(seen, "code is 4711");
}
