"""Random things from two tabs and the command line, after which both tabs must equal a fresh load."""

from __future__ import annotations

import difflib
import json
import random
import signal
import threading
from typing import Callable

from common.harness import Failed, Json, Reply, wait_for

from .browser import Tab
from .stage import Held, Page, calling, check

ROUNDS, STEPS = 5, 14
KEYS = ("agent:main:web:a", "agent:main:web:b")
WORDS = ("say", "say", "hold", "hold", "read", "write", "approve", "fail", "stumble", "silent")
COMMANDS = (
    "/help",
    "/status",
    "/new",
    "/stop",
    "/undo",
    "/pin rice",
    "/model mock/other",
    "/queue steer",
    "/queue collect",
    "/queue followup",
    "/compact",
)
# All that is drawn, without what a reader has done to it.
SNAPSHOT = """(async () => {
    for (const earlier = document.getElementById("earlier"); !earlier.hidden;) {
        earlier.dispatchEvent(new MouseEvent("click", {clientX: 1000 * Math.random(), clientY: 1000 * Math.random()}));
        await new Promise(resolve => setTimeout(resolve, 100));
    }
    const drawn = ["title", "subtitle", "tools", "log", "asked", "sessions", "stop"].map(id => document.getElementById(id).outerHTML);
    return [document.title, document.getElementById("model")?.value, ...drawn].join("")
        .replace(/ (aria-disabled="true"|open="")/g, "").replaceAll("<", "\\n<");
})()"""
BUTTONS = ("#stop", ".queued button", ".approve", ".deny", "button.retry", ".undo")


class Session:
    def __init__(self, page: Page) -> None:
        self.page, self.random, self.count = page, random.Random(page.seed), 0
        self.stumbled: set[str] = set()
        self.tabs = [page.tab, page.open_tab("")]
        self.fresh = page.open_tab()
        page.otherwise = self.answer
        for key in KEYS:
            page.server.run("say hello", sessionKey=key)
        for tab in self.tabs:
            self.visit(tab, KEYS[0])

    def answer(self, request: Json) -> Reply:
        last = request["messages"][-1]
        said = str(last["content"]).split("\n")[0] if last["role"] == "user" else ""
        word = said.split(" ")[0]
        if word == "stumble" and said not in self.stumbled:
            self.stumbled.add(said)
            return Reply("A false start", cut=True)
        replies = {
            "hold": Held(self.page.gate),
            "read": Reply("Looking.", calls=[("read", {"path": "."})], reasoning="Where?"),
            "write": calling("write", path="notes.txt", content=said),
            "approve": calling("exec", command=f"echo {said}"),
            "fail": Reply("No such luck", status=401),
            "silent": Reply("NO_REPLY"),
        }
        return replies.get(word, Reply(["An ", "**answer** ", "in pieces."], pause=0.02))

    def visit(self, tab: Tab, key: str) -> None:
        tab.js(f"location.hash = new URLSearchParams({{chat: {json.dumps(key)}}})")
        wait_for(
            "the chat to open", lambda: tab.js("document.getElementById('title').textContent") != "New chat"
        )

    def message(self) -> str:
        self.count += 1
        return (
            self.random.choice(COMMANDS)
            if self.random.random() < 0.3
            else f"{self.random.choice(WORDS)} {self.count}"
        )

    def type(self, tab: Tab) -> None:
        tab.see("#message")
        tab.js("document.getElementById('message').focus()")
        tab.write(self.message())
        tab.press("Enter")
        tab.see_none(".unsent")
        # A chat that has been deleted takes nothing.
        tab.js("Object.assign(document.getElementById('message'), {value: ''}).oninput()")

    def press(self, tab: Tab) -> None:
        """Whichever button is there; it may be gone by the time that it is pressed."""
        order = json.dumps(self.random.sample(BUTTONS, len(BUTTONS)))
        tab.js(f"{order}.map(s => document.querySelector(s)).find(n => n?.checkVisibility())?.click()")

    def release(self) -> None:
        gate, self.page.gate = self.page.gate, threading.Event()
        gate.set()

    def disturb(self) -> None:
        page = self.page
        if self.random.random() < 0.5:
            page.proxy.cut()
            page.server.run(self.message(), sessionKey=KEYS[0], respond="accepted")
            page.proxy.down = False
        else:
            page.server.stop(self.random.choice((signal.SIGKILL, signal.SIGTERM)))
            page.server.start(page.server.port)

    def step(self) -> None:
        page, tab, key = self.page, self.random.choice(self.tabs), self.random.choice((*KEYS, KEYS[0]))
        queue = self.random.choice((None, "steer", "interrupt"))
        actions: list[tuple[float, Callable[[], object]]] = [
            (10, lambda: self.type(tab)),
            (5, lambda: self.press(tab)),
            (4, lambda: page.server.run(self.message(), sessionKey=key, queue=queue, respond="accepted")),
            (
                2,
                lambda: page.home.cli(
                    "agent", "--session-key", key, "-m", self.random.choice(("/status", "/stop"))
                ),
            ),
            (2, lambda: page.cli("send", "--to", f"session:{key}", f"Delivery {self.count}")),
            (2, self.release),
            (2, lambda: self.visit(tab, key)),
            (1, lambda: page.server.request("PATCH", f"/v1/sessions/{key}", {"title": f"Name {self.count}"})),
            (1, tab.load),
            (1, self.disturb),
            (0.5, lambda: page.cli("reload")),
            (0.5, lambda: page.home.cli("sessions", "delete", key)),
        ]
        [action] = self.random.choices([act for _, act in actions], [weight for weight, _ in actions])
        action()
        tab.see("#message")

    def compare(self, tab: Tab) -> None:
        """The fresh tab is cut off from the others' worker, or its coming would have them all start over."""
        self.fresh.load(tab.js("location.href"))
        self.fresh.see("#message")
        seen: list[str] = []

        def are_equal() -> bool:
            seen[:] = [each.js(SNAPSHOT) for each in (tab, self.fresh)]
            return seen[0] == seen[1] and ">Loading" not in seen[0]

        try:
            wait_for("equal tabs", are_equal, 30)
        except Failed:
            lines = difflib.unified_diff(
                seen[0].split("\n"), seen[1].split("\n"), "live", "fresh", lineterm=""
            )
            raise Failed(f"with seed {self.page.seed}, a tab differs:\n" + "\n".join(lines)[:3000]) from None


@check
def two_tabs_equal_a_fresh_load(page: Page) -> None:
    session = Session(page)
    session.fresh.call("Page.addScriptToEvaluateOnNewDocument", source="delete window.SharedWorker")
    for _ in range(ROUNDS):
        for _ in range(STEPS):
            session.step()
        # Some runs are in the middle of a reply now, or wait for an approval.
        for tab in session.tabs:
            session.compare(tab)
