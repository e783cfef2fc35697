"""Our three model clients against real model servers.

The model is tiny. These checks prove the protocols, so they ask of it only what it can copy.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from common.harness import Home, Json, MockModel, Reply, Server, expect, free_port

from . import check_pi, model_servers

REAL = f"real/{model_servers.MODEL}"
PATIENCE = 900  # seconds for one run, on a slow and busy machine
EXAMPLES = {
    "red.txt": "The word is apple.",
    "blue.txt": "The word is river.",
    "gold.txt": "The word is honey.",
}


@contextlib.contextmanager
def agent_on(
    url: str, others: Json | None = None, agent: Json | None = None, **real: Any
) -> Iterator[Server]:
    """A server whose model is the real one at `url`, with `real` as further keys of its provider."""
    provider = {
        "baseUrl": url,
        "maxOutputTokens": 48,
        "extraBody": {"temperature": 0},
        "toolStyle": "native",
    } | real
    config = {"providers": {"real": provider, **(others or {})}, "agents": {"main": agent or {"model": REAL}}}
    with Home(config) as home, Server(home) as server:
        yield server


def ask(server: Server, message: str, **fields: Any) -> tuple[Json, list[Json]]:
    """The result and events of a run, which the real model must have answered."""
    events = list(server.stream(message, PATIENCE, **fields))
    result = events[-1]["result"]
    expect(result["status"] == "ok" and result["model"] == REAL, f"the real model did not answer: {result}")
    shown = ""
    for event in events:
        if event["stream"] == "text":
            shown += event["delta"]
        elif event["stream"] == "reset":
            shown = event["text"]
    expect(shown.strip() and shown == result["reply"], f"streamed {shown!r}, but the result is {result}")
    return result, events


def notices(events: list[Json], kind: str) -> list[str]:
    return [event["message"] for event in events if event["stream"] == "notice" and event["kind"] == kind]


def converse(server: Server) -> str:
    """A streamed reply; then, after a restart, one that needs the first message."""
    _, events = ask(server, "My dog is called Biscuit. Say something nice about my dog.")
    deltas = sum(event["stream"] == "text" for event in events)
    expect(deltas > 1, "the reply came in one piece")
    server.stop()
    server.start()
    result, _ = ask(server, "What is my dog called?")
    expect("Biscuit" in result["reply"], f"the model did not recall the first message: {result['reply']!r}")
    expect(result["usage"]["input"] > 0 and result["usage"]["output"] > 0, f"no usage: {result['usage']}")
    return f"{deltas} deltas; then {result['reply'][:60]!r}"


def teach(request: Json) -> Reply:
    """Writes the worked examples without which this model calls no tool."""
    last = request["messages"][-1]
    if last["role"] == "tool":
        return Reply(last["content"].strip())
    return Reply(calls=[("read", {"path": name}) for name in EXAMPLES if name in last["content"]])


def use_a_tool(server: Server) -> str:
    server.home.workspace.mkdir(exist_ok=True)
    for name, text in {**EXAMPLES, "green.txt": "The word is tiger."}.items():
        (server.home.workspace / name).write_text(text)
    for name, text in EXAMPLES.items():
        example = server.run(f"Read the file {name}.", sessionKey="tools", model="mock/model")
        expect(example["reply"] == text, f"the worked example went wrong: {example}")
    result, _ = ask(server, "Read the file green.txt.", sessionKey="tools")
    used = [(tool["name"], tool["status"]) for tool in result["tools"]]
    expect(used[:1] == [("read", "ok")], f"the model did not read the file: {result}")
    expect("tiger" in result["reply"], f"the tool's result did not reach the model: {result['reply']!r}")
    return f"read {result['tools'][0]['summary']}; then {result['reply'][:60]!r}"


@contextlib.contextmanager
def taught_agent_on(url: str, **real: Any) -> Iterator[Server]:
    with MockModel(teach) as teacher, agent_on(url, teacher.config()["providers"], **real) as server:
        yield server


def chat() -> str:
    """llama-server streams a reply, and the session goes on after a restart."""
    with model_servers.llama_server() as url, agent_on(url) as server:
        return converse(server)


def tool_call() -> str:
    """A real model calls a tool and uses its result."""
    with model_servers.llama_server() as url, taught_agent_on(url) as server:
        return use_a_tool(server)


def anthropic() -> str:
    """Our Anthropic client against llama-server's /v1/messages, with a tool call."""
    with model_servers.llama_server() as url, taught_agent_on(url, api="anthropic-messages") as server:
        return f"{converse(server)}; {use_a_tool(server)}"


def responses() -> str:
    """Our Responses client against llama-server's /v1/responses, with a tool call."""
    with model_servers.llama_server() as url, taught_agent_on(url, api="openai-responses") as server:
        return f"{converse(server)}; {use_a_tool(server)}"


def ollama() -> str:
    """Ollama streams a reply, continues the session and calls a tool."""
    with model_servers.ollama() as url, taught_agent_on(url) as server:
        return f"{converse(server)}; {use_a_tool(server)}"


def guided() -> str:
    """llama-server and Ollama report a small model, and take the guided style's schema."""
    seen = []
    for start in (model_servers.llama_server, model_servers.ollama):
        with (
            start() as url,
            agent_on(
                url, toolStyle="auto", agent={"model": REAL, "denyTools": ["exec", "web_fetch"]}
            ) as server,
        ):
            result, events = ask(server, "Good evening!")
            expect('"action"' not in result["reply"], f"{start.__name__}: an action was shown: {result}")
            refusals = [warning for warning in notices(events, "warning") if "schema" in warning]
            expect(not refusals, f"{start.__name__}: {refusals}")
            # The examples alone have more tokens than the whole native prompt.
            read = result["usage"]["input"] + result["usage"].get("cacheRead", 0)
            expect(read > 1200, f"{start.__name__}: the request was not guided: {result['usage']}")
            seen.append(f"{start.__name__}: {result['reply'][:40]!r}")
    return "; ".join(seen)


def failover() -> str:
    """A dead primary fails over to llama-server."""
    with model_servers.llama_server() as url:
        dead = {"dead": {"baseUrl": f"http://127.0.0.1:{free_port()}/v1"}}
        with agent_on(url, dead, {"model": "dead/model", "fallbacks": [REAL]}) as server:
            _, events = ask(server, "Hello, how are you?")
            told = notices(events, "failover")
            expect(len(told) == 1, f"expected one failover notice: {events}")
            _, events = ask(server, "Say something nice about my dog.")
            expect(not notices(events, "retry"), f"the dead model was not left to rest: {events}")
    return told[0]


def compaction() -> str:
    """llama-server with a 1,280-token window carries a conversation through two compactions."""
    with model_servers.llama_server(1280) as url, agent_on(url) as server:
        said: list[str] = []
        compactions: list[Json] = []
        while len(compactions) < 2:
            day = len(said) // 2 + 1
            expect(day <= 30, f"only {len(compactions)} compactions in 30 turns")
            message = f"On day {day} I walked along the shore, counted {day * 7} crabs and watched the tide. "
            message += "The wind was cold, the gulls were loud and the boats stayed in the harbour all day. "
            message += "In the evening I made soup, mended a net and wrote to my sister. What did I count?"
            result, events = ask(server, message)
            told = notices(events, "compaction")
            expect(not any("failed" in notice for notice in told), f"the model wrote no summary: {told}")
            said += [message, result["reply"]]
            [transcript] = server.home.transcripts()
            entries = [json.loads(line) for line in transcript.read_bytes().splitlines()]
            compactions = [entry for entry in entries if entry["type"] == "compaction"]

        def agree(messages: list[Json], texts: list[str]) -> bool:
            # A user's message is stored with the time after it.
            found = [check_pi.text_of(message).strip() for message in messages]
            return len(found) == len(texts) and all(a.startswith(b.strip()) for a, b in zip(found, texts))

        stored = [entry["message"] for entry in entries if entry["type"] == "message"]
        expect(agree(stored, said), "the transcript does not hold the whole conversation")
        summary, *kept = check_pi.rebuilt(transcript)
        expect(summary["summary"] == compactions[-1]["summary"], f"pi found another summary: {summary}")
        expect(0 < len(kept) < len(said) and agree(kept, said[-len(kept) :]), f"pi rebuilt {kept}")
    return f"{len(said) // 2} turns; pi rebuilds the summary {summary['summary'][:50]!r} and {len(kept)} messages"


def window() -> str:
    """The window is found from llama-server and from Ollama, with none in the config."""
    for start, tokens in ((model_servers.llama_server, 3072), (model_servers.ollama, 2560)):
        with start(tokens) as url, agent_on(url) as server:
            result = server.run("crab " * 4000, PATIENCE)
            error = result.get("error", {})
            refused = error.get("code") == "context_overflow" and str(tokens) in error["message"].replace(
                ",", ""
            )
            expect(
                refused, f"{start.__name__}: a long message was not refused with {tokens} tokens: {result}"
            )
            ask(server, "Hello, how are you?")
    return str(error["message"])
