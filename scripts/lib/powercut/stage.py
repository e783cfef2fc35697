"""One home, with the server and all that it talks to."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Callable

from chaos.process import Victim
from common.harness import Home, MockModel

from . import disk
from .model import Model
from .services import PastMatrix, PastTelegram

WEBHOOK_SECRET = "powercut-webhook-secret"
# Where jobs, webhooks and `/v1/send` deliver: bob's chat.
READER = "telegram:1002"
PATIENCE_SECONDS = 120
# Tokens. A few messages fill it.
SMALL_WINDOW = 4096


class Stage:
    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.home = stack.enter_context(Home())
        self.model = Model(self.home.root / "effects")
        self.provider = stack.enter_context(MockModel(self.model, record=False))
        self.telegram, self.matrix = stack.enter_context(PastTelegram()), stack.enter_context(PastMatrix())
        self.services = (self.telegram, self.matrix)
        self.patience = PATIENCE_SECONDS
        self.server = Victim(self.home)
        stack.callback(self.server.close)

    def install(self, files: disk.Disk) -> None:
        disk.lay_out(files, self.home.path)
        config = self.provider.config(exec="full", autoNotes=False)
        main = config["agents"]["main"]
        config["providers"]["small"] = {"baseUrl": self.provider.url, "contextWindow": SMALL_WINDOW}
        config["agents"].update(careful={**main, "exec": "ask"}, brief={**main, "model": "small/model"})
        # Its commands have a workspace to themselves, so that no other change passes for theirs.
        config["agents"]["tidy"] = main
        config["agents"]["noting"] = {**main, "autoNotes": True}
        for service in self.services:
            config.update(service.config())
        config["webhooks"] = {"alarm": {"secret": WEBHOOK_SECRET, "to": READER}}
        # Runs that are held must leave the others some of the pool.
        self.home.configure({**config, "limits": {"modelCalls": 16}})

    def token(self) -> str:
        return (self.home.path / "token").read_text().strip()

    def processes(self) -> dict[str, bool]:
        """For each background command, whether its end has been reported."""
        folders = (record.parent for record in self.home.path.glob("processes/*/process.json"))
        return {folder.name: (folder / "reported").exists() for folder in folders}

    def hurry(self) -> None:
        """A server looks at its processes once a second, and after a signal."""
        if self.server.listening.is_set() and not all(self.processes().values()):
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.server.pid, signal.SIGHUP)

    def wait_for(self, what: str, holds: Callable[[], object]) -> None:
        """Thousands of these are over within milliseconds, so it looks often at first."""
        deadline, pause = time.monotonic() + self.patience, 0.002
        while not holds():
            if time.monotonic() > deadline:
                raise self.server.failure(f"waited {self.patience} s for {what}")
            time.sleep(pause)
            pause = min(1.5 * pause, 0.05)
