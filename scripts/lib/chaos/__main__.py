"""Kill a loaded server again and again, then check that it kept its promises.

A kill loses nothing that was written, and a power cut does. So a second, shorter storm runs under
strace, to check that every promise comes after the sync that backs it. A third is for background
commands, sub-agents and webhooks. Everything stays on loopback.
The seed fixes the kills' times and the messages; how threads interleave still varies.
"""

from __future__ import annotations

import argparse
import contextlib
import shutil
import signal
import sys
import time
from typing import Callable

from common.harness import Failed, Home, binary

from . import promises, syncs
from .background import BackgroundWork
from .storm import Storm


def report(name: str, breaches: list[str]) -> bool:
    print(f"{'FAILED' if breaches else 'ok    '} {name}" + (f" ({len(breaches)})" if breaches else ""))
    for breach in breaches[:3]:
        print(f"         {breach[:600]}")
    return not breaches


def weather(home: Home, seed: int, kills: int, traced: bool) -> bool:
    trace = home.root / "strace.log"
    wrapper = syncs.tracer(trace) if traced else []
    with contextlib.ExitStack() as stack:
        storm = Storm(stack, home, seed)
        storm.rage(kills, 1.2 if traced else 0.7, wrapper)
        storm.calm(wrapper)
    seen = promises.Evidence(storm)
    for line in promises.figures(seen):
        print(f"       {line}")
    passed = [report(check.__name__.replace("_", " "), list(check(seen))) for check in promises.CHECKS]
    if traced:
        counts, breaches = syncs.audit(trace, storm)
        passed += [report(f"synced before {counts[kind]} {kind}", breaches[kind]) for kind in breaches]
    return all(passed)


def background_work(home: Home, seed: int, kills: int) -> bool:
    with contextlib.ExitStack() as stack:
        storm = BackgroundWork(stack, home, seed)
        storm.rage(kills)
    found = storm.breaches().items()
    passed = [report(f"each {kind} reported once, of {count}", wrong) for kind, (count, wrong) in found]
    return all(passed)


def run(title: str, storm: Callable[[Home], bool]) -> bool:
    print(f"chaos: {title}", flush=True)
    home, began = Home(), time.monotonic()
    try:
        passed = storm(home)
    except Failed as failure:
        passed = False
        print(f"FAILED {failure}")
    print(f"       took {time.monotonic() - began:.0f} s", flush=True)
    if passed:
        shutil.rmtree(home.root)
    else:
        print(f"       the home and the logs are kept in {home.root}")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__)
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--kills", type=int, default=1000, metavar="N", help="default 1000, at least 20")
    size.add_argument("--short", action="store_true", help="50 kills, in under a minute")
    parser.add_argument("--seed", type=int, default=1, help="default 1")
    arguments = parser.parse_args()
    kills = 50 if arguments.short else arguments.kills
    if not 20 <= kills <= 20_000:
        parser.error("--kills must be from 20, to meet every kind of work, to 20000, to bound the disk used")
    # Unwinding is what stops the server, which is in a process group of its own.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    binary()
    seed, traced = arguments.seed, min(100, max(12, kills // 10))
    passed = [
        run(f"{kills} kills, seed {seed}", lambda home: weather(home, seed, kills, False)),
        run(f"{traced} kills under strace", lambda home: weather(home, seed, traced, True)),
        run(f"{kills} kills among background work", lambda home: background_work(home, seed, kills)),
    ]
    return 0 if all(passed) else 1


try:
    sys.exit(main())
except Failed as failure:
    sys.exit(f"FAILED {failure}")
except KeyboardInterrupt:
    sys.exit(130)
