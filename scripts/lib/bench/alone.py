"""The measures of peacrab alone: how it behaves as time passes and data grows."""

from __future__ import annotations

import contextlib
import json
import platform
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from common.harness import ROOT, binary, expect, wait_for

from .bot import Bot
from .compared import median_start
from .process import MIB
from .servers import Mock, Peacrab, call
from .table import Table, number
from .transcripts import PARAGRAPH, extend

# A little longer than limits.idleSeconds, after which session workers retire.
RETIRE_SECONDS = 13


def size(server: Peacrab, mock: Mock, table: Table) -> None:
    table.add(f"Binary under test, {platform.machine()}", f"{number(binary().stat().st_size / MIB)} MiB")
    for path in sorted((ROOT / "target/dist").glob("peacrab-*")):
        table.add(path.name, f"{number(path.stat().st_size / MIB)} MiB")


def telegram(server: Peacrab, mock: Mock, table: Table) -> None:
    """Idle as most owners run it: with a long poll open over TLS."""
    with Bot(server.home) as bot:
        server.home.configure({**server.config, "telegram": bot.section, "heartbeat": {"every": "30m"}})
        server.start()
        wait_for("Telegram to be polled", bot.polled.is_set)
        time.sleep(1)
        private = server.tree.private()
    table.add("Idle with a heartbeat set and a Telegram poll open over TLS", f"{number(private)} MiB private")


def soak(server: Peacrab, mock: Mock, table: Table) -> None:
    def note(row: str) -> None:
        tree = server.tree
        table.add(
            row,
            f"{number(tree.private())} MiB private, {tree.threads()} threads, {tree.descriptors()} descriptors",
        )

    server.start()
    server.load(1)
    time.sleep(RETIRE_SECONDS)
    note("10,000 runs over 1,000 sessions: idle after one run")
    for thousands in range(1, 11):
        server.load(runs=1000, clients=8, sessions=1000, name="soak")
        if thousands in (2, 10):
            note(f"After {thousands},000 runs")
    time.sleep(RETIRE_SECONDS)
    note(f"{RETIRE_SECONDS} s later")


def streams(server: Peacrab, mock: Mock, table: Table) -> None:
    """The difference between two numbers of streams leaves out the threads that all share."""
    mock.control("/hold/60000")
    server.start()
    counts = []
    with contextlib.ExitStack() as stack:
        for batch in range(2):
            for session in range(20):
                stack.enter_context(
                    call(
                        server.port,
                        "/v1/chat/completions",
                        json.dumps(server.body(f"{batch}-{session}")).encode(),
                    )
                )
            time.sleep(RETIRE_SECONDS / 2)
            counts.append(server.tree.threads())
    table.add("Threads for each open stream, its session's included", number((counts[1] - counts[0]) / 20))


def first_key(server: Peacrab, mock: Mock, table: Table) -> None:
    def milliseconds(session: str, **fields: str) -> str:
        body = {"message": "Hello", "sessionKey": session, "respond": "final", **fields}
        began = time.perf_counter()
        with call(server.port, "/v1/runs", json.dumps(body).encode()) as response:
            expect(b"omega" in response.read(), "a run failed")
        return number(1000 * (time.perf_counter() - began))

    server.start()
    for _ in range(5):
        server.load(runs=4000, clients=8, sessions=1000)
    mib = number(sum(path.stat().st_size for path in (server.home.path / "journal").iterdir()) / MIB)
    server.stop()
    server.start()
    with ThreadPoolExecutor() as pool:
        keyed, plain = pool.submit(milliseconds, "a", idempotencyKey="1"), pool.submit(milliseconds, "b")
    table.add(
        f"Just after a start with a journal of {mib} MiB: a run with an idempotency key, and one beside it without",
        f"{keyed.result()}, {plain.result()} ms",
    )
    server.stop()
    server.start()
    time.sleep(1)
    table.add("The first key a second after such a start", f"{milliseconds('c', idempotencyKey='2')} ms")


def long(server: Peacrab, mock: Mock, table: Table) -> None:
    figures = []
    server.start()
    for tokens in (10_000, 100_000):
        for _ in range(200):
            server.load(1, name=f"long{tokens}", message=PARAGRAPH * 2)
            if mock.control("/seen")["last"] >= tokens * 4:
                break
        server.stop()
        server.start()
        idle = server.tree.memory()
        with server.tree.peak() as readings:
            cold = server.load(1, name=f"long{tokens}").totals[0]
            read = server.tree.bytes_read()
            warm = median(server.load(20, name=f"long{tokens}").totals)
            read = (server.tree.bytes_read() - read) // 20
        expect(mock.control("/seen")["last"] >= tokens * 4, f"the model was not sent {tokens} tokens")
        figures.append((warm * 1000, cold * 1000, max(readings) - idle, read))

    rows = [
        ("A run in a session of 10,000 tokens, then of 100,000", "ms"),
        ("The first such run after a restart", "ms"),
        ("Peak memory above idle", "MiB"),
    ]
    for (row, unit), small, large in zip(rows, *figures):
        table.add(row, f"{number(small)}, {number(large)} {unit}")
    small, large = (figure[3] for figure in figures)
    table.add("Read from files in a run", f"{number(small)}, {number(large)} bytes")


def writes(server: Peacrab, mock: Mock, table: Table) -> None:
    def written(runs: int) -> str:
        before = server.tree.bytes_written()
        server.load(runs, name="writes")
        time.sleep(0.1)
        return number((server.tree.bytes_written() - before) / runs / 1024)

    server.start()
    first, between, last = written(1), written(998), written(1)
    table.add(
        "Written by run 1 of a session, by run 1,000, and the mean between", f"{first}, {last}, {between} KiB"
    )


def stored(server: Peacrab, mock: Mock, table: Table) -> None:
    server.start()
    server.load(1, name="huge")
    [transcript] = server.home.transcripts()
    empty = median_start(server)
    server.load(runs=10_000, clients=8, sessions=10_000)
    server.stop()
    extend(transcript, 400_000_000, compacted=True)

    full = median_start(server)
    result = f"{number(full)} ms ({number(empty)} with one session), {number(server.tree.memory())} MiB"
    table.add("Start with 10,000 stored sessions and a 400 MB transcript", result)
    # Just after a start the journal is read for its keys, which is no part of the run.
    time.sleep(1)
    read = server.tree.bytes_read()
    with server.tree.peak() as readings:
        seconds = server.load(1, name="huge").totals[0]
    expect(mock.control("/seen")["last"] > 20 * len(PARAGRAPH), "the model was not sent the transcript's end")
    read_mib = (server.tree.bytes_read() - read) / MIB
    result = f"{number(seconds * 1000)} ms, {number(read_mib)} MiB read, peak {number(max(readings))} MiB"
    table.add("The first run in that transcript", result)
