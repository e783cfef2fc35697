"""Messages over HTTP: each that was acknowledged is answered once and in order, and its ending lasts."""

from __future__ import annotations

import base64
import contextlib
import json
import random
from collections.abc import Callable, Iterator

from chaos.provider import ANSWERED, MARK
from common.harness import Json, expect

from ..trial import Breach, Trial
from ..world import LOST_LINE, Deed, World

ATTACHED = b"a line of an attached file\n" * 50


def send(world: World, session: str, words: str, dice: random.Random, **fields: object) -> Deed:
    """`words` are a slash command, or a verb for the model."""
    tag = world.tag(session.rpartition(":")[2])
    text = words if words.startswith("/") else f"{words} {tag}{' and so on' * dice.choice((0, 60, 150))}"
    body = {"sessionKey": session, "message": text, "idempotencyKey": tag, "respond": "accepted", **fields}
    message = world.note("message", tag, body)
    world.ask(message, "POST /v1/runs", body)
    return message


def follow(world: World, message: Deed, react: Callable[[Json], None] = lambda event: None) -> Json:
    ending, request = world.note("ending", message.subject), f"GET /v1/runs/{message.answer['runId']}/events"
    for _ in world.attempts(f"{message.subject} to end"):
        with contextlib.suppress(*LOST_LINE), world.open(request, None, {}) as response:
            expect(response.status == 200, f"{request} gave {response.status}")
            for line in (line for line in response if line.strip() and line.endswith(b"\n")):
                event = json.loads(line)
                react(event)
                if event.get("phase") == "accepted":
                    world.hear(world.note("event", message.subject), b"", event)
                if event["stream"] == "end":
                    world.hear(ending, line, event["result"])
                    return ending.answer
    raise AssertionError("attempts end by raising")


def talk(world: World, dice: random.Random) -> None:
    file = {"name": "notes.txt", "data": base64.b64encode(ATTACHED).decode()}
    follow(world, send(world, "plain", "Read", dice, files=[file]))
    for _ in range(3):
        for message in [send(world, "plain", "Answer", dice) for _ in range(dice.randint(1, 2))]:
            follow(world, message)


def use_tools(world: World, dice: random.Random) -> None:
    for message in [send(world, "tools", "run", dice) for _ in range(2)]:
        follow(world, message)


def join_runs(world: World, dice: random.Random) -> None:
    for modes in dice.sample([["collect", "collect"], ["steer"]], 2):
        held = send(world, "joined", "hold", dice)
        waiting = [send(world, "joined", "Answer", dice, queue=mode) for mode in modes]
        world.stage.model.gates[held.subject].set()
        for message in (held, *waiting):
            follow(world, message)


def cancel(world: World, dice: random.Random) -> None:
    follow(world, send(world, "cancelled", "Answer", dice))
    running, queued = (send(world, "cancelled", verb, dice) for verb in ("hold", "Answer"))
    for message in (queued, running):
        abort = world.note("ending", message.subject, "abort")
        world.ask(abort, f"POST /v1/runs/{message.answer['runId']}/abort")
        follow(world, message)
    follow(world, send(world, "cancelled", "Answer", dice))


def send_again(trial: Trial) -> Iterator[Breach]:
    """A client repeats what was not acknowledged. The last two that were, and one more, are repeated too."""
    messages = trial.deeds("message")
    acknowledged = sorted((message for message in messages if message.answer), key=lambda own: own.told)
    chosen = acknowledged[-2:] + acknowledged[int(trial.cut.moment) % (len(acknowledged) or 1) :][:1]
    for message in messages:
        tag, promised = message.subject, message.answer.get("runId", "")
        is_repeated = not promised or message in chosen
        trial.run_ids[tag] = trial.ask("POST /v1/runs", message.value)["runId"] if is_repeated else promised
        if promised not in ("", trial.run_ids[tag]):
            yield Breach("a key gives the same run", f"{tag} was {promised}, and is {trial.run_ids[tag]}")


def announced(trial: Trial, tag: str) -> list[Json]:
    results = (ending.answer for ending in trial.deeds("ending", tag))
    return [result for result in results if result.get("status") in ("ok", "error", "aborted")]


def kind_of(message: Deed, result: Json) -> str:
    signs = {
        "slash command": message.value["message"].startswith("/"),
        "merged run": "mergedInto" in result,
        "cancelled run": result.get("status") == "aborted",
        "run with tools": result.get("tools"),
    }
    return next((kind for kind, sign in signs.items() if sign), "plain run")


def is_excused(trial: Trial, result: Json) -> bool:
    """A hole in the journal cannot be told from damage. It may cost a result that nobody has heard of."""
    return trial.is_reordered and "lost to damage" in result.get("error", {}).get("message", "")


def endings_last(trial: Trial) -> Iterator[Breach]:
    for tag, run_id in trial.run_ids.items():
        trial.results[tag] = trial.ask(f"GET /v1/runs/{run_id}", may_miss=True)
    replies = {result["runId"]: result for result in trial.results.values() if result}
    for message in trial.deeds("message"):
        tag, result = message.subject, trial.results[message.subject]
        if not result:
            yield Breach("an accepted message is kept", f"{tag} is unknown")
            continue
        deletions = trial.deeds("delete", message.value["sessionKey"])
        if any(message.asked < own.asked for own in deletions) and result.get("error"):
            continue
        for told in announced(trial, tag):
            if changed := sorted(name for name in {*told, *result} if told.get(name) != result.get(name)):
                detail = f"{tag}: " + "; ".join(
                    f"{n} was {told.get(n)!r:.80}, is {result.get(n)!r:.80}" for n in changed
                )
                yield Breach(f"an ending lasts: {kind_of(message, told)}, in {', '.join(changed)}", detail)
        carrier = replies.get(result.get("mergedInto"), result)
        if result["status"] == "aborted":
            is_fine = any(ending.value == "abort" for ending in trial.deeds("ending", tag))
        elif message.value["message"].startswith("/"):
            is_fine = result["status"] == "ok" and result["reply"]
        else:
            is_fine = result["status"] == "ok" and tag in ANSWERED.findall(carrier["reply"])
        if not (is_fine or is_excused(trial, result) or is_excused(trial, carrier)):
            yield Breach(f"a message is answered: {kind_of(message, result)}", f"{tag}: {result}")


def records_are_whole(trial: Trial) -> Iterator[Breach]:
    sessions: dict[str, list[Deed]] = {}
    for message in trial.deeds("message"):
        # What came before a deletion is for `sessions` to judge.
        if all(
            deletion.asked < message.asked for deletion in trial.deeds("delete", message.value["sessionKey"])
        ):
            sessions.setdefault(message.value["sessionKey"], []).append(message)
    for session, messages in sessions.items():
        stored = [item["runId"] for item in trial.record(session, "user")]
        in_turn = [trial.run_ids[m.subject] for m in messages if m.value.get("queue") != "steer"]
        if [run for run in stored if run in in_turn] != [run for run in in_turn if run in stored]:
            yield Breach("messages are stored once and in order", f"{session} has {stored}, for {in_turn}")
        for message in messages:
            if flaw := flaw_in_record(trial, session, message):
                kind = kind_of(message, trial.results[message.subject])
                yield Breach(f"the record is whole: {kind}", f"{message.subject} {flaw}")


def flaw_in_record(trial: Trial, session: str, message: Deed) -> str | None:
    tag, run_id, result = message.subject, trial.run_ids[message.subject], trial.results[message.subject]
    asked = [item for item in trial.record(session, "user") if item["runId"] == run_id]
    endings = [item["status"] for item in trial.record(session, "end", "unheard") if item["runId"] == run_id]
    answers = [item["text"] for item in trial.record(session, "reply") if f"re:{tag}" in item["text"]]
    may_be_cancelled = any(ending.value == "abort" for ending in trial.deeds("ending", tag))
    if result.get("status") == "aborted":
        return None if set(endings) == {"aborted"} else f"was cancelled, and has the endings {endings}"
    if message.value["message"].startswith("/") or (may_be_cancelled and is_excused(trial, result)):
        return None if endings else "has left no trace"
    if len(asked) != 1 or len(answers) != 1:
        return f"is stored {len(asked)} times, with {len(answers)} answers"
    if result.get("reply") and answers[0] not in result["reply"]:
        return f"was answered {result['reply']!r:.80}, and has {answers[0]!r:.80}"
    if "queue" not in message.value and endings.count("ok") != 1:
        return f"has the endings {endings}"
    contents = [trial.fetch(f"GET {file['url']}")[1] for file in asked[0]["files"]]
    return None if contents == [ATTACHED] * len(message.value.get("files", [])) else "has lost its file"


def no_tool_runs_twice(trial: Trial) -> Iterator[Breach]:
    sessions = {message.value["sessionKey"] for message in trial.deeds("message")}
    stored = MARK.findall(json.dumps([trial.record(session, "reply") for session in sessions]))
    for mark, times in trial.commands_run().items():
        if times > 1:
            yield Breach("no tool call runs twice", f"{mark} ran {times} times")
        # The model, never having heard of it, has been free to make it again.
        if mark not in stored:
            yield Breach("no tool call runs unrecorded", f"{mark} ran, and is in no record")


def event_numbers_rise(trial: Trial) -> Iterator[Breach]:
    for tag, seen in {
        event.subject: event.answer["seq"] for event in trial.deeds("event") if event.answer
    }.items():
        if not announced(trial, tag) and trial.results[tag].get("status") == "ok":
            stream = trial.fetch(f"GET /v1/runs/{trial.run_ids[tag]}/events")[1]
            if (first := json.loads(stream.strip().splitlines()[0])["seq"]) <= seen:
                yield Breach("no event's number repeats", f"{tag} had {seen}, and goes on with {first}")
