"""What each check gets: a fresh home with its server, a scripted model, the proxy and a tab."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
import threading
from collections.abc import Iterator
from typing import Any, Callable

from common.harness import Home, Json, MockModel, Reply, Server, expect, wait_for

from .browser import Browser, Tab
from .proxy import PREFIX, Proxy

FIRST_HALF, SECOND_HALF = "One two three, ", "four five six."
MEMBER_TOKEN = "karis-own-token"
LONG_AGENT = "an-agent-with-a-long-name-28"


class Held(Reply):
    """Stops half way until the check lets it go on, so that "in mid-run" never depends on timing."""

    def __init__(self, gate: threading.Event) -> None:
        super().__init__()
        self.gate = gate

    def deltas(self) -> Iterator[Json]:
        yield {"content": FIRST_HALF}
        self.gate.wait(120)
        yield {"content": SECOND_HALF}


def calling(name: str, **arguments: Any) -> Reply:
    return Reply(calls=[(name, arguments)])


def browser_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="peacrab-browser-", ignore_cleanup_errors=True)


class Page:
    """Everything that a check can touch. The model gives `replies` in order, and then `otherwise`."""

    def __init__(self, stack: contextlib.ExitStack, browser: Browser, seed: int) -> None:
        self.stack, self.browser, self.seed = stack, browser, seed
        self.replies: list[Reply] = []
        self.otherwise: Callable[[Json], Reply] = lambda _: Reply("Done.")
        self.gate = threading.Event()
        self.model = stack.enter_context(MockModel(self.answer))
        self.config = self.model.config(exec="ask", autoNotes=False)
        self.config["providers"]["mock"].update(vision=True, contextWindow=16_384)
        self.config["agents"][LONG_AGENT] = {
            "model": "mock/other",
            "fallbacks": ["mock/model"],
            "autoNotes": False,
        }
        self.config["people"] = {"kari": {"name": "Kari", "role": "member", "token": MEMBER_TOKEN}}
        self.config["limits"] = {"retrySeconds": 0.05, "modelCalls": 16, "graceSeconds": 0.1}
        self.home = stack.enter_context(Home(self.config, {"TZ": "UTC"}))
        self.server = stack.enter_context(Server(self.home))
        self.proxy = stack.enter_context(Proxy(self.server.port))
        stack.callback(self.proxy.shutdown)
        stack.callback(self.proxy.cut)
        stack.callback(self.proxy.passes_runs.set)
        stack.callback(lambda: self.gate.set())
        self.url = f"{self.proxy.url}{PREFIX}/"
        self.tabs: list[Tab] = []
        browser.events.clear()
        self.tab = self.open_tab()

    def answer(self, request: Json) -> Reply:
        return self.replies.pop(0) if self.replies else self.otherwise(request)

    def open_tab(self, fragment: str | None = None) -> Tab:
        tab = self.browser.open_tab()
        self.tabs.append(tab)
        self.stack.callback(tab.close)
        if fragment is not None:
            tab.load(self.url + fragment)
            tab.see("#app")
        return tab

    def sign_in(self, token: str = "") -> None:
        self.tab.load(f"{self.url}#token={token or self.server.token}")
        self.tab.see("#title", "New chat")

    def reconfigure(self) -> None:
        self.home.configure(self.config)
        self.cli("reload")

    def cli(self, *words: str) -> str:
        done = self.home.cli(*words)
        expect(done.returncode == 0, f"`peacrab {words[0]}` failed: {done.stderr}")
        return done.stdout

    def get(self, path: str) -> Any:
        return self.server.request("GET", path)[1]

    def send(self, text: str, *replies: Reply, tab: Tab | None = None) -> None:
        tab = tab or self.tab
        self.replies.extend(replies)
        tab.click("#message")
        tab.write(text)
        tab.press("Enter")
        wait_for("the box to empty", lambda: not tab.value("#message"))
        tab.see(".user", text)

    def from_channel(self, user: str, text: str) -> None:
        """A private message, for a bridge that passes on the lines of said.jsonl."""
        message = {"type": "message", "id": os.urandom(4).hex(), "peer": user, "sender": user, "text": text}
        with (self.home.path / "said.jsonl").open("a") as file:
            print(json.dumps(message), file=file)

    def finish(self) -> None:
        wait_for("all runs to end", lambda: not self.get("/v1/status")["queues"])
        self.tab.see_none("#log .working, #stop")

    def ask(self, text: str, *replies: Reply) -> None:
        self.send(text, *replies)
        self.finish()

    def key(self) -> str:
        return str(
            wait_for(
                "the chat's key",
                lambda: self.tab.js("new URLSearchParams(location.hash.slice(1)).get('chat')"),
            )
        )

    def hold(self) -> None:
        """Starts a run that takes a step, and leaves it in the middle of its reply."""
        self.send("Count", Reply("Looking.", calls=[("read", {"path": "."})]), Held(self.gate))
        self.tab.see(".reply", FIRST_HALF.strip())

    def release(self) -> None:
        self.gate.set()
        self.finish()
        self.tab.shows(".reply", "Looking.", FIRST_HALF + SECOND_HALF)
        self.tab.shows(".user", "Count")
        self.tab.shows(".step.ok b", "read")

    def both_ways(self) -> Iterator[None]:
        """Once as it is, and once after a reload."""
        yield
        self.tab.load()
        yield

    def complaints(self) -> list[str]:
        return [complaint for tab in self.tabs for complaint in tab.complaints()]


CHECKS: list[Callable[[Page], None]] = []
check = CHECKS.append
