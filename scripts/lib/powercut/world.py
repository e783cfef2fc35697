"""The outside world while the workload runs: what it asks, and when it is told."""

from __future__ import annotations

import contextlib
import http.client
import json
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from chaos.provider import tag_of
from common.harness import Failed, Json, expect

from .services import Rewindable
from .stage import PATIENCE_SECONDS, Stage
from .tape import Tape

LOST_LINE = (OSError, http.client.HTTPException)


@dataclass
class Deed:
    """Something that was asked for. From `told` on it is promised; until then it may be done or not."""

    kind: str
    subject: str
    value: Any
    asked: int
    told: float = math.inf
    answer: Json = field(default_factory=dict)
    # The answer as it was sent, by which its moment is found on the tape.
    words: bytes = b""


class World:
    def __init__(self, stage: Stage, tape: Tape) -> None:
        self.stage, self.tape = stage, tape
        self.deeds: list[Deed] = []
        self.token = ""
        self.tags: Counter[str] = Counter()
        self.is_over = False

    def tag(self, name: str) -> str:
        self.tags[name] += 1
        return tag_of(name, self.tags[name])

    def note(self, kind: str, subject: str, value: object = None) -> Deed:
        deed = Deed(kind, subject, value, self.tape.now())
        self.deeds.append(deed)
        return deed

    def hear(self, deed: Deed, words: bytes, answer: Json) -> None:
        deed.told, deed.words, deed.answer = self.tape.now(), words.strip(), answer

    def attempts(self, what: str) -> Iterator[None]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline and not self.is_over:
            if self.stage.server.listening.wait(0.1):
                yield
                time.sleep(0.005)
        raise Failed(f"waited {PATIENCE_SECONDS} s for {what}")

    @contextlib.contextmanager
    def open(self, request: str, body: Json | None, headers: Json) -> Iterator[http.client.HTTPResponse]:
        link = http.client.HTTPConnection("127.0.0.1", self.stage.server.port, PATIENCE_SECONDS)
        with contextlib.closing(link):
            method, path = request.split()
            content = None if body is None else json.dumps(body).encode()
            link.request(method, path, content, {"Authorization": f"Bearer {self.token}", **headers})
            yield link.getresponse()

    def ask(
        self,
        deed: Deed,
        request: str,
        body: Json | None = None,
        *,
        once: bool = False,
        may_miss: bool = False,
        headers: Json | None = None,
    ) -> bool:
        """Asks until there is an answer. What must be asked only `once` stays in doubt if the server dies."""
        for _ in self.attempts(request):
            with contextlib.suppress(*LOST_LINE), self.open(request, body, headers or {}) as response:
                if words := response.read():
                    is_fine = response.status in (200, 202) or (may_miss and response.status == 404)
                    expect(is_fine, f"{request} gave {response.status}: {words!r}")
                    self.hear(deed, words, json.loads(words))
                    return True
            if once:
                break
        return False

    def look(self, path: str) -> Json:
        """Reading is promised nothing."""
        deed = Deed("look", path, None, 0)
        self.ask(deed, f"GET {path}", may_miss=True)
        return deed.answer

    def wait_for(self, what: str, holds: Callable[[], object]) -> None:
        self.stage.wait_for(what, lambda: self.is_over or holds())

    def await_post(self, service: Rewindable, user: str, words: str) -> None:
        self.wait_for(f"{user} to get {words}", lambda: any(words in text for text in service.texts(user)))

    def date(self) -> None:
        """Moves each promise back from when it was heard to when it was made."""
        heard = [deed for deed in self.deeds if deed.words]
        moments = [self.tape.said_at(deed.words, deed.asked, deed.told) for deed in heard]
        expect(
            2 * moments.count(None) < len(heard), "most answers are not on the tape, so it judges too late"
        )
        for deed, moment in zip(heard, moments):
            deed.told = deed.told if moment is None else moment
