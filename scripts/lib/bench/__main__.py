"""Measure peacrab beside its peers, and print the tables of docs/performance.md.

Exits with 1 if a measure fails. On SIGTERM or Ctrl-C it ends what it has started, and prints the rows
that it has. The binary is $PEACRAB_BIN, or else a release build.
For everyday tasks with a real model, see `scripts/bench tasks --help`; for search, `scripts/bench recall --help`.
`scripts/bench features` says what each cargo feature costs, and `scripts/bench safety` what the safe defaults stop and cost.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

from common.harness import Failed, binary

from . import alone, capped, compared, day, features, install, local, recall, slow_disk, undo
from .isolation import is_isolated, isolate
from .process import Tree
from .safety import command as safety
from .servers import Mock, Nanobot, OpenClaw, Peacrab, Subject
from .table import Table
from .tasks import command as tasks

SERVERS: dict[str, type[Subject]] = {"peacrab": Peacrab, "nanobot": Nanobot, "OpenClaw": OpenClaw}
PEERS = {"nanobot": install.nanobot, "openclaw": install.openclaw}
COMPARED = {
    measure.__name__: measure
    for measure in (compared.overhead, compared.throughput, compared.start, compared.idle, compared.peak)
}
ALONE = {
    measure.__name__: measure
    for measure in (
        alone.size,
        alone.telegram,
        alone.soak,
        alone.streams,
        alone.first_key,
        slow_disk.slow_disk,
        undo.undo,
        day.day,
        alone.long,
        alone.writes,
        alone.stored,
        capped.capped,
    )
}
TERMINATED = threading.Event()


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    usual = [*COMPARED, *ALONE]
    choices = f"{', '.join(usual)} (the default is all of these), or local"
    parser.add_argument("measures", nargs="*", metavar="MEASURE", default=usual, help=choices)
    parser.add_argument(
        "--peers", default=",".join(PEERS), help="comma-separated, or none (default: %(default)s)"
    )
    options = parser.parse_args()
    options.peers = [] if options.peers == "none" else options.peers.lower().split(",")
    for measure in set(options.measures) - {*usual, "local"}:
        parser.error(f"unknown measure {measure!r}. Choose from {choices}")
    for peer in set(options.peers) - set(PEERS):
        parser.error(f"unknown peer {peer!r}. Choose from {', '.join(PEERS)}, or none")
    return options


def prepare_and_isolate(measures: list[str], peers: list[str]) -> None:
    """Install what is needed, then start again in a network namespace that has only loopback."""
    install.tools()
    if set(measures) & set(COMPARED):
        for peer in peers:
            PEERS[peer]()
    if "local" in measures:
        local.prepare(peers)
    os.environ["PEACRAB_BIN"] = str(binary())
    isolate()


def take(measure: str, name: str, table: Table) -> None:
    if measure == "local":
        local.first_tokens(name, SERVERS[name], table)
    elif measure in COMPARED:
        with Mock() as mock, contextlib.closing(SERVERS[name](mock.url)) as server:
            COMPARED[measure](name, server, mock, table)
    else:
        with Mock() as mock, contextlib.closing(Peacrab(mock.url)) as ours:
            ALONE[measure](ours, mock, table)


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{os.cpu_count()} cores of {processor[1] if processor else os.uname().machine}"


def terminate(*_: object) -> None:
    """Children are killed before unwinding, which would wait for their open requests."""
    # `timeout` signals its child and then the group, and the second must not cut the unwinding short.
    if TERMINATED.is_set():
        return
    TERMINATED.set()
    for child in Tree(os.getpid()).members()[1:]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(child.name), signal.SIGKILL)
    raise KeyboardInterrupt


def take_all(measures: list[str], chosen_peers: list[str], table: Table, failures: list[str]) -> None:
    for measure in measures:
        peers = {*chosen_peers} if measure in COMPARED else {*chosen_peers} & {"nanobot"}
        for name in SERVERS:
            if name == "peacrab" or (name.lower() in peers and measure not in ALONE):
                print(f"{measure}: {name} (load {os.getloadavg()[0]:.1f})", file=sys.stderr)
                try:
                    take(measure, name, table)
                except (Failed, OSError, subprocess.TimeoutExpired) as failure:
                    failures.append(f"FAILED, {measure} of {name}: {failure}")
                except KeyboardInterrupt:
                    failures.append(f"STOPPED during {measure} of {name}.")
                    raise
                # A failure while unwinding takes the place of the interrupt.
                if TERMINATED.is_set():
                    raise KeyboardInterrupt


def main() -> int:
    signal.signal(signal.SIGTERM, terminate)
    if sys.argv[1:2] == ["tasks"]:
        return tasks.main(sys.argv[2:])
    if sys.argv[1:2] == ["recall"]:
        return recall.main(sys.argv[2:])
    if sys.argv[1:2] == ["safety"]:
        return safety.main(sys.argv[2:])
    if sys.argv[1:] == ["features"]:
        return features.main()
    options = arguments()
    if not is_isolated():
        prepare_and_isolate(options.measures, options.peers)
    table, failures, load = Table(), list[str](), os.getloadavg()[0]
    try:
        take_all(options.measures, options.peers, table, failures)
    finally:
        tables = table.render(["Floor", *SERVERS])
        print(f"{machine()}; load average {load:.2f} at the start.", tables, *failures, sep="\n\n")
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failed, subprocess.CalledProcessError) as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(128 + (signal.SIGTERM if TERMINATED.is_set() else signal.SIGINT))
