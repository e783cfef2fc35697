"""A session that outgrows its window: before a request, in the middle of a run, and on `/compact`."""

from __future__ import annotations

import random
from collections.abc import Iterator

from ..model import SUMMARY, fact_of
from ..trial import Breach, Trial
from ..world import World
from .messages import follow, send

SESSION = "agent:brief:long"
PINNED = fact_of("msg-pin-000001")


def outgrow_the_window(world: World, dice: random.Random) -> None:
    # About three of these in a row fill the window.
    studies = ["study"] * 4
    studies.insert(dice.choice((1, 4)), "/compact")
    for words in (f"/pin {PINNED}", *studies, "Answer"):
        follow(world, send(world, SESSION, words, dice))
        # The run's end has been announced, so all of this is promised.
        record = world.look(f"/v1/sessions/{SESSION}/record?limit=1000")["items"]
        known = {deed.subject for deed in world.deeds if deed.kind == "compaction"}
        for item in record:
            if item["type"] == "compaction" and item["id"] not in known:
                world.hear(world.note("compaction", item["id"]), b"", item)


def summaries_last(trial: Trial) -> Iterator[Breach]:
    """That the record keeps what they stand for is for `messages` to judge."""
    if not trial.messages(SESSION):
        return
    stored = [item["summary"] for item in trial.record(SESSION, "compaction")]
    promised = [deed.answer["summary"] for deed in trial.deeds("compaction") if deed.answer]
    if stored[: len(promised)] != promised or not all(SUMMARY.fullmatch(summary) for summary in stored):
        detail = f"{[text[:20] for text in promised]} are {[text[:20] for text in stored]}"
        yield Breach("a compaction lasts, and is whole", detail)


def nothing_is_forgotten(trial: Trial) -> Iterator[Breach]:
    """Each message still reaches the model, in a summary or as it was, and so does the pin."""
    if not (messages := trial.messages(SESSION)):
        return
    said = [message for message in messages if not message.value["message"].startswith("/")]
    facts = [PINNED, *(fact_of(message.subject) for message in said)]
    result = trial.run(SESSION, "recall msg-recall-000001")
    if forgotten := [fact for fact in facts if fact not in result["reply"]]:
        yield Breach("a compacted session goes on, and knows its past", f"not {forgotten}: {result!s:.300}")
