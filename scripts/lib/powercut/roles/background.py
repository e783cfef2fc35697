"""Work that outlasts its run: background commands and sub-agents."""

from __future__ import annotations

import json
import random
from collections.abc import Iterator

from ..trial import Breach, Trial
from ..world import World
from .messages import follow, send

SESSIONS = {"launch": "process", "delegate": "child"}


def start_background_work(world: World, dice: random.Random) -> None:
    def is_reported() -> bool:
        world.stage.hurry()
        return all(world.stage.processes().values())

    for verb in dice.sample(list(SESSIONS), 2):
        follow(world, send(world, SESSIONS[verb], verb, dice))
        world.wait_for("a process to be reported", is_reported)


def each_is_reported_once(trial: Trial) -> Iterator[Breach]:
    """What a call of unknown outcome may have started need not be."""
    for session in {message.value["sessionKey"] for message in trial.deeds("message")} & {*SESSIONS.values()}:
        started = sum(not result["isError"] for result in trial.record(session, "result"))
        reports = trial.record(session, "report")
        endings = [item["runId"] for item in trial.record(session, "end") if item["status"] == "ok"]
        if not started <= len(reports) <= 1 or any(report["runId"] not in endings for report in reports):
            yield Breach(f"background work is reported once: {session}", f"{started} started: {reports}")
        for report in reports:
            outcome = "-output" if session == "process" else "re:"
            if "was lost" not in report["text"] and outcome not in json.dumps(report["quotes"]):
                yield Breach(f"a report has the outcome: {session}", f"{report['text']} {report['quotes']}")
