//! From a guided model's actions to calls, and back.

use peacrab::run::guided::ActionReader;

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

/// The file that the request leaves the model no choice but to read.
fn only_read(seen: &Seen) -> &Value {
    assert_eq!(open(seen), ["read"]);
    &choices(seen)[0]["properties"]["path"]["enum"][0]
}

#[test]
fn an_action_is_an_ordinary_call_and_the_prompt_only_grows() {
    let home = guided();
    home.write("workspace/a.txt", "one two");
    let edit = [("path", "a.txt"), ("old", "two"), ("new", "three")];
    home.model
        .reply(act("read", &[("path", "a.txt"), ("then", "edit")]))
        .reply(act("replace", &edit))
        .reply(act("answer", &[("text", "It says \"three\".")]));
    let server = home.serve();
    assert_eq!(server.say("Change it").reply(), "It says \"three\".");
    assert_eq!(home.read("workspace/a.txt"), "one three");
    server.say("Thanks").reply();
    let requests = home.model.requests();
    for pair in requests.windows(2) {
        assert!(pair[1].messages().starts_with(pair[0].messages()));
        assert!(pair[1].tool_names().is_empty());
    }
    let retold =
        json!(r#"{"action":"replace","path":"a.txt","old":"two","new":"three","then":"answer"}"#);
    has(&requests[3].raw, &retold.to_string());
    let speech: Vec<_> = requests.iter().map(|seen| open(seen)[0]).collect();
    assert_eq!(speech, ["chat", "append", "answer", "chat"]);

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
fn every_split_of_a_reply_reads_the_same() {
    let cases = [
        (
            r#"{ "action": "chat", "text": "a\n\"é\" \ud83e\udd80\\" } x"#,
            "a\n\"é\" 🦀\\",
            None,
        ),
        (
            r#"{"action":"answer","text":"a\q \u12"}"#,
            r"a\q \u12",
            None,
        ),
        (r#"{"action":"chat","message":"hi"}"#, "hi", None),
        (
            "Sure.\n```json\n{\"action\":\"list\",\"path\":\".\"}\n```",
            "Sure.\n",
            Some(("read", false)),
        ),
        (
            r#"<think>{"action":"x"}</think>{"action":"alarms"}"#,
            r#"<think>{"action":"x"}</think>"#,
            Some(("cron", false)),
        ),
        (
            r#"{"action":"shell","command":"rm"#,
            "",
            Some(("exec", true)),
        ),
        (
            "Use {a} or ```sh\nls\n```",
            "Use {a} or ```sh\nls\n```",
            None,
        ),
        ("A block opens with {", "A block opens with {", None),
    ];
    for (written, words, call) in cases {
        for (at, _) in written.char_indices() {
            let (mut reader, (first, second)) = (ActionReader::default(), written.split_at(at));
            let shown = reader.push(first) + &reader.push(second);
            let (rest, made) = reader.finish();
            assert_eq!(shown + &rest, words);
            assert_eq!(
                made.as_ref().map(|made| (made.name.as_str(), made.broken)),
                call
            );
        }
    }
}

#[test]
fn creating_replaces_nothing_and_a_failure_must_be_admitted() {
    let home = guided();
    home.write("workspace/list.txt", "milk");
    home.model
        .reply(act("create", &[("path", "list.txt"), ("text", "eggs")]))
        .reply(act("read", &[("path", "list.txt")]));
    home.serve().say("Add eggs").reply();
    assert_eq!(home.read("workspace/list.txt"), "milk");
    let refused = &home.model.requests()[1];
    has(refused.newest(), "exists already");
    assert_eq!(only_read(refused), "list.txt");
    let seen = home.model.last();
    has(
        &choices(&seen)[0]["properties"]["text"]["pattern"],
        "^I could not ",
    );
    for closed in ["create", "overwrite", "fetch"] {
        assert!(!open(&seen).contains(&closed), "{closed}");
    }
}

#[test]
fn a_line_goes_to_the_file_that_was_meant_and_only_once() {
    let home = guided();
    home.write("workspace/lists/shopping.txt", "milk");
    let right = [("path", "lists/shopping.txt"), ("text", "eggs")];
    home.model
        .reply(act(
            "append",
            &[("path", "shopping_list.md"), ("text", "eggs")],
        ))
        .reply(act("append", &right))
        .reply(act("append", &right));
    home.serve().say("Add eggs").reply();
    let requests = home.model.requests();
    has(requests[1].newest(), "Did you mean `lists/shopping.txt`?");
    assert_eq!(home.read("workspace/lists/shopping.txt"), "milk\neggs\n");
    assert!(!home.path.join("workspace/shopping_list.md").exists());
    assert!(open(&requests[2]).contains(&"append") && !open(&requests[3]).contains(&"append"));
}

#[test]
fn a_suggested_file_is_read_before_any_reply() {
    let home = guided();
    home.write("workspace/notes/plan.md", "Go");
    home.write("workspace/groceries.md", "Oats");
    let server = home.serve();
    let cases = [
        ("plan.txt", "notes/plan.md"),
        ("grocery-list", "groceries.md"),
        ("workspace", "."),
    ];
    for (named, meant) in cases {
        home.model.reply(act("read", &[("path", named)]));
        server.say("Show it").reply();
        has(
            home.model.last().newest(),
            &format!("Did you mean `{meant}`?"),
        );
        assert_eq!(only_read(&home.model.last()), meant);
    }
}

#[test]
fn a_step_that_was_announced_comes_before_any_reply() {
    let home = guided();
    let first = [("path", "a.txt"), ("text", "x"), ("then", "add")];
    let second = [("path", "a.txt"), ("text", "y"), ("then", "answer")];
    home.model
        .reply(act("create", &first))
        .reply(act("append", &second));
    home.serve().say("Go").reply();
    let requests = home.model.requests();
    assert!(!open(&requests[1]).contains(&"answer"));
    assert!(open(&requests[2]).contains(&"answer"));

    home.serve().say("After a restart").reply();
    assert!(
        home.model
            .last()
            .messages()
            .starts_with(requests[2].messages())
    );
}

#[test]
fn an_edit_of_an_unseen_file_becomes_a_read() {
    let home = guided();
    home.write("workspace/a.ini", "port = 80");
    let guess = [("path", "a.ini"), ("old", "port"), ("new", "90")];
    home.model.reply(act("replace", &guess));
    home.serve().say("Set the port").reply();
    assert_eq!(home.read("workspace/a.ini"), "port = 80");
    let seen = home.model.last();
    has(seen.newest(), "port = 80");
    assert!(open(&seen).contains(&"replace") && !open(&seen).contains(&"answer"));
}

#[test]
fn a_message_that_names_a_file_needs_an_action() {
    let home = guided();
    home.write("workspace/notes/a.txt", "one\ntwo\n");
    let server = home.serve();
    for message in ["What is node.js?", "See ../config.json", "My notes"] {
        server.say(message).reply();
        assert!(open(&home.model.last()).contains(&"chat"), "{message}");
    }
    home.model.reply(act("read", &[("path", "notes/a.txt")]));
    server.say("What is in `notes/a.txt`?").reply();
    let requests = home.model.requests();
    assert!(!open(&requests[3]).contains(&"chat") && open(&requests[3]).contains(&"append"));
    assert_eq!(
        requests[4].newest(),
        "Result, 2 lines:\none\ntwo\n\nWhat is in `notes/a.txt`?"
    );
    assert!(open(&requests[4]).contains(&"answer"));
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
    has(&ending(), "Her name is Ada.");
}

#[test]
fn the_users_own_words_edit_prose_at_once() {
    let home = guided();
    home.write("workspace/a.md", "On Monday");
    let edit = [("path", "a.md"), ("old", "Monday"), ("new", "Friday")];
    home.model.reply(act("replace", &edit));
    home.serve().say("Not Monday but Friday").reply();
    assert_eq!(home.read("workspace/a.md"), "On Friday");
}

#[test]
fn a_fact_is_kept_once_in_a_conversation() {
    let home = guided();
    let server = home.serve();
    for message in ["I am Ada", "Who am I?"] {
        home.model.reply(act("remember", &[("text", "Ada")]));
        server.say(message).reply();
    }
    assert_eq!(home.read("workspace/MEMORY.md"), "Ada\n");
}

#[test]
fn fetching_opens_with_the_first_address() {
    let home = guided();
    let server = home.serve();
    for (message, is_open) in [("What day is it?", false), ("Try example.org.", true)] {
        server.say(message).reply();
        assert_eq!(open(&home.model.last()).contains(&"fetch"), is_open);
    }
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
fn a_command_that_would_edit_blindly_does_not_run() {
    let home = guided();
    home.write("workspace/list.txt", "milk");
    home.model
        .reply(act("shell", &[("command", "echo eggs > list.txt")]));
    home.serve().say("Add eggs").reply();
    assert_eq!(home.read("workspace/list.txt"), "milk");
    let seen = home.model.last();
    assert!(open(&seen).contains(&"append") && !open(&seen).contains(&"shell"));
}

#[test]
fn renaming_replaces_no_file_and_a_verb_has_other_names() {
    let home = guided();
    home.write("workspace/it's.txt", "one two");
    home.write("workspace/taken.txt", "kept");
    home.model
        .reply(act("rename", &[("path", "it's.txt"), ("to", "taken.txt")]))
        .reply(act("move", &[("path", "it's.txt"), ("to", "new.txt")]))
        .reply(act("open", &[("path", "new.txt")]))
        .reply(act("delete", &[("path", "new.txt"), ("text", " two")]))
        .reply(act("folder", &[("path", "-a b/c")]));
    home.serve().say("Go").reply();
    assert_eq!(home.read("workspace/taken.txt"), "kept");
    assert_eq!(home.read("workspace/new.txt"), "one");
    assert!(home.path.join("workspace/-a b/c").is_dir());
}

#[test]
fn after_three_failures_it_can_only_say_so() {
    let home = guided();
    for path in ["x1", "x2", "x3"] {
        home.model.reply(act("read", &[("path", path)]));
    }
    home.serve().say("Read /srv/x.txt.").reply();
    assert_eq!(open(&home.model.last()), ["answer"]);
    has(&home.model.requests()[0].raw, r#"{"enum":["/srv/x.txt"]}"#);
}

#[test]
fn a_reminder_is_set_from_plain_words() {
    let home = guided();
    let server = home.serve();
    let cases = [
        ("in 20 minutes", "(once"),
        ("tomorrow at 9", "09:00 UTC"),
        ("on Friday at 6pm", "next Fri"),
        ("on 2099-01-31 at 7:30 pm", "2099-01-31 19:30"),
        ("every day at 8am", "cron 0 8 * * *"),
        ("every Monday at 18:30", "cron 30 18 * * 1"),
        ("every hour", "every 1h"),
    ];
    for (when, stored) in cases {
        home.model
            .reply(act("remind", &[("when", when), ("text", "Tea")]));
        server
            .run(json!({"message": "Remind me", "channel": {"name": "web"}, "sessionKey": when.replace([' ', ':'], "")}))
            .reply();
        let seen = home.model.last();
        has(seen.newest(), stored);
        let retold = &seen.messages()[seen.messages().len() - 2]["content"];
        has(retold.as_str().unwrap(), r#"{"action":"alarm","when":""#);
    }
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
    lacks(&home.model.requests()[0].raw, r#"\"shell\""#);
    assert!(!open(&home.model.last()).contains(&"shell"));
    has(home.model.last().newest(), "there is no tool `exec`");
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
