//! Changing and taking back a reminder, a fact, or the line that was just written.

use super::actions::{act, guided, tell};
use crate::harness::*;

fn jobs(server: &Server) -> Vec<Value> {
    server.get("/v1/jobs")["items"].as_array().unwrap().clone()
}

#[test]
fn a_reminder_is_moved_and_cancelled_by_its_words() {
    let home = guided();
    let server = home.serve();
    let alarm = |when, text| act("alarm", &[("when", when), ("text", text)]);
    home.model
        .reply(alarm("in 9 hours", "bins"))
        .reply(alarm("every day at 7pm", "take the pills"));
    tell(&server, "a", "bins in 9 hours");
    tell(&server, "a", "pills at 7pm each day");
    home.model
        .reply(act("reschedule", &[("text", "pills"), ("when", "8:30")]));
    has(
        tell(&server, "a", "make it 8:30"),
        "now every day at 20:30: take the pills",
    );
    home.model.reply(alarm("at 9pm", "Take the pills"));
    has(tell(&server, "a", "no, 9"), "now every day at 21:00");
    assert_eq!(jobs(&server).len(), 2);

    // After `/new` the conversation knows of none, and must look first.
    tell(&server, "a", "/new");
    let cancel = |text| act("cancel", &[("text", text)]);
    home.model.reply(cancel("dentist")).reply(cancel("dentist"));
    has(tell(&server, "a", "cancel the dentist"), "Your reminders:");
    home.model.reply(cancel("the pills"));
    assert_eq!(
        tell(&server, "a", "stop the pills one"),
        "I cancelled the reminder: take the pills"
    );
    assert_eq!(jobs(&server)[0]["text"], "bins");
    assert_eq!(jobs(&server).len(), 1);
}

#[test]
fn a_fact_is_corrected_and_forgotten_only_if_the_message_speaks_of_it() {
    let home = guided();
    home.write(
        "workspace/MEMORY.md",
        "- The user lives in Leeds.\r\n- The locker code is 4471.\r\n- Robin is an ex.\r\n",
    );
    let server = home.serve();
    let cases = [
        ("what a day", act("forget", &[("text", "lives in Leeds")])),
        (
            "i live in Ghent now",
            act("correct", &[("old", "Leeds"), ("text", "Ghent")]),
        ),
        (
            "my locker code is 99",
            act("note", &[("text", "my locker code is 99")]),
        ),
        ("forget my ex", act("forget", &[("text", "my ex")])),
    ];
    for (message, action) in cases {
        home.model.reply(action);
        server.say(message).reply();
    }
    let kept = "The user said: The user lives in Ghent.\r\nThe user said: my locker code is 99\r\n";
    assert_eq!(home.read("workspace/MEMORY.md"), kept);
}

#[test]
fn the_line_that_was_just_added_is_corrected_and_taken_back() {
    let home = guided();
    home.write("workspace/shop.txt", "milk\n");
    let server = home.serve();
    let add = |item| act("add", &[("path", "shop.txt"), ("text", item)]);
    let cases = [
        ("add butter", add("butter"), "milk\nbutter\n"),
        (
            "i meant jam",
            act("correct", &[("old", "butter"), ("text", "jam")]),
            "milk\njam\n",
        ),
        ("add eggs", add("eggs"), "milk\njam\neggs\n"),
        (
            "never mind",
            act("cancel", &[("text", "eggs")]),
            "milk\njam\n",
        ),
    ];
    for (message, action, list) in cases {
        home.model.reply(action);
        tell(&server, "w", message);
        assert_eq!(home.read("workspace/shop.txt"), list);
    }
}

#[test]
fn no_fact_is_lost_to_one_that_only_resembles_it() {
    let lives = "The user lives in Leeds with two cats\n";
    let phone = "my phone number is 5550101\n";
    let cases = [
        (
            lives,
            "moved from leeds to ghent",
            act("correct", &[("old", "leeds"), ("text", "ghent")]),
            "The user said: The user lives in ghent with two cats\n".to_owned(),
        ),
        (
            phone,
            "her phone number is 5550199",
            act("note", &[("text", "her phone number is 5550199")]),
            format!("{phone}The user said: her phone number is 5550199\n"),
        ),
        (
            phone,
            "forget my dentist number",
            act("forget", &[("text", "dentist number")]),
            phone.to_owned(),
        ),
        (
            "",
            "i am not allergic to nuts",
            act("note", &[("text", "i am allergic to nuts")]),
            "The user said: i am not allergic to nuts\n".to_owned(),
        ),
        (
            "",
            "my best friend is Martha",
            act("note", &[("text", "my best friend is Martin")]),
            "The user said: my best friend is Martha\n".to_owned(),
        ),
    ];
    for (before, message, action, after) in cases {
        let home = guided();
        home.write("workspace/MEMORY.md", before);
        home.model.reply(action);
        home.serve().say(message).reply();
        assert_eq!(home.read("workspace/MEMORY.md"), after, "{message}");
    }
}

#[test]
fn no_guard_spoils_another_file_or_shares_a_private_line() {
    let home = guided();
    let files = [
        ("workspace/shop.txt", "eggplant\n"),
        ("workspace/health.md", "Sam is allergic to milk\n"),
        ("workspace/shared/gifts.md", "socks\n"),
    ];
    for (path, content) in files {
        home.write(path, content);
    }
    home.write("workspace/ideas.md", "a shed\n");
    let server = home.serve();
    let edit = |verb, path, text| act(verb, &[("path", path), ("text", text)]);
    let cases = [
        ("cross off milk", edit("remove", "shop.txt", "milk")),
        (
            "take egg off the shop list",
            edit("remove", "shop.txt", "egg"),
        ),
        (
            "a gift for Anna: necklace",
            edit("add", "ideas.md", "necklace"),
        ),
        ("tidy up", act("shell", &[("command", "find -delete")])),
        (
            "note rice",
            act("shell", &[("command", "echo rice >shop.txt")]),
        ),
    ];
    for (session, (message, action)) in cases.into_iter().enumerate() {
        home.model.reply(action);
        tell(&server, &format!("s{session}"), message);
        for (path, content) in files {
            assert_eq!(home.read(path), content, "{message}");
        }
    }
    assert_eq!(home.read("workspace/ideas.md"), "a shed\nnecklace\n");

    let swap = [("path", "shop.txt"), ("old", "eggplant"), ("new", "rice")];
    home.model
        .reply(act("read", &[("path", "shop.txt")]))
        .reply(act("replace", &swap));
    tell(&server, "swap", "the shop list needs rice");
    assert_eq!(home.read("workspace/shop.txt"), "eggplant\n");
}
