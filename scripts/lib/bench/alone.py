"""The measures of peacrab alone: how it behaves as time passes and data grows."""

from __future__ import annotations

import http.server
import json
import platform
import threading
import time
from statistics import median
from typing import Any

from common import tls
from common.harness import ROOT, binary, expect, wait_for

from .compared import idle_target, median_start
from .process import MIB
from .servers import Mock, Peacrab
from .table import Table, number
from .transcripts import PARAGRAPH, extend

# A little longer than limits.idleSeconds, after which session workers retire.
RETIRE_SECONDS = 13


def size(server: Peacrab, mock: Mock, table: Table) -> None:
    bounds = {"x86_64": 4, "armv7": 3}
    files = {f"Binary under test, {platform.machine()}": (binary(), platform.machine())}
    for path in sorted((ROOT / "target/dist").glob("peacrab-*")):
        board = path.name.rpartition("-")[2]
        files[f"Release binary, static, {board}"] = (path, board)
    for row, (path, board) in files.items():
        mib, bound = path.stat().st_size / MIB, bounds.get(board, 0)
        table.add(row, f"{number(mib)} MiB", f"At most {bound}" if bound else "", mib <= bound)


def telegram(server: Peacrab, mock: Mock, table: Table) -> None:
    """Idle as most owners run it: with a long poll open over TLS."""
    polling, done = threading.Event(), threading.Event()

    class Bot(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if "/getUpdates" in self.path:
                polling.set()
                done.wait(60)
                return
            body = json.dumps({"ok": True, "result": {"id": 1, "is_bot": True, "username": "bench_bot"}})
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Bot) as bot:
        server.home.env["SSL_CERT_FILE"] = str(tls.issue(server.home.root))
        tls.secure(bot, server.home.root)
        threading.Thread(target=bot.serve_forever, daemon=True).start()
        channel = {"token": "1:bench", "allowFrom": [1], "baseUrl": f"https://127.0.0.1:{bot.server_port}"}
        server.home.configure({**server.config, "telegram": channel, "heartbeat": {"every": "30m"}})
        try:
            server.start()
            wait_for("Telegram to be polled", polling.is_set)
            time.sleep(1)
            memory, target = server.tree.memory(), idle_target()
        finally:
            done.set()
            bot.shutdown()
    row = "Idle memory with a heartbeat set and a Telegram poll open over TLS"
    table.add(row, f"{number(memory)} MiB", target.text, memory <= target.bound)


def soak(server: Peacrab, mock: Mock, table: Table) -> None:
    def reading() -> tuple[float, int, int]:
        return server.tree.memory(), server.tree.threads(), server.tree.descriptors()

    def show(values: tuple[float, int, int]) -> str:
        return f"{number(values[0])} MiB, {values[1]} threads, {values[2]} descriptors"

    server.start()
    server.load(1)
    time.sleep(RETIRE_SECONDS)
    before, during = reading(), []
    for _ in range(10):
        server.load(runs=1000, clients=8, sessions=1000, name="soak")
        time.sleep(0.2)
        during.append(reading())
    time.sleep(RETIRE_SECONDS)
    after, early, late = reading(), during[1], during[-1]

    flat = all(now <= then * 1.25 for then, now in zip(early, late))
    settled = after[0] <= before[0] + 2 and after[1] <= before[1] + 4 and after[2] <= before[2] + 4
    table.add("10,000 runs over 1,000 sessions: idle after one run", show(before))
    table.add("After 2,000 runs", show(early))
    table.add("After 10,000 runs", show(late), "Flat, within 25%", flat)
    table.add(
        f"{RETIRE_SECONDS} s later", show(after), "Within 2 MiB, 4 threads and 4 descriptors of idle", settled
    )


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
        table.add(row, f"{number(small)}, {number(large)} {unit}", "At most 10 times", large <= small * 10)
    small, large = (figure[3] for figure in figures)
    table.add(
        "Read from files in a run",
        f"{number(small)}, {number(large)} bytes",
        "No rereading",
        large <= small + 4096,
    )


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
    read = server.tree.bytes_read()
    with server.tree.peak() as readings:
        seconds = server.load(1, name="huge").totals[0]
    expect(mock.control("/seen")["last"] > 20 * len(PARAGRAPH), "the model was not sent the transcript's end")
    read_mib = (server.tree.bytes_read() - read) / MIB
    result = f"{number(seconds * 1000)} ms, {number(read_mib)} MiB read, peak {number(max(readings))} MiB"
    table.add("The first run in that transcript", result)
