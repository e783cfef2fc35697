"""The largest inputs that the default limits allow, many at once, under a memory cap."""

from __future__ import annotations

import base64
import contextlib
import http.client
import json
import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable

from common.harness import Failed, Json, expect, wait_for

from .process import MIB
from .servers import Mock, Peacrab, call
from .table import Table, number
from .transcripts import extend

CAP = 64 * MIB
REQUEST_BYTES = 8 * MIB - 4096
MESSAGE_BYTES = 256 << 10
HISTORY_BYTES = 8 * MIB
REPLY_BYTES = 512 << 10
CLIENTS = 200
LONG_SESSIONS = 16


@contextlib.contextmanager
def cgroup(cap: int) -> Iterator[Path]:
    """A new memory cgroup without swap. Gives the file through which a process joins it."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    if "memory" in groups:
        parent = Path("/sys/fs/cgroup/memory" + groups["memory"])
        settings = {"memory.limit_in_bytes": cap, "memory.swappiness": 0}
    else:
        # Version 2 allows no limit below a group that holds processes, as ours does.
        parent = Path("/sys/fs/cgroup")
        settings = {"memory.max": cap, "memory.swap.max": 0}
    folder = parent / f"peacrab-bench-{os.getpid()}"
    try:
        folder.mkdir()
    except OSError as cause:
        raise Failed(f"cannot make a cgroup ({cause}). Run this measure as root") from cause
    try:
        for name, value in settings.items():
            (folder / name).write_text(str(value))
        yield folder / "cgroup.procs"
    finally:
        wait_for("the cgroup to empty", lambda: not (folder / "cgroup.procs").read_text())
        folder.rmdir()


def joining(members: Path) -> list[str]:
    """Put before a command, it starts that in the cgroup."""
    return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(members)]


def outcome(port: int, path: str, body: bytes) -> str:
    try:
        with call(port, path, body, seconds=300) as response:
            reply = response.read()
    except (ConnectionResetError, BrokenPipeError):
        # A refusal closes the connection while this client is still sending.
        return "refused"
    except (OSError, http.client.HTTPException):
        return "failed"
    if response.status in (413, 429, 503):
        return "refused"
    return "served" if response.status == 200 and b"omega" in reply else "failed"


def capped(server: Peacrab, mock: Mock, table: Table) -> None:
    def flood(row: str, path: str, clients: int, body: Callable[[int], bytes]) -> None:
        with cgroup(CAP) as members:
            try:
                server.start(joining(members))
                with server.tree.peak() as readings, ThreadPoolExecutor(clients) as pool:
                    bodies = [body(n) for n in range(clients)]
                    counts = Counter(pool.map(lambda sent: outcome(server.port, path, sent), bodies))
                try:
                    alive = wait_for(
                        "a run", lambda: outcome(server.port, "/v1/runs", run(row)) == "served", 10
                    )
                except Failed:
                    alive = False
            finally:
                server.stop()
        tally = ", ".join(f"{count} {name}" for name, count in sorted(counts.items(), reverse=True))
        result = f"{tally}; peak {number(max(readings))} MiB" + ("" if alive else "; then it served no more")
        table.add(f"Under a 64 MiB cap: {clients} {row}", result)
        expect(alive and not counts["failed"], f"{row} were neither served nor refused: {result}")

    def run(session: str, message: str = "Hello", **fields: object) -> bytes:
        return encode({"message": message, "sessionKey": session, "respond": "final", **fields})

    def encode(body: Json) -> bytes:
        return json.dumps(body, separators=(",", ":")).encode()

    server.start()
    for n in range(LONG_SESSIONS):
        outcome(server.port, "/v1/runs", run(f"long{n}"))
    server.stop()
    for transcript in server.home.transcripts():
        extend(transcript, HISTORY_BYTES, compacted=False)
    mock.control("/hold/20")

    text = ("word " * MESSAGE_BYTES)[:MESSAGE_BYTES]
    flood("messages of 256 KiB", "/v1/runs", CLIENTS, lambda n: run(f"text{n}", text))

    png = b"\x89PNG\r\n\x1a\n".ljust(REQUEST_BYTES // 4 * 3, b"\0")
    image = run("image#N#", images=[{"mimeType": "image/png", "data": base64.b64encode(png).decode()}])
    flood("requests of 8 MiB with an image", "/v1/runs", 50, lambda n: image.replace(b"#N#", b"%d" % n))

    turns = [{"role": ("user", "assistant")[n % 2], "content": text[:800]} for n in range(9999)]
    history = encode({"model": "peacrab", "messages": turns})
    flood("requests of 8 MiB with 9,999 messages", "/v1/chat/completions", 50, lambda n: history)

    # Tiny values are what costs a JSON parser the most memory for each byte.
    parts = [{"type": "text", "text": ""}] * (REQUEST_BYTES // 52) + [{"type": "text", "text": "Hello"}]
    messages = [{"role": "user", "content": parts}]
    tiny = encode({"model": "peacrab", "messages": messages, "metadata": [0] * (REQUEST_BYTES // 4)})
    flood("requests of 8 MiB of tiny JSON values", "/v1/chat/completions", 50, lambda n: tiny)

    flood("sessions with 8 MiB of history", "/v1/runs", LONG_SESSIONS, lambda n: run(f"long{n}"))

    mock.control(f"/pad/{REPLY_BYTES // 50}")
    flood("model replies of 512 KiB", "/v1/runs", CLIENTS, lambda n: run(f"reply{n}"))
