"""A session that is named, started afresh and deleted."""

from __future__ import annotations

import contextlib
import json
import random
from collections.abc import Iterator

from ..trial import Breach, Trial
from ..world import World
from .messages import follow, send

SESSION = "life"
PATH = f"/v1/sessions/{SESSION}"


def live_and_delete(world: World, dice: random.Random) -> None:
    def name(title: str) -> None:
        world.ask(world.note("title", SESSION, title), f"PATCH {PATH}", {"title": title})

    follow(world, send(world, SESSION, "Answer", dice))
    name("Title one")
    follow(world, send(world, SESSION, "/new", dice))
    name("")
    follow(world, send(world, SESSION, "Answer", dice))
    name("Title two")
    world.ask(world.note("delete", SESSION), f"DELETE {PATH}", may_miss=True)
    follow(world, send(world, SESSION, "Answer", dice))


def are_as_promised(trial: Trial) -> Iterator[Breach]:
    messages = trial.messages(SESSION)
    if not messages:
        return
    described = trial.ask(f"GET {PATH}", may_miss=True)
    title = described["title"] if described.get("title", "").startswith("Title") else ""
    record = json.dumps(trial.record(SESSION, "user"))
    said = [message for message in messages if not message.value["message"].startswith("/")]
    for deletion in trial.deeds("delete"):
        left = [message.subject in record for message in said if message.asked < deletion.asked]
        if (any(left) or title) and (deletion.answer or not all(left)):
            yield Breach("a deleted session is gone, all of it", f"left: {left}, with the title {title!r}")
        if not any(left):
            return
    if not described:
        yield Breach("a session stays listed", f"{SESSION} is not found")
    elif title not in (titles := trial.possible("title", SESSION, "")):
        yield Breach("a session's name lasts", f"it is {title!r}, and not one of {titles}")
    if len(said) < len(messages):
        in_view = json.dumps(trial.ask(f"GET {PATH}/messages", may_miss=True))
        if said[0].subject in in_view or not trial.record(SESSION, "break"):
            yield Breach("/new lasts", f"{said[0].subject} is still in the conversation")


def no_copy_stays(trial: Trial) -> Iterator[Breach]:
    """The one check that looks into the home."""
    for deletion in (deed for deed in trial.deeds("delete") if deed.answer):
        said = [
            f"Answer {own.subject}".encode() for own in trial.messages(SESSION) if own.asked < deletion.asked
        ]
        for path in trial.stage.home.path.rglob("*"):
            with contextlib.suppress(OSError):
                if any(words in path.read_bytes() for words in said):
                    yield Breach("a deleted session leaves no copy", path.name)
