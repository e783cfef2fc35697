"""Runs on a disk whose syncs take 20 ms each, and go one at a time."""

from __future__ import annotations

import os
from statistics import median
from unittest import mock as patching

from common.harness import binary, expect
from common.programs import needs_loader

from . import install
from .compared import SYNCS, TURNS, request_of
from .servers import Mock, Peacrab, load
from .table import Table, number


def slow_disk(server: Peacrab, mock: Mock, table: Table) -> None:
    if not needs_loader(binary().read_bytes()):
        table.add("On a slow disk", "SKIPPED: a static binary loads no library to slow it")
        return
    slowed = {"LD_PRELOAD": str(install.tools() / "slow_syncs.so")}
    server.home.env.update(slowed)
    server.start()
    server.load(16, 16, 16, name="slow")
    alone = median(server.load(TURNS, name="slow").totals)
    expect(alone > 0.02, "the syncs were not slowed")
    together = 16 * TURNS / server.load(16 * TURNS, 16, 16, name="slow").wall
    request = request_of(mock.control("/seen")["last"])
    with patching.patch.dict(os.environ, slowed):
        floor = load(mock.port, request, server.home.root, 48, 16, 16, SYNCS)
    table.add("On a slow disk: a run", f"{number(alone * 1000)} ms")
    table.add(
        "On a slow disk: runs a second with 16 sessions, and the floor's",
        f"{number(together)}, {number(48 / floor.wall)}",
    )
