"""Fakes of Telegram and Matrix that can be put back to how they were at any moment."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass

from channels.matrix import Matrix
from channels.service import Call, Refusal, Service
from channels.telegram import Telegram
from common.harness import Json

from .tape import Tape


@dataclass
class Snapshot:
    moment: int
    # The body of the request that brought it about, if there was one.
    request: bytes
    state: Json


class Rewindable(Service):
    fields: tuple[str, ...]

    def __init__(self) -> None:
        self.snapshots: list[Snapshot] = []
        self.clock: Callable[[], int] | None = None
        self.request = b""
        # It starts each path, so that a request of a server that is dead by now changes nothing.
        self.era = 0
        super().__init__()
        self.watch = lambda step, text: self.remember(self.request)

    def section(self, secret: str) -> Json:
        return {**super().section(secret), "baseUrl": f"{self.url}/{self.era}"}

    def route(self, call: Call) -> object:
        _, era, path = call.path.split("/", 2)
        if era != str(self.era):
            raise Refusal()
        call.path, self.request = f"/{path}", call.body
        answer = super().route(call)
        self.remember(b"")
        return answer

    def write(self, user: str, text: str) -> None:
        with self.changed:
            self.say(user, text)
            self.remember(b"")

    def remember(self, request: bytes) -> None:
        if self.clock:
            state = {name: copy.copy(getattr(self, name)) for name in self.fields}
            if not self.snapshots or state != self.snapshots[-1].state:
                self.snapshots.append(Snapshot(self.clock(), request, state))

    def date(self, tape: Tape) -> None:
        """Moves each snapshot back to when its request was sent, but not before the one before it."""
        self.clock, earlier = None, 0
        for snapshot in self.snapshots:
            sent = tape.said_at(snapshot.request, 0, snapshot.moment) if snapshot.request else None
            snapshot.moment = earlier = max(earlier, snapshot.moment if sent is None else sent)

    def rewind(self, moment: float) -> None:
        with self.changed:
            self.era, self.beats = self.era + 1, 0
            state = [snapshot for snapshot in self.snapshots if snapshot.moment < moment][-1].state
            vars(self).update({name: copy.copy(value) for name, value in state.items()})

    def texts(self, user: str) -> list[str]:
        return [post.text for post in self.posts if post.chat == user and not post.file]

    def is_drained(self) -> bool:
        """The bot has said that it has all that was written to it."""
        raise NotImplementedError


class PastTelegram(Rewindable, Telegram):
    fields = ("posts", "updates", "unconfirmed")

    def is_drained(self) -> bool:
        return not self.unconfirmed


class PastMatrix(Rewindable, Matrix):
    fields = ("posts", "keys", "events", "rooms")

    def rewind(self, moment: float) -> None:
        super().rewind(moment)
        self.confirmed = 0

    def is_drained(self) -> bool:
        return self.confirmed >= len(self.events)
