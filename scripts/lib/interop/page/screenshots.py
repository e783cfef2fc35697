"""A day in a box, for pictures of every screen."""

from __future__ import annotations

import datetime
import json
import random
from collections.abc import Iterator
from pathlib import Path

from common.harness import Reply

from .stage import Page, calling

BACKUP_LOG = "Mon photos ok 412\nTue photos ok 418\nWed photos failed: no space left on /mnt/backup\n"
BACKUP_REPLY = """Wednesday's backup **failed**: `/mnt/backup` is full.

| Night | Result | Size |
|---|---|--:|
| Monday | ok | 412 MB |
| Tuesday | ok | 418 MB |
| Wednesday | no space left | |

This lists the snapshots that are over 90 days old:

```sh
find backup -maxdepth 1 -name 'photos-*' -mtime +90
```"""
BACKUP_QUESTION = "Did this week's backups work?"
MEMORY = "# Memory\n\n- The NAS is called **ark**, and is mounted at /mnt/backup.\n- Kari is allergic to hazelnuts.\n"


def furnish(page: Page) -> None:
    """Made-up figures for the chart, and a few chats and jobs."""
    chance, today = random.Random(page.seed), datetime.datetime.now(datetime.timezone.utc).date()
    with (page.home.path / "usage.jsonl").open("w") as file:
        for back in range(29, 0, -1):
            for model, most in (("mock/model", 90_000), ("mock/other", 30_000)):
                usage = {"input": chance.randrange(most), "output": chance.randrange(most // 20)}
                row = {
                    "day": str(today - datetime.timedelta(back)),
                    "model": model,
                    "calls": 9,
                    "usage": usage,
                }
                print(json.dumps(row), file=file)
    page.config["providers"]["mock"]["models"] = {"model": {"price": {"input": 3, "output": 15}}}
    page.config["agents"]["main"]["allowCommands"] = ["df -h .; sleep 600"]
    page.reconfigure()
    (page.home.workspace / "memory").mkdir()
    for name, text in (
        ("backup.log", BACKUP_LOG),
        ("MEMORY.md", MEMORY),
        (f"memory/{today}.md", "Roofer: 4200"),
    ):
        (page.home.workspace / name).write_text(text)
    page.replies.append(calling("exec", command="df -h .; sleep 600", background=True))
    for earlier in (
        "Watch the disk while I copy the photos",
        "What is on the shopping list?",
        "Plan Sunday's dinner",
    ):
        page.server.run(earlier, channel={"name": "web", "peer": earlier})
    to = "session:agent:main:web:jobs"
    for terms in (
        {"message": "Tell me the weather, and what is in my calendar", "cron": "30 7 * * 1-5"},
        {"text": "Take the bins out", "at": "Monday 7pm"},
        {"message": "Check that the backup ran", "every": "6h"},
    ):
        job = page.server.request("POST", "/v1/jobs", {**terms, "to": to})[1]
    page.replies.append(Reply("Last night's backup failed: the disk is full."))
    page.server.request("POST", f"/v1/jobs/{job['id']}/run")
    page.finish()


def tour(page: Page) -> Iterator[str]:
    """Stops at each screen, and gives its name."""
    tab = page.tab
    furnish(page)
    tab.see("#model")
    yield "new"
    page.replies.extend((calling("read", path="backup.log"), Reply(BACKUP_REPLY)))
    tab.fill("#message", BACKUP_QUESTION)
    tab.click("#send")
    tab.see(".meta", "mock/model")
    tab.see("#title", BACKUP_QUESTION)
    yield "reply"
    key, run = page.key(), page.get("/v1/runs")["items"][0]["runId"]
    edit = {
        "oldText": "is mounted at /mnt/backup.",
        "newText": "is mounted at /mnt/backup.\n- It keeps 90 days.",
    }
    page.replies.extend(
        (
            calling("edit", path="MEMORY.md", edits=[edit]),
            calling("exec", command=BACKUP_REPLY.splitlines()[-2]),
        )
    )
    page.server.run("Note that we keep 90 days, and run it", sessionKey=key, respond="accepted")
    tab.click(".step.ok summary", "edit")
    tab.see(".approve:not([aria-disabled])")
    tab.js("document.getElementById('scroll').scrollTo(0, 1e6)")
    yield "approval"
    tab.click(".always")
    page.finish()
    screens = (
        ("jobs", ".process"),
        ("memory", ".skill"),
        ("file&path=MEMORY.md", "#editor:enabled"),
        ("activity", ".legend"),
        (f"trace&run={run}", ".steps"),
        ("health", ".finding"),
        ("allowed", ".allowed"),
        ("people", ".person"),
    )
    for screen, ready in screens:
        tab.js(f"location.hash = 'view={screen}'")
        tab.see(ready)
        yield screen.split("&")[0]
    tab.click(".person .sign-in")
    tab.see("dialog pre")
    yield "link"
    tab.js("location.hash = 'view=jobs'")
    tab.click(".job .edit")
    tab.see("dialog")
    tab.click("dialog summary")
    yield "job-form"
    tab.press("Escape")
    if tab.texts("#menu"):
        tab.click("#menu")
    tab.fill("#search", "backup")
    tab.see("#sessions q")
    yield "search"
    tab.click("#sign-out")
    tab.see("#sign-in")
    yield "sign-in"


def take(page: Page, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    page.sign_in()
    for name in tour(page):
        for device, scheme in (
            ("phone", "light"),
            ("phone", "dark"),
            ("desktop", "dark"),
            ("desktop", "light"),
        ):
            page.tab.emulate(device == "phone", scheme)
            if name == "search" and device == "phone":
                page.tab.js("document.getElementById('menu').click()")
            page.tab.screenshot(folder / f"{name}-{device}-{scheme}.png")
