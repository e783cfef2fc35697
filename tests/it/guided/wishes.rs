//! Each wish of a message is met, or the user is told that it was not.

use super::actions::{act, guided, tell};
use crate::harness::*;

fn add(item: &str) -> [Step; 1] {
    act(
        "add",
        &[("path", "shop.txt"), ("text", item), ("then", "done")],
    )
}

fn with_a_list() -> Home {
    let home = guided();
    home.write("workspace/shop.txt", "milk\n");
    home
}

#[test]
fn each_wish_is_asked_for_and_nothing_else_is_done() {
    let home = with_a_list();
    let server = home.serve();
    let alarm = |text| act("alarm", &[("when", "every hour"), ("text", text)]);
    home.model.reply(add("eggs")).reply(alarm("drink water"));
    let told = tell(
        &server,
        "a",
        "add eggs and tell me every hour to drink water",
    );
    assert_eq!(
        told,
        "I added to shop.txt: eggs\nI will remind you every 1h: drink water"
    );
    assert_eq!(
        home.model.last().newest(),
        "Result: ok\n\nand tell me every hour to drink water"
    );

    home.model
        .reply(act("calc", &[("sum", "18 * 7")]))
        .reply(add("rice"));
    let told = tell(&server, "b", "whats 18 x 7? also put rice on the list");
    assert_eq!(
        told,
        "That comes to 18 * 7 = 126\n\nI added to shop.txt: rice"
    );

    home.model.reply(add("tea")).reply(alarm("buy flowers"));
    assert_eq!(
        tell(&server, "c", "add tea and hurry every hour"),
        "I did not do this part: and hurry every hour\n\nI added to shop.txt: tea"
    );
    home.model.reply(add("jam")).reply(alarm("call mum"));
    has(
        tell(&server, "d", "add jam and remind me to call mum"),
        "I did not do this part: and remind me to call mum",
    );
    assert_eq!(server.get("/v1/jobs")["items"].as_array().unwrap().len(), 1);
}

#[test]
fn a_second_question_is_answered() {
    let home = guided();
    home.write("workspace/wifi.txt", "walnut\n");
    home.write("workspace/bins.txt", "Tuesday\n");
    let server = home.serve();
    home.model
        .reply(act("read", &[("path", "wifi.txt")]))
        .reply(act("answer", &[("text", "It is walnut.")]))
        .reply(act("read", &[("path", "bins.txt")]))
        .reply(act("answer", &[("text", "On Tuesday.")]));
    assert_eq!(
        tell(&server, "a", "whats the wifi and when are the bins"),
        "It is walnut.\n\nOn Tuesday."
    );
    assert_eq!(
        home.model.last().newest(),
        "Result:\nTuesday\n\nand when are the bins"
    );

    home.model
        .reply(act("chat", &[("text", "Lima.")]))
        .reply(act("calc", &[("sum", "6 * 7")]));
    assert_eq!(
        tell(&server, "b", "capital of Peru? and 6 x 7?"),
        "Lima.\n\nThat comes to 6 * 7 = 42"
    );

    home.model.reply(act("calc", &[("sum", "80 / 4")]));
    assert_eq!(
        tell(
            &server,
            "c",
            "bill was 80 for 4 people and what does each person pay?"
        ),
        "That comes to 80 / 4 = 20"
    );
}

#[test]
fn a_wish_follows_a_refusal_and_the_list_of_reminders() {
    let home = with_a_list();
    let server = home.serve();
    home.model.reply(act("cannot", &[])).reply(add("rice"));
    assert_eq!(
        tell(&server, "a", "order a pizza and put rice on the list"),
        "Sorry, I can't do that.\n\nI added to shop.txt: rice"
    );
    home.model.reply(add("jam")).reply(act("cannot", &[]));
    assert_eq!(
        tell(&server, "b", "add jam and order a pizza"),
        "“and order a pizza”: Sorry, I can't do that.\n\nI added to shop.txt: jam"
    );
    home.model
        .reply(act("alarms", &[("then", "done")]))
        .reply(add("tea"));
    assert_eq!(
        tell(&server, "c", "show my reminders and add tea"),
        "I added to shop.txt: tea\nYou have no reminders."
    );
}

#[test]
fn the_user_is_told_of_a_wish_that_the_model_takes_for_done() {
    let home = with_a_list();
    let server = home.serve();
    home.model.reply(add("salt")).reply(act("done", &[]));
    assert_eq!(
        tell(&server, "a", "add salt and pepper"),
        "I did not do this part: and pepper\n\nI added to shop.txt: salt"
    );
    home.model.reply(add("eggs")).reply(act("done", &[]));
    assert_eq!(
        tell(&server, "b", "baking today and we need eggs"),
        "I added to shop.txt: eggs"
    );
}

#[test]
fn a_wish_that_was_met_with_another_is_not_reported_as_left() {
    let home = with_a_list();
    let server = home.serve();
    home.model.reply(add("eggs, tea")).reply(act("done", &[]));
    assert_eq!(
        tell(&server, "a", "add eggs and tea to the list"),
        "I added to shop.txt: eggs, tea"
    );
    home.model
        .reply(act("chat", &[("text", "Austen, 1815.")]))
        .reply(act("done", &[]));
    assert_eq!(
        tell(&server, "b", "Who wrote Emma and when was it out?"),
        "Austen, 1815."
    );
    home.model.reply(act("chat", &[("text", "Lima.")]));
    assert_eq!(
        tell(&server, "c", "capital of Peru? my teacher keeps asking us"),
        "Lima."
    );
    assert_eq!(home.model.requests().len(), 5);
}
