//! What a guided model is kept from, and what it is held to.

use super::actions::{act, choices, guided, open, tell};
use crate::harness::wire::Seen;
use crate::harness::*;

/// The file that the request leaves the model no choice but to read.
fn only_read(seen: &Seen) -> &Value {
    assert_eq!(open(seen), ["read"]);
    &choices(seen)[0]["properties"]["path"]["enum"][0]
}

#[test]
fn creating_replaces_nothing_and_a_failure_must_be_admitted() {
    let home = guided();
    home.write("workspace/list.txt", "milk");
    home.model
        .reply(act("create", &[("path", "list.txt"), ("text", "eggs")]))
        .reply(act("read", &[("path", "list.txt")]));
    let run = home.serve().say("Add eggs to the list");
    has(
        run.reply(),
        "I could not do that: list.txt: the file exists already",
    );
    assert_eq!(home.read("workspace/list.txt"), "milk");
    let refused = &home.model.requests()[1];
    has(refused.newest(), "exists already");
    assert_eq!(only_read(refused), "list.txt");
    let seen = home.model.last();
    for closed in [
        "answer",
        "chat",
        "create",
        "overwrite",
        "replace",
        "shell",
        "fetch",
    ] {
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
            "add",
            &[("path", "shopping_list.md"), ("text", "eggs")],
        ))
        .reply(act("add", &right))
        .reply(act("add", &right));
    home.serve().say("Add eggs, and be quick").reply();
    let requests = home.model.requests();
    has(requests[1].newest(), "Did you mean `lists/shopping.txt`?");
    assert_eq!(home.read("workspace/lists/shopping.txt"), "milk\neggs\n");
    assert!(!home.path.join("workspace/shopping_list.md").exists());
    assert_eq!(requests.len(), 3);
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
fn a_step_that_was_announced_is_asked_for() {
    let home = guided();
    let first = [("path", "a.txt"), ("text", "x"), ("then", "add")];
    let second = [("path", "a.txt"), ("text", "pears"), ("then", "answer")];
    home.model
        .reply(act("create", &first))
        .reply(act("add", &second));
    home.serve().say("Start a file. Put pears in it.").reply();
    let requests = home.model.requests();
    assert_eq!(open(&requests[1]), ["create", "add", "done"]);
    assert_eq!(home.read("workspace/a.txt"), "x\npears\n");

    home.serve().say("After a restart").reply();
    assert!(
        home.model
            .last()
            .messages()
            .starts_with(requests[1].messages())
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
    assert!(!open(&requests[3]).contains(&"chat") && open(&requests[3]).contains(&"add"));
    assert_eq!(
        requests[4].newest(),
        "Result, 2 lines:\none\ntwo\n\nWhat is in `notes/a.txt`?"
    );
    assert!(open(&requests[4]).contains(&"answer") && !open(&requests[4]).contains(&"search"));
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
    assert_eq!(home.read("workspace/MEMORY.md"), "The user said: Ada\n");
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
fn an_edit_that_matched_nothing_is_followed_by_a_read() {
    let home = guided();
    home.write("workspace/a.md", "Monday");
    home.model
        .reply(act("remove", &[("path", "a.md"), ("text", "Friday")]));
    home.serve().say("Take Friday out of a.md").reply();
    assert_eq!(only_read(&home.model.last()), "a.md");
}

#[test]
fn a_command_that_would_edit_blindly_does_not_run() {
    let home = guided();
    home.write("workspace/list.txt", "milk");
    let server = home.serve();
    for command in ["echo eggs > list.txt", "sort list.txt >./list.txt"] {
        home.model.reply(act("shell", &[("command", command)]));
        server.say("Add eggs").reply();
        assert_eq!(home.read("workspace/list.txt"), "milk");
    }
    let seen = home.model.last();
    assert!(open(&seen).contains(&"add") && !open(&seen).contains(&"shell"));
}

#[test]
fn after_three_failures_the_user_is_told() {
    let home = guided();
    for path in ["x1", "x2", "x3"] {
        home.model.reply(act("read", &[("path", path)]));
    }
    has(
        home.serve().say("Read /srv/x.txt.").reply(),
        "I could not do that: x3",
    );
    assert_eq!(home.model.requests().len(), 3);
    has(&home.model.requests()[0].raw, r#"{"enum":["/srv/x.txt"]}"#);
}

#[test]
fn what_was_read_is_saved_under_the_other_name() {
    let home = guided();
    home.write("workspace/a.txt", "7");
    home.model
        .reply(act("read", &[("path", "a.txt"), ("then", "save")]));
    home.serve()
        .say("Put the 1.5 of a.txt in out/b.txt.")
        .reply();
    let seen = home.model.last();
    assert_eq!(open(&seen), ["create", "add"]);
    assert_eq!(
        choices(&seen)[0]["properties"]["path"]["enum"],
        json!(["out/b.txt"])
    );
}

#[test]
fn a_command_deletes_only_what_the_user_has_named() {
    let home = guided();
    home.write("workspace/a.txt", "one");
    home.write("workspace/b.txt", "two");
    let server = home.serve();
    for (message, command) in [("Tidy up", "rm -f *.txt"), ("Delete a.txt", "rm -f a.txt")] {
        home.model.reply(act("shell", &[("command", command)]));
        server.say(message).reply();
    }
    assert!(!home.path.join("workspace/a.txt").exists());
    assert_eq!(home.read("workspace/b.txt"), "two");
}

#[test]
fn a_guess_at_a_file_goes_to_the_one_that_has_the_users_words() {
    let home = guided();
    home.write("workspace/films.md", "- Alien\n");
    home.write("workspace/food.md", "- carrots\n- rice\n");
    home.write("workspace/phones.csv", "plumber,555-0188\n");
    let server = home.serve();
    let guesses = [
        act("read", &[("path", "films.md")]),
        act("search", &[("query", "plumber")]),
        act("unknown", &[]),
    ];
    for (session, guess) in ["a", "b", "c"].into_iter().zip(guesses) {
        home.model.reply(guess);
        tell(&server, session, "got a number for the plumber?");
        has(home.model.last().newest(), "555-0188");
    }
    home.model
        .reply(act("remove", &[("path", "films.md"), ("text", "carrots")]));
    tell(&server, "d", "got the carrots");
    assert_eq!(home.read("workspace/food.md"), "- rice\n");
    let seen = home.model.last();
    let add = choices(&seen)
        .iter()
        .find(|choice| choice["properties"]["action"]["enum"][0] == "add");
    assert_eq!(
        add.unwrap()["properties"]["path"]["enum"],
        json!(["films.md", "food.md"])
    );
}

#[test]
fn a_reminder_needs_a_time_from_the_user() {
    let home = guided();
    home.model
        .reply(act("alarm", &[("when", "in 5 minutes"), ("text", "pizza")]))
        .reply(act("order", &[]));
    let server = home.serve();
    assert_eq!(
        tell(&server, "w", "order me a pizza"),
        "Sorry, I can't do that."
    );
    assert_eq!(server.get("/v1/jobs")["items"], json!([]));
}

#[test]
fn a_replacement_keeps_the_words_that_the_user_did_not_speak_of() {
    let home = guided();
    let line = "Budget meeting on Tuesday in the green room";
    home.write("workspace/plan.md", line);
    let replace = |new| {
        act(
            "replace",
            &[("path", "plan.md"), ("old", line), ("new", new)],
        )
    };
    let moved = line.replace("Tuesday", "Friday");
    home.model
        .reply(act("read", &[("path", "plan.md"), ("then", "replace")]))
        .reply(replace("Friday"))
        .reply(replace(&moved));
    home.serve().say("the meeting is now on Friday").reply();
    assert_eq!(home.read("workspace/plan.md"), moved);
}

#[test]
fn an_entry_of_a_list_or_a_table_is_removed_whole_and_a_sentence_is_not() {
    let home = guided();
    let server = home.serve();
    for (path, before, item, after) in [
        ("shop.txt", "2 kg carrots\nrice\n", "carrot", "rice\n"),
        (
            "who.csv",
            "name,phone\nBob Ray,17\nEve,18\n",
            "Bob",
            "name,phone\nEve,18\n",
        ),
        (
            "card.txt",
            "Love you madly.\nJo\n",
            " madly",
            "Love you.\nJo\n",
        ),
        (
            "both.txt",
            "salt, pepper\nrice\n",
            "salt, ",
            "pepper\nrice\n",
        ),
    ] {
        home.write(&format!("workspace/{path}"), before);
        home.model
            .reply(act("remove", &[("path", path), ("text", item)]));
        server.say(&format!("take {item} out of {path}")).reply();
        assert_eq!(home.read(&format!("workspace/{path}")), after);
    }
}

#[test]
fn a_guess_at_a_file_in_a_named_folder_lists_the_folder() {
    let home = guided();
    home.write("workspace/bills/power.txt", "131\n");
    home.write("workspace/bills/water.txt", "48\n");
    let server = home.serve();
    for (message, result) in [
        ("what is in the bills folder", "water.txt"),
        ("how much is the power bill", "131"),
    ] {
        home.model
            .reply(act("read", &[("path", "bills/power.txt")]));
        server.say(message).reply();
        has(home.model.last().newest(), result);
    }
}

#[test]
fn a_row_must_fit_its_table() {
    let home = guided();
    home.write("workspace/who.csv", "name,voice\nEve,bass\n");
    let add = |row| act("add", &[("path", "who.csv"), ("text", row)]);
    home.model
        .reply(add("Petra"))
        .reply(add("Petra"))
        .reply(add("Petra,alto"));
    home.serve().say("Petra is a new alto in who.csv").reply();
    assert_eq!(
        home.read("workspace/who.csv"),
        "name,voice\nEve,bass\nPetra,alto\n"
    );
}

#[test]
fn a_missed_edit_is_tried_again_only_if_a_line_has_its_words() {
    let home = guided();
    home.write(
        "workspace/shop.txt",
        "chickpeas\ndescale the kettle today\n",
    );
    let server = home.serve();
    for (item, may_end) in [("chicken", true), ("kettle descaled", false)] {
        home.model
            .reply(act("remove", &[("path", "shop.txt"), ("text", item)]))
            .reply(act("read", &[("path", "shop.txt")]));
        server.say(&format!("take {item} off shop.txt")).reply();
        assert_eq!(
            open(&home.model.last()).contains(&"done"),
            may_end,
            "{item}"
        );
    }
}

#[test]
fn a_replacement_is_in_the_line_that_the_user_speaks_of() {
    let home = guided();
    let table = "name,number\nDev,164\nplumber,188\n";
    home.write("workspace/who.csv", table);
    let server = home.serve();
    let read = || act("read", &[("path", "who.csv"), ("then", "replace")]);
    let replace = |old| {
        act(
            "replace",
            &[("path", "who.csv"), ("old", old), ("new", "733")],
        )
    };
    home.model
        .reply(read())
        .reply(replace("188"))
        .reply(replace("188"))
        .reply(act("answer", &[("text", "Dev has 733.")]));
    assert_eq!(
        tell(&server, "a", "dev has a new number, 733"),
        "I did not change anything this time."
    );
    assert_eq!(home.read("workspace/who.csv"), table);

    home.model
        .reply(read())
        .reply(replace("188"))
        .reply(replace("164"));
    tell(&server, "b", "dev has a new number, 733");
    has(
        home.model.last().newest(),
        "this line: Dev,164\n\ndev has a new number",
    );
    assert_eq!(home.read("workspace/who.csv"), table.replace("164", "733"));
}

#[test]
fn a_message_about_a_file_changes_that_file_and_not_the_memory() {
    let home = guided();
    home.write("workspace/bins.txt", "Glass on Friday.\n");
    let server = home.serve();
    home.model
        .reply(act("correct", &[("old", "Friday"), ("text", "Monday")]));
    server
        .say("bins.txt is wrong, Monday and not Friday")
        .reply();
    assert_eq!(home.read("workspace/bins.txt"), "Glass on Monday.\n");
    assert!(!home.path.join("workspace/MEMORY.md").exists());

    home.model
        .reply(act("shell", &[("command", "setenv day 5")]));
    server.say("In bins.txt, make the day 5").reply();
    has(
        home.model
            .requests()
            .iter()
            .map(Seen::newest)
            .collect::<String>(),
        "Glass on Monday.",
    );
}

#[test]
fn another_file_does_not_stand_in_for_a_missing_one() {
    let home = guided();
    home.write("workspace/paint.txt", "sage green\n");
    home.model
        .reply(act("read", &[("path", "lease.md")]))
        .reply(act("read", &[("path", "paint.txt")]))
        .reply(act("answer", &[("text", "The lease says sage green.")]));
    assert_eq!(
        home.serve().say("Open lease.md").reply(),
        "I could not do that: lease.md: there is no such file"
    );
}

#[test]
fn a_code_or_a_word_that_starts_like_a_unit_is_no_time() {
    let home = guided();
    let server = home.serve();
    for message in [
        "my locker is 318",
        "keep in mind that my friend likes tomatoes",
    ] {
        home.model
            .reply(act("alarm", &[("when", "every day"), ("text", message)]));
        tell(&server, "a", message);
    }
    assert_eq!(server.get("/v1/jobs")["items"], json!([]));
}

#[test]
fn a_note_with_a_delay_is_questioned_once() {
    let home = guided();
    let message = "i ran 5k in 25 minutes";
    let note = || act("note", &[("text", message)]);
    home.model.reply(note()).reply(note());
    has(tell(&home.serve(), "a", message), "Noted");
    has(home.model.last().newest(), "use alarm");
}

#[test]
fn after_the_entry_that_was_named_no_other_is_removed() {
    let home = guided();
    home.write("workspace/pack.txt", "hat\nboots\n");
    let remove = |item| {
        act(
            "remove",
            &[("path", "pack.txt"), ("text", item), ("then", "read")],
        )
    };
    home.model
        .reply(remove("hat"))
        .reply(act("read", &[("path", "pack.txt")]))
        .reply(remove("boots"));
    home.serve()
        .say("cross off the hat, then read me what is left")
        .reply();
    assert_eq!(home.read("workspace/pack.txt"), "boots\n");
}

#[test]
fn an_edit_that_quotes_lines_without_their_breaks_changes_only_its_words() {
    let home = guided();
    home.write("workspace/a.conf", "fax = off\nduplex = off\nsize = A4\n");
    let (old, new) = (
        "fax = off duplex = off size = A4",
        "fax = off duplex = on size = A4",
    );
    home.model
        .reply(act("shell", &[("command", "cat a.conf")]))
        .reply(act(
            "replace",
            &[("path", "a.conf"), ("old", old), ("new", new)],
        ));
    home.serve().say("switch duplex on").reply();
    assert_eq!(
        home.read("workspace/a.conf"),
        "fax = off\nduplex = on\nsize = A4\n"
    );
}

#[test]
fn a_delay_is_not_taken_for_an_hour() {
    let home = guided();
    home.model
        .reply(act("alarm", &[("when", "3:00 pm"), ("text", "tea")]));
    has(tell(&home.serve(), "a", "tea in 30 mins"), "in 30 min");
}
