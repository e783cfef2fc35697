//! `peacrab config`, `peacrab secret` and `peacrab service`.

use std::os::unix::fs::PermissionsExt;

use crate::cli::Terminal;
use crate::harness::*;

const KEY: &str = "a-key-that-must-stay-secret";

#[test]
fn a_change_keeps_the_rest_of_the_file_as_it_was() {
    let home = Home::new();
    for (before, words, after) in [
        ("", "set timeZone UTC", "{\n  \"timeZone\": \"UTC\"\n}\n"),
        (
            "{\n  // Why.\n  timeZone: 'UTC' // Here.\n}",
            "set limits.dailyTokens 5000",
            "{\n  // Why.\n  timeZone: 'UTC', // Here.\n  \"limits\": {\"dailyTokens\":5000}\n}",
        ),
        (
            "{\r\n  \"limits\": {},\r\n}\r\n",
            "set timeZone UTC",
            "{\r\n  \"limits\": {},\r\n  \"timeZone\": \"UTC\",\r\n}\r\n",
        ),
        (
            "\u{feff}{ \"timeZone\": /* a */ \"UTC\" /* b */ }",
            "set timeZone Asia/Tokyo",
            "{ \"timeZone\": /* a */ \"Asia/Tokyo\" /* b */ }",
        ),
        (
            "{\n  \"limits\": {},\n  // Kept.\n  \"timeZone\": \"UTC\"\n}",
            "unset timeZone",
            "{\n  \"limits\": {}\n  // Kept.\n}",
        ),
        (
            r#"{"chatTokens": ["the-first-token"]}"#,
            "set chatTokens[1] the-second-token",
            r#"{"chatTokens": ["the-first-token", "the-second-token"]}"#,
        ),
        (
            r#"{"providers": {"ollama": {"models": {"q2.5": {}}}}}"#,
            "set providers.ollama.models.q2.5.vision true",
            r#"{"providers": {"ollama": {"models": {"q2.5": {"vision": true}}}}}"#,
        ),
        (
            "{}",
            r#"set providers.ollama.models."q2.5".vision true"#,
            r#"{"providers": {"ollama":{"models":{"q2.5":{"vision":true}}}}}"#,
        ),
    ] {
        home.write("config.json", before);
        let output = home.cli(
            &["config"]
                .into_iter()
                .chain(words.split(' '))
                .collect::<Vec<_>>(),
        );
        assert_eq!(
            (output.code, home.read("config.json").as_str()),
            (0, after),
            "{words}: {}",
            output.err
        );
    }
    assert_eq!(
        home.cli(&["config", "get", "providers.ollama.models.q2.5.vision"])
            .out,
        "true\n"
    );
    assert_eq!(home.cli(&["config", "get", "timeZone"]).code, 1);
}

#[test]
fn a_wrong_value_changes_nothing_and_a_right_one_reaches_the_server() {
    let mut home = Home::new();
    home.configure(json!({"providers": {"mock": {"apiKey": "${ONLY_THE_SERVERS}"}}}));
    home.env.push(("ONLY_THE_SERVERS", KEY.into()));
    let server = home.serve();
    let before = home.read("config.json");
    for has_variable in [true, false] {
        for (key, value, cause) in [
            ("agents.main.exec", "sandbix", "sandbox"),
            ("agents.main.modle", "mock/x", "did you mean `model`"),
            ("agents.main.model.name", "x", "no place for `name`"),
            ("limits", "{oops", "no JSON"),
        ] {
            let output = home.cli(&["config", "set", key, value]);
            assert_eq!(
                (output.code, home.read("config.json")),
                (2, before.clone()),
                "{has_variable}"
            );
            has(output.err, cause);
        }
        home.env.retain(|(name, _)| *name != "ONLY_THE_SERVERS");
    }
    has(
        home.cli(&["config", "set", "agents.main.model", "mock/other"])
            .out,
        "reloaded",
    );
    server.say("hello");
    assert_eq!(home.model.last().json["model"], "other");
    assert_eq!(
        home.cli(&["config", "get", "providers.mock.apiKey"]).out,
        "${ONLY_THE_SERVERS}\n"
    );
}

#[test]
fn a_secret_is_used_and_shown_to_nobody() {
    let mut home = Home::with(
        json!({"providers": {"mock": {"apiKey": "${MOCK_KEY}", "headers": {"X-Other": "${OTHER}"}}}, "agents": {"main": {"readDirs": [".."]}}}),
    );
    has(home.cli(&["agent", "-m", "hi"]).err, "peacrab secret set");
    assert_eq!(home.cli(&["secret", "set", "MOCK_KEY", KEY]).code, 2);
    assert_eq!(home.pipe(&["secret", "set", "MOCK_KEY"], b" \n").code, 2);
    assert_eq!(
        home.pipe(
            &["secret", "set", "OTHER"],
            "\u{feff}another-secret\r\n".as_bytes()
        )
        .code,
        0
    );
    let mut terminal = Terminal::start(home.command(&["secret", "set", "MOCK_KEY"]));
    terminal.shows("not shown");
    terminal.types(&format!("{KEY}é\x7f\r"));
    lacks(terminal.shows("Saved"), KEY);
    assert_eq!(home.cli(&["secret", "list"]).out, "MOCK_KEY\nOTHER\n");
    let file = home.path.join("secrets.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let server = home.serve();
    has(
        tool(&home, &server, call("read", json!({"path": file}))),
        "Error",
    );
    let request = home.model.last();
    assert_eq!(
        request.header("authorization"),
        Some(format!("Bearer {KEY}").as_str())
    );
    assert_eq!(request.header("x-other"), Some("another-secret"));
    if has_jail() {
        lacks(
            tool(
                &home,
                &server,
                exec(&format!("cat {}; env", file.display())),
            ),
            "MOCK_KEY",
        );
    }
    server.say(&format!("my key is {KEY}"));
    lacks(home.model.last().newest(), KEY);
    assert_eq!(home.cli(&["secret", "remove", "MOCK_KEY"]).code, 2);
    has(home.read("secrets.json"), KEY);

    drop(server);
    home.env.push(("MOCK_KEY", "from-the-environment".into()));
    home.cli(&["agent", "-m", "hi"]);
    assert_eq!(
        home.model.last().header("authorization"),
        Some("Bearer from-the-environment")
    );
}

#[test]
fn a_dry_run_shows_the_unit_and_changes_nothing() {
    let mut home = Home::new();
    home.env
        .push(("HOME", home.path.join("user").display().to_string()));
    let own = home.cli(&["service", "install", "--user", "--dry-run"]).out;
    has(
        &own,
        &format!("ExecStart=\"{}\" serve", env!("CARGO_BIN_EXE_peacrab")),
    );
    has(
        &own,
        &format!("Environment=\"PEACRAB_HOME={}\"", home.path.display()),
    );
    has(&own, "systemctl --user enable peacrab");
    let path = own
        .lines()
        .next()
        .unwrap()
        .trim_start_matches("write ")
        .trim_end_matches(':');
    assert!(path.ends_with("systemd/user/peacrab.service") && !std::path::Path::new(path).exists());
}

#[test]
fn a_server_can_give_up_new_privileges_for_all_that_it_starts() {
    let home = Home::with(json!({"agents": {"main": {"exec": "full"}}}));
    let server =
        Server::start(home.command(&["serve", "--listen", "127.0.0.1:0", "--no-new-privileges"]));
    has(
        tool(&home, &server, exec("grep NoNewPrivs /proc/$PPID/status")),
        "1",
    );
}
