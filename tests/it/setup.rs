//! `peacrab init` on a terminal.

use crate::cli::Terminal;
use crate::harness::bot_api::{BOT_TOKEN, BotApi};
use crate::harness::*;
use crate::pairing::from;

/// The usual servers' addresses are all ours: `llamacpp` has a model, and the others answer 404.
fn unset_home(api: &BotApi) -> Home {
    let home = Home::new();
    home.model.page(
        "/v1/models",
        json!({"data": [{"id": "nomic-embed"}, {"id": "small"}, {"id": "large"}]}).to_string(),
    );
    let nothing = wire::serve(false, |_, socket| wire::respond(socket, 404, "", ""));
    let (absent, present) = (
        json!({"baseUrl": format!("http://127.0.0.1:{nothing}/v1")}),
        json!({"baseUrl": home.model.url(), "warmUp": false}),
    );
    let providers =
        json!({"ollama": absent, "llamacpp": present, "lmstudio": absent, "vllm": absent});
    let telegram = json!({"token": "1:none", "baseUrl": format!("http://127.0.0.1:{}", api.port)});
    home.write(
        "config.json",
        format!(
            "// My notes.\n{}",
            json!({"providers": providers, "telegram": telegram})
        ),
    );
    home
}

fn answers(terminal: &mut Terminal, question: &str, answer: &str) -> String {
    let shown = terminal.shows(question);
    terminal.types(&format!("{answer}\r"));
    shown
}

/// It must not be offered to a user who runs the tests under systemd.
fn declines_the_service(terminal: &mut Terminal) {
    if std::path::Path::new("/run/systemd/system").is_dir() && !peacrab::sys::is_root() {
        answers(terminal, "as a service", "n");
    }
}

#[test]
fn one_dialogue_sets_it_all_up_and_a_second_changes_nothing_unasked() {
    let api = BotApi::start();
    let home = unset_home(&api);
    home.model
        .reply([http(404, "no such model")])
        .reply([text("I am up.")])
        .reply([text("Hello, Ada!")]);
    let mut terminal = Terminal::start(home.command(&["init"]));
    lacks(answers(&mut terminal, "[llamacpp/small]", "7"), "embed");
    has(
        answers(&mut terminal, "[llamacpp/small]", "llamacpp/typo"),
        "No model has the number 7",
    );
    has(
        answers(&mut terminal, "[llamacpp/small]", "2"),
        "no such model",
    );
    answers(&mut terminal, "time zone", "oslp");
    has(answers(&mut terminal, "time zone", "new york"), "Oslo");
    answers(&mut terminal, "token (not shown)", "no token");
    has(
        answers(&mut terminal, "token (not shown)", BOT_TOKEN),
        "telegram.token",
    );
    lacks(terminal.shows("The bot is @Crab_bot"), BOT_TOKEN);
    declines_the_service(&mut terminal);
    answers(&mut terminal, "first name", "Ada");
    terminal.shows("https://t.me/Crab_bot?start=");
    api.push(from(7, &format!("/start {}", terminal.shows("\n").trim())));
    terminal.shows("paired as Ada");
    terminal.shows("peacrab: Hello, Ada!");
    assert!(terminal.child.wait().unwrap().success());
    let sent = api.calls("sendMessage").pop().unwrap().json;
    assert_eq!(
        (&sent["chat_id"], &sent["text"]),
        (&json!(7), &json!("Hello, Ada!"))
    );

    let stored = || ["config.json", "secrets.json"].map(|name| home.read(name));
    let before = stored();
    for part in [
        "// My notes.",
        "llamacpp/large",
        "America/New_York",
        "${TELEGRAM_BOT_TOKEN}",
    ] {
        has(&before[0], part);
    }
    let mut terminal = Terminal::start(home.command(&["init"]));
    for question in [
        "[llamacpp/large]",
        "[America/New_York",
        "[keep the present one]",
    ] {
        answers(&mut terminal, question, "");
    }
    declines_the_service(&mut terminal);
    terminal.shows("peacrab: ok");
    assert!(terminal.child.wait().unwrap().success());
    assert_eq!(stored(), before);
}

#[test]
fn a_key_is_tried_before_it_is_kept_and_ctrl_c_loses_no_step() {
    const KEY: &str = "the-right-key";
    let home = unset_home(&BotApi::start());
    let port = wire::serve(false, |seen, socket| {
        let reply = json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]});
        match (
            seen.header("authorization") == Some("Bearer the-right-key"),
            seen.json.is_null(),
        ) {
            (false, _) => wire::respond(socket, 401, "", "{}"),
            (true, true) => wire::respond(socket, 200, "", r#"{"data":[{"id":"only"}]}"#),
            (true, false) => wire::respond(
                socket,
                200,
                "content-type: text/event-stream\r\n",
                format!("data: {reply}\n\ndata: [DONE]\n\n"),
            ),
        }
    });
    let mut terminal = Terminal::start(home.command(&["init"]));
    for key in ["the-wrong-key", KEY] {
        answers(
            &mut terminal,
            "Which model",
            &format!("http://127.0.0.1:{port}"),
        );
        assert_eq!(home.read("secrets.json"), "");
        answers(&mut terminal, "key for server (not shown)", key);
    }
    answers(&mut terminal, "time zone", "skip");
    terminal.shows("token (not shown)");
    terminal.types("\x03");
    assert_eq!(terminal.child.wait().unwrap().code(), Some(130));
    lacks(home.read("config.json"), KEY);
    assert_eq!(home.cli(&["agent", "-m", "Hello"]).out.trim(), "Hi");
}
