"""HTTP clients that keep their sessions busy, and note all that the server tells them."""

from __future__ import annotations

import contextlib
import http.client
import json
import random
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Callable, TypeVar

from common.harness import Failed, Json, expect

from .process import Victim
from .provider import tag_of

T = TypeVar("T")
TOKEN = "chaos-token-for-loopback-only"
WINDOW = 4
PATIENCE_SECONDS = 120


@dataclass
class Sent:
    """An acknowledged message."""

    tag: str
    queue: str
    run_id: str = ""
    # The ids that were given when it was sent again.
    resent_as: list[str] = field(default_factory=list)
    events: list[Json] = field(default_factory=list)
    # The result as first announced, and as found after the last restart.
    result: Json | None = None
    final: Json | None = None
    deaths_before: int = 0
    deaths_during: int = 0


class Gone(Exception):
    """The server does not know the run."""


class Client(threading.Thread):
    """One session. It sends a message only when the one before is acknowledged, so their order is known."""

    def __init__(self, victim: Victim, session: str, modes: list[str], seed: int) -> None:
        super().__init__(daemon=True)
        self.victim, self.session, self.modes = victim, session, modes
        self.random = random.Random(f"{seed} {session}")
        self.sent: list[Sent] = []
        self.followed = 0
        self.sending = True
        self.failure: Exception | None = None

    def run(self) -> None:
        try:
            while self.sending or self.followed < len(self.sent):
                if self.sending and len(self.sent) - self.followed < self.random.randint(1, WINDOW):
                    self.send()
                else:
                    self.follow(self.sent[self.followed])
                    self.followed += 1
        except (Failed, Gone, ValueError, KeyError) as failure:
            self.failure = failure

    @contextlib.contextmanager
    def open(self, path: str, body: Json | None = None) -> Iterator[http.client.HTTPResponse]:
        if not self.victim.listening.wait(1):
            raise ConnectionRefusedError
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.victim.port, 30)) as link:
            headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
            link.request("POST" if body else "GET", path, body and json.dumps(body).encode() or None, headers)
            response = link.getresponse()
            if response.status in (429, 503):
                raise ConnectionRefusedError
            if response.status == 404:
                raise Gone(path)
            if response.status not in (200, 202):
                raise Failed(f"{path} gave {response.status}: {response.read()!r}")
            yield response

    def persist(self, what: str, attempt: Callable[[], T]) -> T:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError, http.client.HTTPException):
                return attempt()
            time.sleep(0.005)
        raise Failed(f"waited {PATIENCE_SECONDS} s for {what}")

    def post(self, message: Sent) -> str:
        """Gives the run's id. A streaming client hangs up as soon as it has that."""
        body = {
            "message": f"Please handle {message.tag}",
            "sessionKey": self.session,
            "idempotencyKey": message.tag,
            "queue": message.queue,
            "respond": self.random.choice(("accepted", "stream")),
        }

        def attempt() -> str:
            with self.open("/v1/runs", body) as response:
                for event in lines(response) if body["respond"] == "stream" else [whole(response)]:
                    if run_id := event.get("result", event).get("runId"):
                        return str(run_id)
            raise ConnectionResetError

        return self.persist(f"{message.tag} to be acknowledged", attempt)

    def send(self) -> None:
        message = Sent(tag_of(self.session, len(self.sent)), self.random.choice(self.modes))
        message.deaths_before = self.victim.deaths
        message.run_id = self.post(message)
        self.sent.append(message)
        if self.random.random() < 0.2:
            again = self.random.choice(self.sent[-WINDOW:] if self.random.random() < 0.5 else self.sent)
            again.resent_as.append(self.post(again))
        time.sleep(self.random.uniform(0, 0.05))

    def follow(self, message: Sent) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS

        def attempt() -> Json:
            after = message.events[-1]["seq"] if message.events else 0
            with self.open(f"/v1/runs/{message.run_id}/events?after={after}") as response:
                for event in lines(response):
                    expect(time.monotonic() < deadline, f"{message.tag} does not end")
                    message.events.append(event)
                    if event["stream"] == "end":
                        return dict(event["result"])
            raise ConnectionResetError

        with contextlib.suppress(Gone):
            message.result = self.persist(f"{message.tag} to end", attempt)
        message.deaths_during = self.victim.deaths - message.deaths_before

    def read_back(self) -> None:
        for message in self.sent:
            with contextlib.suppress(Gone), self.open(f"/v1/runs/{message.run_id}") as response:
                message.final = whole(response)


def whole(response: http.client.HTTPResponse) -> Json:
    if not (body := response.read()):
        raise ConnectionResetError
    return dict(json.loads(body))


def lines(response: http.client.HTTPResponse) -> Iterator[Json]:
    """Leaves out a last line that a kill cut short."""
    return (json.loads(line) for line in response if line.strip() and line.endswith(b"\n"))
