"""What a month of chat costs in input tokens, when nobody types `/new`. The server's clock is moved by libfaketime."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from common.harness import Json, MockModel, Reply, binary, expect, wait_for
from common.programs import system_program

from . import install
from .isolation import is_isolated, isolate
from .servers import Nanobot, OpenClaw, Peacrab, Subject, call
from .table import markdown

SERVERS: dict[str, type[Subject]] = {"peacrab": Peacrab, "nanobot": Nanobot, "openclaw": OpenClaw}
SITTING = 5
PAUSE_HOURS = 5
REPLY = "The roof needs care. " * 57


def tokens_a_message(kind: type[Subject], messages: int) -> int:
    """Of all requests, so summaries and notes count too. A token is taken as 4 bytes."""
    total = 0

    def script(request: Json) -> Reply:
        nonlocal total
        total += len(json.dumps(request, separators=(",", ":"))) // 4
        return Reply(REPLY)

    with MockModel(script, record=False) as model, contextlib.closing(kind(model.url)) as server:
        offset = server.home.root / "offset"
        offset.write_text("+0")
        server.home.env.update(
            LD_PRELOAD=str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            FAKETIME_TIMESTAMP_FILE=str(offset),
            FAKETIME_NO_CACHE="1",
            FAKETIME_DONT_FAKE_MONOTONIC="1",
            NO_FAKE_STAT="1",
        )
        server.start()
        for number in range(messages):
            if not number % SITTING:
                offset.with_suffix(".new").write_text(f"+{number // SITTING * PAUSE_HOURS}h")
                offset.with_suffix(".new").rename(offset)
            body = server.body("family", f"What about the roof, part {number}?")
            with call(server.port, "/v1/chat/completions", json.dumps(body).encode()) as response:
                expect(b"roof" in response.read(), f"message {number} got no reply")
        if isinstance(server, Peacrab):
            # Notes wait for a quiet moment, which a month has and this loop has not.
            wait_for("the notes", lambda: is_idle(server), 600)
    return total // messages


def is_idle(server: Subject) -> bool:
    with call(server.port, "/v1/status") as response:
        return not json.load(response)["queues"]


def main(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench month", description=__doc__)
    parser.add_argument("servers", nargs="*", metavar="SERVER", help=", ".join(SERVERS))
    parser.add_argument("--messages", type=int, default=700)
    options = parser.parse_args(words)
    chosen = options.servers or list(SERVERS)
    for unknown in set(chosen) - set(SERVERS):
        parser.error(f"there is no server {unknown}")
    if not is_isolated():
        system_program("faketime")
        for name, prepare in (("nanobot", install.nanobot), ("openclaw", install.openclaw)):
            if name in chosen:
                prepare()
        os.environ["PEACRAB_BIN"] = str(binary())
        isolate()
    figures = [f"{tokens_a_message(SERVERS[name], options.messages):,}" for name in chosen]
    print(markdown(["Measure", *chosen], [[f"Input tokens a message, over {options.messages:,}", *figures]]))
    return 0
