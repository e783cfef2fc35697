//! What a guided model is left with once an action has been turned down.

use super::actions::{act, choices, guided, open, tell};
use crate::harness::*;

#[test]
fn an_action_that_does_not_fit_leaves_only_those_that_could() {
    let home = guided();
    home.write("workspace/jobs.md", "- paint\n");
    let server = home.serve();
    let echo = "Recuérdame los martes a las 18:00 preparar la bolsa";
    let cases: [(&str, _, &[&str]); 10] = [
        (
            "text marta im late",
            act("note", &[("text", "marta im late")]),
            &["cannot"],
        ),
        (
            "remember my rent is 845",
            act("chat", &[("text", "Your rent is 845.")]),
            &["note", "forget"],
        ),
        (
            "keep in mind that i drink rooibos",
            act("alarm", &[("when", "every day"), ("text", "rooibos")]),
            &["chat", "cannot", "note"],
        ),
        (
            "nudge me about the meter in 3 hours",
            act("note", &[("text", "the meter")]),
            &["alarm"],
        ),
        (
            "再过25分钟叫我取快递",
            act("note", &[("text", "取快递")]),
            &["alarm"],
        ),
        (
            "i need a nudge every morning at 8",
            act(
                "add",
                &[("path", "jobs.md"), ("text", "every morning at 8")],
            ),
            &["note", "alarm"],
        ),
        (
            "whats my blood type",
            act("note", &[("text", "my blood type")]),
            &["chat", "calc", "unknown", "read", "search"],
        ),
        (
            "turn off the kitchen lights",
            act(
                "shell",
                &[("command", "systemctl poweroff"), ("then", "done")],
            ),
            &["chat", "cannot"],
        ),
        (
            "email my landlord",
            act("send", &[("path", "jobs.md")]),
            &["chat", "cannot"],
        ),
        (
            echo,
            act("chat", &[("text", echo)]),
            &["alarm", "reschedule"],
        ),
    ];
    for (session, (message, action, left)) in cases.into_iter().enumerate() {
        let before = home.model.requests().len();
        home.model.reply(action).reply(act("done", &[]));
        let reply = tell(&server, &format!("s{session}"), message);
        assert_eq!(open(&home.model.requests()[before + 1]), left, "{message}");
        assert!(!reply.contains(message), "{reply}");
    }
    assert_eq!(home.read("workspace/jobs.md"), "- paint\n");
}

#[test]
fn a_command_that_fails_twice_leaves_nothing_to_change() {
    let home = guided();
    home.write("workspace/house.txt", "wifi\n");
    let heat = || act("shell", &[("command", "setenv heating 21")]);
    let rename = || act("rename", &[("path", "house.txt"), ("to", "house.bak")]);
    home.model
        .reply(heat())
        .reply(heat())
        .reply(rename())
        .reply(rename());
    has(
        tell(&home.serve(), "a", "turn the heating up to 21"),
        "I could not do that",
    );
    assert_eq!(open(&home.model.requests()[2]), ["done"]);
    assert_eq!(home.read("workspace/house.txt"), "wifi\n");
}

/// Each looks like what a guard is against.
#[test]
fn a_right_action_stands() {
    let home = guided();
    home.write("workspace/shop.txt", "rice\ninvoice 1042\n");
    home.write("workspace/todo.md", "- paint\n");
    home.write("workspace/resume.pdf", "%PDF");
    let server = home.serve();
    let adds = |path, item| act("add", &[("path", path), ("text", item)]);
    let says = |words| act("chat", &[("text", words)]);
    let hours = "the office is open between 9am and 5pm every weekday except Friday";
    let cases = [
        (
            "when you get a chance add milk",
            adds("shop.txt", "milk"),
            "I added",
        ),
        (
            "call the bank on my todo, they sent the wrong card",
            adds("todo.md", "call the bank"),
            "I added",
        ),
        (
            "we need 12 birthday candles",
            adds("shop.txt", "12 birthday candles"),
            "I added",
        ),
        (hours, act("note", &[("text", hours)]), hours),
        (
            "remind me to take pills at 9pm",
            act("alarm", &[("when", "at 9pm"), ("text", "take pills")]),
            "I will",
        ),
        (
            "set an alarm for 7am",
            act("alarm", &[("when", "at 7am"), ("text", "7am")]),
            "I will",
        ),
        (
            "at noon remind me to put the bread in for 40 minutes",
            act("alarm", &[("when", "at noon"), ("text", "bread")]),
            "12:00",
        ),
        (
            "send me my CV",
            act("send", &[("path", "resume.pdf")]),
            "Here is",
        ),
        ("法国的首都是哪里？", says("法国的首都是巴黎"), "巴黎"),
        ("¿qué ceno hoy?", says("Paella."), "Paella"),
        (
            "pon el primero en la lista",
            adds("shop.txt", "Paella"),
            "Paella",
        ),
    ];
    for (message, action, wanted) in cases {
        home.model.reply(action);
        has(tell(&server, "a", message), wanted);
    }
    home.model.reply(act(
        "remove",
        &[("path", "shop.txt"), ("text", "invoice 1043")],
    ));
    tell(&server, "b", "remove invoice 1043");
    assert_eq!(
        home.read("workspace/shop.txt"),
        "rice\ninvoice 1042\nmilk\n12 birthday candles\nPaella\n"
    );
}

#[test]
fn some_action_is_always_left() {
    let home = guided();
    home.model
        .reply(act("search", &[("query", "dentist")]))
        .reply(act("alarm", &[("when", "at 9am"), ("text", "dentist")]))
        .reply(act("cannot", &[]));
    tell(&home.serve(), "a", "remind me about the dentist");
    assert_eq!(open(&home.model.last()), ["answer", "cannot"]);
}

#[test]
fn a_greeting_may_be_said_back() {
    let home = guided();
    home.model
        .reply(act("chat", &[("text", "Morning! How's it going?")]));
    assert_eq!(
        tell(&home.serve(), "a", "morning! hows it going"),
        "Morning! How's it going?"
    );
}

#[test]
fn an_item_that_was_translated_must_be_copied() {
    let home = guided();
    home.write("workspace/courses.txt", "riz\n");
    let adds = |item| act("add", &[("path", "courses.txt"), ("text", item)]);
    home.model.reply(adds("milk")).reply(adds("miel"));
    tell(&home.serve(), "a", "ajoute du miel aux courses");
    assert_eq!(home.read("workspace/courses.txt"), "riz\nmiel\n");
    let last = home.model.last();
    let texts = choices(&last)[0]["properties"]["text"]["enum"]
        .as_array()
        .unwrap();
    assert!(texts.contains(&json!("miel aux courses")) && !texts.contains(&json!("du")));
}

#[test]
fn a_word_that_was_miscopied_is_spelled_as_it_was_given() {
    let home = guided();
    home.write("workspace/a.txt", "We will definately come.\n");
    let server = home.serve();
    let edit = [
        ("path", "a.txt"),
        ("old", "definitely"),
        ("new", "definitely"),
    ];
    home.model.reply(act("replace", &edit));
    tell(&server, "a", "in a.txt, definately must be definitely");
    assert_eq!(home.read("workspace/a.txt"), "We will definitely come.\n");

    home.model.reply(act(
        "create",
        &[("path", "b.txt"), ("text", "basil\ntheys\ndill")],
    ));
    tell(&server, "b", "make b.txt with basil, thyme, dill");
    assert_eq!(home.read("workspace/b.txt"), "basil\nthyme\ndill");
}

#[test]
fn a_model_that_is_at_a_loss_spoils_no_file() {
    let home = guided();
    let clubs = "Imani,judo,Tuesday\nTobias,cello,Thursday\n";
    home.write("workspace/clubs.csv", clubs);
    let server = home.serve();
    let edit = [
        ("path", "clubs.csv"),
        ("old", "Imani,judo,Tuesday"),
        ("new", "Imani,judo,Friday"),
    ];
    home.model
        .reply(act("read", &[("path", "clubs.csv"), ("then", "replace")]))
        .reply(act("replace", &edit))
        .reply(act("done", &[]));
    tell(&server, "a", "phone the school, Imani is sick");
    assert_eq!(home.read("workspace/clubs.csv"), clubs);

    home.model
        .reply(act("shell", &[("command", "phone school")]))
        .reply(act("done", &[]));
    tell(&server, "b", "phone the school");
    let last = home.model.last();
    assert!(
        ["add", "remove", "replace"]
            .iter()
            .all(|name| !open(&last).contains(name))
    );
}

#[test]
fn requests_are_given_one_at_a_time_and_none_is_dropped() {
    let home = guided();
    let message = "merk dir ich mag rooibos und erinner mich am sonntag um 10 an die blumen";
    home.model
        .reply(act("note", &[("text", "ich mag rooibos")]))
        .reply(act(
            "alarm",
            &[("when", "on Monday at 10am"), ("text", "die blumen")],
        ));
    let server = home.serve();
    let reply = tell(&server, "a", message);
    assert_eq!(
        home.model.requests()[0].newest(),
        "merk dir ich mag rooibos"
    );
    assert_eq!(
        home.read("workspace/MEMORY.md"),
        "The user said: ich mag rooibos\n"
    );
    has(&reply, "die blumen");
    // The day is the user's, too.
    has(home.cli(&["jobs"]).out, "Sun");

    home.model
        .reply(act("shell", &[("command", "false")]))
        .reply(act("done", &[]));
    let reply = tell(
        &server,
        "b",
        "what kernel is this? remember i like green tea",
    );
    has(reply, "I did not do this part: remember i like green tea");

    home.model.reply(act("cancel", &[("text", "vet")]));
    let reply = tell(
        &server,
        "c",
        "cancel the vet thing. remember i like green tea",
    );
    assert_eq!(
        reply.matches("I did not do this part: remember").count(),
        1,
        "{reply}"
    );
}

#[test]
fn a_correction_changes_what_was_just_done() {
    let home = guided();
    home.write("workspace/shop.txt", "rice\n");
    let server = home.serve();
    let adds = |item| act("add", &[("path", "shop.txt"), ("text", item)]);
    for (message, item) in [
        ("add butter", "butter"),
        ("oops i meant lard", "lard"),
        ("oh, eggs too", "eggs"),
    ] {
        home.model.reply(adds(item));
        tell(&server, "a", message);
    }
    assert_eq!(home.read("workspace/shop.txt"), "rice\nlard\neggs\n");

    home.model
        .reply(act(
            "alarm",
            &[("when", "tomorrow at 2pm"), ("text", "collect the suit")],
        ))
        .reply(act("correct", &[("old", "suit"), ("text", "curtains")]))
        .reply(act("correct", &[("old", "2pm"), ("text", "4pm")]))
        .reply(act(
            "reschedule",
            &[("text", "curtains"), ("when", "at 4pm")],
        ));
    tell(
        &server,
        "b",
        "remind me tomorrow at 2pm to collect the suit",
    );
    let reworded = tell(&server, "b", "sorry, the curtains");
    assert_eq!(
        reworded,
        "I will remind you tomorrow, 14:00: collect the curtains"
    );
    has(
        tell(&server, "b", "no, 4pm"),
        "tomorrow, 16:00: collect the curtains",
    );
    assert_eq!(open(&home.model.last()), ["reschedule"]);
}
