"""The smallest memory cap under which a mixed day is served: chat, tools, a channel and a job."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common.harness import Failed, Json, MockModel, Reply, binary, expect, wait_for

from .bot import Bot
from .capped import cgroup, joining
from .process import MIB
from .servers import Mock, Peacrab, call
from .table import Table
from .transcripts import PARAGRAPH

CAPS = (32, 16, 12, 10, 8, 7, 6, 5, 4, 3)
MESSAGES = 60  # in each of two HTTP sessions and one chat
# A server that only just fits spends its time reading its own program, which is no serving.
DAY_SECONDS = 120
CALLS: list[tuple[str, Json]] = [
    ("write", {"path": "MEMORY.md", "content": "- The roofer's quote is 4200.\n", "append": True}),
    ("exec", {"command": "ls -l /usr/bin | sort | head -n 40"}),
    ("read", {"path": "MEMORY.md"}),
    ("memory_search", {"query": "roofer quote"}),
]


def script(request: Json) -> Reply:
    """Every other message takes a tool."""
    last = request["messages"][-1]
    number = str(last["content"]).partition(":")[0]
    if last["role"] == "user" and number.isdigit() and int(number) % 2:
        return Reply(calls=[CALLS[int(number) // 2 % len(CALLS)]])
    return Reply([*(f"{word} " for word in PARAGRAPH.split()[:150]), "omega"])


def uncached_copy(folder: Path) -> Path:
    """Pages are charged to whoever first reads them, and the program's must count."""
    copy = Path(shutil.copy(binary(), folder))
    with copy.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return copy


def live_a_day(server: Peacrab, bot: Bot) -> None:
    deadline = time.monotonic() + DAY_SECONDS

    def left() -> float:
        expect(time.monotonic() < deadline, "it is too slow")
        return deadline - time.monotonic()

    def api(path: str, body: Json | None = None) -> Json:
        with call(server.port, path, None if body is None else json.dumps(body).encode(), left()) as response:
            return dict(json.load(response))

    def converse(session: str) -> None:
        for number in range(MESSAGES):
            result = api(
                "/v1/runs", {"message": f"{number}: what next?", "sessionKey": session, "respond": "final"}
            )
            tools_worked = [tool["status"] for tool in result.get("tools", [])] == ["ok"] * (number % 2)
            expect(result.get("status") == "ok" and tools_worked, f"a run gave {result!s:.300}")

    def is_answered() -> bool:
        expect(server.process and server.process.poll() is None, "it was killed")
        return len(bot.sent) >= len(bot.updates)

    job = api("/v1/jobs", {"message": "1: look at the disk", "every": "1s", "to": "session:reports"})
    with ThreadPoolExecutor() as pool:
        talks = [pool.submit(converse, session) for session in ("a", "b")]
        for number in range(MESSAGES):
            bot.say(f"{number}: what next?")
            wait_for("the chat's reply", is_answered, left())
    for talk in talks:
        talk.result()
    expect(all("omega" in text and "✗" not in text for text in bot.sent), "a chat's run failed")
    wait_for("the job", lambda: (api(f"/v1/jobs/{job['id']}")["last"] or {}).get("outcome") == "ok", left())
    expect(api("/v1/status")["runs"]["error"] == 0, "a run failed")


def serves(mib: int) -> bool:
    with (
        MockModel(script, record=False) as model,
        contextlib.closing(Peacrab(model.url, window=16_384, reply_tokens=2048)) as server,
        Bot(server.home) as bot,
        cgroup(mib * MIB) as members,
    ):
        server.home.configure({**server.config, "telegram": bot.section})
        server.command = [uncached_copy(server.home.root), *server.command[1:]]
        try:
            server.start(joining(members))
            live_a_day(server, bot)
        except (Failed, OSError, http.client.HTTPException) as failure:
            print(f"  under {mib} MiB: {failure}", file=sys.stderr)
            return False
        finally:
            server.stop()
    return True


def day(server: Peacrab, mock: Mock, table: Table) -> None:
    least = None
    for mib in CAPS:
        if not serves(mib):
            break
        least = mib
    expect(least, f"the day was not served under {CAPS[0]} MiB")
    table.add("The smallest memory cap that serves a mixed day", f"{least} MiB")
