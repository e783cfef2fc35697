//! What becomes of messages on their way to Telegram: those that fail, are late or large, or follow a group.

use std::time::{Duration, SystemTime};

use crate::harness::bot_api::BotApi;
use crate::harness::*;
use crate::telegram::{bot, message, reply};

fn sent_to(api: &BotApi, chat: i64, part: &str) -> usize {
    let mut sent = api.calls("sendMessage");
    sent.retain(|sent| {
        sent.json["chat_id"] == chat && sent.json["text"].to_string().contains(part)
    });
    sent.len()
}

fn hears(api: &BotApi, chat: i64, part: &str) {
    until(&format!("{chat} hears {part:?}"), || {
        sent_to(api, chat, part) > 0
    });
}

fn refuse(api: &BotApi, status: u16) {
    api.state
        .lock()
        .unwrap()
        .refusals
        .push_back(("sendMessage", status));
}

#[test]
fn the_sender_hears_of_a_refusal_and_otherwise_the_owner_does() {
    let (home, api) = bot(json!({}));
    let server = home.serve();
    let gate = Gate::default();
    let write = || {
        call(
            "message",
            json!({"target": "telegram:2", "message": "Dinner"}),
        )
    };
    home.model
        .reply([write()])
        .reply([gate.step(), text("Sent.")]);
    refuse(&api, 403);
    api.push(message(1, 1, json!({"text": "Tell Bo"})));
    hears(
        &api,
        1,
        "Your message to telegram-2 did not arrive: refused",
    );
    gate.open();
    hears(&api, 1, "Sent.");
    server.hears("telegram:1", "did not arrive");

    refuse(&api, 403);
    home.model.reply([write()]);
    server.say("Tell Bo");
    server.hears("main", "Your message to telegram-2 did not arrive");

    refuse(&api, 403);
    server.post(
        "/v1/send",
        json!({"to": "telegram:2", "text": "Backup done"}),
    );
    hears(&api, 1, "A message to telegram-2 did not arrive");
    assert_eq!(
        (sent_to(&api, 1, "did not arrive"), sent_to(&api, 2, "")),
        (2, 0)
    );
}

#[test]
fn a_late_reply_says_once_when_it_was_written() {
    let (home, api) = bot(json!({}));
    let letter = |id: &str| json!({"id": id, "to": "telegram:1", "text": id, "attachments": [], "partsSent": 0});
    // 2026-01-02 03:04 UTC, by its file as an older version left it, and by its field.
    let at = 1_767_323_040_000;
    let old = home.write("outbox/0000000000_a.json", letter("a").to_string());
    let old = std::fs::File::open(old).unwrap();
    old.set_modified(SystemTime::UNIX_EPOCH + Duration::from_millis(at))
        .unwrap();
    let mut stamped = letter("b");
    stamped["postedAt"] = at.into();
    home.write("outbox/0000000001_b.json", stamped.to_string());
    home.write("outbox/0000000002_c.json", letter("c").to_string());
    refuse(&api, 429);
    let _server = home.serve();
    let date = "(Delayed. This was written on Fri 2026-01-02 03:04 UTC.)\n\n";
    assert_eq!(
        [1, 2, 3].map(|count| reply(&api, count)),
        [format!("{date}a"), format!("{date}b"), "c".into()]
    );
}

#[test]
fn a_reply_that_has_lost_a_file_or_its_own_is_not_called_delivered() {
    for (folder, status, told) in [
        (
            "files",
            "failed: the file a.txt could not be sent",
            "The file a.txt could not be sent",
        ),
        (
            "outbox",
            "failed: its file in outbox/ is gone",
            "did not arrive",
        ),
    ] {
        let (home, api) = bot(json!({}));
        home.write("workspace/a.txt", "a");
        home.model
            .reply([call("send_file", json!({"path": "a.txt"}))]);
        let gate = Gate::default();
        api.state.lock().unwrap().gate = Some(("sendMessage", gate.clone()));
        let server = home.serve();
        server.post("/v1/send", json!({"to": "telegram:1", "text": "first"}));
        gate.reached();
        let (_, job) = server.post("/v1/jobs", json!({"every": "1d", "message": "report"}));
        server.run_job(&job);
        std::fs::remove_file(home.files(folder).pop().unwrap()).unwrap();
        gate.open();
        hears(&api, 1, told);
        until("the job says so", || {
            home.cli(&["jobs", "list"]).out.contains(status)
        });
    }
}

#[test]
fn a_file_larger_than_a_request_goes_through_the_server() {
    let (home, api) = bot(json!({}));
    let _server = home.serve();
    let content = "x".repeat(9 << 20);
    let path = home.write("large.txt", &content);
    let sent = home.cli(&[
        "send",
        "--to",
        "telegram:1",
        "--file",
        path.to_str().unwrap(),
    ]);
    assert_eq!((sent.code, sent.err.as_str()), (0, ""));
    assert!(
        api.nth("sendDocument", 1)
            .raw
            .contains(&format!("\"large.txt\"\r\n\r\n{content}\r\n"))
    );
    lacks(format!("{:?}", home.files("")), ".sending");
}

#[test]
fn a_group_that_becomes_a_supergroup_keeps_its_conversation_and_jobs() {
    let notices = [
        (-5, json!({"migrate_to_chat_id": -1005})),
        (-1005, json!({"migrate_from_chat_id": -5})),
    ];
    for (chat, notice) in notices {
        let (home, api) = bot(json!({}));
        let server = home.serve();
        let add = json!({"action": "add", "every": "1d", "text": "Bins out"});
        home.model.reply([call("cron", add)]);
        api.push(message(1, -5, json!({"text": "@crab_bot our cat is Miso"})));
        hears(&api, -5, "ok");
        api.push(message(1, chat, notice));
        api.all_confirmed();
        drop(server);

        let server = home.serve();
        home.model.reply([call("cron", json!({"action": "list"}))]);
        api.push(message(
            1,
            -1005,
            json!({"text": "@crab_bot what is planned?"}),
        ));
        hears(&api, -1005, "ok");
        has(&home.model.last().raw, "our cat is Miso");
        has(home.model.last().newest(), "Bins out");
        server.run_job(&server.get("/v1/jobs")["items"][0]);
        hears(&api, -1005, "Bins out");
        server.post(
            "/v1/send",
            json!({"to": "telegram:-1005", "text": "By the new id"}),
        );
        server.hears("telegram:-5", "By the new id");
    }
}
