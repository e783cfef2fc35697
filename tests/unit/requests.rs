//! Seeded properties of a request, in each wire format of the build. A failure names its seed.

use fastrand::Rng;
use peacrab::agent::model::wire::{self, Prompt};
use peacrab::agent::transcript::cut::cut;
use peacrab::agent::transcript::entry::{Compaction, CompactionDetails, EntryBody};
use peacrab::agent::transcript::history::History;
use peacrab::agent::transcript::view::{Audience, view};
use peacrab::base::message::{
    Assistant, Block, Call, Message, StopReason, ToolResult, ToolSpec, User,
};
use peacrab::base::{hash::Digest, text};
use peacrab::config::{Config, Quirks};

use crate::support::{json, strict};

const REQUEST: &str = "THE REQUEST IN HAND";

fn prose(random: &mut Rng) -> Vec<Block> {
    let word = ["word ", "語", "1,", "🦀", " "][random.usize(..5)];
    vec![Block::text(word.repeat([0, 1, 20, 300][random.usize(..4)]))]
}

/// Histories as crashes, damage and odd providers leave them: orphans, open calls, shared ids, blanks.
fn any_history(seed: u64) -> History {
    let (mut random, mut history) = (Rng::with_seed(seed), History::default());
    let length = random.usize(1..14);
    let request_at = random.usize(..length);
    let mut messages = Vec::new();
    for at in 0..length {
        let ids: Vec<String> = (0..random.usize(..4))
            .map(|_| format!("id{}", random.u8(..5)))
            .collect();
        if at == request_at {
            messages.push(Message::User(User {
                content: vec![Block::text(REQUEST)],
                run_id: "run".into(),
                ..User::default()
            }));
        } else if random.u8(..3) == 0 {
            messages.push(Message::User(User {
                content: prose(&mut random),
                note: at > request_at,
                ..User::default()
            }));
        } else if random.u8(..8) > 0 {
            let calls = ids.iter().map(|id| {
                Block::ToolCall(Call {
                    id: id.clone(),
                    name: "f".into(),
                    arguments: json!({}),
                    ..Call::default()
                })
            });
            let stop_reason = [
                StopReason::Stop,
                StopReason::ToolUse,
                StopReason::Length,
                StopReason::Aborted,
            ][random.usize(..4)];
            let content = prose(&mut random).into_iter().chain(calls).collect();
            messages.push(Message::Assistant(Assistant {
                content,
                stop_reason,
                provider: "p".into(),
                api: "openai-completions".into(),
                ..Assistant::default()
            }));
        }
        for tool_call_id in ids {
            if random.u8(..6) > 0 {
                messages.push(Message::ToolResult(ToolResult {
                    tool_call_id,
                    content: prose(&mut random),
                    ..ToolResult::default()
                }));
            }
        }
    }
    (0..).zip(messages).for_each(|(id, message): (u32, _)| {
        history.apply(id.to_string(), EntryBody::Message { message })
    });
    history
}

#[test]
fn any_history_cut_anywhere_is_a_valid_request_that_fits() {
    peacrab::cli::install(crate::EXTENSIONS);
    let models = wire::all().map(|format| {
        let config =
            json!({"providers": {"p": {"baseUrl": "http://127.0.0.1:1", "api": format.name}}});
        Config::parse(&config.to_string(), "/nowhere".as_ref())
            .unwrap()
            .model("p/m")
            .unwrap()
    });
    let models = Vec::from_iter(models);
    let tools = [ToolSpec {
        name: "f".into(),
        description: String::new(),
        is_external: false,
        parameters: serde_json::value::to_raw_value(&serde_json::json!({})).unwrap(),
    }];
    for (seed, room) in (0..60).flat_map(|seed| {
        (100..4000)
            .step_by(300)
            .map(move |room| (seed, room + seed as usize))
    }) {
        let mut history = any_history(seed);
        for (round, room) in [room, room / 2 + 60].into_iter().enumerate() {
            let cut = cut(&history, "run", room).unwrap();
            let id = format!("compaction{round}");
            let first_kept_entry_id = history
                .items
                .get(cut.first_kept)
                .map_or(&id, |item| &item.id)
                .clone();
            let summary =
                text::head_tokens(&"summary ".repeat(2000), cut.summary_tokens).to_owned();
            let details = CompactionDetails {
                request: cut.request,
                run_id: "run".into(),
                clip: cut.clip,
                ..CompactionDetails::default()
            };
            history.apply(
                id,
                EntryBody::Compaction(Compaction {
                    summary,
                    first_kept_entry_id,
                    details,
                    ..Compaction::default()
                }),
            );
            assert!(
                history.tokens() <= room,
                "seed {seed}: {} in {room}",
                history.tokens()
            );

            for model in &models {
                let (quirks, has_tools) = (
                    Quirks {
                        needs_alternation: seed % 3 == 0,
                        ..Quirks::default()
                    },
                    seed % 5 > 0,
                );
                let turns = view(
                    &history,
                    &Audience {
                        model,
                        quirks,
                        prompt: &Digest::of(""),
                        has_tools,
                        image_exists: &|_| true,
                    },
                )
                .turns;
                let prompt = Prompt {
                    system: "s",
                    tools: if has_tools { &tools } else { &[] },
                    turns: &turns,
                    forbid_tools: false,
                    reserve: 9,
                };
                let body = wire::encode(model, quirks, &prompt, "".as_ref()).json;
                assert_eq!(
                    strict::check(&serde_json::from_str(&body).unwrap()),
                    Ok(()),
                    "seed {seed}, room {room}"
                );
                assert_eq!(body.matches(REQUEST).count(), 1, "seed {seed}, room {room}");
            }
        }
    }
}
