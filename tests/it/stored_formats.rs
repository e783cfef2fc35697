//! Homes that released versions have saved.

use std::fs;

use crate::harness::*;

pub fn copy_of(sample: &str, config: Value) -> Home {
    let home = Home::with(config);
    let copied = std::process::Command::new("cp")
        .arg("-R")
        .arg(fixture(&format!("{sample}/.")))
        .arg(&home.path)
        .status();
    assert!(copied.unwrap().success());
    home
}

#[test]
fn an_upgraded_home_is_marked_so_that_the_older_release_refuses_it() {
    let home = copy_of("home-v1", json!({}));
    home.serve().say("hello");
    let newest = fs::read_to_string(home.files("journal").pop().unwrap()).unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(newest.lines().next().unwrap()).unwrap()["data"],
        3
    );
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn names_of_format_one_still_resolve_and_new_ones_are_longer() {
    let home = copy_of("home-v1", json!({}));
    home.write("files/0123456789abcdef.txt", "stored before");
    let server = home.serve();
    assert_eq!(
        server.get("/v1/files/0123456789abcdef.txt"),
        "stored before"
    );
    server.say("/new");
    server.say("hello");
    has(
        home.cli(&["sessions", "show", "main"]).err,
        "s-main-1f5962a2ce9803c8.",
    );
    assert_eq!(
        server
            .call_as(TOKEN, "DELETE", "/v1/sessions/main", Value::Null)
            .0,
        200
    );
    // Another session's file under this one's old name, as a collision would leave it.
    let [other] = &home.files("agents/main/sessions")[..] else {
        panic!("not all were deleted")
    };
    let squatter = other.with_file_name("s-main-1f5962a2ce9803c8.jsonl");
    fs::copy(other, &squatter).unwrap();
    assert_eq!(server.say("anew").reply(), "ok");
    // SHA-256 of "main".
    has(
        home.read("agents/main/sessions/s-main-0d6e4079e36703ebd37c00722f5891d2.jsonl"),
        "anew",
    );
    server.call_as(TOKEN, "DELETE", "/v1/sessions/main", Value::Null);
    assert!(squatter.exists());
}

/// Both samples were killed in the same state: one run of every origin open, and replies unsent.
#[cfg(feature = "telegram")]
#[test]
fn a_busy_home_of_each_format_opens_whole_with_every_right_and_reply_target() {
    use crate::harness::bot_api::{BOT_TOKEN, BotApi};

    for sample in ["home-v1-busy", "home-v2"] {
        let api = BotApi::start();
        let telegram = json!({"token": BOT_TOKEN, "allowFrom": [1, 2], "baseUrl": format!("http://127.0.0.1:{}", api.port)});
        let home = copy_of(
            sample,
            json!({"telegram": telegram, "chatTokens": ["a-chat-token"]}),
        );
        home.model.otherwise(|seen| {
            let subject = seen
                .newest()
                .split_whitespace()
                .find(|word| word.starts_with("about-"))
                .unwrap();
            vec![text(format!("re {subject}"))]
        });
        let server = home.serve();
        until("all is done", || {
            let status = server.get("/v1/status");
            status["queues"] == json!([]) && status["outbox"] == 0
        });
        let sent = |chat: i64| {
            let own = api
                .calls("sendMessage")
                .into_iter()
                .filter(|sent| sent.json["chat_id"] == chat);
            own.map(|sent| sent.json["text"].as_str().unwrap().to_owned())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            sent(1),
            [
                "unsent one",
                "unsent two",
                "re about-private",
                "re about-queued"
            ],
            "{sample}"
        );
        assert_eq!(
            (sent(2), sent(-6)),
            (
                vec!["re about-owners-job".to_owned()],
                vec!["re about-group-job".to_owned()]
            )
        );
        assert_eq!(sent(-5), ["re about-group"]);

        let asked = |subject: &str| {
            let is_it =
                |seen: &wire::Seen| seen.newest().split_whitespace().any(|word| word == subject);
            home.model.requests().into_iter().find(is_it)
        };
        // Not every build has `process`.
        let tools = |subject: &str| {
            asked(subject)
                .unwrap()
                .tool_names()
                .join(" ")
                .replace(" process", "")
        };
        assert_eq!(
            tools("about-private"),
            "read write edit exec web_fetch memory_search cron send_file"
        );
        assert_eq!(tools("about-page"), tools("about-private"));
        // Format 1 left a group's rights to the config, and format 2 stored them.
        let writes = if sample == "home-v2" {
            ""
        } else {
            " write edit"
        };
        assert_eq!(
            tools("about-group"),
            format!("read{writes} web_fetch cron send_file")
        );
        assert_eq!(
            tools("about-group-job"),
            format!("read{writes} web_fetch send_file")
        );
        assert_eq!(
            tools("about-owners-job"),
            "read write edit exec web_fetch memory_search send_file"
        );
        assert_eq!(
            tools("about-token"),
            "read write edit exec web_fetch memory_search"
        );
        has(asked("about-openai").unwrap().system(), "Be brief.");
        has(asked("about-image").unwrap().newest(), ".png");
        assert!(asked("about-one-shot").is_none());

        // The group's job keeps a group's rights when it fires again.
        let jobs = server.get("/v1/jobs");
        let job = jobs["items"]
            .as_array()
            .unwrap()
            .iter()
            .find(|job| job["to"] == "telegram:-6")
            .unwrap();
        server.run_job(job);
        assert_eq!(
            home.model.last().tool_names().join(" "),
            format!("read{writes} web_fetch cron send_file")
        );
    }
}

#[cfg(feature = "default")]
#[test]
fn a_lived_in_home_of_format_two_opens_whole() {
    let kari = json!({"role": "member", "token": "the-token-of-kari"});
    let home = copy_of("home-v2-lived", json!({"people": {"kari": kari}}));
    let (run, log) = ("1-0f98e669e2303403", "undo/1-0f98e669e2303403.jsonl");
    let here = home.path.to_str().unwrap();
    home.write(log, home.read(log).replace("/var/lib/peacrab", here));
    let server = home.serve();

    server.hears("ops", "copying");
    server.settles();
    assert_eq!(server.get("/v1/sessions/main")["title"], "Errands");
    has(server.get("/v1/sessions?q=roofer"), "4200");
    has(server.get("/v1/sessions/main/record"), "/status");
    has(
        &server.get(&format!("/v1/runs/{run}/trace"))["prompts"],
        "Be kind.",
    );
    let usage = server.get("/v1/usage?days=3660");
    let mut lines = usage["items"].as_array().unwrap().iter();
    assert!(lines.any(|line| line["person"] == "kari" && line["input"] == 1596));
    server.say("/undo");
    assert_eq!(home.read("workspace/list.md"), "beans\n");

    let asked_by_kari = |session: &str| {
        let body = json!({"message": "What can I eat?", "sessionKey": session, "respond": "final"});
        server.call_as("the-token-of-kari", "POST", "/v1/runs", body);
        home.model.last()
    };
    has(asked_by_kari("main").raw, "I am allergic to nuts");
    has(asked_by_kari("another").system(), "Allergic to nuts.");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_home_of_format_one_opens_whole() {
    let home = copy_of("home-v1", json!({}));
    let server = home.serve();
    let resend = |key| server.run(json!({"message": "x", "idempotencyKey": key}));
    assert_eq!(
        (
            resend("finished").reply(),
            resend("running").reply(),
            resend("queued").reply()
        ),
        ("Noted.", "Working.\n\nok", "ok")
    );
    let request = home.model.last();
    [
        "The user likes rice.",
        "The door code is 4711.",
        "outcome unknown",
        "the queued message",
    ]
    .into_iter()
    .for_each(|part| has(&request.raw, part));
    assert_eq!(request.json["model"], "chosen");
    has(
        server.get("/v1/sessions/main/messages"),
        "the first message",
    );
    assert_eq!(
        server.get("/v1/jobs")["items"][0]["schedule"],
        "cron 0 7 29 2 *"
    );
    assert_eq!(server.get("/v1/status")["outbox"], 1);
}

#[test]
fn a_home_from_a_newer_release_is_refused_untouched() {
    let home = Home::new();
    home.write(
        "journal/00000001.jsonl",
        "{\"t\":\"segment\",\"id\":\"\",\"number\":1,\"data\":99}\n",
    );
    has(home.cli(&["agent", "-m", "hi"]).err, "newer peacrab");
}

#[cfg(feature = "default")]
#[test]
fn a_home_of_format_three_opens_whole_at_another_path() {
    let home = copy_of("home-v3", json!({}));
    let server = home.serve();
    server.say("What did I send?");
    has(
        home.model.last().raw,
        &format!("[file: {}/files/", home.path.display()),
    );
    has(server.say("/undo").reply(), "Restored notes/plan.md");
    assert_eq!(home.read("workspace/notes/plan.md"), "Fix the roof.\n");

    let again = json!({"message": "again", "sessionKey": "gone", "idempotencyKey": "once", "respond": "final"});
    has(
        &server.post("/v1/runs", again).1["error"],
        "has been deleted",
    );
}
