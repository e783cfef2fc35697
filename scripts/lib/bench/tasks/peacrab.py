"""Drives peacrab through its HTTP API."""

from __future__ import annotations

import json
import time
import uuid

from common.harness import Home, Json, Server

from .driver import REPLY_TOKENS, ROUNDS, TASK_SECONDS, Endpoint, cron_period, files_in, lay_out
from .judge import Job, Outcome
from .task import Task


class PeacrabDriver:
    def __init__(self, endpoint: Endpoint, style: str) -> None:
        provider: Json = {"baseUrl": endpoint.url, "maxOutputTokens": REPLY_TOKENS}
        # Left out for `auto`, so that a release without the key can be measured too.
        if style != "auto":
            provider["toolStyle"] = style
        self.home = Home(
            {
                "timeZone": "UTC",
                "providers": {endpoint.provider: provider},
                "agents": {"main": {"model": f"{endpoint.provider}/{endpoint.model}"}},
                "limits": {"rounds": ROUNDS, "runSeconds": TASK_SECONDS},
            }
        )
        self.home.cli("prompt")  # makes the workspace, with its starter files
        self.starters = files_in(self.home.workspace, {})
        self.server = Server(self.home)

    def run(self, task: Task) -> Outcome:
        lay_out(self.home.workspace, {**self.starters, **task.files})
        # As the web page, since reminders are offered only where they can be delivered.
        fields: Json = {"sessionKey": uuid.uuid4().hex, "channel": {"name": "web"}, "unattended": True}
        calls: list[str] = []
        for message in task.say:
            asked_at, before = time.time(), self.state()
            result = self.server.run(message, TASK_SECONDS + 60, **fields)
            calls += [f"{tool['name']} {tool['summary']}" for tool in result.get("tools", [])]
            if result.get("error"):
                calls.append(f"the run failed: {result['error']}")
        # A later task must not find this one's conversation.
        self.server.request("DELETE", f"/v1/sessions/{fields['sessionKey']}")
        starters = {name: text for name, text in self.starters.items() if name not in task.files}
        files = files_in(self.home.workspace, starters)
        reply, has_changed = result.get("reply") or "", self.state() != before
        return Outcome(reply, calls, files, self.take_jobs(), asked_at, time.time(), has_changed)

    def state(self) -> tuple[object, ...]:
        folders = {path for path in self.home.workspace.rglob("*") if path.is_dir()}
        return files_in(self.home.workspace, {}), folders, self.stored_jobs()

    def stored_jobs(self) -> list[Json]:
        book = self.home.path / "jobs.json"
        return list(json.loads(book.read_text())["jobs"]) if book.exists() else []

    def take_jobs(self) -> list[Job]:
        jobs = []
        for job in self.stored_jobs():
            schedule, period = job["schedule"], None
            if "everyMs" in schedule:
                period = schedule["everyMs"] // 1000
            elif "cron" in schedule:
                period = cron_period(schedule["cron"])
            jobs.append(Job(job["message"], (job["nextAt"] or 0) / 1000, period))
            self.server.request("DELETE", f"/v1/jobs/{job['id']}")
        return jobs

    def close(self) -> None:
        with self.home:
            self.server.stop()
