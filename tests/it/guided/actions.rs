//! From a guided model's actions to calls, and back.

use crate::harness::wire::Seen;
use crate::harness::*;

pub fn set_provider(home: &Home, mut provider: Value, agent: Value) {
    provider["baseUrl"] = home.model.url().into();
    home.configure(
        json!({"providers": {"mock": provider}, "agents": {"main": agent}, "timeZone": "UTC"}),
    );
}

pub fn guided() -> Home {
    let home = Home::new();
    set_provider(
        &home,
        json!({"toolStyle": "guided", "contextWindow": 4096}),
        json!({}),
    );
    home
}

pub fn act(action: &str, fields: &[(&str, &str)]) -> [Step; 1] {
    let field = |(name, value): &(&str, &str)| format!(",\"{name}\":{}", json!(value));
    let fields: String = fields.iter().map(field).collect();
    [text(format!("{{\"action\":\"{action}\"{fields}}}"))]
}

/// As from the page, where reminders can be set. Gives the reply.
pub fn tell(server: &Server, session: &str, message: &str) -> String {
    let run = json!({"message": message, "channel": {"name": "web"}, "sessionKey": session});
    server.run(run).reply().to_owned()
}

pub fn choices(seen: &Seen) -> &[Value] {
    let schema = &seen.json["response_format"]["json_schema"]["schema"];
    schema["anyOf"].as_array().map_or(&[], Vec::as_slice)
}

/// The actions that the request's schema allows.
pub fn open(seen: &Seen) -> Vec<&str> {
    let names = choices(seen)
        .iter()
        .map(|choice| &choice["properties"]["action"]["enum"][0]);
    names.filter_map(Value::as_str).collect()
}

#[test]
fn an_action_is_an_ordinary_call_and_the_prompt_only_grows() {
    let home = guided();
    home.write("workspace/a.txt", "one two");
    let edit = [("path", "a.txt"), ("old", "two"), ("new", "three")];
    home.model
        .reply(act("read", &[("path", "a.txt"), ("then", "edit")]))
        .reply(act("replace", &edit));
    let server = home.serve();
    assert_eq!(
        server.say("Change it to three").reply(),
        "In a.txt, I changed “two” to “three”."
    );
    assert_eq!(home.read("workspace/a.txt"), "one three");
    server.say("Thanks").reply();
    let requests = home.model.requests();
    for pair in requests.windows(2) {
        assert!(pair[1].messages().starts_with(pair[0].messages()));
        assert!(pair[1].tool_names().is_empty());
    }
    let retold =
        json!(r#"{"action":"replace","path":"a.txt","old":"two","new":"three","then":"answer"}"#);
    has(&requests[2].raw, &retold.to_string());
    let speech: Vec<_> = requests.iter().map(|seen| open(seen)[0]).collect();
    assert_eq!(speech, ["chat", "add", "chat"]);

    drop(server);
    set_provider(&home, json!({"toolStyle": "native"}), json!({}));
    home.serve().say("Again").reply();
    let native = home.model.last();
    assert_eq!(
        native.messages()[4]["tool_calls"][0]["function"]["name"],
        "edit"
    );
    lacks(&native.raw, "response_format");
}

#[test]
fn a_reply_streams() {
    let (home, gate) = (guided(), Gate::default());
    home.model.reply([
        text(r#"{"action":"chat","text":"Hel"#),
        gate.step(),
        text("lo\"}"),
    ]);
    let server = home.serve();
    let mut events = server.events("POST", "/v1/runs", json!({"message": "Hi"}));
    assert_eq!(
        events.find(|event| event["stream"] == "text").unwrap()["delta"],
        "Hel"
    );
    gate.open();
    assert_eq!(
        events.find(|event| event["stream"] == "text").unwrap()["delta"],
        "lo"
    );
}

#[test]
fn what_is_known_of_the_user_follows_the_examples() {
    let home = guided();
    let ending = || {
        home.serve().say("Hi").reply();
        let seen = home.model.last();
        let texts = seen
            .messages()
            .iter()
            .filter_map(|message| message["content"].as_str());
        texts
            .filter(|text| text.contains("made-up examples"))
            .collect::<String>()
    };
    assert!(ending().ends_with("starts now."));
    home.write("workspace/USER.md", "Her name is Ada.");
    home.write("workspace/lists/shop.txt", "milk");
    home.write("workspace/memory/old.md", "A note");
    home.write("workspace/.hidden", "");
    assert!(ending().ends_with("Her name is Ada.\n\nThe user's files: lists/shop.txt"));
}

#[test]
fn only_the_owners_skills_are_listed() {
    let home = guided();
    let skill = "---\nname: tides\ndescription: Tide times\n---\nLook at the sea.";
    home.write("workspace/skills/tides/SKILL.md", skill);
    home.serve().say("Hi").reply();
    has(&home.model.last().raw, "Tide times");
    lacks(&home.model.last().raw, "bundled/");
}

#[test]
fn the_time_is_told_only_where_no_shell_can_tell_it() {
    let home = guided();
    home.serve().say("Hi").reply();
    assert_eq!(home.model.last().newest(), "Hi");
    set_provider(
        &home,
        json!({"toolStyle": "guided"}),
        json!({"denyTools": ["exec"]}),
    );
    home.serve().say("Hi").reply();
    has(home.model.last().newest(), " UTC]");
}

#[test]
fn renaming_replaces_no_file_and_a_verb_has_other_names() {
    let home = guided();
    home.write("workspace/it's.txt", "one two");
    home.write("workspace/taken.txt", "kept");
    let server = home.serve();
    for action in [
        act("rename", &[("path", "it's.txt"), ("to", "taken.txt")]),
        act("move", &[("path", "it's.txt"), ("to", "new.txt")]),
        act("delete", &[("path", "new.txt"), ("text", " two")]),
        act("folder", &[("path", "-a b/c")]),
    ] {
        home.model.reply(action);
        server.say("Go on with two").reply();
    }
    home.model
        .reply(act("copy", &[("path", "new.txt"), ("to", "old.txt")]));
    assert_eq!(
        server.say("Copy it").reply(),
        "I copied new.txt to old.txt."
    );
    assert_eq!(home.read("workspace/taken.txt"), "kept");
    assert_eq!(home.read("workspace/new.txt"), "one");
    assert!(home.path.join("workspace/-a b/c").is_dir());
}

#[test]
fn a_reminder_is_set_from_plain_words() {
    let home = guided();
    let server = home.serve();
    let cases = [
        ("in 20 minutes", "in 20 min ("),
        ("in 1 hour 30 minutes", "in 90 min ("),
        ("the day after tomorrow at 9", ", 09:00"),
        ("6pm on 2099-01-30", "Friday 2099-01-30, 18:00"),
        ("on 2099-01-31 at 7:30 pm", "2099-01-31, 19:30"),
        ("every morning at 8", "every day at 08:00"),
        ("every weekday 7am", "every weekday at 07:00"),
        ("every Monday at 18:30", "every Monday at 18:30"),
        ("every hour", "every 1h"),
    ];
    for (when, told) in cases {
        home.model
            .reply(act("remind", &[("when", when), ("text", "Tea")]));
        has(
            tell(
                &server,
                &when.replace([' ', ':'], ""),
                &format!("Tea {when}"),
            ),
            told,
        );
    }
    assert_eq!(server.get("/v1/jobs")["items"][0]["text"], "Tea");
}

#[test]
fn a_tool_that_is_not_offered_has_no_action_and_does_not_run() {
    let home = Home::new();
    set_provider(
        &home,
        json!({"toolStyle": "guided"}),
        json!({"denyTools": ["exec"]}),
    );
    home.model.reply(act("shell", &[("command", "touch made")]));
    home.serve().say("Go").reply();
    assert!(!open(&home.model.last()).contains(&"shell"));
    has(home.model.last().newest(), "shell is not available here");
    assert!(!home.path.join("workspace/made").exists());
}

#[test]
fn an_action_that_was_cut_off_does_not_run() {
    let home = guided();
    let [create] = act("create", &[("path", "a.txt"), ("text", "x")]);
    home.model.reply([create, Step::Length]);
    assert_eq!(home.serve().say("Write").reply(), "ok");
    has(home.model.last().newest(), "cut off");
    assert!(!home.path.join("workspace/a.txt").exists());
}

#[test]
fn the_last_example_fits_a_small_window() {
    let home = guided();
    let message = json!({"message": "Hi", "channel": {"name": "web"}, "sessionKey": "page"});
    home.serve().run(message).reply();
    assert!(open(&home.model.last()).contains(&"alarm"));
    has(&home.model.last().raw, "Good evening! How can I help?");
}
