"""The real binary on one disk, among a world that knows only what it knew at the cut."""

from __future__ import annotations

import contextlib
import dataclasses
import http.client
import json
import math
import signal
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from common.harness import Json, expect

from .cuts import Cut
from .stage import PATIENCE_SECONDS
from .world import Deed, World


class Breach(NamedTuple):
    # The promise, and the kind of work.
    kind: str
    detail: str


class Trial:
    def __init__(self, world: World, cut: Cut, earlier_fates: list[str]) -> None:
        self.stage, self.cut = world.stage, cut
        self.deaths = len(earlier_fates) + 1
        self.is_reordered = "reordered" in (*earlier_fates, cut.fate)
        self.past = [
            deed if deed.told < cut.moment else dataclasses.replace(deed, told=math.inf, answer={})
            for deed in world.deeds
            if deed.asked < cut.moment
        ]
        self.marks = {mark for mark, moment in world.tape.marks.items() if moment < cut.moment}
        # Of the commands that the owner approves after the cut.
        self.allowed: set[str] = set()
        self.records: dict[str, list[Json]] = {}
        # Of each message, by its tag.
        self.run_ids: dict[str, str] = {}
        self.results: dict[str, Json] = {}

    def deeds(self, kind: str, subject: str | None = None) -> list[Deed]:
        return [deed for deed in self.past if deed.kind == kind and subject in (None, deed.subject)]

    def messages(self, session: str) -> list[Deed]:
        return [message for message in self.deeds("message") if message.value["sessionKey"] == session]

    def commands_run(self) -> Counter[str]:
        """By their marks, before the cut and after it."""
        return Counter([*self.marks, *self.stage.model.effects.read_text().split()])

    def possible(self, kind: str, subject: str, first: object = None) -> list[object]:
        """The last value that was promised, and any that was asked for since."""
        values = [first]
        for deed in self.deeds(kind, subject):
            values = [deed.value] if deed.answer else [*values, deed.value]
        return values

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        stage = self.stage
        for service in stage.services:
            service.rewind(self.cut.moment)
        stage.install(self.cut.disk)
        stage.model.effects.write_bytes(b"")
        stage.server.log.write_bytes(b"")
        self.began_ms = int(1000 * time.time())
        stage.server.start()
        try:
            stage.server.reader.join(PATIENCE_SECONDS)
            if not stage.server.listening.is_set():
                raise stage.server.failure("the server does not start")
            self.token = stage.token()
            self.link = http.client.HTTPConnection("127.0.0.1", stage.server.port, PATIENCE_SECONDS)
            with contextlib.closing(self.link):
                yield
            stage.server.end(signal.SIGKILL)
        finally:
            stage.server.close()
            stage.server.listening.clear()

    def fetch(self, request: str, body: Json | None = None) -> tuple[int, bytes]:
        method, path = request.split()
        content = None if body is None else json.dumps(body).encode()
        self.link.request(method, path, content, {"Authorization": f"Bearer {self.token}"})
        response = self.link.getresponse()
        return response.status, response.read()

    def ask(self, request: str, body: Json | None = None, may_miss: bool = False) -> Any:
        status, content = self.fetch(request, body)
        if may_miss and status == 404:
            return {}
        expect(status in (200, 202), f"{request} gave {status}: {content!r}")
        return json.loads(content)

    def run(self, session: str, message: str) -> Json:
        return dict(
            self.ask("POST /v1/runs", {"sessionKey": session, "message": message, "respond": "final"})
        )

    def record(self, session: str, *types: str) -> list[Json]:
        if session not in self.records:
            self.records[session] = self.ask(f"GET /v1/sessions/{session}/record?limit=1000")["items"]
        return [item for item in self.records[session] if item["type"] in types]

    def rest(self) -> None:
        """Waits until the server has nothing left to do. What brings work is waited for first."""

        def has_no_job_due() -> bool:
            soon = 1000 * (time.time() + 60)
            return all((job["nextAt"] or soon) >= soon for job in self.ask("GET /v1/jobs")["items"])

        def is_idle() -> bool:
            processes = stage.processes()
            if not all(processes.values()):
                stage.hurry()
                return False
            # The outbox is looked at again, since a run that has just ended may have added to it.
            has_work = self.ask("GET /v1/status")["queues"] or self.ask("GET /v1/status")["outbox"]
            return not has_work and stage.processes() == processes

        stage = self.stage
        stage.wait_for("the chats to be read", lambda: all(own.is_drained() for own in stage.services))
        stage.wait_for("the jobs that are due", has_no_job_due)
        stage.wait_for("all runs, processes and letters to end", is_idle)
