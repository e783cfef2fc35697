"""`peacrab import openclaw` on homes that real OpenClaw packages have made."""

from __future__ import annotations

import hashlib
import json
import shutil
from pathlib import Path

from channels.telegram import Telegram
from common.harness import Home, Json, MockModel, Reply, Server, expect, wait_for

from .openclaw_home import BOT_TOKEN, CURRENT, KEY, LONG_REPLY, OLDER, PAIRED, made_by

DAY_MS = 86_400_000
# 07:30 in Tokyo, in UTC.
BRIEFING_MS = (22 * 60 + 30) * 60_000


def digests(folder: Path) -> dict[Path, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


def bring_over(version: str, home: Home, model: MockModel, telegram: Telegram) -> Json:
    """Imports a copy of that version's home, as from another machine. Gives the report."""
    source = home.root / "copied"
    shutil.copytree(made_by(version) / ".openclaw", source, symlinks=True)
    before = digests(source)
    imported = home.cli("import", "openclaw", "--from", str(source), "--json")
    said = imported.stdout + imported.stderr
    expect(imported.returncode == 0, f"the import failed: {said}")
    expect(KEY not in said and BOT_TOKEN not in said, "the import printed a key")
    expect(digests(source) == before, "the import changed its source")

    # Only the addresses are changed, to those of this check's own servers.
    config = json.loads((home.path / "config.json").read_text())
    [provider] = config["providers"].values()
    expect(provider["apiKey"] == KEY, "the provider's key did not come over")
    provider["baseUrl"], config["telegram"]["baseUrl"] = model.url, telegram.url
    home.configure(config)
    return dict(json.loads(imported.stdout))


def expect_in_prompt(model: MockModel, *parts: str) -> None:
    prompt = json.dumps(model.requests[-1]["messages"])
    for part in parts:
        expect(part in prompt, f"the model was not sent {part[:40]!r}")


def moves_in(version: str) -> str:
    with Home() as home, MockModel(lambda _: Reply("Still here.")) as model, Telegram() as telegram:
        report = bring_over(version, home, model, telegram)
        expect(any("AGENTS.md" in note for note in report["notes"]), f"no word on AGENTS.md: {report}")
        with Server(home) as server:
            expect(server.run("Go on.")["reply"] == "Still here.", "the conversation does not go on")
            soul = (home.workspace / "SOUL.md").read_text().strip().splitlines()[0]
            expect_in_prompt(model, "My cat is called Miso.", "Buy rice.", LONG_REPLY, json.dumps(soul)[1:-1])
            server.run("Go on.", agentId="work")
            expect_in_prompt(model, "The deadline is in May.")

            telegram.say("ann", "Go on.")
            wait_for("an answer to the paired user", lambda: telegram.posts)
            expect_in_prompt(model, "My bike is green.")

            jobs = server.request("GET", "/v1/jobs")[1]["items"]
            expect(len(jobs) == 1, f"only the user's job should have come over: {jobs}")
            expect(jobs[0]["nextAt"] % DAY_MS == BRIEFING_MS, f"the job has lost its zone: {jobs}")
            fired = home.cli("jobs", "run", jobs[0]["id"])
            expect(fired.returncode == 0, f"the job failed: {fired.stderr}")
            wait_for("the job's report", lambda: len(telegram.posts) == 2)
            expect_in_prompt(model, "Brief me.")
            chats = [post.chat for post in telegram.posts]
            expect(chats == ["ann", "ann"], f"user {PAIRED} should have had both, not {chats}")
        telegram.shutdown()
    return f"from {version}, three conversations go on, and its job reports to the paired user"


def current() -> str:
    """A home of the current OpenClaw, with its state in SQLite, is imported and used."""
    return moves_in(CURRENT)


def older() -> str:
    """A home of an older OpenClaw, with its state in files, is imported and used."""
    return moves_in(OLDER)
