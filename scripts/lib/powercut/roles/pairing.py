"""Someone who is paired with a code, and removed again."""

from __future__ import annotations

import random
from collections.abc import Iterator

from ..trial import Breach, Trial
from ..world import World


def pair_and_remove(world: World, dice: random.Random) -> None:
    telegram, code = world.stage.telegram, world.note("code", "eve")
    world.ask(code, "POST /v1/pairings", {"name": "eve", "role": dice.choice(("member", "guest"))})
    with telegram.changed:
        telegram.write("eve", code.answer["code"])
        world.note("code sent", "eve").asked = telegram.snapshots[-1].moment
    world.await_post(telegram, "eve", "Welcome")
    world.wait_for("the code to be confirmed", lambda: code.answer["code"] not in str(telegram.unconfirmed))
    # So that some cuts find her paired.
    for _ in range(dice.randrange(20)):
        world.look("/v1/people")
    world.ask(world.note("removal", "eve"), "DELETE /v1/people/eve", may_miss=True)


def use_the_code(trial: Trial) -> Iterator[Breach]:
    """Before it has been sent, it must work. After a removal it must not."""
    is_removed = any(removal.answer for removal in trial.deeds("removal"))
    for code in trial.deeds("code"):
        if code.answer and (is_removed or not trial.deeds("code sent")):
            trial.stage.telegram.say("eve", code.answer["code"])
    yield from ()


def people_are_as_promised(trial: Trial) -> Iterator[Breach]:
    is_paired = any(
        person["key"] == "eve" and person["ids"] for person in trial.ask("GET /v1/people")["items"]
    )
    is_welcomed = any("Welcome" in text for text in trial.stage.telegram.texts("eve"))
    if removals := trial.deeds("removal"):
        if is_paired and removals[0].answer:
            yield Breach("a removal lasts", "eve is paired")
    elif any(code.answer for code in trial.deeds("code")) and not (is_paired and is_welcomed):
        yield Breach("a code works, and its pairing lasts", f"paired: {is_paired}, welcomed: {is_welcomed}")
