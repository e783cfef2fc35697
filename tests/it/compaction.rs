//! Long sessions in small windows.

use crate::harness::*;

fn small(window: usize) -> Home {
    let home = Home::with(json!({"providers": {"mock": {"contextWindow": window}}}));
    home.model.window(window);
    home.model.otherwise(|seen| {
        vec![text(if seen.is_summary() {
            format!("SUMMARY of {} bytes", seen.raw.len())
        } else {
            "ok".into()
        })]
    });
    home
}

fn words(count: usize) -> String {
    "word ".repeat(count)
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn pins_rules_and_the_request_survive_every_compaction() {
    for (window, filler) in [
        (4096, words(400)),
        (8192, "日本語の文章です。".repeat(150)),
        (32_768, words(6000)),
    ] {
        let home = small(window);
        home.write("workspace/AGENTS.md", "Never use Latin.");
        assert_eq!(home.serve().say("hi").notices("compaction"), "");
        home.serve().say("/pin The door code is 4711.");
        let mut summaries = 0;
        for number in 0.. {
            let request = format!("message {number}: {}", filler.trim());
            let run = home.serve().say(&request);
            assert_eq!(run.reply(), "ok");
            ["Never use Latin.", "The door code is 4711.", &request]
                .into_iter()
                .for_each(|part| has(home.model.last().raw, part));
            summaries += run.all("compaction", "message").len();
            if summaries == 3 {
                break;
            }
            assert!(number < 30);
        }
        assert_eq!(home.model.overflows(), 0, "window {window}");
        has(
            home.model
                .requests()
                .iter()
                .rfind(|seen| seen.is_summary())
                .unwrap()
                .newest(),
            "Earlier summary:\nSUMMARY",
        );
        has(home.cli(&["sessions", "show", "main"]).out, "message 0:");
        let all_summarised: String = home
            .model
            .requests()
            .iter()
            .filter(|seen| seen.is_summary())
            .map(|seen| seen.raw.clone())
            .collect();
        let asked = home
            .transcript()
            .iter()
            .filter(|entry| {
                entry["message"]["content"][0]["text"]
                    .as_str()
                    .is_some_and(|t| t.starts_with("message"))
            })
            .count();
        (0..asked).for_each(|number| {
            has(
                all_summarised.clone() + &home.model.last().raw,
                &format!("message {number}:"),
            )
        });
    }
}

#[test]
fn pins_are_listed_and_removed_and_compact_takes_a_focus() {
    let home = small(8192);
    let server = home.serve();
    ["/pin one", "/pin two", "first", "second"]
        .into_iter()
        .for_each(|message| drop(server.say(message)));
    has(server.say("/pin").reply(), "1. one\n2. two");
    lacks(server.say("/unpin 1").reply(), ". one");
    has(server.say("/compact the budget").reply(), "Compacted");
    has(home.model.last().newest(), "Focus on: the budget");
    server.say("third");
    has(
        &home.model.last().messages()[1],
        "[Pinned by the user]\\ntwo\"",
    );
    lacks(json!(home.model.last().messages()[1..]), "first");
}

#[test]
fn a_failed_summary_is_tried_twice_and_then_trimmed() {
    for bad in [
        http(500, "down"),
        Step::Hang(Gate::default()),
        text(words(9000)),
        text(" "),
    ] {
        let home = small(4096);
        home.configure(json!({"providers": {"mock": {"contextWindow": 4096, "firstTokenSeconds": if matches!(bad, Step::Hang(_)) { 0.7 } else { 60.0 }}}}));
        home.model.otherwise(move |seen| {
            vec![if seen.is_summary() {
                bad.clone()
            } else {
                text("ok")
            }]
        });
        let server = home.serve();
        let run = (0..10)
            .map(|_| server.say(&words(500)))
            .find(|run| !run.notices("compaction").is_empty())
            .unwrap();
        has(run.notices("compaction"), "trimmed instead");
        assert_eq!(
            (
                run.reply(),
                home.model
                    .requests()
                    .iter()
                    .filter(|seen| seen.is_summary())
                    .count()
            ),
            ("ok", 2)
        );
    }
}

#[test]
fn a_long_tool_run_is_compacted_midway_and_its_results_fit_in_sum() {
    let home = small(4096);
    let rounds = std::sync::atomic::AtomicUsize::new(0);
    home.model.otherwise(move |seen| match seen.is_summary() {
        true => vec![text("SUMMARY")],
        false => match rounds.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
            round @ ..8 => (0..3)
                .map(|call| exec(&format!("seq {round}{call} 9000")))
                .collect(),
            _ => vec![text("done")],
        },
    });
    let run = home.serve().say("Count THE EXACT THING.");
    assert_eq!((run.reply(), home.model.overflows()), ("done", 0));
    assert!(run.all("compaction", "message").len() >= 2);
    home.model
        .requests()
        .iter()
        .filter(|seen| !seen.is_summary())
        .for_each(|seen| has(&seen.raw, "Count THE EXACT THING."));
}

#[test]
fn the_real_window_is_learned_from_an_overflow() {
    let home = small(100_000);
    home.model.window(4096);
    let server = home.serve();
    (0..12).for_each(|_| assert_eq!(server.say(&words(500)).reply(), "ok"));
    assert_eq!(
        (
            home.model.overflows(),
            &server.say("hi").result["context"]["window"]
        ),
        (1, &json!(4096))
    );
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn local_servers_are_asked_for_their_window() {
    let cases = [
        ("llamacpp", "/v1/models", "llama-openai/v1-models"),
        ("ollama", "/api/ps", "ollama-openai/api-ps"),
    ];
    for (provider, path, recorded) in cases {
        let home = Home::new();
        home.configure(json!({"providers": {provider: {"baseUrl": home.model.url()}}}));
        home.model
            .page(path, capture(recorded).replace(":1024", ":6000"));
        assert_eq!(
            home.serve()
                .run(json!({"message": "hi", "model": format!("{provider}/smol")}))
                .result["context"]["window"],
            6000
        );
    }
}

#[test]
fn a_silent_cut_is_noticed_but_cached_tokens_are_not_one() {
    let cached = json!({"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 2050, "prompt_tokens_details": {"cached_tokens": 6000}}});
    for (usage, alarm) in [
        (Step::Usage(2050), true),
        (
            Step::Raw(format!("data: {cached}\n\ndata: [DONE]\n\n")),
            false,
        ),
    ] {
        let home = Home::new();
        home.model.reply([text("ok"), usage]);
        let run = home.serve().say(&words(5600));
        assert_eq!(
            (
                run.notices("warning").contains("cuts prompts"),
                run.result["context"]["window"] == 2050
            ),
            (alarm, alarm)
        );
    }
}

#[test]
fn estimates_learn_from_reported_usage() {
    let home = small(16_000);
    home.model.otherwise(|seen| {
        let real = 3 * strict::tokens(&seen.json);
        vec![
            if real > 16_000 {
                http(500, "beyond the window")
            } else {
                text("ok")
            },
            Step::Usage(real),
        ]
    });
    let server = home.serve();
    (0..12).for_each(|_| assert_eq!(server.say(&words(500)).notices("retry"), ""));
}

#[test]
fn a_message_that_can_never_fit_is_refused_and_the_session_goes_on() {
    let home = small(4096);
    home.serve().say("remember rice");
    let refused = home.serve().say(&words(8000));
    assert_eq!(refused.error().0, "context_overflow");
    has(refused.error().1, "about 100");
    assert_eq!(home.serve().say("hi").notices("compaction"), "");
    assert_eq!(
        (
            home.model.requests().len(),
            home.model.last().messages().len()
        ),
        (2, 4)
    );
}

#[test]
fn a_fallback_with_a_smaller_window_gets_a_compacted_history() {
    let (home, spare) = crate::failover::with_fallback(json!({}), json!({"contextWindow": 4096}));
    spare.window(4096);
    let server = home.serve();
    (0..20).for_each(|_| drop(server.say(&words(1000))));
    home.model.otherwise(|_| vec![http(500, "down")]);
    let run = server.say("still there?");
    assert_eq!((run.reply(), spare.overflows()), ("ok", 0));
    has(run.notices("compaction"), "are left out");
}

#[test]
fn a_failed_compact_command_changes_nothing() {
    let home = Home::new();
    home.model.otherwise(|seen| {
        vec![if seen.is_summary() {
            http(429, "later")
        } else {
            text("ok")
        }]
    });
    let server = home.serve();
    ["one", "two"]
        .into_iter()
        .for_each(|message| drop(server.say(message)));
    has(server.say("/compact").error().1, "nothing was changed");
    server.say("three");
    assert_eq!(home.model.last().messages().len(), 6);
}

#[test]
fn a_summarys_request_is_repaired_like_any_other() {
    let home = Home::new();
    home.model
        .otherwise(|seen| match seen.json.get("max_tokens") {
            Some(_) => vec![http(
                400,
                "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            )],
            None => vec![text(if seen.is_summary() {
                "THE SUMMARY"
            } else {
                "ok"
            })],
        });
    let server = home.serve();
    ["one", "two"]
        .into_iter()
        .for_each(|message| drop(server.say(message)));
    has(server.say("/compact").reply(), "Compacted from");
    assert!(home.model.last().json["max_completion_tokens"].is_number());
    server.say("three");
    has(home.model.last().raw, "THE SUMMARY");
}

#[test]
fn a_long_history_is_summarised_when_it_goes_on_after_a_pause_and_only_then() {
    for (resting, is_down, summaries) in [
        (json!(2000), false, 1),
        (json!(2000), true, 0),
        (json!(50_000), false, 0),
        (Value::Null, false, 0),
    ] {
        let home = Home::new();
        let mut config: Value = serde_json::from_str(&home.read("config.json")).unwrap();
        config["agents"]["main"]["restingTokens"] = resting;
        home.write("config.json", config.to_string());
        home.model.otherwise(move |seen| match seen.is_summary() {
            true if is_down => vec![http(400, "no")],
            true => vec![text("They spoke of roofs.")],
            false => vec![text("ok")],
        });
        let server = home.serve();
        server.say("/pin The cat is Miso");
        for number in 0..6 {
            server.say(&format!("Message {number}.{}", " About roofs.".repeat(200)));
        }
        drop(server);
        assert!(!home.model.requests().iter().any(|seen| seen.is_summary()));
        let aged = home.transcript().into_iter().map(|mut entry| {
            if let Some(at) = entry["message"]["timestamp"].as_i64() {
                entry["message"]["timestamp"] = json!(at - 2 * 3_600_000);
            }
            format!("{entry}\n")
        });
        std::fs::write(home.transcript_path(), String::from_iter(aged)).unwrap();

        let server = home.serve();
        assert_eq!(
            [
                server.say("Back again").reply(),
                server.say("And more").reply()
            ],
            ["ok", "ok"]
        );
        let requests = home.model.requests();
        let last = &requests
            .iter()
            .rfind(|seen| seen.newest().contains("And more"))
            .unwrap()
            .raw;
        has(last, "The cat is Miso");
        assert_eq!(
            (
                last.matches("They spoke of roofs.").count(),
                last.contains("Message 0.")
            ),
            (summaries, summaries == 0)
        );
    }
}
