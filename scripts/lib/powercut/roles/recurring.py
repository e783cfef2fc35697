"""Jobs that come round again.

The clock cannot be put back for a trial. So daily jobs, which have one due time in all of it, show that
none fires twice, and a job of every second shows that one goes on.
"""

from __future__ import annotations

import json
import random
import time
from collections.abc import Iterator
from pathlib import Path

from chaos.provider import tag_of
from common.harness import Json

from ..stage import READER
from ..trial import Breach, Trial
from ..world import World

DAY_MS = 86_400_000
# When each daily job is due, in milliseconds from the start. The first was missed.
DAILY = {tag_of("daily", 1): -3_600_000, tag_of("daily", 2): 900}
TICK_MS = 1000
# Waiting for a firing takes up to a second, so most disks are only asked for its time.
WAIT_ON_ONE_IN = 10


def now_ms() -> int:
    return int(1000 * time.time())


def file_daily_jobs(world: World, home: Path) -> None:
    """Only in `jobs.json` can a long interval be given a first time that is near."""
    jobs = []
    for number, (tag, delay) in enumerate(DAILY.items()):
        due = world.note("daily", tag, now_ms() + delay).value
        task = {"message": f"Brief me on {tag}", "to": READER}
        jobs.append({"id": f"daily{number}", "schedule": {"everyMs": DAY_MS}, "nextAt": due, **task})
    (home / "jobs.json").write_text(json.dumps({"jobs": jobs}))


def let_jobs_recur(world: World, dice: random.Random) -> None:
    telegram = world.stage.telegram
    while True:
        tag = world.tag("tick")
        body = {"message": f"Count {tag}", "every": f"{TICK_MS // 1000}s", "to": READER}
        if world.ask(world.note("recurring job", tag), "POST /v1/jobs", body, once=True):
            break
    for daily in DAILY:
        world.await_post(telegram, "bob", f"re:{daily}")
    world.wait_for("two firings", lambda: len(reports(telegram.texts("bob"), tag)) >= 2)


def reports(texts: list[str], tag: str) -> set[str]:
    """A text that a death has repeated counts once."""
    return {text for text in texts if f"re:{tag}" in text}


def ticks_go_on(trial: Trial) -> Iterator[Breach]:
    """The job is then removed, or the server would never come to rest."""
    jobs = trial.ask("GET /v1/jobs")["items"]
    for added in trial.deeds("recurring job"):
        found = [job for job in jobs if added.subject in job["message"]]
        if len(found) > 1 or (added.answer and not found):
            yield Breach("a recurring job lasts", f"{added.subject} is there {len(found)} times")
        for job in found:
            if flaw := flaw_in_ticking(trial, added.subject, added.answer or job):
                yield Breach("a recurring job goes on", f"{added.subject} {flaw}")
            trial.ask(f"DELETE /v1/jobs/{job['id']}")


def flaw_in_ticking(trial: Trial, tag: str, first: Json) -> str | None:
    def shown() -> Json:
        return dict(trial.ask(f"GET /v1/jobs/{first['id']}"))

    def fresh() -> list[Json]:
        return [firing for firing in shown()["history"] if firing["at"] >= trial.began_ms]

    if not shown()["nextAt"]:
        return "has no next time"
    trial.stage.wait_for(f"{tag} to get a next time", lambda: shown()["nextAt"] > trial.began_ms)
    if (shift := (shown()["nextAt"] - first["nextAt"]) % TICK_MS) != 0:
        return f"is {shift} ms out of its rhythm"
    if int(trial.cut.moment) % WAIT_ON_ONE_IN == 0:
        trial.stage.wait_for(f"{tag} to fire", lambda: any(own["delivery"] == "delivered" for own in fresh()))
    # One for all that were missed, and one for each time that has come since.
    times, elapsed = len(fresh()), now_ms() - trial.began_ms
    return f"fired {times} times in {elapsed} ms" if times > 2 + elapsed // TICK_MS else None


def each_time_fires_once(trial: Trial) -> Iterator[Breach]:
    jobs, texts = trial.ask("GET /v1/jobs")["items"], trial.stage.telegram.texts("bob")
    for daily in trial.deeds("daily"):
        if len(told := reports(texts, daily.subject)) != 1:
            yield Breach("a due time fires once", f"{daily.subject} gave {[text[:60] for text in told]}")
        later = [job["nextAt"] - daily.value for job in jobs if daily.subject in job["message"]]
        if later != [DAY_MS]:
            yield Breach("a recurring job has its next time", f"{daily.subject} is due {later} ms later")
