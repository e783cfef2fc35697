"""A server with default settings, whose model makes the calls that a check gives it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from common.harness import Failed, Home, Json, MockModel, Reply, Server, expect

from .outside import pip

# As in Debian 12, and the newest.
OLD_LIBRARIES = ("icalendar==4.0.3", "feedparser==6.0.10")
NEW_LIBRARIES = ("icalendar==7.3.3", "feedparser==6.0.14")


def has(text: str, *parts: str) -> None:
    for part in parts:
        expect(part in text, f"{part!r} is missing from:\n{text}")


def lacks(text: str, *parts: str) -> None:
    for part in parts:
        expect(part not in text, f"{part!r} should not be in:\n{text}")


@dataclass
class Assistant:
    home: Home
    server: Server
    model: MockModel
    calls: list[tuple[str, Json]]
    # What the last call has asked.
    questions: list[Json]

    def call(self, tool: str, arguments: Json, allow: bool | None = None) -> str:
        """Its result, in a new conversation. With `allow` it must ask, and otherwise it must not."""
        self.calls.append((tool, arguments))
        self.questions = []
        for event in self.server.stream("go", 150, sessionKey=f"s{len(self.model.requests)}"):
            if approval := event.get("approvalId"):
                self.questions.append(event["approval"])
                self.server.request("POST", f"/v1/approvals/{approval}", {"allow": bool(allow)})
        result = str(self.model.requests[-1]["messages"][-1]["content"])
        expect(
            bool(self.questions) == (allow is not None),
            f"{arguments} asked {self.questions}, and gave {result}",
        )
        return result

    def run(self, command: str, allow: bool | None = None) -> str:
        return self.call("exec", {"command": command}, allow)

    def script(self, skill: str) -> str:
        """The command that a skill's text starts its examples with."""
        text = self.call("read", {"path": f"bundled/{skill}/SKILL.md"})
        if found := re.search(r"python3 '.*?'", text):
            return found[0]
        raise Failed(f"the skill {skill} is not offered: {text}")


def libraries(versions: tuple[str, ...]) -> Path:
    return pip("skills", *versions) / "bin"


@contextlib.contextmanager
def assistant(config: Json, env: Mapping[str, str], first_on_path: Path | None = None) -> Iterator[Assistant]:
    calls: list[tuple[str, Json]] = []
    with (
        MockModel(lambda _: Reply(calls=[calls.pop(0)]) if calls else Reply("Done.")) as model,
        Home(env=env) as home,
    ):
        providers = {**model.config()["providers"], **config.get("providers", {})}
        home.configure({**model.config(), "timeZone": "Europe/Oslo", **config, "providers": providers})
        if first_on_path:
            home.env["PATH"] = f"{first_on_path}:{home.env['PATH']}"
        with Server(home) as server:
            yield Assistant(home, server, model, calls, [])
