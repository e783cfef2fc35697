//! Facts that are noted: by the model as it talks, and for it when a conversation leaves its view.

use crate::harness::*;

#[test]
fn noting_a_fact_leaves_its_conversations_prompt_as_it_was() {
    let home = Home::new();
    home.write("workspace/MEMORY.md", "Likes tea.\n");
    let note = |fact: &str| {
        call(
            "write",
            json!({"path": "MEMORY.md", "content": fact, "append": true}),
        )
    };
    let system = |session: &str| {
        home.cli(&["agent", "-m", "go", "--session-key", session]);
        home.model.last().system().to_owned()
    };
    let first = system("main");
    for fact in ["Has a cat.\n", "Has a dog.\n"] {
        home.model.reply([note(fact)]);
        assert_eq!(
            (system("main"), system("main")),
            (first.clone(), first.clone())
        );
    }
    has(system("other"), "Has a dog.");
    home.cli(&["agent", "-m", "/compact"]);
    has(system("main"), "Has a dog.");
    home.model.reply([note("Has a fish.\n")]);
    system("main");
    home.write(
        "workspace/MEMORY.md",
        home.read("workspace/MEMORY.md") + "Edited by hand.",
    );
    has(system("main"), "Has a fish.\nEdited by hand.");
}

#[cfg(feature = "notes")]
mod taken {
    use super::*;

    fn noting() -> Home {
        Home::with(
            json!({"agents": {"main": {"autoNotes": true, "fallbacks": ["mock/other"]}}, "chatTokens": ["the-token-of-app"]}),
        )
    }

    fn is_for_notes(seen: &wire::Seen) -> bool {
        seen.newest().contains("List the lasting facts")
    }

    fn notes(home: &Home) -> String {
        home.files("workspace/memory")
            .iter()
            .map(|path| std::fs::read_to_string(path).unwrap())
            .collect()
    }

    #[test]
    fn new_and_compact_go_ahead_while_one_call_takes_notes_even_across_a_crash() {
        for command in ["/new", "/compact"] {
            let (home, gate) = (noting(), Gate::default());
            let held = gate.clone();
            home.model.otherwise(move |seen| match is_for_notes(seen) {
                true => vec![
                    held.step(),
                    text("Facts:\n- The cat is Miso.\n* The cat is Miso.\nLikes tea."),
                    exec("touch ran"),
                ],
                false => vec![text("ok")],
            });
            home.write("workspace/MEMORY.md", "Likes tea.");
            let server = home.serve();
            for message in ["My cat is Miso.", "Thanks.", command] {
                server.say(message).reply();
            }
            gate.reached();
            let (asked, first) = (home.model.last(), home.model.requests()[0].clone());
            has(asked.newest(), "> User: My cat is Miso.");
            assert_eq!(
                (asked.system(), &asked.json["tools"]),
                (first.system(), &first.json["tools"])
            );
            assert_eq!(server.say("Still there?").reply(), "ok");
            drop(server);
            gate.open();
            home.serve().settles();
            assert!(
                notes(&home).ends_with(", from main\n- The cat is Miso.\n"),
                "{}",
                notes(&home)
            );
            assert!(!home.path.join("workspace/ran").exists());
        }
    }

    #[test]
    fn a_failure_costs_one_call_and_none_is_made_for_others_or_when_it_is_off() {
        let home = noting();
        home.model.otherwise(|seen| {
            vec![if is_for_notes(seen) {
                http(503, "busy")
            } else {
                text("ok")
            }]
        });
        let converse = |token: &str, request: Value| {
            let server = home.serve();
            for message in ["My cat is Miso.", "/new"] {
                let mut request = request.clone();
                (request["message"], request["respond"]) = (message.into(), "final".into());
                server.call_as(token, "POST", "/v1/runs", request);
            }
            server.settles();
            home.model
                .requests()
                .iter()
                .filter(|seen| is_for_notes(seen))
                .count()
        };
        assert_eq!(converse("the-token-of-app", json!({})), 0);
        assert_eq!(
            converse(TOKEN, json!({"channel": {"name": "sms", "peer": "ann"}})),
            0
        );
        assert_eq!(converse(TOKEN, json!({})), 1);
        home.configure(json!({}));
        assert_eq!(converse(TOKEN, json!({})), 1);
    }

    #[test]
    fn a_fact_keeps_its_sign_and_a_note_its_encoding() {
        let home = noting();
        let today = peacrab::base::clock::iso(peacrab::base::clock::now())
            .split_at(10)
            .0
            .to_owned();
        let own = home.write(&format!("workspace/memory/{today}.md"), b"\xff\xfea\0");
        home.write("workspace/MEMORY.md", "- Bob is not allergic");
        home.model
            .reply([text("ok")])
            .reply([text("- -18 is cold\nallergic")]);
        home.cli(&["agent", "-m", "Hello."]);
        home.cli(&["agent", "-m", "/new"]);
        has(
            home.read(&format!("workspace/memory/{today}-notes.md")),
            "- -18 is cold\n- allergic\n",
        );
        assert_eq!(std::fs::read(own).unwrap(), b"\xff\xfea\0");
    }

    #[test]
    fn without_a_server_they_are_taken_before_the_command_ends() {
        let home = noting();
        home.model
            .reply([text("ok")])
            .reply([text("The cat is Miso.")]);
        home.cli(&["agent", "-m", "My cat is Miso."]);
        home.cli(&["agent", "-m", "/new"]);
        has(notes(&home), "- The cat is Miso.");
    }
}
