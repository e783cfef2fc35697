"""One home under load: the kills, then a calm in which everything must finish."""

from __future__ import annotations

import contextlib
import random
import signal
import time
from collections import Counter
from collections.abc import Sequence

from channels.bridge import Bridge
from channels.matrix import Matrix
from channels.service import Service
from channels.telegram import Telegram
from common.harness import Failed, Home, MockModel, wait_for

from .chats import Chat, throttle_now_and_then
from .client import PATIENCE_SECONDS, TOKEN, Client
from .process import Victim
from .provider import STALL_SECONDS, Provider

SESSIONS = {
    "plain1": ["followup"],
    "plain2": ["followup"],
    "steer": ["followup", "steer"],
    "collect": ["collect"],
    "interrupt": ["followup", "followup", "followup", "interrupt"],
    "mixed": ["followup", "followup", "steer", "steer", "collect", "collect", "interrupt"],
}


class Storm:
    def __init__(self, stack: contextlib.ExitStack, home: Home, seed: int) -> None:
        self.home = home
        self.random = random.Random(f"{seed} kills")
        self.provider = Provider(seed)
        self.telegram, self.matrix, self.bridge = Telegram(), Matrix(), Bridge()
        self.services: list[Service] = [self.telegram, self.matrix, self.bridge]
        self.chats = [Chat(service, user) for service in self.services for user in ("ann", "bob")]
        config = stack.enter_context(MockModel(self.provider, record=False)).config(exec="full")
        # The window is small so that kills also meet compactions.
        config["providers"]["mock"].update(
            contextWindow=8192, firstTokenSeconds=STALL_SECONDS, stallSeconds=STALL_SECONDS
        )
        # Every result is read back at the end, so none may expire.
        limits = {"retrySeconds": 0.01, "graceSeconds": 0.05, "journalBytes": 1 << 30}
        for service in self.services:
            config.update(stack.enter_context(service).config())
            throttle_now_and_then(service, seed)
        home.configure({**config, "limits": limits})
        home.env["PEACRAB_TOKEN"] = TOKEN
        self.victim = Victim(home)
        stack.callback(self.victim.close)
        self.clients = [Client(self.victim, session, modes, seed) for session, modes in SESSIONS.items()]
        self.deaths: Counter[str] = Counter()

    def rage(self, kills: int, longest_life: float, wrapper: Sequence[str] = ()) -> None:
        # What was said before a bot's first start is not for it.
        self.victim.start(wrapper)
        wait_for("the channels to connect", lambda: all(service.beats for service in self.services))
        self.victim.await_listening()
        self.victim.end(signal.SIGTERM)
        for client in self.clients:
            client.start()
        while self.deaths["SIGKILL"] < kills:
            self.victim.start(wrapper)
            fate = self.random.choices(("starting", "serving", "stopped"), (10, 85, 5))[0]
            if fate == "starting":
                time.sleep(self.random.uniform(0, 0.01))
            else:
                self.victim.await_listening()
                self.serve_for(self.random.uniform(0, longest_life))
            sig = signal.SIGTERM if fate == "stopped" else signal.SIGKILL
            self.deaths[sig.name] += 1
            self.deaths["before listening"] += not self.victim.listening.is_set()
            self.victim.end(sig)
            self.raise_client_failure()

    def serve_for(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            for chat in self.chats:
                chat.keep_busy()
            time.sleep(min(left, 0.05))

    def calm(self, wrapper: Sequence[str] = ()) -> None:
        self.provider.faulty = False
        for service in self.services:
            service.throttles = lambda: False
        for client in self.clients:
            client.sending = False
        self.victim.start(wrapper)
        self.victim.await_listening()
        # A chat is served in order, so the answer to one last message shows that nothing is left.
        for chat in self.chats:
            chat.write()
        for client in self.clients:
            client.join(8 * PATIENCE_SECONDS)
        self.raise_client_failure()
        wait_for("the chats' last answers", lambda: all(chat.is_answered() for chat in self.chats), 60)
        # What is read back must come from the disk, not from the memory of the process that ran it.
        self.victim.end(signal.SIGKILL)
        self.victim.start(wrapper)
        self.victim.await_listening()
        for client in self.clients:
            client.read_back()
        self.victim.end(signal.SIGTERM)

    def raise_client_failure(self) -> None:
        for client in self.clients:
            if client.failure:
                raise Failed(f"session {client.session}: {client.failure!r}")
