//! The routes that exist for the web page's screens.

use crate::harness::*;

const FILES: &str = "/v1/agents/main/files";

fn save(server: &Server, path: &str, text: &str, version: &Value) -> (u16, Value) {
    server.call_as(
        TOKEN,
        "PUT",
        &format!("{FILES}/{path}"),
        json!({"text": text, "version": version}),
    )
}

#[test]
fn a_file_is_saved_as_it_was_kept_unless_it_has_changed() {
    let home = Home::new();
    home.write("workspace/MEMORY.md", "\u{feff}# Notes\r\nRice\r\n");
    home.write("workspace/memory/2026-01-01.MD", "A day");
    home.write("workspace/latin.md", b"caf\xe9");
    let server = home.serve();
    has(server.get(FILES), "memory/2026-01-01.MD");
    let file = server.get(&format!("{FILES}/MEMORY.md"));
    assert_eq!(file["text"], "# Notes\nRice\n");
    let (_, saved) = save(&server, "MEMORY.md", "# Notes\nBeans\n", &file["version"]);
    assert_eq!(
        home.read("workspace/MEMORY.md"),
        "\u{feff}# Notes\r\nBeans\r\n"
    );
    server.say("hi");
    has(home.model.last().system(), "Beans");

    home.write("workspace/MEMORY.md", "The agent's own change");
    for stale in [&saved["version"], &Value::Null] {
        assert_eq!(
            save(&server, "MEMORY.md", "Mine", stale).1["error"]["code"],
            "conflict"
        );
    }
    assert_eq!(home.read("workspace/MEMORY.md"), "The agent's own change");
    assert_eq!(
        save(&server, "garden%2Fferns.md", "Water", &Value::Null).0,
        200
    );
    assert_eq!(home.read("workspace/garden/ferns.md"), "Water");
    let latin = server.get(&format!("{FILES}/latin.md"));
    has(
        save(&server, "latin.md", "caf\u{fffd}!", &latin["version"]).1,
        "lose characters",
    );
}

#[test]
fn only_an_owner_reaches_files_and_only_markdown_in_the_workspace() {
    let home =
        Home::with(json!({"people": {"kari": {"role": "member", "token": "karis-own-token"}}}));
    home.write("workspace/notes.txt", "plain");
    let outside = home.write("outside.md", "hidden words");
    std::os::unix::fs::symlink(&outside, home.path.join("workspace/link.md")).unwrap();
    let server = home.serve();
    lacks(server.get(FILES), "link.md");
    for path in [
        "link.md",
        "..%2Foutside.md",
        &outside.display().to_string().replace('/', "%2F"),
        "notes.txt",
    ] {
        assert_eq!(
            server
                .call_as(TOKEN, "GET", &format!("{FILES}/{path}"), Value::Null)
                .0,
            400,
            "{path}"
        );
        assert_eq!(save(&server, path, "over", &Value::Null).0, 400, "{path}");
    }
    assert_eq!(home.read("outside.md"), "hidden words");
    let routes = [
        ("GET", FILES),
        ("PUT", "/v1/agents/main/files/a.md"),
        ("GET", "/v1/agents/main/skills"),
        ("GET", "/v1/health"),
        ("POST", "/v1/doctor"),
        ("POST", "/v1/reload"),
    ];
    for (method, path) in routes {
        assert_eq!(
            server
                .call_as("karis-own-token", method, path, Value::Null)
                .0,
            403,
            "{path}"
        );
    }
    let (_, me) = server.call_as("karis-own-token", "GET", "/v1/me", Value::Null);
    assert_eq!(
        (&me["isOwner"], &me["models"], &me["prefix"]),
        (&json!(false), &json!([]), &json!("person:kari:"))
    );
}

#[test]
fn health_names_what_is_wrong_and_the_remedy() {
    let home = Home::with(json!({"agents": {"bare": {"exec": "full"}}}));
    let server = home.serve();
    let finding = |area: &str, check: &str| {
        let all = server.get("/v1/health");
        all["items"]
            .as_array()
            .unwrap()
            .iter()
            .find(|item| item["area"] == area && item["check"] == check)
            .unwrap()
            .clone()
    };
    has(
        &finding("models", "Agent bare")["remedy"],
        "agents.bare.model",
    );
    assert_eq!(finding("sandbox", "Agent bare")["status"], "warning");
    assert_eq!(finding("models", "mock/m")["status"], "unknown");
    home.model.reply([http(401, "wrong key")]);
    server.say("hi");
    server.post("/v1/reload", Value::Null);
    assert_eq!(finding("models", "mock/m")["status"], "failed");
    has(
        &finding("models", "mock/m")["remedy"],
        "providers.mock.apiKey",
    );
    server.say("hi").reply();
    assert_eq!(finding("models", "mock/m")["status"], "ok");
    home.model.otherwise(|_| vec![http(401, "wrong key")]);
    has(server.post("/v1/doctor", Value::Null).1, "model mock/m");
    assert_eq!(finding("models", "mock/m")["status"], "failed");
}

#[test]
fn a_checks_mask_is_not_written_over_its_secret() {
    let home = Home::new();
    let server = home.serve();
    let (_, job) = server.post(
        "/v1/jobs",
        json!({"message": "m", "every": "1d", "check": "true --token=a-long-secret-value"}),
    );
    let edited = format!("{} more", job["check"].as_str().unwrap());
    lacks(&edited, "a-long-secret-value");
    has(
        server
            .call_as(
                TOKEN,
                "PATCH",
                &format!("/v1/jobs/{}", job["id"].as_str().unwrap()),
                json!({"check": edited}),
            )
            .1,
        "holds a mask",
    );
    has(home.read("jobs.json"), "a-long-secret-value");
}

#[test]
fn a_search_gives_each_chat_once_with_the_word() {
    let home = Home::new();
    let server = home.serve();
    let say = |key: &str, message: &str| server.run(json!({"message": message, "sessionKey": key}));
    home.model.reply([text("Much else. ".repeat(300))]);
    say("rare", "Hello");
    say(
        "rare",
        &format!("{0} my passport {0}", "and so on ".repeat(100)),
    );
    for _ in 0..24 {
        say("often", "passport");
    }
    let first = server.get("/v1/chats?q=passport&limit=1");
    let second = server.get(&format!(
        "/v1/chats?q=passport&limit=1&cursor={}",
        first["next"].as_str().unwrap()
    ));
    assert_eq!(
        (
            &first["items"][0]["key"],
            &second["items"][0]["key"],
            &second["next"]
        ),
        (
            &json!("agent:main:often"),
            &json!("agent:main:rare"),
            &Value::Null
        )
    );
    let excerpt = second["items"][0]["text"].as_str().unwrap();
    assert!(
        excerpt.contains("passport") && excerpt.len() < 140,
        "{excerpt}"
    );
}
