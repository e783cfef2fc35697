//! What the user is told of a change comes from the result, and never from the model.

use super::actions::{act, choices, guided, open, tell};
use crate::harness::*;

#[test]
fn a_change_is_confirmed_in_the_users_language_with_no_further_request() {
    let home = guided();
    let server = home.serve();
    let cases = [
        (
            "remind me of tea every day at 8",
            "I will remind you every day at 08:00: tea",
        ),
        (
            "每天8点提醒我喝茶",
            "好的，我会在每天 08:00 提醒你：每天8点提醒我喝茶",
        ),
        (
            "erinner mich jeden tag um 8 an tea",
            "Gut, ich erinnere dich jeden Tag um 08:00: tea",
        ),
    ];
    for (done, (message, told)) in cases.into_iter().enumerate() {
        home.model.reply(act(
            "alarm",
            &[("when", "every day at 8am"), ("text", "tea")],
        ));
        assert_eq!(tell(&server, &format!("s{done}"), message), told);
        assert_eq!(home.model.requests().len(), done + 1);
    }
    home.model.reply(act("alarms", &[]));
    has(
        tell(&server, "list", "¿qué tengo?"),
        "tus recordatorios:\n- todos los días a las 08:00: tea",
    );
    tell(&server, "list", "¿qué tal?");
    assert_eq!(
        choices(&home.model.last())[0]["properties"]["in"]["enum"],
        json!(["español"])
    );
}

#[test]
fn a_claim_of_a_change_that_did_not_happen_is_not_shown() {
    let home = guided();
    home.write("workspace/plan.md", "The party has been moved to Friday.");
    let server = home.serve();
    let claims = [
        ("move it", "Sure! I've moved your reminder to 6."),
        ("改一下", "好的，已经帮你改到六点。"),
        ("cambia la hora", "Te lo he cambiado."),
    ];
    for (message, claim) in claims {
        let claim = || act("chat", &[("text", claim)]);
        home.model.reply(claim()).reply(claim()).reply(claim());
        let events: Vec<_> = server
            .events("POST", "/v1/runs", json!({"message": message}))
            .collect();
        let shown: String = events
            .iter()
            .filter_map(|event| event["delta"].as_str())
            .collect();
        let unchanged = [
            "I did not change anything this time.",
            "我这次没有做任何更改。",
            "No he cambiado nada esta vez.",
        ];
        assert!(unchanged.contains(&shown.as_str()), "{shown}");
    }
    let quote = "It has been moved to Friday.";
    home.model
        .reply(act("read", &[("path", "plan.md")]))
        .reply(act("answer", &[("text", quote)]));
    assert_eq!(server.say("When is the party?").reply(), quote);
}

#[test]
fn a_command_is_reported_as_what_it_was() {
    let home = guided();
    let claim = || act("answer", &[("text", "I have ordered it.")]);
    home.model
        .reply(act("shell", &[("command", "echo pizza")]))
        .reply(claim());
    assert_eq!(
        home.serve().say("Get me a pizza").reply(),
        "I ran `echo pizza`: pizza"
    );
}

#[test]
fn nothing_is_remembered_or_answered_that_nobody_said() {
    let home = guided();
    let server = home.serve();
    for (message, invented) in [
        ("remember my pin", "my pin is 1234"),
        ("who is my dentist?", "my dentist is Dr Roy"),
    ] {
        home.model.reply(act("note", &[("text", invented)]));
        server.say(message).reply();
        assert!(!open(&home.model.last()).contains(&"note"));
    }
    assert!(!home.path.join("workspace/MEMORY.md").exists());

    home.model
        .reply(act("search", &[("query", "pin")]))
        .reply(act("answer", &[("text", "It is 9876.")]))
        .reply(act("unknown", &[]));
    has(server.say("what is my pin").reply(), "I don't know.");

    home.model
        .reply(act("note", &[("text", "The daughter is Lily")]));
    server.say("我女儿叫小雨").reply();
    assert_eq!(
        home.read("workspace/MEMORY.md"),
        "The user said: 我女儿叫小雨\n"
    );
}

#[test]
fn an_answer_has_only_what_was_looked_up() {
    let home = guided();
    home.write("workspace/vet.txt", "Dr Imre, 2031-03-04\n");
    let server = home.serve();
    let answer = |text| act("answer", &[("text", text)]);
    let read = || act("read", &[("path", "vet.txt")]);
    let true_answer = "You see Dr Imre in March.";
    home.model.reply(read()).reply(answer(true_answer));
    assert_eq!(tell(&server, "a", "whos my vet"), true_answer);

    home.model
        .reply(read())
        .reply(answer("Your vet is Dr Roy."))
        .reply(answer("A kind man from the village."))
        .reply(answer("Dr Roy."));
    has(tell(&server, "b", "whos my vet"), "I don't know.");

    home.model
        .reply(act("search", &[("query", "colour")]))
        .reply(answer("It is blue."))
        .reply(act("unknown", &[]));
    has(
        tell(&server, "c", "whats my favourite colour"),
        "I don't know.",
    );
}

#[test]
fn a_guess_about_the_user_is_neither_streamed_nor_kept_and_advice_is() {
    let home = guided();
    home.write(
        "workspace/MEMORY.md",
        "The user's sister's birthday is 14 June.\n",
    );
    let server = home.serve();
    let chat = |text| act("chat", &[("text", text)]);
    for (question, guess) in [
        ("whats my blood type", "Your blood type is A."),
        (
            "when is my mums birthday",
            "The user's mum's birthday is 14 June.",
        ),
    ] {
        home.model.reply(chat(guess)).reply(act("unknown", &[]));
        assert_eq!(
            tell(&server, "a", question),
            "I don't know. I have no record of that."
        );
    }
    for (question, reply) in [
        (
            "when is my sisters birthday",
            "Your sister's birthday is 14 June.",
        ),
        ("why is my laptop slow", "Your laptop may be too full."),
        ("how does the heart work?", "Your heart pumps blood."),
    ] {
        home.model.reply(chat(reply));
        assert_eq!(tell(&server, "b", question), reply);
    }
}

#[test]
fn a_sum_has_the_users_numbers() {
    let home = guided();
    let server = home.serve();
    let calc = |sum| act("calc", &[("sum", sum)]);
    home.model.reply(calc("87 / 5")).reply(calc("87 / 4"));
    has(tell(&server, "a", "87 between 4 of us"), "= 21.75");
    home.model.reply(calc("60 * 0.75")).reply(calc("60 * 0.75"));
    has(tell(&server, "b", "25% off 60"), "= 45");
}

#[test]
fn a_question_is_refused_only_after_the_model_is_shown_the_files_again() {
    let home = guided();
    home.write("workspace/net.txt", "walnut\n");
    home.model
        .reply(act("cannot", &[]))
        .reply(act("cannot", &[]));
    has(
        home.serve().say("whats the weather").reply(),
        "I can't do that",
    );
    has(home.model.last().newest(), "net.txt\n\nwhats the weather");
}

#[test]
fn nothing_is_unknown_before_a_search() {
    let home = guided();
    home.write(
        "workspace/memory/house.md",
        "The spare key is under the pot.\n",
    );
    home.model
        .reply(act("unknown", &[]))
        .reply(act("answer", &[("text", "Under the pot.")]));
    assert_eq!(
        home.serve().say("wheres the spare key").reply(),
        "Under the pot."
    );
    has(home.model.last().newest(), "is under the pot");
}

#[test]
fn a_native_models_changes_are_told_from_the_results_too() {
    let home = Home::new();
    home.write("workspace/a.txt", "one\n");
    home.model
        .reply([call(
            "write",
            json!({"path": "a.txt", "content": "two\n", "append": true}),
        )])
        .reply([call(
            "edit",
            json!({"path": "a.txt", "oldText": "one", "newText": "1"}),
        )])
        .reply([call(
            "cron",
            json!({"action": "add", "text": "Tea", "cron": "0 8 * * *"}),
        )])
        .reply([text("It is set for Thursday evening.")]);
    let request =
        json!({"message": "Go", "channel": {"name": "web"}, "sessionKey": "w", "respond": "final"});
    let (_, result) = home.serve().post("/v1/runs", request);
    assert_eq!(result["reply"], "It is set for Thursday evening.");
    for told in [
        "appended: “two”",
        "“one” to “1”",
        "(every day at 08:00, due ",
    ] {
        has(result["text"].as_str().unwrap(), told);
    }
}

#[test]
fn a_model_whose_changes_were_all_turned_down_does_not_word_the_reply() {
    let home = guided();
    home.model
        .reply(act("note", &[("text", "my son is called Leo")]))
        .reply(act("alarm", &[("when", "every day"), ("text", "fern")]))
        .reply(act("chat", &[("text", "I'll water the fern.")]));
    let told = tell(&home.serve(), "a", "take bananas off the list");
    assert_eq!(told, "I did not change anything this time.");
}
