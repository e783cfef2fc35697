//! The build without features: a whole agent loop, which names the feature of whatever it lacks.

use std::io::Write;

use crate::failover::with_fallback;
use crate::harness::*;
use crate::stored_formats::copy_of;

#[track_caller]
fn names_feature(said: impl ToString, feature: &str) {
    has(said, &format!("`--features {feature}`"));
}

/// Adds an accepted request to the home's journal.
fn journal(home: &Home, id: &str, request: Value) {
    // A record must begin with `t`, and `json!` sorts its keys.
    let record = format!(r#"{{"t":"accepted","id":"{id}","data":{request}}}"#);
    let journal = home.files("journal").pop().unwrap();
    let journal = std::fs::File::options().append(true).open(journal);
    writeln!(journal.unwrap(), "{record}").unwrap();
}

#[test]
fn agent_uses_the_four_tools_and_continues_its_transcript() {
    let home = Home::new();
    let edit = json!({"path": "a.txt", "oldText": "rice", "newText": "tea"});
    home.model
        .reply([call("write", json!({"path": "a.txt", "content": "rice"}))])
        .reply([call("edit", edit)])
        .reply([exec("tr a-z A-Z <a.txt >b.txt")])
        .reply([call("read", json!({"path": "b.txt"}))]);
    assert_eq!(home.cli(&["agent", "-m", "the first"]).code, 0);
    let seen = home.model.last();
    assert_eq!(seen.tool_names(), ["read", "write", "edit", "exec"]);
    has(seen.newest(), "TEA");

    assert_eq!(home.cli(&["agent", "-m", "the second"]).out, "ok\n");
    has(home.model.last().raw, "the first");
    has(Value::from(home.transcript()), "the second");
}

#[test]
fn serve_runs_a_request_with_a_skill() {
    let home = Home::new();
    let skill = "---\nname: tea\ndescription: Brews tea\n---\nSteep it.";
    home.write("skills/tea/SKILL.md", skill);
    has(home.cli(&["skills"]).out, "tea");
    let server = home.serve();
    let id = server.accept("hello");
    assert_eq!(server.attach(&id).reply(), "ok");
    has(server.get(&format!("/v1/runs/{id}")), "ok");
    has(home.model.last().system(), "Brews tea");
}

#[test]
fn a_long_session_is_compacted() {
    let home = Home::with(json!({"providers": {"mock": {"contextWindow": 4096}}}));
    home.model.window(4096);
    home.model
        .otherwise(|seen| vec![text(if seen.is_summary() { "SUMMARY" } else { "ok" })]);
    let server = home.serve();
    for _ in 0..12 {
        assert_eq!(server.say(&"word ".repeat(400)).reply(), "ok");
    }
    assert_eq!(home.model.overflows(), 0);
    let entries = home.transcript();
    assert!(entries.iter().any(|entry| entry["type"] == "compaction"));
}

#[test]
fn a_failing_model_gives_way_to_its_fallback() {
    let (home, _spare) = with_fallback(json!({}), json!({}));
    home.model.otherwise(|_| vec![http(500, "boom")]);
    assert_eq!(home.serve().say("hi").result["model"], "spare/s");
}

#[test]
fn a_key_or_value_of_an_absent_extension_is_refused() {
    let provider = |settings: Value| json!({"providers": {"mock": settings}});
    for (config, feature) in [
        (json!({"owner": "session:main"}), "people"),
        (json!({"heartbeat": {"every": "1h"}}), "jobs"),
        (json!({"heartbeat": {}}), "jobs"),
        (json!({"telegram": {"token": "1:a"}}), "telegram"),
        (json!({"limits": {"dailyTokens": 1000}}), "usage"),
        (provider(json!({"api": "anthropic-messages"})), "anthropic"),
        (provider(json!({"api": "openai-responses"})), "responses"),
        (provider(json!({"toolStyle": "guided"})), "guided"),
    ] {
        let output = Home::with(config).cli(&["agent", "-m", "hi"]);
        assert_eq!(output.code, 2, "{feature}");
        names_feature(output.err, feature);
    }
}

#[test]
fn a_key_that_only_tunes_an_absent_extension_is_accepted() {
    let home = Home::with(json!({
        "limits": {"children": 1, "processes": 1},
        "providers": {"mock": {"warmUp": false}},
        "agents": {"main": {"autoNotes": true, "denyTools": ["cron"]}},
    }));
    assert_eq!(home.cli(&["agent", "-m", "hi"]).out, "ok\n");
}

#[test]
fn a_command_of_an_absent_extension_is_refused() {
    let home = Home::new();
    for (command, feature) in [
        (&["jobs", "list"][..], "jobs"),
        (&["prompt"], "prompt"),
        (&["sessions", "search", "tea"], "recall"),
        (&["skills", "add", "tea"], "skill-store"),
    ] {
        let output = home.cli(command);
        assert_eq!(output.code, 2, "{feature}");
        names_feature(output.err, feature);
    }
}

#[test]
fn a_route_or_slash_command_of_an_absent_extension_is_refused() {
    let home = Home::new();
    let server = home.serve();
    for (method, path, feature) in [
        ("GET", "/v1/sessions", "sessions"),
        ("GET", "/v1/status", "status"),
        ("GET", "/v1/runs", "trace"),
        ("POST", "/v1/jobs/a/run", "jobs"),
        ("POST", "/v1/chat/completions", "openai-api"),
    ] {
        let (status, body) = server.call_as(TOKEN, method, path, Value::Null);
        assert_eq!(status, 404, "{path}");
        names_feature(body, feature);
    }
    names_feature(server.say("/undo").error().1, "undo");
    names_feature(server.say("/kill 1").error().1, "background");
    assert!(home.model.requests().is_empty());
}

#[test]
fn to_is_refused() {
    let home = Home::new();
    let request = json!({"message": "hi", "to": "session:other"});
    let (status, body) = home.serve().post("/v1/runs", request);
    assert_eq!(status, 400);
    has(body, "Leave out `to`");
    assert!(home.model.requests().is_empty());
}

#[test]
fn a_journalled_request_of_an_absent_extension_stays_open_and_is_reported() {
    let home = copy_of("home-v2", json!({}));
    for _start in 0..2 {
        let server = home.serve();
        for (id, kind) in [
            ("1-3822381cb8f566a6", "chat"),
            ("1-47e0633e82637f9c", "job"),
            ("1-ccbad410eee8db35", "openAi"),
        ] {
            let report = format!("Run {id} is left for the next start. It came from `{kind}`");
            server.logs(&report);
        }
        // The owner's own request needs no extension.
        until("the owner is answered", || {
            server.get("/v1/runs/1-bd890fb6a2456849")["status"] == "ok"
        });
    }
    // Without its steps, the job's tool calls would run again in a build that takes it up.
    assert!(home.path.join("scratch/1-47e0633e82637f9c.jsonl").exists());
    for seen in home.model.requests() {
        for subject in ["about-queued", "about-owners-job", "about-openai"] {
            lacks(&seen.raw, subject);
        }
    }
}

#[test]
fn a_members_journalled_request_is_refused() {
    let home = copy_of("home-v2", json!({}));
    let member = json!({"person": {"name": "kari", "role": "member"}});
    let request = json!({
        "session": "agent:main:person:kari:main",
        "acceptedAt": 1_798_218_254_300_i64,
        "work": "message",
        "text": "about-member",
        "grant": {"caller": member, "scope": "private", "rights": ["read"]},
        "origin": {"client": {}},
    });
    journal(&home, "1-00000000000000aa", request);

    let server = home.serve();
    // The second is the sample's own, from a chat token.
    for id in ["1-00000000000000aa", "1-64dac1e378e442e5"] {
        assert_eq!(server.attach(id).error().0, "forbidden");
    }
    for seen in home.model.requests() {
        lacks(&seen.raw, "about-member");
        lacks(&seen.raw, "about-token");
    }
}

#[test]
fn a_journalled_request_whose_reply_must_be_delivered_stays_open() {
    let home = copy_of("home-v2", json!({}));
    let request = json!({
        "session": "agent:main:errand",
        "acceptedAt": 1_798_218_254_300_i64,
        "work": "message",
        "text": "about-errand",
        "grant": {"caller": "owner", "scope": "private", "rights": ["read"]},
        "origin": {"client": {"to": "telegram:1"}},
    });
    journal(&home, "1-00000000000000aa", request);
    let report = "Run 1-00000000000000aa is left for the next start. Its reply must be delivered";
    home.serve().logs(report);
}

#[test]
fn the_owner_cannot_bring_their_rights_into_a_persons_conversation() {
    let home = Home::new();
    let say = |session| home.cli(&["agent", "--session-key", session, "-m", "hi"]);
    assert_eq!(say("telegram:2").code, 0);
    let settings = json!({
        "type": "custom", "customType": "peacrab.settings", "data": {"person": "kari"},
        "id": "4f486090", "parentId": null, "timestamp": "2026-12-29T14:15:27.903Z",
    });
    let transcript = home.files("agents/main/sessions").pop().unwrap();
    let transcript = std::fs::File::options().append(true).open(transcript);
    writeln!(transcript.unwrap(), "{settings}").unwrap();

    for session in ["telegram:2", "person:kari:main"] {
        has(say(session).err, "a person's own conversation");
    }
    assert_eq!(home.model.requests().len(), 1);
}
