"""A storm for work that outlasts its run: background commands, sub-agents and webhooks.

One user asks for commands and sub-agents over a bridge, and an alarm calls a webhook until it is
acknowledged. Each ending must then reach the user's chat once.
"""

from __future__ import annotations

import contextlib
import http.client
import json
import random
import re
import signal
import time
from collections import Counter

from channels.bridge import Bridge
from common.harness import Home, Json, MockModel, Reply, wait_for

from .client import TOKEN
from .process import Victim

KINDS = ("process", "child", "webhook")
ERRAND = re.compile(r"(?:process|child|webhook)-\d{6}")
SECRET = "chaos-webhook-secret"
WINDOW = 3


def answer(request: Json) -> Reply:
    last = request["messages"][-1]
    said = json.dumps(last["content"])
    tag = "".join(ERRAND.findall(said)[:1])
    if last["role"] == "tool":
        return Reply("Noted.")
    if "You summarise" in request["messages"][0]["content"]:
        return Reply("Summary: tasks were run.")
    if "You are a sub-agent" in said:
        return Reply(["Result", " of", f" {tag}"], pause=0.03)
    if "Background work has ended" in said or "was called" in said:
        return Reply(["Report", f" {tag}"], pause=0.004)
    if tag.startswith("child"):
        return Reply(calls=[("sessions_spawn", {"task": tag})])
    command = f"sleep 0.{random.Random(tag).randrange(10)}; echo {tag}"
    return Reply(calls=[("exec", {"command": command, "background": True})])


class BackgroundWork:
    def __init__(self, stack: contextlib.ExitStack, home: Home, seed: int) -> None:
        self.home, self.random = home, random.Random(f"{seed} errands")
        self.bridge = stack.enter_context(Bridge())
        config = stack.enter_context(MockModel(answer, record=False)).config(exec="full")
        config["providers"]["mock"]["contextWindow"] = 16384
        webhook = {"secret": SECRET, "to": "relay:c-ann", "perHour": 1_000_000}
        limits = {"processes": 1000, "children": 1000, "dailyScheduledTokens": None, "graceSeconds": 0.05}
        config["owner"] = f"relay:{self.bridge.ids['ann']}"
        home.configure({**config, **self.bridge.config(), "webhooks": {"alarm": webhook}, "limits": limits})
        home.env["PEACRAB_TOKEN"] = TOKEN
        self.victim = Victim(home)
        stack.callback(self.victim.close)
        self.asked = self.alarms = 0

    def call(self, path: str, headers: dict[str, str], body: str | None = None) -> tuple[int, Json]:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.victim.port, 30)) as link:
            link.request("POST" if body else "GET", path, body, headers)
            response = link.getresponse()
            return response.status, dict(json.load(response))

    def keep_busy(self) -> None:
        if self.asked - sum("Noted." in post.text for post in self.bridge.posts) < WINDOW:
            self.bridge.say("ann", f"Please start {self.random.choice(KINDS[:2])}-{self.asked:06}")
            self.asked += 1
        # Now and then the last one comes again, as from a sender that missed the answer.
        number = max(0, self.alarms - (self.random.random() < 0.2))
        headers = {"Authorization": f"Bearer {SECRET}", "Idempotency-Key": str(number)}
        if self.call("/v1/webhooks/alarm", headers, f"webhook-{number:06}")[0] == 202:
            self.alarms = max(self.alarms, number + 1)

    def is_at_rest(self) -> bool:
        status = self.call("/v1/status", {"Authorization": f"Bearer {TOKEN}"})[1]
        folders = list((self.home.path / "processes").iterdir())
        is_reported = all((folder / "reported").exists() for folder in folders)
        return is_reported and not (status["queues"] or status["outbox"] or self.bridge.unacknowledged)

    def rage(self, kills: int) -> None:
        for _ in range(kills):
            self.victim.start()
            self.victim.await_listening()
            deadline = time.monotonic() + self.random.uniform(0, 0.4)
            while time.monotonic() < deadline:
                time.sleep(self.random.uniform(0, 0.05))
                self.keep_busy()
            time.sleep(self.random.uniform(0, 0.02))
            self.victim.end(signal.SIGKILL)
        self.victim.start()
        self.victim.await_listening()
        # Twice, since the first look may fall between a process's report and its run.
        wait_for("all background work to end", lambda: self.is_at_rest() and self.is_at_rest(), 120)
        self.victim.end(signal.SIGTERM)

    def promised(self) -> set[str]:
        """What a tool's result or a 202 has said is under way."""
        lines = [line for path in self.home.transcripts() for line in path.read_text().splitlines()]
        messages = [json.loads(line).get("message", {}) for line in lines]
        results = [m for m in messages if m.get("role") == "toolResult" and not m["isError"]]
        started = {tag for result in results for tag in ERRAND.findall(result["details"]["summary"])}
        return started | {f"webhook-{number:06}" for number in range(self.alarms)}

    def breaches(self) -> dict[str, tuple[int, list[str]]]:
        """For each kind, how many were promised, and what went wrong."""
        reports = [post.text for post in self.bridge.posts if "Report" in post.text]
        heard, promised = Counter(ERRAND.findall("\n".join(reports))), self.promised()
        wrong = [f"{tag} was reported {heard[tag]} times" for tag in promised | set(heard) if heard[tag] != 1]
        found = {}
        for kind in KINDS:
            count = sum(tag.startswith(kind) for tag in promised)
            untried = [] if count else [f"no {kind} was started"]
            found[kind] = (count, untried + sorted(line for line in wrong if line.startswith(kind)))
        return found
