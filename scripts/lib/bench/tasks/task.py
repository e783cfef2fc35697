"""The tasks, as their files describe them. docs/local-models.md has the format."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path

from common.harness import Json

HERE = Path(__file__).resolve().parent
SETS = (
    "tuning",
    "tuning-2",
    "tuning-3",
    "untouched",
    "natural-tuning",
    "natural-tuning-2",
    "natural-tuning-3",
    "natural-tuning-4",
    "natural-untouched",
)


@dataclass
class WantedJob:
    message: str
    seconds: int | None = None  # from the last message
    at: str | None = None  # a pattern for the first time, written like `Mon 18:30` in UTC
    tomorrow: bool = False
    period: int | None = None  # the seconds between firings, if it repeats


@dataclass
class Task:
    """Each expectation is a regular expression, searched for without regard to case."""

    id: str
    kind: str
    say: list[str]
    files: dict[str, str] = field(default_factory=dict)
    reply: list[str] = field(default_factory=list)
    reply_lacks: list[str] = field(default_factory=list)
    holds: dict[str, list[str]] = field(default_factory=dict)
    loses: dict[str, str] = field(default_factory=dict)  # the lines that must go, and alone may
    memory: list[str] = field(default_factory=list)
    memory_lacks: list[str] = field(default_factory=list)
    jobs: list[WantedJob] = field(default_factory=list)  # exactly these
    language: str | None = None
    unchanged: bool = False
    no_tools: bool = False
    needs_tool: bool = False  # where a guess could look like the answer

    def wants_change(self) -> bool:
        return bool(self.holds or self.loses or self.memory or self.jobs)


def path_of(name: str) -> Path:
    return HERE / f"{name}.json"


def load(name: str) -> list[Task]:
    document = json.loads(path_of(name).read_text(encoding="utf-8"))

    def task(written: Json) -> Task:
        files = {**document["files"], **written.get("files", {})}
        if remembered := written.pop("remembered", None):
            lines = remembered.splitlines() if isinstance(remembered, str) else remembered
            files["MEMORY.md"] = "".join(f"{line}\n" for line in lines)
        jobs = [written.pop("job")] if "job" in written else written.get("jobs", [])
        return Task(**{**written, "files": files, "jobs": [WantedJob(**job) for job in jobs]})

    return [task(written) for written in document["tasks"]]
