"""The measures that every server is put through. Each gets one that has not been started yet."""

from __future__ import annotations

import time
from collections.abc import Iterator
from statistics import median

from common.harness import Json, expect

from .servers import Mock, Peacrab, Subject, Timings, load
from .table import Table

# Histories grow with each turn, so every server gets sessions of the same length.
TURNS = 10
# The floor syncs a message, its reply and its result. For a plain run, peacrab's second sync covers both of those.
SYNCS = 3
IDLE_SECONDS = 10


def repeats(at_least: int, seconds: float, at_most: int) -> Iterator[int]:
    """Fast servers get more samples in the same time."""
    deadline = time.monotonic() + seconds
    for count in range(at_most):
        if count >= at_least and time.monotonic() > deadline:
            return
        yield count


def request_of(size: int) -> Json:
    return {"stream": True, "messages": [{"role": "user", "content": "x" * size}]}


def median_start(server: Subject) -> float:
    """Milliseconds, for a home that has been used before."""
    times = []
    for _ in repeats(3, 2, 51):
        server.stop()
        times.append(server.start())
    return median(times) * 1000


def start(name: str, server: Subject, mock: Mock, table: Table) -> None:
    server.start()
    table.put("Start to ready, ms", name, median_start(server))


def idle(name: str, server: Subject, mock: Mock, table: Table) -> None:
    server.start()
    time.sleep(3)
    tree = server.tree
    cpu, written = tree.cpu_seconds(), tree.bytes_written()
    time.sleep(IDLE_SECONDS)
    cpu, written = max(0, tree.cpu_seconds() - cpu), tree.bytes_written() - written
    table.put("Idle: private memory, MiB", name, tree.private())
    table.put("Idle: resident memory, MiB", name, tree.memory())
    table.put(f"Idle for {IDLE_SECONDS} s: CPU time, ms", name, cpu * 1000)
    table.put(f"Idle for {IDLE_SECONDS} s: bytes written", name, written)


def overhead(name: str, server: Subject, mock: Mock, table: Table) -> None:
    server.start()
    mock.control("/seen")
    server.load(3)
    table.put("First request to the model, bytes", name, mock.control("/seen")["first"])

    through: list[Timings] = []
    direct: list[Timings] = []
    floor: list[Timings] = []
    for _ in repeats(3, 3, 100):
        mock.control("/seen")
        through.append(server.load(TURNS))
        seen = mock.control("/seen")
        expect(seen["calls"] >= TURNS, f"{name} answered without asking the model")
        request = request_of((seen["first"] + seen["last"]) // 2)
        direct.append(load(mock.port, request, server.home.root, TURNS, 1, 1))
        floor.append(load(mock.port, request, server.home.root, TURNS, 1, 1, SYNCS))

    for row, part in (("Overhead of a run, ms", "totals"), ("Added before the first delta, ms", "firsts")):
        ours, bare, synced = (
            1000 * median(seconds for batch in batches for seconds in getattr(batch, part))
            for batches in (through, direct, floor)
        )
        table.put(row, name, ours - bare)
        if isinstance(server, Peacrab):
            table.put(row, "Floor", synced - bare)


def throughput(name: str, server: Subject, mock: Mock, table: Table) -> None:
    row, sessions = "Runs a second, 16 sessions", 16
    runs = sessions * TURNS
    server.start()
    server.load(3)
    wall = median(server.load(runs, sessions, sessions).wall for _ in repeats(1, 3, 15))
    table.put(row, name, runs / wall)
    if isinstance(server, Peacrab):
        request = request_of(mock.control("/seen")["last"])
        floor = load(mock.port, request, server.home.root, runs * 10, sessions, sessions, SYNCS)
        table.put(row, "Floor", runs * 10 / floor.wall)


def peak(name: str, server: Subject, mock: Mock, table: Table) -> None:
    server.start()
    # With instant replies, the first session could be done before the last has begun.
    mock.control("/hold/100")
    with server.tree.peak() as readings:
        server.load(runs=100, clients=50, sessions=50)
    table.put("50 sessions at once: peak resident memory, MiB", name, max(readings))
    table.put("Just after them: private memory, MiB", name, server.tree.private())
