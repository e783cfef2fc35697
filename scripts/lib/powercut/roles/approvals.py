"""Commands that need the owner's word: each runs only with it, and the word is on record."""

from __future__ import annotations

import functools
import json
import random
from collections.abc import Iterator

from chaos.provider import MARK
from common.harness import Json

from ..trial import Breach, Trial
from ..world import Deed, World
from .messages import follow, send

SESSION = "agent:careful:asking"
# The owner stops the run in place of answering for the last of them.
WISHES = ("allow", "deny", "stop")


def wish_for(command: str) -> str:
    return command.rpartition("# ")[2]


def mark_in(command: object) -> str:
    return "".join(MARK.findall(json.dumps(command))[:1])


def decide(world: World, dice: random.Random) -> None:
    def answer(message: Deed, event: Json) -> None:
        if event["stream"] != "tool" or event["status"] != "approval":
            return
        wish = wish_for(event["summary"])
        if wish == "stop":
            abort = world.note("ending", message.subject, "abort")
            world.ask(abort, f"POST /v1/runs/{message.answer['runId']}/abort")
        else:
            word = world.note("approval", mark_in(event["summary"]), wish == "allow")
            world.ask(word, f"POST /v1/approvals/{event['approvalId']}", {"allow": word.value}, may_miss=True)

    for wish in dice.sample(["allow", *WISHES], len(WISHES) + 1):
        message = send(world, SESSION, wish, dice)
        follow(world, message, functools.partial(answer, message))


def answer_the_rest(trial: Trial) -> Iterator[Breach]:
    def is_settled() -> bool:
        for pending in trial.ask("GET /v1/approvals")["items"]:
            if allow := wish_for(pending["command"]) == "allow":
                trial.allowed.add(mark_in(pending["command"]))
            trial.ask(f"POST /v1/approvals/{pending['id']}", {"allow": allow})
        return not trial.ask(f"GET /v1/sessions/{SESSION}", may_miss=True).get("runs")

    if trial.messages(SESSION):
        trial.stage.wait_for("the runs that need approval", is_settled)
    yield from ()


def only_the_approved_run(trial: Trial) -> Iterator[Breach]:
    """That none runs twice or without its call on record is for `messages` to judge."""
    if not trial.messages(SESSION):
        return
    ran = trial.commands_run()
    allowed = trial.allowed | {word.subject for word in trial.deeds("approval") if word.value}
    for call in (call for reply in trial.record(SESSION, "reply") for call in reply["calls"]):
        mark = mark_in(call["arguments"])
        decisions, results = (
            [item for item in trial.record(SESSION, kind) if item["callId"] == call["id"]]
            for kind in ("approval", "result")
        )
        words = [decision["allowed"] for decision in decisions]
        if mark not in allowed and (ran[mark] or any(words)):
            yield Breach("only an approved command runs", f"{mark} ran {ran[mark]} times, with {words}")
        elif len(words) > 1 or (ran[mark] and words != [True]):
            yield Breach("an approval is on record", f"{mark} ran {ran[mark]} times, with {words}")
        elif any(not result["isError"] for result in results) and not ran[mark]:
            yield Breach("a command that is said to have run has run", f"{mark}: {results}")
        elif any("denied by" in result["text"] for result in results) and words != [False]:
            yield Breach("a denial is on record", f"{mark} was denied, with {words}")
