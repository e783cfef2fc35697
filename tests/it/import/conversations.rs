//! Conversations.

use super::*;

#[test]
fn a_conversation_goes_on_along_its_last_branch() {
    let mover = Mover::new(json!({}));
    let mut calling = said("c", "b", "assistant", "Looking.");
    calling["message"]["content"].as_array_mut().unwrap().extend([
        json!({"type": "thinking", "thinking": "private", "thinkingSignature": "signed"}),
        json!({"type": "toolCall", "id": "call|1", "name": "browser", "arguments": {"key": KEY}}),
        json!({"type": "toolCall", "id": "unanswered", "name": "read", "arguments": {}}),
    ]);
    let mut result = said("d", "c", "toolResult", &format!("the page says {KEY}"));
    result["message"]["toolCallId"] = json!("call|1");
    let mut picture = said("e", "leaf", "user", "cut in HALF");
    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
    picture["message"]["content"]
        .as_array_mut()
        .unwrap()
        .push(image);
    let events = [
        json!({"type": "session", "version": 3, "id": "s"}),
        said("a", "", "user", "summarised"),
        json!({"type": "model_change", "id": "kept", "parentId": "a"}),
        said("b", "kept", "user", "first kept"),
        calling,
        result,
        json!({"type": "compaction", "id": "sum", "parentId": "d", "summary": "We spoke of tides.", "firstKeptEntryId": "kept"}),
        said("x", "sum", "user", "rewound"),
        json!({"type": "leaf", "id": "leaf", "parentId": "x", "targetId": "sum"}),
        picture,
        said("f", "e", "assistant", "A crab."),
    ];
    mover.converse("agent:main:main", json!({}), &events);
    let file = "agents/main/sessions/agent-main-main.jsonl";
    let stored = fs::read_to_string(mover.source.join(file)).unwrap();
    mover.write(file, stored.replace("HALF", r"\ud83e") + "\n{\"torn");
    mover.converse("agent:main:cron:1", json!({}), &exchange("a job's run"));
    let report = mover.import();
    for line in [
        "1 conversation of main, with 6 messages",
        "1 image of main",
        "1 record of main",
        "1 transcript of main",
    ] {
        has(&report, line);
    }
    lacks(json!(mover.home.transcript()), KEY);

    // The mock refuses a request that a provider would.
    let prompt = mover.prompt_in("main");
    for part in [
        "We spoke of tides.",
        "first kept",
        "the page says [secret:",
        "cut in \u{fffd}",
        "A crab.",
    ] {
        has(&prompt, part);
    }
    ["summarised", "rewound", "signed", "AAAA"]
        .iter()
        .for_each(|part| lacks(&prompt, part));
    has(
        mover.home.cli(&["sessions", "show", "main"]).out,
        "summarised",
    );
}

#[test]
fn what_a_reset_has_ended_can_be_found_and_is_not_sent() {
    let mover = Mover::new(json!({}));
    let events = [
        said("a", "", "user", "about zebras"),
        json!({"type": "reset", "id": "r", "parentId": "a"}),
        said("b", "r", "user", "about otters"),
    ];
    mover.converse("agent:main:main", json!({}), &events);
    mover.write(
        "agents/main/sessions/old.jsonl.reset.2026-01-01",
        &exchange("about lemurs")[0],
    );
    mover.import();
    let prompt = mover.prompt_in("main");
    has(&prompt, "otters");
    for word in ["zebras", "lemurs"] {
        lacks(&prompt, word);
        has(
            mover.home.cli(&["sessions", "search", word]).out,
            &format!("about {word}"),
        );
    }
}

#[cfg(feature = "telegram")]
#[test]
fn a_group_stays_a_group_and_a_strangers_chat_gets_nothing_of_main() {
    let telegram = json!({"botToken": "1:bot-never-shown", "apiRoot": "http://127.0.0.1:9", "allowFrom": [1, 2]});
    let mover = Mover::new(json!({"channels": {"telegram": telegram}}));
    mover.write("workspace/MEMORY.md", "The code is 4711.");
    mover.converse(
        "agent:main:telegram:group:-5:topic:7",
        json!({}),
        &exchange("in the group"),
    );
    let from_chat = json!({"deliveryContext": {"channel": "telegram", "to": "telegram:2"}});
    mover.converse("agent:main:main", from_chat, &exchange("in private"));
    mover.import();
    let prompt = mover.prompt_in("telegram:-5:7");
    has(&prompt, "in the group");
    lacks(&prompt, "4711");
    lacks(mover.prompt_in("telegram:2"), "in private");
    has(mover.prompt_in("main"), "4711");
}
