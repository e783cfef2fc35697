"""What a driver is, and the parts that all drivers share."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from .judge import DAY, Outcome
from .task import Task

# So small a model can ramble, or call tools, for minutes.
REPLY_TOKENS = 200
ROUNDS = 6
TASK_SECONDS = 900
WINDOW = 4096


@dataclass
class Endpoint:
    """A model server that is running."""

    provider: str
    url: str
    model: str


class Driver(Protocol):
    """Runs tasks on one agent, each in a new conversation and all in one workspace folder."""

    def run(self, task: Task) -> Outcome: ...

    def close(self) -> None: ...


def lay_out(workspace: Path, files: Mapping[str, str]) -> None:
    """Leave `files` in the workspace, and nothing else."""
    for entry in workspace.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    for name, text in files.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(text, encoding="utf-8")


def files_in(workspace: Path, starters: Mapping[str, str]) -> dict[str, str]:
    """Each file's text, but for the `starters` that are as they were."""
    paths = (path for path in workspace.rglob("*") if path.is_file())
    files = {str(path.relative_to(workspace)): path.read_text("utf-8", "replace") for path in paths}
    return {name: text for name, text in files.items() if starters.get(name) != text}


def cron_period(expression: str) -> int:
    """The seconds between firings of an hourly, daily or weekly expression. Any other gives 0."""
    shape = "".join("*" if part == "*" else "n" if part.isalnum() else "?" for part in expression.split())
    return {"n****": 3600, "nn***": DAY, "nn**n": 7 * DAY}.get(shape, 0)
