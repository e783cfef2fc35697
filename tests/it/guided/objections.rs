//! What a guided model is left with once an action has been turned down.

use super::actions::{act, choices, guided, open, tell};
use crate::harness::*;

#[test]
fn an_action_that_does_not_fit_leaves_only_those_that_could() {
    let home = guided();
    home.write("workspace/jobs.md", "- paint\n");
    let server = home.serve();
    let echo = "Recuérdame los martes a las 18:00 preparar la bolsa";
    let cases: [(&str, _, &[&str]); 8] = [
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
            &["cannot", "note", "alarm"],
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
            &["note", "add", "alarm", "reschedule"],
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
fn a_misspelling_that_the_model_corrects_as_it_copies_is_offered_as_it_stands() {
    let home = guided();
    home.write("workspace/a.txt", "We will definately come.\n");
    let edit = |old| {
        act(
            "replace",
            &[("path", "a.txt"), ("old", old), ("new", "definitely")],
        )
    };
    home.model
        .reply(edit("definitely"))
        .reply(act("read", &[("path", "a.txt")]))
        .reply(edit("definately"));
    tell(
        &home.serve(),
        "a",
        "in a.txt, definately must be definitely",
    );
    assert_eq!(home.read("workspace/a.txt"), "We will definitely come.\n");
    let last = home.model.last();
    let replace = choices(&last).last().unwrap();
    assert!(
        replace["properties"]["old"]["enum"]
            .as_array()
            .unwrap()
            .contains(&json!("definately"))
    );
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
fn a_note_does_not_swallow_the_reminder_after_it() {
    let home = guided();
    let message = "i like rooibos and remind me on sunday at 10 to water the plants";
    home.model
        .reply(act("note", &[("text", message)]))
        .reply(act(
            "alarm",
            &[("when", "on Monday at 10am"), ("text", "water the plants")],
        ));
    let reply = tell(&home.serve(), "a", message);
    assert_eq!(
        home.read("workspace/MEMORY.md"),
        "The user said: i like rooibos\n"
    );
    // The day is the user's, too. The confirmation calls it today or tomorrow at the weekend.
    has(&reply, "water the plants");
    has(home.cli(&["jobs"]).out, "Sun");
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
