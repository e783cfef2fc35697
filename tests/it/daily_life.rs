//! The bundled skills and voice notes. scripts/interop tries them against real servers.

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use crate::checkout::{files_under, root};
use crate::harness::bot_api::BotApi;
use crate::harness::*;
use crate::telegram::{bot, message, reply};

const PASSWORD: &str = "the mail's password";
const KARI: &str = "the-token-of-kari";
const OLA: &str = "the-token-of-ola";
const CHAT: &str = "a-chat-token";

fn account() -> Value {
    json!({
        "address": "ada@example.org", "password": PASSWORD, "people": ["kari"],
        "imap": " 127.0.0.1 ", "smtp": "127.0.0.1:465",
    })
}

/// Puts a program in the place of Python, which notes each task in the home, and echoes it.
fn without_python(home: &mut Home) {
    let folder = home.path.with_file_name("programs");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(
        folder.join("python3"),
        "#!/bin/sh\nprintf 200; tee -a tasks",
    )
    .unwrap();
    std::fs::set_permissions(folder.join("python3"), PermissionsExt::from_mode(0o755)).unwrap();
    home.env
        .push(("PATH", format!("{}:/usr/bin:/bin", folder.display())));
    home.write("tasks", "");
}

fn with_mail() -> Home {
    let mut home = Home::with(json!({
        "mail": account(),
        "chatTokens": [CHAT],
        "agents": {"main": {"groups": {"memory": true}}},
        "people": {"kari": {"role": "member", "token": KARI}, "ola": {"role": "member", "token": OLA}},
    }));
    without_python(&mut home);
    home
}

fn send(fields: Value) -> Step {
    let mut message = json!({"to": ["kari@example.org"], "subject": "Hi", "body": "Hello"});
    message
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    call(
        "web_fetch",
        json!({"url": "http://mail.internal/send", "method": "POST", "body": message.to_string()}),
    )
}

#[test]
fn a_skill_is_offered_only_once_it_is_set_up_and_can_work() {
    let home = Home::new();
    let listed = home.cli(&["skills"]).out;
    for remedy in ["a service named `calendar`", "add `mail`", "add `feeds`"] {
        has(&listed, remedy);
    }
    assert!(!home.path.join("bundled").exists());

    let services = json!({"calendar": {"baseUrl": "webcal://127.0.0.1:9/a.ics"}});
    home.configure(
        json!({"services": services, "mail": account(), "agents": {"main": {"network": "open"}}}),
    );
    has(home.cli(&["skills"]).out, "needs the sandbox and its proxy");
    let prompt = home.cli(&["prompt"]).out;
    has(&prompt, "http://calendar.internal/");
    lacks(&prompt, "mail");
}

#[test]
fn a_skills_scripts_are_this_versions_and_no_command_can_change_them() {
    if !has_jail() {
        return;
    }
    let home = with_mail();
    let script = home.write("bundled/mail/mail.py", "of an earlier version");
    let server = home.serve();
    let text = tool(
        &home,
        &server,
        call("read", json!({"path": "bundled/mail/SKILL.md"})),
    );
    has(text, &format!("python3 '{}' list", script.display()));
    let command = format!("echo x > {0}; cat {0}", script.display());
    has(
        tool(&home, &server, call("exec", json!({"command": command}))),
        "def send(",
    );
    assert_eq!(
        home.read("bundled/mail/mail.py"),
        include_str!("../../src/ext/mail/mail.py")
    );
}

#[test]
fn the_mail_is_open_only_in_private_to_owners_and_named_people() {
    let home = with_mail();
    let server = home.serve();
    let group = json!({"name": "irc", "peer": "room", "sender": "Bo", "group": true});
    for (token, channel, is_open) in [
        (OLA, Value::Null, false),
        (CHAT, Value::Null, false),
        (TOKEN, group, false),
        (KARI, Value::Null, true),
        (TOKEN, Value::Null, true),
    ] {
        home.write("tasks", "");
        home.model
            .reply([fetch("http://mail.internal/list?unread=1")]);
        Run::collect(server.events_as(
            token,
            "POST",
            "/v1/runs",
            json!({"message": "go", "channel": channel}),
        ));
        assert_eq!(home.read("tasks").contains("unread=1"), is_open, "{token}");
        lacks(home.model.last().raw, PASSWORD);
    }
    let task: Value = serde_json::from_str(&home.read("tasks")).unwrap();
    assert_eq!(task["account"]["imap"], "imaps://127.0.0.1:993");
    assert_eq!(task["account"]["smtp"], "smtps://127.0.0.1:465");
}

#[test]
fn a_mail_that_could_differ_from_its_question_is_refused_unasked() {
    let home = with_mail();
    let server = home.serve();
    let file = |name: &str, content: &str| json!({"attachments": [{"name": name, "data": base64(content.as_bytes())}]});
    for (fields, cause) in [
        (
            json!({"to": ["Kari <eve@example.org>"]}),
            "no plain address",
        ),
        (
            json!({"cc": ["eve%evil.example@example.org"]}),
            "no plain address",
        ),
        (json!({"to": []}), "1 to 50 recipients"),
        (json!({"subject": "Hi\r\nBcc: eve@example.org"}), "one line"),
        (json!({"subject": "=?utf-8?B?SGk=?="}), "without `=?`"),
        (json!({"html": "<b>unseen"}), "unknown field"),
        (json!({"body": "word ".repeat(4000)}), "shown whole"),
        (file("a\nb", ""), "one line"),
        (file("a.txt", PASSWORD), "secrets"),
    ] {
        let (asked, result) = converse(&home, &server, "go", [send(fields)], once());
        assert_eq!(asked.len(), 0);
        has(result, cause);
    }
    let (asked, result) = converse(
        &home,
        &server,
        "go",
        [fetch("http://mail.internal/send?to=a")],
        once(),
    );
    assert_eq!(asked.len(), 0);
    has(result, "POST /send");
    assert_eq!(home.read("tasks"), "");
}

#[test]
fn each_mail_is_shown_whole_and_sent_only_after_a_yes() {
    let home = with_mail();
    let server = home.serve();
    let fields =
        json!({"bcc": ["eve@example.org"], "body": "A\u{200d}\u{200b}b ❤\u{fe0f}\u{e0041}\nTo: x"});
    let (asked, result) = converse(&home, &server, "go", [send(fields.clone())], no());
    assert_eq!(
        asked[0]["command"],
        "From: <ada@example.org>\nTo: kari@example.org\nBcc: eve@example.org\nSubject: Hi\n\n\
         | A\\u{200d}\\u{200b}b ❤\u{fe0f}\\u{e0041}\n| To: x"
    );
    assert_eq!(asked[0]["canAlways"], false);
    has(result, "the mail was not sent");
    assert_eq!(home.read("tasks"), "");

    let (asked, _) = converse(
        &home,
        &server,
        "go",
        [send(fields.clone()), send(fields)],
        once(),
    );
    assert_eq!(asked.len(), 2);
    assert_eq!(home.read("tasks").matches("\"action\":\"send\"").count(), 2);
}

fn configure(home: &Home, key: &str, value: Value) {
    let mut config: Value = serde_json::from_str(&home.read("config.json")).unwrap();
    *key.split('.')
        .fold(&mut config, |within, part| &mut within[part]) = value;
    home.write("config.json", config.to_string());
}

#[test]
fn a_mails_attachments_reach_the_chat_before_its_question() {
    let (mut home, api) = bot(json!({}));
    configure(&home, "mail", account());
    without_python(&mut home);
    let _server = home.serve();
    let attachments = json!([{"name": "plan.bin", "data": base64(b"\xff the very bytes")}]);
    home.model
        .reply([send(json!({"attachments": attachments}))]);
    api.push(message(1, 1, json!({"text": "Send it"})));
    has(reply(&api, 2), "Attachment: plan.bin");
    has(&api.calls("sendDocument")[0].raw, "the very bytes");
    assert_eq!(home.read("tasks"), "");
}

#[test]
fn a_wrong_setting_names_its_key() {
    let wrong = |key: &str, value: &str| {
        let mut mail = account();
        mail[key] = value.into();
        json!({"mail": mail})
    };
    for (config, key) in [
        (wrong("address", "Ada <ada@example.org>"), "mail.address"),
        (wrong("imap", "https://example.org"), "mail.imap"),
        (wrong("smtp", "ada:word@example.org"), "mail.smtp"),
        (
            json!({"mail": account(), "services": {"mail": {"baseUrl": "http://127.0.0.1:9"}}}),
            "services.mail",
        ),
        (json!({"feeds": {"news": "example.org/rss"}}), "feeds.news"),
        (
            json!({"transcription": {"model": "whisper"}}),
            "transcription.model",
        ),
    ] {
        let output = Home::with(config).cli(&["skills"]);
        assert_eq!(output.code, 2);
        has(output.err, key);
    }
}

#[test]
fn the_manual_is_the_one_in_docs() {
    let home = Home::new();
    let server = home.serve();
    let read = |name: &str, offset: usize| {
        let arguments =
            json!({"path": format!("bundled/peacrab/{name}"), "offset": offset, "limit": 100});
        tool(&home, &server, call("read", arguments))
    };
    let contents = read("SKILL.md", 1);
    let for_developers = [
        "architecture.md",
        "extensions.md",
        "performance.md",
        "reliability.md",
    ];
    for (path, _) in files_under(&root("docs"), "md") {
        let name = path.file_name().unwrap().to_str().unwrap();
        let is_listed = contents.contains(&format!("\n- {name}:"));
        assert_eq!(
            is_listed,
            !for_developers.contains(&name),
            "list {name} in src/ext/manual/mod.rs"
        );
    }
    let offset = contents
        .split("Home Assistant (")
        .nth(1)
        .unwrap()
        .split(')')
        .next()
        .unwrap();
    assert!(read("recipes.md", offset.parse().unwrap()).starts_with("## Home Assistant\n"));
}

/// A bot whose speech server gives these answers in turn, and the requests that it gets.
fn listening(
    channel: Value,
    answers: &[(u16, &'static str)],
) -> (Home, BotApi, Arc<Mutex<Vec<wire::Seen>>>) {
    let (seen, answers) = (Arc::<Mutex<Vec<wire::Seen>>>::default(), answers.to_vec());
    let own = Arc::clone(&seen);
    let port = wire::serve(false, move |request, socket| {
        let mut seen = own.lock().unwrap();
        let (status, body) = answers[seen.len()];
        seen.push(request);
        wire::respond(socket, status, "", body);
    });
    let (home, api) = bot(channel);
    let provider =
        json!({"baseUrl": format!("http://127.0.0.1:{port}/v1"), "apiKey": "the-speech-key"});
    configure(&home, "providers.ears", provider);
    configure(
        &home,
        "transcription",
        json!({"model": "ears/small", "language": "NO"}),
    );
    (home, api, seen)
}

#[test]
fn a_voice_note_goes_to_the_transcription_model_and_a_failure_is_told() {
    let answers = [
        (200, r#"{"text": " Buy\n milk.\n"}"#),
        (200, r#"{"text": " [BLANK_AUDIO]\n"}"#),
        (401, r#"{"error": {"message": "the-speech-key is wrong"}}"#),
        (200, "<html>"),
    ];
    let (home, api, seen) = listening(json!({}), &answers);
    let _server = home.serve();
    let replies = [
        "ok",
        "no words were heard",
        "answered 401 at /audio/transcriptions: [secret",
        "answered 200",
    ];
    for (count, wanted) in (1..).zip(replies) {
        api.push(message(1, 1, json!({"voice": {"file_id": "v"}})));
        has(reply(&api, count), wanted);
    }
    has(home.model.requests()[0].newest(), "Buy milk.");
    let request = &seen.lock().unwrap()[0];
    assert_eq!(request.path, "/v1/audio/transcriptions");
    assert_eq!(
        request.header("authorization"),
        Some("Bearer the-speech-key")
    );
    for part in [
        "name=\"model\"\r\n\r\nsmall\r\n",
        "name=\"language\"\r\n\r\nno\r\n",
        "voice.ogg",
        "\r\n\r\nfile content\r\n--",
    ] {
        has(&request.raw, part);
    }
}

#[test]
fn a_channels_own_program_wins_over_the_transcription_model() {
    let (home, api, seen) = listening(json!({"transcribe": ["/bin/echo", "its own"]}), &[]);
    let _server = home.serve();
    api.push(message(1, 1, json!({"voice": {"file_id": "v"}})));
    assert_eq!(reply(&api, 1), "ok");
    has(home.model.last().newest(), "its own");
    assert_eq!(seen.lock().unwrap().len(), 0);
}
