"""Jobs: one that is changed and removed, and reminders, whose arrival `chats` judges."""

from __future__ import annotations

import random
from collections.abc import Iterator

from ..stage import READER
from ..trial import Breach, Trial
from ..world import World


def keep_a_job(world: World, dice: random.Random) -> None:
    for name in ("Water", "Prune"):
        added = world.note("job", name, (name, False))
        if not world.ask(added, "POST /v1/jobs", {"message": name, "every": "300d"}, once=True):
            continue
        path, reworded = f"/v1/jobs/{added.answer['id']}", f"{name} {dice.randrange(100)} roses"
        world.ask(world.note("job", name, (reworded, False)), f"PATCH {path}", {"message": reworded})
        world.ask(world.note("job", name, (reworded, True)), f"POST {path}/pause")
        if name == "Water":
            world.ask(world.note("job", name, None), f"DELETE {path}", may_miss=True)


def set_reminders(world: World, dice: random.Random) -> None:
    for removes_itself in dice.sample([False, False, True], 3):
        tag = world.tag("reminder")
        body = {"message": f"Remind me of {tag}", "at": "0s", "to": READER, "once": removes_itself}
        if world.ask(world.note("delivery", tag), "POST /v1/jobs", body, once=True):
            world.await_post(world.stage.telegram, "bob", f"re:{tag}")


def job_is_as_promised(trial: Trial) -> Iterator[Breach]:
    jobs = trial.ask("GET /v1/jobs")["items"]
    for name in {deed.subject for deed in trial.deeds("job")}:
        found = [(job["message"], job["paused"]) for job in jobs if job["message"].startswith(name)]
        if found not in [[state] if state else [] for state in trial.possible("job", name)]:
            yield Breach("a job is as it was last set", f"{name} is {found}")
