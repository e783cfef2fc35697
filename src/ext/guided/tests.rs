//! Reading a guided model's reply, a sum, and a message's language.

use super::reader::ActionReader;
use super::{language, requests, sum};

#[test]
fn a_message_is_cut_only_between_requests_that_stand_on_their_own() {
    let cases = [
        "put foil on the shopping list |n take off the onions, got some",
        "Please add Rebecca to my books. |Also, remember that I'm left-handed.",
        "kettles done cross it off my todos|, remind me tmrw 4pm to go",
        "remember my rent is 845. |how much is that a year",
        "Remind me at 10:15 am to book a test. |What's the optician's number?",
        "电工的电话是多少？|另外明天下午3点提醒我取快递",
        "Remember that my sister, who lives in Leeds, is allergic to nuts",
        "Remind me at 6pm, when I get home, to take the bins out",
        "remind me to take out the trash and put the bins out at 7pm",
        "remind me at 7pm to stretch and listen to the Spanish podcast",
        "add milk to the shopping list, no, put it on the party list instead",
        "Milk is missing from the shopping list. Please add it to the list.",
        "25分钟后提醒我收被子|，对了记一下我不吃香菜",
        "cuánto es 14 por 16? |ah y avísame en 45 min para regar",
        "put milk and free range eggs on the shopping list",
        "remind me at 5pm to call Tom and ask when he lands",
        "remind me at 5pm to call Tom and take the bins out",
        "my shopping list is wrong, remove oat milk",
        "when you get a free moment, add oat milk",
        "apples are 3 each and i bought 4, how much is that?",
        "add a title to a.txt and put hello world in it",
    ];
    for case in cases {
        let message = case.replace('|', "");
        let wanted: Vec<_> = case
            .split('|')
            .map(|own| own.trim_matches([' ', ',', '，']))
            .collect();
        let language = language::of(&message).unwrap_or(language::english());
        assert_eq!(requests::of(&message, language), wanted);
    }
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
            "",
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
fn a_sum_is_worked_out_or_refused() {
    let sums = [
        ("2 + 3 * 4", "14"),
        ("(87 + 13) / 8", "12.5"),
        ("15% * 240", "36"),
        ("0.1 + 0.2", "0.3"),
        ("-2 ^ 2", "-4"),
        ("2 ** 10 - 24", "1000"),
        ("1 / 30000", "0.00003333"),
        ("5 - 5", "0"),
        ("80 + 15%", "92"),
        ("200 - 10%", "180"),
        ("80 + 80 * 15%", "92"),
        ("10% + 5%", "0.15"),
        ("0.1 + 0.2 - 0.3", "0"),
    ];
    for (written, value) in sums {
        assert_eq!(sum::value(written).as_deref(), Some(value), "{written}");
    }
    for written in [
        "1 / 0",
        "17 % 5",
        "1 000 + 2",
        "(1",
        "2 +",
        "1.2.3",
        "9 ^ 99",
        &"(".repeat(9999),
    ] {
        assert_eq!(sum::value(written), None, "{written}");
    }
}

#[test]
fn a_language_is_told_by_its_words_or_its_letters() {
    let messages = [
        ("how do you say 你好 in Spanish", ""),
        ("dentist mon 5pm", ""),
        ("wifi密码是多少", "中文"),
        ("apunta tomates en la lista", "español"),
        ("was steht noch auf der liste", "Deutsch"),
        ("non laisse tomber, c'est bon", "français"),
        ("ricordami di comprare il pane", "italiano"),
        ("você pode me lembrar amanhã", "português"),
        ("напомни про чай", "русский"),
        ("明日の朝に起こして", "日本語"),
    ];
    for (message, name) in messages {
        assert_eq!(language::of(message).expect(message).name, name);
    }
    assert!(language::of("4417\n[a note of the program]").is_none());
}

#[test]
fn only_a_report_of_a_deed_is_a_claim() {
    let claims = |reply| language::english().claims(reply, "");
    for reply in [
        "Done.",
        "OK, I'll remind you at 5.",
        "Your reminder is now set.",
        "It has been sent!",
    ] {
        assert!(claims(reply), "{reply}");
    }
    for reply in [
        "I have not sent it.",
        "I can set one.",
        "Put the egg in boiling water. Set a timer.",
        "You moved in May.",
        "The sun has set in Oslo.",
    ] {
        assert!(!claims(reply), "{reply}");
    }
}
