//! Stage 2: skills, workspace files and the system prompt.

use crate::harness::*;

fn skill(home: &Home, name: &str) -> Value {
    let skills = home.cli(&["skills", "--json"]).json();
    skills
        .as_array()
        .unwrap()
        .iter()
        .find(|skill| skill["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {skills}"))
        .clone()
}

#[test]
fn front_matter_loads_as_authors_write_it() {
    let home = Home::new();
    let cases = [
        "---\nname: s\ndescription: Use when: it rains\n---\nbody",
        "\u{feff}---\r\nname: s\r\ndescription: \"Use when: it rains\" # why\r\n---\r\n",
        "\n--- \nName: 's'\nDescription: >-\n  Use when:\n  it rains\n---",
        "---\n# comment\ndescription: Use when:\n  it rains\nlicense: MIT\nallowed-tools:\n- Read\n---\n",
        "---\ndescription: |\n  Use when:\n\n  it rains\nmetadata:\n  {\n    \"openclaw\":\n      {\n        \"emoji\": \"🌧\",\n        \"requires\": { \"bins\": [\"sh\",], },\n      },\n  }\n---\n",
    ];
    for file in cases {
        home.write("skills/s/SKILL.md", file);
        let found = skill(&home, "s");
        assert_eq!(
            (&found["description"], &found["eligible"]),
            (&json!("Use when: it rains"), &json!(true)),
            "{file}"
        );
    }
}

#[test]
fn each_skill_that_is_not_offered_says_why() {
    let mut home = Home::with(
        json!({"skills": {"entries": {"off": {"enabled": false}, "given": {"env": {"GIVEN": "1"}}}}}),
    );
    home.env.push(("PRESENT", "1".into()));
    let cases = [
        (
            "bins",
            "metadata: {\"openclaw\": {\"requires\": {\"bins\": [\"sh\", \"no-such\"]}}}",
            Some("`no-such`"),
        ),
        (
            "yaml",
            "metadata:\n  openclaw:\n    requires:\n      bins:\n        - no-such",
            Some("`no-such`"),
        ),
        (
            "any",
            "metadata:\n  openclaw:\n    requires:\n      anyBins: [no-such, sh]",
            None,
        ),
        (
            "none",
            "metadata: {openclaw: {requires: {anyBins: [a-b, c-d]}}}",
            Some("a-b, c-d"),
        ),
        (
            "env",
            "metadata: {\"openclaw\": {\"requires\": {\"env\": [\"PRESENT\", \"ABSENT\"]}}}",
            Some("ABSENT"),
        ),
        (
            "given",
            "metadata: {\"openclaw\": {\"requires\": {\"env\": [\"GIVEN\"]}}}",
            None,
        ),
        (
            "mac",
            "metadata: {\"openclaw\": {\"os\": [\"darwin\"], \"always\": true}}",
            Some("darwin"),
        ),
        (
            "always",
            "metadata: {\"openclaw\": {\"always\": true, \"requires\": {\"bins\": [\"no-such\"]}}}",
            None,
        ),
        ("off", "", Some("skills.entries.off")),
        (
            "manual",
            "disable-model-invocation: true",
            Some("/skill manual"),
        ),
        ("torn", "metadata: {\"openclaw\": {", Some("metadata")),
    ];
    for (name, line, _) in cases {
        home.write(
            &format!("skills/group/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: d\n{line}\n---\nBody of {name}."),
        );
    }
    home.write("skills/open/skill.md", "---\nname: open\ndescription: d\n");
    has(&skill(&home, "open")["reason"], "never ends");
    let server = home.serve();
    server.say("hi");
    for (name, _, reason) in cases {
        has(&skill(&home, name)["reason"], reason.unwrap_or("null"));
        assert_eq!(
            home.model.last().system().contains(&format!("- {name}:")),
            reason.is_none(),
            "{name}"
        );
    }
    server.say("/skill manual do it");
    has(home.model.last().newest(), "Body of manual.\n\ndo it");
    has(server.say("/skill bins").error().1, "no-such");
}

#[test]
fn the_later_skill_wins_and_its_body_is_read_on_demand() {
    let home = Home::with(
        json!({"skills": {"dirs": ["extra"]}, "agents": {"few": {"model": "mock/m", "skills": ["x"]}}}),
    );
    let file =
        |what: &str| format!("---\nname: x\ndescription: from {what}\n---\nRun {{baseDir}}/go.sh");
    let server = home.serve();
    for (folder, source) in [
        ("extra", "managed"),
        ("skills", "managed"),
        ("workspace/skills", "workspace"),
    ] {
        let path = home.write(&format!("{folder}/x/SKILL.md"), file(folder));
        assert_eq!(skill(&home, "x")["source"], source);
        let body = tool(&home, &server, call("read", json!({"path": path})));
        has(
            body,
            &format!("Run {}/go.sh", path.parent().unwrap().display()),
        );
        has(home.model.last().system(), &format!("- x: from {folder} ("));
        lacks(home.model.last().system(), "go.sh");
    }
    has(
        tool(
            &home,
            &server,
            call("read", json!({"path": skill(&home, "box-health")["path"]})),
        ),
        "MemAvailable",
    );
    server.run(json!({"message": "hi", "agentId": "few"}));
    has(home.model.last().system(), "- x: from skills");
    lacks(home.model.last().system(), "box-health");
}

#[test]
fn workspace_files_are_started_reread_and_never_overwritten() {
    let home = Home::new();
    let server = home.serve();
    has(home.read("workspace/SOUL.md"), "honest");
    home.write("workspace/SOUL.md", "\u{feff}Be a crab.\r\n");
    home.write("workspace/memory.md", "The code is 1234.");
    std::fs::remove_file(home.path.join("workspace/USER.md")).unwrap();
    server.say("hi");
    has(
        home.model.last().system(),
        "## SOUL.md\nBe a crab.\n\n## MEMORY.md\nThe code is 1234.",
    );
    server.run(json!({"message": "hi", "channel": {"name": "c", "peer": "g", "group": true}}));
    lacks(home.model.last().system(), "1234");
    drop(server);
    home.serve().say("hi");
    assert_eq!(
        (
            home.read("workspace/SOUL.md"),
            home.read("workspace/USER.md")
        ),
        ("\u{feff}Be a crab.\r\n".into(), String::new())
    );
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn model_and_owner_are_told_of_cuts_and_skips() {
    let home = Home::with(
        json!({"providers": {"mock": {"contextWindow": 4096}}, "owner": "session:owner"}),
    );
    home.write("workspace/SOUL.md", "é ".repeat(50_000));
    home.write("workspace/AGENTS.md", "A short rule.");
    std::os::unix::fs::symlink(
        home.write("../outside.md", "OUTSIDE"),
        home.path.join("workspace/USER.md"),
    )
    .unwrap();
    for number in 0..300 {
        home.write(
            &format!("skills/s{number}/SKILL.md"),
            format!("---\ndescription: {}\n---\n", "word ".repeat(50)),
        );
    }
    let server = home.serve();
    let warnings = server.say("hi").notices("warning");
    let request = home.model.last();
    for part in ["SOUL.md was cut", "USER.md was skipped"] {
        has(request.system(), part);
        has(&warnings, part);
    }
    has(request.system(), "A short rule.");
    let all = 302 + usize::from(cfg!(feature = "manual"));
    has(
        request.system(),
        &format!("bundled/skills.txt for all {all}"),
    );
    lacks(&request.raw, "OUTSIDE");
    assert!(strict::tokens(&request.json) < 3000);
    server.run(json!({"message": "/model", "sessionKey": "owner"}));
    has(server.get("/v1/sessions/owner/messages"), "SOUL.md was cut");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn the_first_request_is_small_with_every_tool_and_bundled_skill_on_offer() {
    for api in [
        "openai-completions",
        "anthropic-messages",
        "openai-responses",
    ] {
        let home = Home::with(
            json!({"providers": {"mock": {"api": api}}, "people": {"kari": {"role": "member"}}, "search": Vec::from_iter(cfg!(feature = "search").then(|| json!({"provider": "searxng", "baseUrl": "http://127.0.0.1:9"})))}),
        );
        let mut config: Value = serde_json::from_str(&home.read("config.json")).unwrap();
        let nowhere = "http://127.0.0.1:9";
        config["services"] =
            json!({"calendar": {"baseUrl": nowhere}, "calendar-school": {"baseUrl": nowhere}});
        config["mail"] = json!({"address": "a@example.org", "imap": "127.0.0.1:9", "password": "a long password"});
        (config["feeds"], config["transcription"]) =
            (json!({"news": nowhere}), json!({"model": "mock/ears"}));
        home.write("config.json", config.to_string());
        home.serve()
            .run(json!({"message": "hello", "sessionKey": "w", "channel": {"name": "web"}}));
        let request = home.model.last();
        if has_jail() {
            has(&request.raw, "calendar, feeds (news), mail, peacrab (");
        }
        assert_eq!(
            request.json["tools"].as_array().unwrap().len(),
            9 + usize::from(cfg!(feature = "processes"))
                + usize::from(cfg!(feature = "subagents"))
                + usize::from(cfg!(feature = "search"))
        );
        // The household's names are the user's own text.
        let bytes = request.raw.replace("kari (member)", "").len();
        println!("{api}: {bytes}");
        assert!(bytes <= 4500, "{api}: {bytes}");
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn each_request_starts_with_the_one_before_it_even_across_restarts() {
    for api in [
        "openai-completions",
        "anthropic-messages",
        "openai-responses",
    ] {
        let home = Home::with(json!({"providers": {"mock": {"api": api}}}));
        home.model
            .reply([
                Step::Think("hm".into()),
                text("Looking."),
                exec("echo 1"),
                exec("false"),
            ])
            .reply([text("NO_REPLY")]);
        home.model.reply([http(400, "no")]);
        for message in [
            "one",
            "this fails",
            "/pin Be kind.",
            "two",
            "/queue steer",
            "three",
        ] {
            home.serve().say(message);
        }
        let requests = home.model.requests();
        assert_eq!(requests.len(), 5);
        for pair in requests.windows(2) {
            assert!(
                pair[1]
                    .raw
                    .starts_with(pair[0].raw.strip_suffix("]}").unwrap()),
                "{api}:\n{}\n{}",
                pair[0].raw,
                pair[1].raw
            );
        }
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn the_prompt_command_shows_what_is_sent() {
    let home = Home::new();
    home.cli(&["agent", "-m", "hi"]);
    assert_eq!(
        home.cli(&["prompt", "--json"]).json()["system"],
        home.model.last().system()
    );
    has(home.cli(&["prompt"]).out, "  SOUL.md\n");
}
