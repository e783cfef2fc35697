"""What undo adds to a command, by the number of files in the workspace."""

from __future__ import annotations

import os
import time
from pathlib import Path

from common.harness import Home, Json, MockModel, Reply, Server

from . import install
from .servers import Mock, Peacrab
from .table import Table, number


def script(request: Json) -> Reply:
    is_done = request["messages"][-1]["role"] == "tool"
    return Reply("Done.") if is_done else Reply(calls=[("exec", {"command": "true"})])


def call_times(files: int, calls: int, env: dict[str, str]) -> tuple[list[float], int]:
    """Each call's time in seconds, and how many files in `undo/` were written after the first call."""

    def stored(home: Path) -> set[tuple[Path, int]]:
        return {(path, path.stat().st_mtime_ns) for path in home.glob("undo/**/*") if path.is_file()}

    with MockModel(script) as model, Home(model.config(autoNotes=False), env) as home:
        for at in range(files):
            folder = home.workspace / f"folder-{at // 100}"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"file-{at}.txt").write_bytes(os.urandom(4096))
        os.sync()
        times: list[float] = []
        with Server(home) as server:
            for at in range(calls):
                events = server.stream("go", sessionKey=str(at))
                start, end = (time.perf_counter() for event in events if event["stream"] == "tool")
                times.append(end - start)
                if not at:
                    before = stored(home.path)
        return times, len(stored(home.path) - before)


def undo(_server: Peacrab, _mock: Mock, table: Table) -> None:
    empty = min(call_times(0, 20, {})[0])
    for files in (5_000, 50_000):
        times, written = call_times(files, 20, {})
        figures = f"{number(times[0])} s; {number((min(times) - empty) * 1000)} ms; {written}"
        table.add(
            f"Undo with {files:,} files: the first command; what a later one adds; files stored", figures
        )
    times, _ = call_times(5_000, 1, {"LD_PRELOAD": str(install.tools() / "slow_syncs.so")})
    table.add("Undo with 5,000 files: the first command on the slow disk", f"{number(times[0])} s")
