"""What must be true after a storm. Each check yields one line for each breach."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from typing import Callable

from common.harness import Json

from .client import Sent
from .provider import ANSWERED, EFFECTS, MARK, TAG
from .storm import Storm

FRUITLESS_STARTS = 5


class Evidence:
    """The clients' notes, and the home as read without any code of the server's."""

    def __init__(self, storm: Storm) -> None:
        self.storm = storm
        self.sent = [message for client in storm.clients for message in client.sent]
        self.results = {message.run_id: message.result for message in self.sent}
        self.chats = storm.chats
        self.damaged: list[str] = []
        self.transcripts: dict[str, list[Json]] = {}
        for path in storm.home.transcripts():
            entries = self.transcripts[path.name] = []
            for number, line in enumerate(path.read_bytes().splitlines(keepends=True), 1):
                try:
                    entries.append(dict(json.loads(line)))
                except (ValueError, TypeError):
                    self.damaged.append(f"{path.name}:{number} does not parse")
        self.entries = [entry for entries in self.transcripts.values() for entry in entries]
        # Each member has a workspace of their own.
        effects = "".join(path.read_text() for path in storm.home.path.rglob(EFFECTS))
        self.effects = Counter(MARK.findall(effects))
        users = [message for message in self.stored("user") if not message.get("note")]
        self.asked = [(tag, user["runId"]) for user in users for tag in TAG.findall(json.dumps(user))]
        self.endings = [e["data"] for e in self.entries if e.get("customType") == "peacrab.runEnd"]
        blocks = [block for message in self.stored("assistant") for block in message["content"]]
        calls = [block for block in blocks if block["type"] == "toolCall"]
        self.marks = {call["id"]: MARK.findall(json.dumps(call))[0] for call in calls}
        self.delivered = Counter(
            tag for chat in self.chats for text in chat.received for tag in ANSWERED.findall(text)[-1:]
        )

    def stored(self, role: str) -> list[Json]:
        return [entry["message"] for entry in self.entries if entry.get("message", {}).get("role") == role]

    def failed_runs(self) -> set[str]:
        return {ending["runId"] for ending in self.endings if ending["status"] == "error"}

    def outcome(self, message: Sent) -> str:
        result = message.result or {"status": "lost"}
        return str(result["error"]["code"] if result["status"] == "error" else result["status"])


def nothing_lost(seen: Evidence) -> Iterator[str]:
    stored = {tag for tag, _ in seen.asked}
    for client in seen.storm.clients:
        for at, message in enumerate(client.sent):
            result, outcome = message.result or {}, seen.outcome(message)
            carrier = seen.results.get(result.get("mergedInto", message.run_id)) or {}
            if outcome == "ok":
                fine = message.tag in stored and message.tag in ANSWERED.findall(carrier.get("reply", ""))
            elif outcome == "aborted":
                fine = any(later.queue == "interrupt" for later in client.sent[at + 1 : at + 5])
            elif outcome == "interrupted":
                fine = message.deaths_during >= FRUITLESS_STARTS
            else:
                fine = outcome == "all_models_failed"
            if not fine:
                yield f"{message.tag} (run {message.run_id}) is {outcome}: {message.result}"


def endings_last(seen: Evidence) -> Iterator[str]:
    for message in seen.sent:
        if message.final != message.result:
            yield f"{message.tag} ended as {message.result}, but after a restart as {message.final}"
    for run_id, count in Counter(ending["runId"] for ending in seen.endings).items():
        if count > 1:
            yield f"run {run_id} has {count} stored endings"


def order_held(seen: Evidence) -> Iterator[str]:
    """Only a message that steers a running run may pass others, and never another of its kind."""
    steering = {m.tag for m in seen.sent if m.queue == "steer" and "mergedInto" in (m.result or {})}
    latest: dict[tuple[str, bool], str] = {}
    for tag, _ in seen.asked:
        session, steers = tag.split("-")[1], tag in steering
        for before in (latest.get((session, kind), "") for kind in {steers, False}):
            if tag <= before:
                yield f"{tag} is stored after {before}"
        latest[session, steers] = tag


def no_tool_ran_twice(seen: Evidence) -> Iterator[str]:
    recorded = set(seen.marks.values())
    for mark, count in seen.effects.items():
        if count > 1:
            yield f"the call {mark} ran {count} times"
        if mark not in recorded:
            yield f"the call {mark} ran, but no transcript holds it"
    for result in seen.stored("toolResult"):
        if not result["isError"] and not seen.effects[seen.marks.get(result["toolCallId"], "")]:
            yield f"the call {result['toolCallId']} is stored as done, but never ran"


def resends_give_the_same_run(seen: Evidence) -> Iterator[str]:
    for message in seen.sent:
        if set(message.resent_as) - {message.run_id}:
            yield f"{message.tag} is run {message.run_id}, and also {message.resent_as}"


def events_add_up(seen: Evidence) -> Iterator[str]:
    for message in seen.sent:
        numbers = [event["seq"] for event in message.events]
        if numbers != sorted(set(numbers)):
            yield f"the events of {message.tag} are numbered {numbers}"
        text = ""
        for event in message.events:
            if event["stream"] in ("text", "reset"):
                text = event["text"] if event["stream"] == "reset" else text + event["delta"]
        if message.result and text != message.result["reply"]:
            yield f"{message.tag} streamed {text!r}, but its reply is {message.result['reply']!r}"


def transcripts_parse(seen: Evidence) -> Iterator[str]:
    yield from seen.damaged
    for name, entries in seen.transcripts.items():
        if not entries or entries[0].get("type") != "session":
            yield f"{name} has no header"
        for before, entry in zip(entries[1:], entries[2:]):
            if entry.get("parentId") != before.get("id"):
                yield f"{name}: entry {entry.get('id')} does not follow the one before it"
    for call, count in Counter(result["toolCallId"] for result in seen.stored("toolResult")).items():
        if count > 1 or call not in seen.marks:
            yield f"the call {call} has {count} results, or is not stored itself"


def chats_delivered(seen: Evidence) -> Iterator[str]:
    for service in seen.storm.services:
        yield from service.misuses
    runs, failed = dict(seen.asked), seen.failed_runs()
    for chat in seen.chats:
        # A report of failure names no message, so it is known by its place between the answers.
        answers = [(ANSWERED.findall(text) or [""])[-1] for text in chat.received]
        firsts = [tag for at, tag in enumerate(answers) if not tag or tag not in answers[:at]]
        reports = iter(firsts)
        for tag in chat.tags:
            if tag not in runs:
                yield f"{tag} is in no transcript"
            elif runs[tag] not in failed and not seen.delivered[tag]:
                yield f"the answer to {tag} was never delivered"
            elif ("" if runs[tag] in failed else tag) not in reports:
                yield f"the answer or report for {tag} is missing from its place"
                break


def no_reply_twice(seen: Evidence) -> Iterator[str]:
    """Where the service can drop a repeat."""
    for chat in seen.chats:
        for tag in chat.tags:
            if chat.service.has_idempotent_sends and seen.delivered[tag] > 1:
                yield f"the answer to {tag} arrived {seen.delivered[tag]} times"


def storm_was_real(seen: Evidence) -> Iterator[str]:
    """A server that failed every message, or a load that met no kill, would pass the checks above."""
    followups = [message for client in seen.storm.clients[:2] for message in client.sent]
    answered = sum(seen.outcome(message) == "ok" for message in followups)
    if answered < 0.8 * len(followups) or not answered:
        yield f"only {answered} of {len(followups)} plain messages were answered"
    wanted = {
        "met a kill": any(message.deaths_during for message in seen.sent),
        "ran a tool": bool(seen.effects),
        "was merged": any("mergedInto" in (message.result or {}) for message in seen.sent),
        "was sent again": any(message.resent_as for message in seen.sent),
    }
    yield from (f"no message {what}" for what, happened in wanted.items() if not happened)


CHECKS: list[Callable[[Evidence], Iterator[str]]] = [
    nothing_lost,
    endings_last,
    order_held,
    no_tool_ran_twice,
    resends_give_the_same_run,
    events_add_up,
    transcripts_parse,
    chats_delivered,
    no_reply_twice,
    storm_was_real,
]


def figures(seen: Evidence) -> Iterator[str]:
    def listed(counts: Counter[str]) -> str:
        return ", ".join(f"{count} {name}" for name, count in counts.most_common())

    storm = seen.storm
    crossed = sum(message.deaths_during > 0 for message in seen.sent)
    merged = sum("mergedInto" in (message.result or {}) for message in seen.sent)
    resends = sum(len(message.resent_as) for message in seen.sent)
    unknown = sum("outcome unknown" in json.dumps(result).lower() for result in seen.stored("toolResult"))
    compactions = sum(entry.get("type") == "compaction" for entry in seen.entries)

    yield f"server deaths: {listed(storm.deaths)}"
    yield f"provider faults, by request: {listed(storm.provider.faults)}"
    yield f"HTTP messages acknowledged: {len(seen.sent)} ({listed(Counter(map(seen.outcome, seen.sent)))})"
    yield f"of those, {crossed} lived through a death and {merged} were merged; {resends} deliberate resends"
    yield f"tool calls run: {len(seen.effects)}; reported as outcome unknown: {unknown}"
    yield f"transcript entries: {len(seen.entries)}, with {compactions} compactions"
    runs, failed = dict(seen.asked), seen.failed_runs()
    for service in storm.services:
        tags = [tag for chat in seen.chats if chat.service is service for tag in chat.tags]
        unanswered = [tag for tag in tags if not seen.delivered[tag]]
        lost = sum(runs.get(tag) not in failed for tag in unanswered)
        repeated = sum(max(0, seen.delivered[tag] - 1) for tag in tags)
        yield (
            f"{type(service).__name__} messages: {len(tags)}; {lost} lost, {repeated} answers repeated, "
            f"{len(unanswered) - lost} reported as failed, {service.throttled} sends throttled"
        )
