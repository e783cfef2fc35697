//! Telegram, against a fake of the Bot API.

use crate::harness::bot_api::{BOT_TOKEN, BotApi};
use crate::harness::*;

pub fn bot(more: Value) -> (Home, BotApi) {
    let api = BotApi::start();
    let mut config = json!({"token": BOT_TOKEN, "allowFrom": [1, 2], "baseUrl": format!("http://127.0.0.1:{}", api.port)});
    config
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    (
        Home::with(
            json!({"telegram": config, "owner": "telegram:1", "agents": {"main": {"exec": "ask"}}}),
        ),
        api,
    )
}

pub fn message(user: i64, chat: i64, mut fields: Value) -> Value {
    fields["from"] = json!({"id": user, "first_name": "Ann"});
    fields["chat"] = json!({"id": chat, "type": if chat > 0 { "private" } else { "supergroup" }});
    json!({"message": fields})
}

fn says(text: &str) -> Value {
    message(1, 1, json!({"text": text}))
}

pub fn reply(api: &BotApi, count: usize) -> String {
    api.nth("sendMessage", count).json["text"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn only_allowed_users_are_served_and_in_groups_only_when_they_address_the_bot() {
    let (home, api) = bot(json!({}));
    let server = home.serve();
    api.push(message(666, 666, json!({"text": "let me in"})));
    api.push(message(1, -5, json!({"text": "talk to @crab_bot2"})));
    api.push(message(1, -5, json!({"text": "/status@other_bot"})));
    api.push(message(
        1,
        -5,
        json!({"text": "🦀 @CRAB_bot hello", "message_thread_id": 7, "is_topic_message": true}),
    ));
    let sent = api.nth("sendMessage", 1).json;
    assert_eq!(
        (
            &sent["chat_id"],
            &sent["message_thread_id"],
            home.model.requests().len()
        ),
        (&json!(-5), &json!(7), 1)
    );
    has(home.model.last().newest(), "from Ann]");
    assert!(!home.model.last().tool_names().contains(&"exec"));
    server.logs("add 666 to telegram.allowFrom");
    api.push(message(
        2,
        -5,
        json!({"text": "a reply", "reply_to_message": {"from": {"id": 42}}}),
    ));
    api.nth("sendMessage", 2);
    assert_eq!(home.files("agents/main/sessions").len(), 2);
}

#[test]
fn a_busy_run_shows_itself_and_can_be_stopped() {
    for previews in [true, false] {
        let (home, api) = bot(json!({"previews": previews}));
        let gate = Gate::default();
        home.model
            .reply([gate.step(), text("So far"), Step::Hang(Gate::default())])
            .reply([text("NO_REPLY")]);
        let _server = home.serve();
        api.push(says("go"));
        assert_eq!(api.nth("sendChatAction", 1).json["action"], "typing");
        gate.reached();
        gate.open();
        if previews {
            assert_eq!(api.nth("sendMessageDraft", 1).json["text"], "So far");
        }
        api.push(says("/stop"));
        api.push(says("this gets a silent reply"));
        api.push(says("last"));
        until("the last is answered", || {
            api.calls("sendMessage")
                .iter()
                .any(|sent| sent.json["text"] == "ok")
        });
        let texts: Vec<_> = api
            .calls("sendMessage")
            .iter()
            .map(|sent| sent.json["text"].clone())
            .filter(|text| text != "So far")
            .collect();
        assert_eq!(
            (texts, api.calls("sendMessageDraft").is_empty()),
            (vec![json!("Stopped 1 run."), json!("ok")], !previews)
        );
    }
}

#[test]
fn only_the_owner_can_press_approve() {
    let (home, api) = bot(json!({}));
    home.model.reply([exec("echo **x** > ran")]);
    let _server = home.serve();
    api.push(message(2, 2, json!({"text": "go"})));
    let question = api.nth("sendMessage", 1).json;
    assert!(question["chat_id"] == 1 && question["parse_mode"].is_null());
    has(&question["text"], "echo **x** > ran");
    let data = &question["reply_markup"]["inline_keyboard"][0][0]["callback_data"];
    for (count, user, answer) in [
        (1, 2, "Only the owner can answer."),
        (2, 1, "Approved."),
        (3, 1, "That is no longer waiting."),
    ] {
        api.push(json!({"callback_query": {"id": "q", "from": {"id": user}, "data": data}}));
        assert_eq!(api.nth("answerCallbackQuery", count).json["text"], answer);
    }
    has(reply(&api, 2), "✓ exec");
}

#[test]
fn files_come_in_and_go_out_and_nothing_is_dropped_silently() {
    let (home, api) = bot(json!({"transcribe": ["/bin/sh", "-c", "echo heard $(cat $0)"]}));
    let _server = home.serve();
    let cases = [
        (
            json!({"photo": [{"file_id": "thumb"}, {"file_id": "photo"}], "caption": "look"}),
            ".png, ",
        ),
        (
            json!({"document": {"file_id": "d", "file_name": "../../a.txt"}}),
            "[A document: ../../a.txt]\n[file: ",
        ),
        (json!({"voice": {"file_id": "v"}}), "heard file content"),
    ];
    for (count, (fields, seen)) in (1..).zip(cases) {
        api.push(message(1, 1, fields));
        assert_eq!(reply(&api, count), "ok");
        has(home.model.last().newest(), seen);
    }
    api.push(message(1, 1, json!({"sticker": {}})));
    has(reply(&api, 4), "cannot read that kind");
    api.push(message(
        1,
        1,
        json!({"document": {"file_id": "d", "file_size": 30_000_000}}),
    ));
    has(reply(&api, 5), "too big");
    home.write("workspace/lo\"g.txt", "the log");
    home.model
        .reply([call("send_file", json!({"path": "lo\"g.txt"}))]);
    api.push(says("send the log"));
    has(
        api.nth("sendDocument", 1).raw,
        "filename=\"lo_g.txt\"\r\n\r\nthe log\r\n",
    );
}

#[test]
fn conflicts_rate_limits_and_bad_markup_are_survived_and_the_token_stays_secret() {
    let (home, api) = bot(json!({}));
    api.state.lock().unwrap().refusals.extend([
        ("getUpdates", 409),
        ("sendMessage", 429),
        ("sendMessage", 0),
        ("sendMessage", 400),
    ]);
    home.model
        .reply([text("**first**")])
        .reply([text("**second**")]);
    let server = home.serve();
    api.push(says("one"));
    api.push(says("two"));
    assert_eq!(
        [reply(&api, 1), reply(&api, 2)],
        ["**first**", "<b>second</b>"]
    );
    server.logs("Another program is polling");
    lacks(server.log(), "the-bots-secret-token");
}

#[test]
fn a_crash_and_an_outage_lose_no_message_and_repeat_no_run() {
    let (home, api) = bot(json!({}));
    let set = |broken| {
        let mut state = api.state.lock().unwrap();
        (state.forgetful, state.down) = (broken, broken);
    };
    set(true);
    let server = home.serve();
    api.push(says("one"));
    server.logs("is kept");
    drop(server);
    set(false);
    let server = home.serve();
    api.all_confirmed();
    assert_eq!(reply(&api, 1), "ok");
    until("the outbox is empty", || {
        server.get("/v1/status")["outbox"] == 0
    });
    assert_eq!(
        (home.model.requests().len(), api.calls("sendMessage").len()),
        (1, 1)
    );
}

#[test]
fn send_and_jobs_tell_the_truth_about_delivery() {
    let (home, api) = bot(json!({}));
    assert_eq!(
        (
            home.cli(&["send", "--to", "telegram:1", "Backup done"])
                .code,
            reply(&api, 1).as_str()
        ),
        (0, "Backup done")
    );
    api.state
        .lock()
        .unwrap()
        .refusals
        .push_back(("sendMessage", 403));
    let job = home
        .cli(&["jobs", "add", "--every", "1d", "-m", "brief me", "--json"])
        .json();
    assert_eq!(
        home.cli(&["jobs", "run", job["id"].as_str().unwrap()]).code,
        1
    );
    has(home.cli(&["jobs", "list"]).out, "ok; failed: refused");
}

#[test]
fn a_full_disk_is_told_to_the_user_and_the_message_waits() {
    let (home, api) = bot(json!({}));
    let server = home.serve();
    crate::durability::limit_file_size(&server, "0");
    api.push(says("hello"));
    has(reply(&api, 1), "answered later");
    assert_eq!(api.state.lock().unwrap().unconfirmed.len(), 1);
    crate::durability::limit_file_size(&server, "unlimited");
    assert_eq!(reply(&api, 2), "ok");
}

#[test]
fn a_steering_voice_note_that_cannot_be_transcribed_fails_alone() {
    let (home, api) = bot(json!({"transcribe": ["/bin/false"]}));
    let gate = Gate::default();
    home.model
        .reply([gate.step(), call("read", json!({"path": "."}))])
        .reply([text("The answer.")]);
    let _server = home.serve();
    api.push(says("/queue steer"));
    api.nth("sendMessage", 1);
    api.push(says("go"));
    gate.reached();
    api.push(message(1, 1, json!({"voice": {"file_id": "v"}})));
    api.all_confirmed();
    gate.open();
    has(reply(&api, 2), "could not be transcribed");
    has(reply(&api, 3), "The answer.");
}

#[test]
fn a_slow_upload_holds_up_only_its_own_chat() {
    let (home, api) = bot(json!({}));
    let gate = Gate::default();
    api.state.lock().unwrap().gate = Some(("sendDocument", gate.clone()));
    let server = home.serve();
    server.post(
        "/v1/send",
        json!({"to": "telegram:1", "file": {"name": "a.txt", "data": base64(b"a")}}),
    );
    gate.reached();
    server.post(
        "/v1/send",
        json!({"to": "telegram:1", "text": "after the file"}),
    );
    api.push(message(2, 2, json!({"text": "hello"})));
    assert_eq!(api.nth("sendMessage", 1).json["chat_id"], 2);
    gate.open();
    assert_eq!(
        (reply(&api, 2).as_str(), api.calls("sendDocument").len()),
        ("after the file", 1)
    );
}

#[test]
fn mistakes_in_the_section_and_in_targets_are_named() {
    let home = Home::new();
    for (config, said) in [
        (
            "{\n\"telegram\": {\"token\": \"1:a\",\n\"alowFrom\": []}}",
            "line 3, `telegram.alowFrom`: unknown key `alowFrom`; did you mean `allowFrom`?",
        ),
        (
            "{\n\"telegarm\": {}}",
            "line 2, `telegarm`: unknown key `telegarm`; did you mean `telegram`?",
        ),
        (
            r#"{"owner": "telegram:me"}"#,
            "Use telegram:<chat id>[:<topic id>] or session:<key>.",
        ),
        (r#"{"owner": "slack:1"}"#, "`slack:1` is no target"),
    ] {
        home.write("config.json", config);
        has(home.cli(&["skills"]).err, said);
    }
}

#[test]
fn a_slow_download_holds_up_no_other_chat_and_no_stop_and_outlives_a_crash() {
    let (home, api) = bot(json!({}));
    let gate = Gate::default();
    api.state.lock().unwrap().gate = Some(("getFile", gate.clone()));
    let server = home.serve();
    let document = |user| {
        message(
            user,
            user,
            json!({"document": {"file_id": "d", "file_name": "a.txt"}}),
        )
    };
    api.push(document(1));
    gate.reached();
    api.push(message(2, 2, json!({"text": "hello"})));
    assert_eq!(reply(&api, 1), "ok");
    api.push(says("/stop"));
    assert_eq!(reply(&api, 2), "Stopped 1 run.");
    api.push(document(2));
    api.all_confirmed();
    until("only the download is left", || {
        server.get("/v1/status")["outbox"] == 0
    });
    drop(server);
    gate.open();
    let _server = home.serve();
    assert_eq!(reply(&api, 3), "ok");
    has(home.model.last().newest(), ".txt, 12 bytes]");
}

#[test]
fn silence_after_a_private_question_is_asked_once_more() {
    let (home, api) = bot(json!({}));
    let silence = || [text("NO_REPLY")];
    home.model.reply(silence()).reply([text("It is on.")]);
    home.model.reply(silence()).reply(silence());
    home.model.reply(silence()).reply([text("Bye.")]);
    let _server = home.serve();
    api.push(says("The oven, is it on?"));
    assert_eq!(reply(&api, 1), "It is on.");
    has(home.model.last().newest(), "Answer it in words");
    for (words, requests) in [("why", 4), ("thanks", 5), ("bye", 6)] {
        api.push(says(words));
        until("the model is asked", || {
            home.model.requests().len() >= requests
        });
    }
    assert_eq!(reply(&api, 2), "Bye.");
    has(home.model.last().newest(), "bye");
}

#[test]
fn a_channel_without_groups_ignores_them() {
    let (home, api) = bot(json!({}));
    let mut config: Value = serde_json::from_str(&home.read("config.json")).unwrap();
    config["telegram"]["groups"] = json!(false);
    home.write("config.json", config.to_string());
    let _server = home.serve();
    api.push(message(1, -5, json!({"text": "@crab_bot hello"})));
    api.push(message(1, 1, json!({"text": "hello"})));
    assert_eq!(
        (
            &api.nth("sendMessage", 1).json["chat_id"],
            home.model.requests().len()
        ),
        (&json!(1), 1)
    );
}
