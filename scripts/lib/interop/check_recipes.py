"""docs/recipes.md, run as it is written. Only its addresses and its folder are changed."""

from __future__ import annotations

import datetime
import json
import re
import zoneinfo
from collections.abc import Mapping

from common.harness import ROOT, Json, binary, expect, wait_for

from .assistant import NEW_LIBRARIES, Assistant, assistant, has, libraries
from .check_calendar import PASSWORD as CALENDAR_PASSWORD
from .check_calendar import radicale_server
from .check_feeds import rss
from .mail_servers import PASSWORD, mail_servers
from .outside import run
from .website import Site

OWNER = {"owner": "session:main"}


def block(recipe: str, language: str, changes: Mapping[str, str]) -> str:
    section = (ROOT / "docs/recipes.md").read_text(encoding="utf-8").split(f"## {recipe}\n")[1]
    text = section.split(f"```{language}\n")[1].split("```")[0]
    for written, ours in changes.items():
        has(text, written)
        text = text.replace(written, ours)
    return text


def config(recipe: str, changes: Mapping[str, str]) -> Json:
    return dict(json.loads(re.sub(r",(\s*})", r"\1", block(recipe, "jsonc", changes))))


def add(user: Assistant, commands: str) -> str:
    """The id of the job that the commands add."""
    run(["sh", "-ec", commands], {**user.home.env, "PATH": f"{binary().parent}:{user.home.env['PATH']}"})
    return str(user.server.request("GET", "/v1/jobs")[1]["items"][0]["id"])


def briefing() -> None:
    with radicale_server() as calendar, mail_servers() as mail, Site() as site:
        today = datetime.datetime.now(zoneinfo.ZoneInfo("Europe/Oslo"))
        calendar.fill("home", {"1": [f"SUMMARY:Dentist|DTSTART:{today:%Y%m%d}T090000|RRULE:FREQ=DAILY"]})
        mail.fill([b"From: kari@example.org\nSubject: The trip\n\nHello\n"])
        addresses = {
            "dav.example.org": f"localhost:{calendar.port}",
            "imap.example.org": mail.account()["imap"],
            "smtp.example.org": mail.account()["smtp"],
            "https://news.example.org/rss.xml": site.put("/rss.xml", rss(1)),
        }
        settings = config("A morning briefing", addresses)
        settings["mail"]["caFile"] = mail.account()["caFile"]
        settings["services"]["calendar"]["caFile"] = str(calendar.authority)
        env = {"CALENDAR_PASSWORD": CALENDAR_PASSWORD, "MAIL_PASSWORD": PASSWORD}
        with assistant({**OWNER, **settings}, env, libraries(NEW_LIBRARIES)) as user:
            steps = {"calendar": "list today", "mail": "list --unread --since yesterday", "feeds": ""}
            calls = [("exec", {"command": f"{user.script(skill)} {words}"}) for skill, words in steps.items()]
            job = add(user, block("A morning briefing", "sh", {}))
            user.calls.extend(calls)
            user.home.cli("jobs", "run", job)
            wait_for(
                "the briefing",
                lambda: "Done." in str(user.server.request("GET", "/v1/sessions/main/messages")),
                60,
            )
            has(
                str(user.model.requests[-1]),
                "Brief me",
                "09:00: Dentist",
                "kari@example.org: The trip",
                "Story 0.",
            )


def backup() -> None:
    with assistant(OWNER, {}, binary().parent) as user:
        folder = user.home.root / "backups"
        job = add(user, block("A nightly backup", "sh", {"/srv/backups": str(folder)}))
        for day in range(1, 9):
            (folder / f"peacrab-2020-01-0{day}.tar").touch()
        user.home.cli("jobs", "run", job)
        wait_for("the oldest to go", lambda: len(list(folder.iterdir())) == 7)
        has(run(["tar", "-tf", max(folder.iterdir())]), "config.json", "jobs.json")


def home_assistant(url: str, token: str, entity: str) -> None:
    settings = config("Home Assistant", {"http://homeassistant.local:8123": url})
    with assistant(settings, {"HA_TOKEN": token}) as user:
        has(user.call("web_fetch", {"url": "http://house.internal/api/states"}), entity)
        has(user.model.requests[-1]["messages"][0]["content"], "http://house.internal/ Home Assistant")
        action = f"http://house.internal/api/services/{entity.split('.')[0]}/turn_on"
        change = {"url": action, "method": "POST", "body": json.dumps({"entity_id": entity})}
        has(user.call("web_fetch", change, allow=True).replace(" ", ""), '"state":"on"')
        expect(token not in str(user.model.requests), "the token leaked")


def recipes() -> str:
    """The recipes page: a briefing from Radicale, Dovecot and a feed; a backup; a stand-in for Home Assistant."""
    briefing()
    backup()
    with Site() as house:
        house.put("/api/states", '[{"entity_id":"light.porch","state":"off"}]', "application/json")
        house.put(
            "/api/services/light/turn_on", '[{"entity_id":"light.porch","state":"on"}]', "application/json"
        )
        home_assistant(house.url, "a-long-lived-token", "light.porch")
        wanted = (
            "POST",
            "/api/services/light/turn_on",
            "Bearer a-long-lived-token",
            b'{"entity_id": "light.porch"}',
        )
        expect(house.seen[-1] == wanted, f"it was sent {house.seen[-1]}")
    return "all three ran"
