"""Start the server on the disks that a power cut could leave, and check its promises.

Each round records a busy workload under strace, with all that its clients and chats were told. It then
builds disks for moments of that record, on which what was not yet synced is lost, torn, zeroed or
reordered, and starts the real binary on each. Everything stays on loopback.
The seed fixes the messages and the draws; how threads interleave still varies.
"""

from __future__ import annotations

import argparse
import fnmatch
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path

from common.harness import Failed, binary, expect
from common.programs import system_program

from . import roles
from .rounds import Outcome, Plan, Tally, play
from .stage import PATIENCE_SECONDS

ROUND_DISKS = 250
SURVEY_DISKS = 25
# Each of these may have to wait two seconds for its notes.
QUIET_DISKS = 15
DROP_SECONDS = 10
# A session's last ending is covered by no later sync, so without this one a breach is certain.
CONTROL = ("transcript:ending",)


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


class Check:
    def __init__(self, pool: Executor, seed: int, jobs: int, evidence: Path) -> None:
        self.pool, self.seed, self.jobs, self.evidence = pool, seed, jobs, evidence
        self.outcome, self.rounds = Outcome(), 0

    def play(self, rounds: list[dict[tuple[str, ...], int]], is_brief: bool, patience: int) -> None:
        numbered = enumerate(rounds, self.rounds)
        plans = [Plan(self.seed, number, own, is_brief, self.evidence, patience) for number, own in numbered]
        self.rounds += len(plans)
        for outcome in self.pool.map(play, plans):
            self.outcome.add(outcome)

    def play_quietly(self, rounds: int) -> None:
        numbers = range(self.rounds, self.rounds + rounds)
        plans = [
            Plan(self.seed, own, {(): QUIET_DISKS}, True, self.evidence, is_quiet=True) for own in numbers
        ]
        self.rounds += rounds
        for outcome in self.pool.map(play, plans):
            self.outcome.add(outcome)

    def tally(self, dropped: tuple[str, ...]) -> Tally:
        return self.outcome.tallies.setdefault(dropped, Tally())

    def try_at_least(self, disks: int, dropped: tuple[str, ...]) -> None:
        """A recording can have fewer different disks than its share, so further ones make up for it."""
        tally, patience = self.tally(dropped), DROP_SECONDS if dropped else PATIENCE_SECONDS
        while (missing := disks - (tried := sum(tally.disks.values()))) > 0:
            # Every helper gets a round, and at first there is one with each kind of death.
            count = max(1 if tried else 2, -(-missing // ROUND_DISKS), min(self.jobs, missing // 50))
            rounds = [{dropped: -(-missing // count)} for _ in range(count)]
            if not dropped and not tried:
                rounds[0][CONTROL] = SURVEY_DISKS
            self.play(rounds, is_brief=not dropped, patience=patience)
            # Dropping a sync that others always cover gives no disks, however many rounds there are.
            if sum(tally.disks.values()) == tried:
                return

    def promises(self, disks: int, dropped: tuple[str, ...]) -> bool:
        self.try_at_least(disks, dropped)
        if not dropped:
            self.play_quietly(max(2, disks // ROUND_DISKS))
        outcome, tally = self.outcome, self.tally(dropped)
        for pattern in dropped:
            known = ", ".join(sorted(outcome.syncs))
            expect(fnmatch.filter(outcome.syncs, pattern), f"no sync is a {pattern}; there are {known}")
        tried = sum(tally.disks.values())
        print(f"       {self.rounds} recordings: {listed(outcome.steps)}")
        print(f"       promised: {listed(outcome.promises)}")
        print(f"       {tried} disks: {listed(tally.disks)}")
        print(f"{'FAILED' if tally.broken else 'ok    '} promises were broken on {tally.broken} disks")
        for kind, times in tally.breaches.most_common():
            print(f"       {times} x {kind}\n           {tally.examples[kind][:700]}")
        if dropped:
            return not tally.broken
        if tally.broken:
            print(f"       such disks are kept in {self.evidence}")
        unmet = [kind for kind in roles.PROMISED if not outcome.promises[kind]]
        expect(not unmet, f"the workload was never promised any of: {unmet}")
        expect(tried >= disks, f"the recordings gave only {tried} different disks")
        noticed = self.tally(CONTROL).broken
        print(f"{'ok    ' if noticed else 'FAILED'} without the sync {CONTROL[0]}, the check fails")
        return bool(noticed) and not tally.broken

    def survey(self, disks: int) -> bool:
        """Whatever breaks with all syncs would make each of them look needed, so that is tried too."""
        share = min(SURVEY_DISKS, -(-disks // self.jobs))
        self.play([{(): share}] * 2, is_brief=True, patience=DROP_SECONDS)
        for _ in range(-(-disks // (share * self.jobs))):
            unproven = [(kind,) for kind in self.outcome.syncs if not self.tally((kind,)).broken]
            experiments = dict.fromkeys([(), *unproven], share)
            self.play([experiments] * self.jobs, is_brief=True, patience=DROP_SECONDS)
        for kind, made in sorted(self.outcome.syncs.items()):
            tally = self.tally((kind,))
            verdict = f"nothing broke on {sum(tally.disks.values())} disks"
            print(f"{kind:26}{made:5} made: {'; '.join(tally.breaches) or verdict}")
        for kind, example in self.tally(()).examples.items():
            print(f"FAILED with every sync: {kind}\n           {example[:700]}")
        return not self.tally(()).broken


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/powercut", description=__doc__)
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--disks", type=int, metavar="N", help="default 10000, or with --survey 100 a kind")
    size.add_argument("--short", action="store_true", help="300 disks")
    without = parser.add_mutually_exclusive_group()
    without.add_argument(
        "--drop",
        action="append",
        default=[],
        metavar="KIND",
        help="as if syncs such as journal:ended or 'outbox:*' had not been made; may be repeated",
    )
    without.add_argument("--survey", action="store_true", help="drop each kind in turn, and say what breaks")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)) + 1, metavar="N")
    parser.add_argument("--seed", type=int, default=1, help="default 1")
    arguments = parser.parse_args()
    disks = 300 if arguments.short else 100 if arguments.survey else 10_000
    disks = disks if arguments.disks is None else arguments.disks
    if not (20 <= disks <= 1_000_000 and 1 <= arguments.jobs <= 256):
        parser.error("--disks must be from 20 to 1000000, and --jobs from 1 to 256")
    # Unwinding is what stops each server, which is in a process group of its own.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    binary()
    system_program("strace")
    evidence = Path(tempfile.gettempdir()) / f"peacrab-powercut-{os.urandom(4).hex()}"
    # The real disk takes no part in the simulation, and memory is faster.
    if os.access("/dev/shm", os.W_OK):
        tempfile.tempdir = "/dev/shm"
    print(f"powercut: seed {arguments.seed}", flush=True)
    began = time.monotonic()
    # A failure cancels the rounds that have not begun, and waits for the others.
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("fork")) as pool:
        check = Check(pool, arguments.seed, arguments.jobs, evidence)
        passed = check.survey(disks) if arguments.survey else check.promises(disks, tuple(arguments.drop))
    print(f"       took {time.monotonic() - began:.0f} s, and {sum(os.times()[:4]):.0f} s of processor time")
    return 0 if passed else 1


try:
    sys.exit(main())
except Failed as failure:
    sys.exit(f"FAILED {failure}")
except KeyboardInterrupt:
    sys.exit(130)
