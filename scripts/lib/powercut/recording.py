"""The workload, once, under strace. Part of the way through, the server is killed or loses power, so
that the cuts also meet a recovery, and what a killed server had left unsynced."""

from __future__ import annotations

import random
import signal
import threading
import time
from collections import Counter
from dataclasses import dataclass

from common.harness import expect

from . import disk, roles
from .cuts import FATES, Cutter
from .history import History
from .stage import Stage
from .tape import Tape, tracer
from .world import World


@dataclass
class Recording:
    workload: roles.Workload
    world: World
    # Each from one power cut to the next, with its last moment.
    eras: list[tuple[History, int]]
    # When the server died, and what became of unsynced data then.
    mishap: tuple[int, str]


def record(stage: Stage, workload: roles.Workload, seed: str, loses_power: bool) -> Recording:
    dice, server = random.Random(f"{seed} mishap"), stage.server
    tape = Tape(stage.home.root / "tape", str(stage.home.path.resolve()))
    tape.path.touch()
    world, failures = World(stage, tape), list[Exception]()
    stage.install({})
    if workload is roles.BUSY:
        roles.furnish(world)
    history = History(disk.read(stage.home.path), [])
    for service in stage.services:
        service.clock = tape.now
        service.remember(b"")

    def act(part: roles.Part) -> None:
        try:
            part(world, random.Random(f"{seed} {part.__module__} {part.__name__}"))
        except Exception as failure:  # noqa: BLE001 - it is raised again on the main thread
            failures.append(failure)

    def live_until(deeds: float) -> None:
        def is_over() -> bool:
            return bool(failures) or len(world.deeds) >= deeds or not any(a.is_alive() for a in actors)

        # Each actor gives up by itself.
        while not is_over():
            time.sleep(0.002)
        if failures:
            raise server.failure(f"the workload failed before any cut was tried: {failures[0]!r}")

    actors = [threading.Thread(target=act, args=(part,), daemon=True) for part in workload.parts]
    eras, fate = [], "kept"
    try:
        server.start(tracer(tape.path))
        server.await_listening()
        world.token = stage.token()
        world.hear(world.note("token", "", world.token), b"", {"token": world.token})
        for actor in actors:
            actor.start()
        # Early on, when folders are made, a death has the most ways to do harm.
        live_until(dice.randrange(dice.choice((workload.deeds // 3, workload.deeds))))
        time.sleep(dice.uniform(0, 0.03))
        server.end(signal.SIGKILL)
        history, died = history.continued(tape.read_life(), disk.read(stage.home.path)), tape.now()
        if loses_power:
            fate = dice.choice(list(FATES))
            eras.append((history, died))
            stage.install(Cutter(history).at(died, fate, dice).disk)
            history = History(disk.read(stage.home.path), [])
        server.start(tracer(tape.path))
        server.await_listening()
        live_until(float("inf"))
        server.end(signal.SIGTERM)
    finally:
        world.is_over = True
        stage.model.is_recording = False
        for gate in list(stage.model.gates.values()):
            gate.set()
    eras.append((history.continued(tape.read_life(), disk.read(stage.home.path)), tape.now()))
    world.date()
    for service in stage.services:
        with service.changed:
            service.date(tape)
    effects = Counter(stage.model.effects.read_text().split())
    expect(set(effects) <= set(tape.marks), "a command ran, and its start is not on the tape")
    expect(max(effects.values()) == 1, f"a tool ran twice while recording: {effects.most_common(1)}")
    return Recording(workload, world, eras, (died, fate))
