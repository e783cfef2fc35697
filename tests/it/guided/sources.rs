//! How a guided model is brought to the file that a wish is about, and held to what that says.

use super::actions::{act, guided, open, tell};
use crate::harness::*;

const LENT: &str = "Stepladder - Priya\nCordless drill - Marcus\nTravel cot - Nora\n";
const BILLS: &str = "Rent 875\nWater 31\nMobile 15\n";

fn says(action: &str, words: &str) -> [Step; 1] {
    act(action, &[("text", words)])
}

fn reads(path: &str) -> [Step; 1] {
    act("read", &[("path", path)])
}

#[test]
fn a_guess_is_not_shown_where_a_file_has_the_answer() {
    let home = guided();
    home.write("workspace/lent.txt", LENT);
    let server = home.serve();
    let guesses = [
        says("chat", "Tom has it."),
        act("shell", &[("command", "locate drill")]),
        act("cannot", &[]),
    ];
    for (session, guess) in ["a", "b", "c"].into_iter().zip(guesses) {
        home.model
            .reply(guess)
            .reply(says("answer", "Marcus has it."));
        assert_eq!(
            tell(&server, session, "who has the drill"),
            "Marcus has it."
        );
        has(home.model.last().newest(), LENT);
    }
}

#[test]
fn general_knowledge_survives_a_file_with_its_words() {
    let home = guided();
    home.write("workspace/shop.txt", "rice\nolive oil\n");
    let server = home.serve();
    let fact = "Mostly from Spain.";
    home.model
        .reply(says("chat", fact))
        .reply(says("answer", fact));
    assert_eq!(tell(&server, "a", "where does olive oil come from"), fact);

    let before = home.model.requests().len();
    home.model.reply(says("chat", "Use soap."));
    assert_eq!(
        tell(&server, "b", "how do i wash out olive oil"),
        "Use soap."
    );
    assert_eq!(home.model.requests().len(), before + 1);
}

#[test]
fn a_row_that_was_misread_is_quoted() {
    let home = guided();
    home.write("workspace/lent.txt", LENT);
    let server = home.serve();
    for (session, wrong) in [("a", "Nora has it."), ("b", "Who has the drill?")] {
        home.model
            .reply(reads("lent.txt"))
            .reply(says("answer", wrong));
        assert_eq!(
            tell(&server, session, "who has the drill"),
            "Cordless drill - Marcus"
        );
    }
}

#[test]
fn a_value_is_not_given_to_someone_who_has_no_row() {
    let home = guided();
    home.write(
        "workspace/birthdays.txt",
        "Mum - 14 March\nRavi - 2 June\nNora - 8 May\n",
    );
    home.model
        .reply(reads("birthdays.txt"))
        .reply(says("answer", "Hannah's birthday is on 14 March."))
        .reply(act("unknown", &[]))
        .reply(act("unknown", &[]));
    has(
        tell(&home.serve(), "a", "when is Hannah's birthday"),
        "I don't know",
    );
    assert!(!home.model.requests()[2].newest().contains("calc"));
}

#[test]
fn one_relatives_fact_is_not_given_for_anothers() {
    let home = guided();
    home.write("workspace/MEMORY.md", "My daughter is at Hill School.\n");
    let server = home.serve();
    let answer = "Your child is at Hill School.";
    home.model.reply(says("chat", answer));
    assert_eq!(tell(&server, "a", "which school is my girl at"), answer);
    let wrong = "Your son is at Hill School.";
    home.model
        .reply(says("chat", wrong))
        .reply(says("answer", wrong))
        .reply(act("unknown", &[]));
    has(
        tell(&server, "b", "which school is my son at"),
        "I don't know",
    );
}

#[test]
fn a_total_that_was_guessed_or_ran_on_is_spelled_out() {
    let home = guided();
    home.write("workspace/bills.txt", BILLS);
    let server = home.serve();
    let faults = [
        says("answer", "They come to 990."),
        act("calc", &[("sum", "875+31+15+31")]),
    ];
    for (session, fault) in ["a", "b"].into_iter().zip(faults) {
        home.model
            .reply(reads("bills.txt"))
            .reply(fault)
            .reply(act("calc", &[("sum", "875 + 31 + 15")]));
        has(
            tell(&server, session, "what do my bills come to, with rent"),
            "= 921",
        );
        has(home.model.last().newest(), "calc 875 + 31 + 15");
    }
}

#[test]
fn a_look_follows_a_sum_that_was_cut_off() {
    let home = guided();
    home.write("workspace/bills.txt", BILLS);
    home.model
        .reply([text(r#"{"action":"calc","sum":"1000000"#), Step::Length])
        .reply(says("answer", "It is 31."));
    assert_eq!(tell(&home.serve(), "a", "how much is water"), "It is 31.");
    has(home.model.last().newest(), BILLS);
}

#[test]
fn a_list_is_not_chosen_by_the_item_or_by_the_word_for_a_list() {
    let home = guided();
    let files = [
        ("groceries.txt", "rice\n"),
        ("packing list.txt", "socks\n"),
        ("banana bread.md", "flour\n"),
        ("trip.md", "# For camping\n- pegs\n"),
    ];
    for (name, lines) in files {
        home.write(&format!("workspace/{name}"), lines);
    }
    let server = home.serve();
    let cases = [
        ("put bread on the shopping list", "bread", "groceries.txt"),
        ("put a hat on the packing list", "hat", "packing list.txt"),
        ("a mallet for camping, jot it down", "mallet", "trip.md"),
    ];
    for (message, item, meant) in cases {
        home.model
            .reply(act("add", &[("path", "groceries.txt"), ("text", item)]));
        assert_eq!(
            tell(&server, item, message),
            format!("I added to {meant}: {item}")
        );
    }
}

#[test]
fn a_second_wish_has_its_own_file_and_the_others_stay_unread() {
    let home = guided();
    home.write("workspace/lent.txt", LENT);
    home.write("workspace/bills.txt", BILLS);
    home.write("workspace/diary.txt", "Rain\n");
    home.model
        .reply(reads("lent.txt"))
        .reply(says("answer", "Marcus has it."))
        .reply(reads("diary.txt"))
        .reply(reads("diary.txt"))
        .reply(says("answer", "It is 875."));
    let reply = tell(
        &home.serve(),
        "a",
        "who has the drill? and how much is rent?",
    );
    assert_eq!(reply, "Marcus has it.\n\nIt is 875.");
    let last = home.model.last();
    assert!(!last.raw.contains("Rain") && !open(&last).contains(&"read"));
}

#[test]
fn an_entry_goes_without_the_words_that_were_copied_with_it() {
    let home = guided();
    home.write("workspace/books.txt", "Piranesi\nEmma\n");
    home.write("workspace/shop.txt", "oat milk\nrice\n");
    let server = home.serve();
    home.model.reply(act(
        "remove",
        &[("path", "shop.txt"), ("text", "finished piranesi")],
    ));
    tell(&server, "a", "finished piranesi, it can come off");
    assert_eq!(home.read("workspace/books.txt"), "Emma\n");

    home.model.reply(act(
        "remove",
        &[("path", "shop.txt"), ("text", "almond milk")],
    ));
    tell(&server, "b", "got the almond milk");
    assert_eq!(home.read("workspace/shop.txt"), "oat milk\nrice\n");
}
