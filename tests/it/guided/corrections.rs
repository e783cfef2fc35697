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
