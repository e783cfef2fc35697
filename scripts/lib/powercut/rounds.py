"""A round: one recording, and the trials of its disks."""

from __future__ import annotations

import contextlib
import random
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from common.harness import Failed

from . import disk, roles
from .cuts import Cut, Cutter
from .history import Unaccounted
from .recording import Recording, record
from .stage import PATIENCE_SECONDS, Stage
from .trial import Breach, Trial
from .world import LOST_LINE


@dataclass
class Plan:
    seed: int
    number: int
    # For each experiment: the kinds of sync that it drops, and its number of disks.
    experiments: dict[tuple[str, ...], int]
    # An experiment that drops something needs only one breach.
    is_brief: bool
    # Where the first disk to show each kind of breach is kept.
    evidence: Path
    # Seconds for a server to come to rest. Without some syncs it never does.
    patience: int = PATIENCE_SECONDS
    is_quiet: bool = False


@dataclass
class Tally:
    disks: Counter[str] = field(default_factory=Counter)
    broken: int = 0
    breaches: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, other: Tally) -> None:
        self.disks += other.disks
        self.broken += other.broken
        self.breaches += other.breaches
        self.examples = {**other.examples, **self.examples}


@dataclass
class Outcome:
    tallies: dict[tuple[str, ...], Tally] = field(default_factory=dict)
    steps: Counter[str] = field(default_factory=Counter)
    syncs: Counter[str] = field(default_factory=Counter)
    promises: Counter[str] = field(default_factory=Counter)

    def add(self, other: Outcome) -> None:
        for dropped, tally in other.tallies.items():
            self.tallies.setdefault(dropped, Tally()).add(tally)
        self.steps += other.steps
        self.syncs += other.syncs
        self.promises += other.promises


def judge(recording: Recording, cut: Cut) -> list[Breach]:
    died, fate = recording.mishap
    trial, breaches = Trial(recording.world, cut, [fate] if cut.moment > died else []), list[Breach]()
    try:
        with trial.running():
            for resume in recording.workload.resumptions:
                breaches += resume(trial)
            trial.rest()
            for check in recording.workload.checks:
                breaches += check(trial)
    # The last two are for an answer that is not in its documented form.
    except (Failed, *LOST_LINE, LookupError, ValueError) as failure:
        breaches.append(Breach("the server starts, answers and comes to rest", repr(failure)))
    return breaches


def draw(recording: Recording, dropped: Sequence[str], count: int, dice: random.Random) -> list[Cut]:
    told = [deed.told for deed in recording.world.deeds]
    told += [snapshot.moment for service in recording.world.stage.services for snapshot in service.snapshots]
    cuts: list[Cut] = []
    steps = sum(len(history.steps) for history, _ in recording.eras)
    for history, end in recording.eras:
        # Each era has its share, and the last takes what is left.
        share = max(1, (count - len(cuts)) * len(history.steps) // steps)
        cuts += Cutter(history, dropped).sample(share, told, end, dice)
        steps -= len(history.steps)
    return cuts


def keep(stage: Stage, cut: Cut, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    disk.lay_out(cut.disk, folder / "before")
    disk.lay_out(disk.read(stage.home.path), folder / "after")
    shutil.copy(stage.server.log, folder)


def experiment(recording: Recording, plan: Plan, dropped: tuple[str, ...], count: int) -> Tally:
    tally = Tally()
    for cut in draw(recording, dropped, count, random.Random(f"{plan.seed} {plan.number} {dropped}")):
        breaches = dict(reversed(judge(recording, cut)))
        tally.disks[cut.fate] += 1
        tally.broken += bool(breaches)
        tally.breaches.update(list(breaches))
        name = f"round-{plan.number}-{cut.fate}-at-{cut.moment}"
        for kind in breaches.keys() - tally.examples.keys():
            tally.examples[kind] = f"{name}: {breaches[kind]}"
            if not dropped:
                keep(recording.world.stage, cut, plan.evidence / name)
        if breaches and dropped and plan.is_brief:
            break
    return tally


def play(plan: Plan) -> Outcome:
    # A kill can also cut a call in half, which no record shows. A call that we do not know fails each time.
    for _ in range(2):
        try:
            return play_once(plan)
        except Unaccounted as failure:
            print(f"       round {plan.number} is recorded again: {failure}", flush=True)
    return play_once(plan)


def play_once(plan: Plan) -> Outcome:
    outcome = Outcome()
    with contextlib.ExitStack() as stack:
        workload = roles.QUIET if plan.is_quiet else roles.BUSY
        recording = record(
            Stage(stack), workload, f"{plan.seed} {plan.number}", loses_power=plan.number % 2 == 1
        )
        recording.world.stage.patience = plan.patience
        for dropped, count in plan.experiments.items():
            outcome.tallies[dropped] = experiment(recording, plan, dropped, count)
    for history, _ in recording.eras:
        outcome.steps.update(step.verb for step in history.steps)
        outcome.syncs.update(name for syncs in history.syncs.values() for _, names in syncs for name in names)
    outcome.promises.update(deed.kind for deed in recording.world.deeds if deed.answer)
    outcome.promises["tool start"] = len(recording.world.tape.marks)
    outcome.promises["post"] = sum(
        len(own.snapshots[-1].state["posts"]) for own in recording.world.stage.services
    )
    return outcome
