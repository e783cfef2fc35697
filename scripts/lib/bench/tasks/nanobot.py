"""Drives nanobot through its OpenAI-compatible API."""

from __future__ import annotations

import json
import time
import uuid

from ..servers import Nanobot, call
from .driver import REPLY_TOKENS, ROUNDS, TASK_SECONDS, Endpoint, files_in, lay_out
from .judge import Outcome
from .task import Task

# Its prompt alone has about 7,000 tokens.
WINDOW = 8192
# Its API has nowhere to deliver a reminder, and it keeps its memory in other files.
LEFT_OUT = ("remind", "recall")


def applies(task: Task) -> bool:
    return task.kind not in LEFT_OUT and not task.jobs


class NanobotDriver:
    def __init__(self, endpoint: Endpoint, _style: str) -> None:
        self.server = Nanobot(endpoint.url, endpoint.model, WINDOW, REPLY_TOKENS)
        self.folder = self.server.home.root / ".nanobot"
        config = json.loads((self.folder / "config.json").read_text())
        config["agents"]["defaults"].update(maxToolIterations=ROUNDS, temperature=0)
        # It has no sandbox by default, and a real model will write anywhere.
        config["tools"] = {"restrictToWorkspace": True}
        self.server.write_config(".nanobot/config.json", config)
        self.server.start()
        self.workspace = self.folder / "workspace"
        self.starters = files_in(self.workspace, {})

    def run(self, task: Task) -> Outcome:
        lay_out(self.workspace, {**self.starters, **task.files})
        session = uuid.uuid4().hex
        for message in task.say:
            asked_at, before = time.time(), self.files()
            body = json.dumps({**self.server.body(session, message), "stream": False}).encode()
            with call(self.server.port, "/v1/chat/completions", body, TASK_SECONDS) as response:
                choices = json.load(response).get("choices")
        reply = choices[0]["message"]["content"] if choices else ""
        files = self.files()
        return Outcome(reply or "", self.calls(session), files, [], asked_at, time.time(), files != before)

    def files(self) -> dict[str, str]:
        files = files_in(self.workspace, self.starters)
        # Its own records begin with a dot.
        return {name: text for name, text in files.items() if not name.startswith(".")}

    def calls(self, session: str) -> list[str]:
        logs = (path.read_text() for path in self.folder.rglob("*.jsonl"))
        records = [json.loads(line) for log in logs if session in log for line in log.splitlines()]
        return [json.dumps(made["function"]) for record in records for made in record.get("tool_calls") or []]

    def close(self) -> None:
        self.server.close()
