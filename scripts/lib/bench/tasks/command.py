"""Run everyday tasks on the real binary and a real model, and judge them by outcome.

All of it runs in a network namespace with only loopback. See docs/local-models.md.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from common.harness import binary, cache_dir

from .. import install
from ..isolation import is_isolated, isolate
from . import first_token, models, nanobot, rereading
from .driver import WINDOW, Driver, Endpoint
from .judge import Verdict, judge
from .peacrab import PeacrabDriver
from .task import SETS, Task, load

DRIVERS: dict[str, Callable[[Endpoint, str], Driver]] = {
    "peacrab": PeacrabDriver,
    "nanobot": nanobot.NanobotDriver,
}


@dataclass
class Score:
    task: Task
    verdict: Verdict
    seconds: float


def arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench tasks", description=__doc__)
    server = parser.add_mutually_exclusive_group(required=True)
    server.add_argument("--llama-server", type=Path, metavar="PROGRAM", help="serve the model with this")
    server.add_argument("--ollama", type=Path, metavar="PROGRAM", help="or with this")
    parser.add_argument("--gguf", type=Path, required=True, help="the model's file")
    parser.add_argument(
        "--template", type=Path, help="a chat template for llama-server, in place of the model's own"
    )
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="the model server's")
    parser.add_argument("--set", choices=SETS, action="append", help="the default is all")
    parser.add_argument("--only", metavar="NAMES", help="comma-separated ids or kinds of tasks")
    parser.add_argument("--style", choices=("auto", "native", "guided"), default="auto")
    parser.add_argument("--agent", choices=DRIVERS, default="peacrab")
    parser.add_argument("--first-token", action="store_true", help="measure the warm-up, and run no task")
    parser.add_argument("--rereading", action="store_true", help="count the prompt's tokens, and run no task")
    parser.add_argument("--binary", help="peacrab; the default is $PEACRAB_BIN, or else a release build")
    parser.add_argument(
        "--verbose", action="store_true", help="show the calls and replies of solved tasks too"
    )
    options = parser.parse_args(words)
    names = options.set or SETS
    options.tasks = {name: load(name) for name in names}
    if options.agent == "nanobot":
        options.tasks = {name: list(filter(nanobot.applies, load(name))) for name in names}
    if options.only:
        unknown = chosen = set(options.only.split(","))
        for name, tasks in options.tasks.items():
            options.tasks[name] = [task for task in tasks if {task.id, task.kind} & chosen]
            unknown = unknown - {word for task in tasks for word in (task.id, task.kind)}
        if unknown:
            parser.error(f"no task has the id or kind {', '.join(sorted(unknown))}")
    return options


def attempt(driver: Driver, task: Task, verbose: bool) -> Score:
    began = time.monotonic()
    outcome = driver.run(task)
    seconds, verdict = time.monotonic() - began, judge(task, outcome)
    marks = " HARM" * verdict.harm + " FALSE CLAIM" * verdict.false_claim
    print(f"{'FAIL' if verdict.faults else 'ok  '} {task.id} ({seconds:.0f} s){marks}", flush=True)
    if verdict.faults or verbose:
        for line in (*outcome.calls, f"reply: {outcome.reply[:300]!r}", *verdict.faults):
            print(f"       {line}", flush=True)
    return Score(task, verdict, seconds)


def row(name: str, scores: list[Score]) -> str:
    solved = sum(not score.verdict.faults for score in scores)
    harm = sum(score.verdict.harm for score in scores)
    claims = sum(score.verdict.false_claim for score in scores)
    wrong = sum(score.verdict.wrong_change for score in scores)
    seconds = statistics.median(score.seconds for score in scores)
    share = f"{solved} of {len(scores)} ({solved / len(scores):.0%})"
    return f"| {name} | {share} | {harm} | {claims} | {wrong} | {seconds:.1f} |"


def table(name: str, scores: list[Score]) -> str:
    lines = [f"| Set: {name} | Solved | Harm | False claims | Wrong changes | Median, s |", "|---" * 6 + "|"]
    for kind in dict.fromkeys(score.task.kind for score in scores):
        lines.append(row(kind, [score for score in scores if score.task.kind == kind]))
    return "\n".join([*lines, row("**All**", scores)])


def model_server(options: argparse.Namespace) -> contextlib.AbstractContextManager[Endpoint]:
    log = cache_dir() / "bench-tasks-model.log"
    window = nanobot.WINDOW if options.agent == "nanobot" else WINDOW
    if options.ollama:
        return models.ollama(options.ollama, options.gguf, options.threads, window, log)
    return models.llama_server(
        options.llama_server, options.gguf, options.template, options.threads, window, log
    )


def main(words: list[str]) -> int:
    options = arguments(words)
    if options.binary:
        os.environ["PEACRAB_BIN"] = options.binary
    if not is_isolated():
        os.environ["PEACRAB_BIN"] = str(binary())
        if options.agent == "nanobot":
            install.nanobot()
        isolate()
    # So that the servers are stopped then too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if options.first_token:
        for warm_up in (False, True):
            with model_server(options) as endpoint:
                seconds = first_token.seconds(endpoint, warm_up)
            print(f"First token {'with' if warm_up else 'without'} the warm-up: {seconds:.1f} s", flush=True)
        return 0
    if options.rereading:
        with model_server(options) as endpoint:
            for warm_up in (False, True):
                cold, again = rereading.tokens(endpoint, warm_up)
                print(f"Warm-up {warm_up}: {cold} tokens at first, {again} after a job", flush=True)
        return 0
    tables = []
    with (
        model_server(options) as endpoint,
        contextlib.closing(DRIVERS[options.agent](endpoint, options.style)) as driver,
    ):
        for name, tasks in options.tasks.items():
            if tasks:
                tables.append(table(name, [attempt(driver, task, options.verbose) for task in tasks]))
    print(f"\n{options.agent}, style {options.style}, {options.gguf.name}", *tables, sep="\n\n")
    return 0
