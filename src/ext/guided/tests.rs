//! Reading a guided model's reply.

use super::reader::ActionReader;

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
