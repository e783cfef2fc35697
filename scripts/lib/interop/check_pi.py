"""pi's own reader on our transcripts.

It validates almost nothing, so what it rebuilds is compared with what peacrab sent the model.
"""

from __future__ import annotations

import itertools
import json
from pathlib import Path

from common.harness import Home, Json, MockModel, Reply, Server, expect

from . import outside

HERE = Path(__file__).resolve().parent


def rebuilt(transcript: Path) -> list[Json]:
    """The messages that pi would send a model to continue this transcript."""
    name = "@mariozechner/pi-coding-agent"
    package = outside.npm("pi", f"{name}@0.58.3") / name
    read = json.loads(outside.run([outside.need("node"), HERE / "pi-context.mjs", package, transcript]))
    lines = transcript.read_bytes().splitlines()
    expect(read["entries"] == len(lines), f"pi parsed {read['entries']} of {len(lines)} lines")
    expect(json.loads(lines[0])["version"] == read["version"], f"pi's format is version {read['version']}")
    return list(read["messages"])


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if block["type"] == "text")


def from_pi(message: Json) -> Json:
    blocks = message["content"] if message["role"] == "assistant" else []
    return {
        "role": "tool" if message["role"] == "toolResult" else message["role"],
        "text": text_of(message),
        "calls": [(b["id"], b["name"], b["arguments"]) for b in blocks if b["type"] == "toolCall"],
        "answers": message.get("toolCallId"),
    }


def from_request(message: Json) -> Json:
    calls = [(call["id"], call["function"]) for call in message.get("tool_calls", [])]
    return {
        "role": message["role"],
        "text": text_of(message),
        "calls": [(key, call["name"], json.loads(call["arguments"])) for key, call in calls],
        "answers": message.get("tool_call_id"),
    }


def compare(transcript: Path, request: Json, reply: str, compacted: bool) -> int:
    """pi must rebuild the last request and its reply. Gives the number of messages compared."""
    theirs = rebuilt(transcript)
    ours = [*request["messages"][1:], {"role": "assistant", "content": reply}]
    if compacted:
        summary, preamble = theirs.pop(0), text_of(ours.pop(0))
        expect(summary["role"] == "compactionSummary", f"pi's first message is no summary: {summary}")
        expect(summary["summary"] and summary["summary"] in preamble, f"{summary} is not in {preamble!r}")
    expect(any(message["role"] == "tool" for message in ours), "no tool result is left to compare")
    pairs = itertools.zip_longest(map(from_pi, theirs), map(from_request, ours))
    for number, (read, sent) in enumerate(pairs, 1):
        expect(read == sent, f"message {number} differs:\n  pi:      {read}\n  peacrab: {sent}")
    return len(ours) + compacted


def reader() -> str:
    """pi's reader rebuilds our transcript message by message, also after two compactions."""
    numbers = itertools.count(1)

    def script(request: Json) -> Reply:
        last = request["messages"][-1]
        if last["role"] == "user" and "Use tools." in text_of(last) and "tools" in request:
            calls = [("read", {"path": "note.txt"}), ("read", {"path": "missing.txt"})]
            return Reply("Looking.", calls, reasoning="Two files.")
        return Reply(f'Reply {next(numbers)}: "蟹"\n🦀 \\ \u2028 end.')

    with MockModel(script) as model:
        config = model.config()
        config["providers"]["mock"]["contextWindow"] = 8192
        with Home(config) as home, Server(home) as server:
            server.run("Hello.")
            (home.workspace / "note.txt").write_text("buy rice\n買米\n", encoding="utf-8")
            counts = []
            for compactions in range(3):
                for turn in range(6):
                    server.run(f"Part {compactions}, turn {turn}. {'Some more words. ' * 20}Use tools.")
                if compactions:
                    server.run("/compact")
                reply = server.run("And now?")["reply"]
                [transcript] = home.transcripts()
                stored = transcript.read_bytes().count(b'"type":"compaction"')
                expect(stored == compactions, f"{stored} compactions are stored, not {compactions}")
                counts.append(compare(transcript, model.requests[-1], reply, compactions > 0))
    return f"{counts} messages agree after 0, 1 and 2 compactions"
