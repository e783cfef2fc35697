"""Checks that a job's form saves what it shows. The box is on UTC."""

from __future__ import annotations

import datetime
import json
import random
import zoneinfo

from common.harness import Json, Reply, expect, wait_for

from .stage import Page, check

NEW_YORK = "America/New_York"
YEAR = datetime.datetime.now(datetime.timezone.utc).year + 1


def millis(written: str, zone: str) -> int:
    return int(
        datetime.datetime.fromisoformat(written).replace(tzinfo=zoneinfo.ZoneInfo(zone)).timestamp() * 1000
    )


def sunday(month: int, week: int) -> datetime.date:
    first = datetime.date(YEAR, month, 1)
    return first + datetime.timedelta((6 - first.weekday()) + 7 * (week - 1))


def add(page: Page, **terms: object) -> Json:
    status, job = page.server.request("POST", "/v1/jobs", terms)
    expect(status == 200, f"{terms} was refused: {job}")
    return dict(job)


def save(page: Page, **inputs: str) -> Json:
    """Gives the newest job."""
    for name, value in inputs.items():
        page.tab.choose(f"dialog [name={name}]", value)
    page.tab.click("dialog .primary")
    page.tab.see_none("dialog")
    return dict(page.get("/v1/jobs")["items"][-1])


@check
def a_time_is_saved_as_read_in_the_zone_that_is_shown(page: Page) -> None:
    tab, zone = page.tab, "dialog [aria-label='Time zone']"
    tab.set_zone(NEW_YORK)
    add(page, text="Tea", at=f"{YEAR}-01-15 09:00", tz=NEW_YORK, paused=True)
    tab.load(f"{page.url}#view=jobs")
    tab.click(".job .edit")
    tab.see("dialog")
    expect(tab.value("[name=at]") == f"{YEAR}-01-15T09:00", "a paused job does not show its own time")
    job = save(page, at=f"{YEAR}-01-15T10:00")
    expect(job["at"] == millis(f"{YEAR}-01-15T10:00", NEW_YORK) and job["paused"], f"it became {job}")

    tab.click(".job .edit")
    tab.see("dialog")
    tab.choose("[name=at]", f"{sunday(3, 2)}T02:30")
    tab.click("dialog .primary")
    tab.see("dialog .error", "The clocks skip 02:30")
    summer = f"{sunday(3, 2)}T03:30"
    expect(save(page, at=summer)["at"] == millis(summer, NEW_YORK), "summer time was not heeded")
    tab.click(".job .edit")
    tab.see("dialog")
    tab.choose(zone, "Asia/Tokyo")
    expect(save(page)["at"] == millis(summer, "Asia/Tokyo"), "the zone was ignored")
    tab.see(".job .meta", "(Asia/Tokyo)")

    add(page, message="Brief me", cron="0 8 * * *")
    tab.see(".job + .job .meta", "(UTC)")
    tab.click(".job .edit")
    tab.see("dialog")
    tab.see(f"{zone}:has([value='']:checked)", "Default: UTC")
    tab.choose(zone, NEW_YORK)
    save(page, time="07:30")
    tab.see(".job + .job .next", "at 7:30")
    tab.see(".job + .job .meta", "(America/New York)")


@check
def a_new_job_keeps_its_zone_even_where_that_is_the_boxes_today(page: Page) -> None:
    page.tab.set_zone("Africa/Abidjan")
    page.tab.load(f"{page.url}#view=jobs")
    page.tab.click(".add")
    page.tab.write("Brief me")
    expect(save(page)["tz"] == "Africa/Abidjan", "no zone was stored")


@check
def a_failed_job_looks_so_and_is_scheduled_again(page: Page) -> None:
    page.replies.append(Reply("Wrong key", status=401))
    add(page, message="Brief me", at="1s")
    page.tab.click("#jobs")
    page.tab.shows(".job .badge.failed", "Failed")
    page.tab.click(".job .edit")
    page.tab.see("dialog")
    shown = page.tab.value("[name=at]")
    expect(save(page)["nextAt"] == millis(shown, "UTC"), "it is not scheduled for the time that was shown")


@check
def saving_any_job_unchanged_changes_nothing(page: Page) -> None:
    chance, tab = random.Random(page.seed), page.tab
    tab.set_zone(NEW_YORK)
    works: list[Json] = [
        {"message": " Two\r\nlines "},
        {"message": "Look", "check": "true --token=a-long-secret-value", "onChange": True, "model": "mock/x"},
        {"text": "Tea", "once": True, "to": "person:kari"},
        {"run": "true", "to": "session:gone"},
    ]
    times: list[Json] = [
        {"at": f"{sunday(11, 1)}T06:30:17Z"},  # the second half past one in New York
        {"at": f"{sunday(3, 2)}T07:00:00Z"},
        {"every": "90m"},
        {"every": "2 weeks", "at": f"{YEAR}-03-01T09:00:30Z"},
        {"cron": "05 07 * * 1-5"},
        {"cron": "@monthly"},
    ]
    for time in times * 2:
        zone = chance.choice(
            ("", NEW_YORK, "Australia/Lord_Howe", "US/Pacific", "CET-1CEST,M3.5.0,M10.5.0/3")
        )
        add(page, **chance.choice(works), **time, tz=zone, paused=chance.random() < 0.4)
    stored = page.home.path / "jobs.json"
    before = stored.read_text()
    tab.load(f"{page.url}#view=jobs")
    tab.see(".job")
    for number in range(2 * len(times)):
        place = json.dumps({"clientX": 100 * number})
        tab.js(
            f"document.querySelectorAll('.job .edit')[{number}].dispatchEvent(new MouseEvent('click', {place}))"
        )
        tab.see("dialog")
        tab.js("document.querySelector('dialog form').requestSubmit()")
        wait_for("the form to close", lambda: not tab.js("!!document.querySelector('dialog')"))
        expect(stored.read_text() == before, f"with seed {page.seed}, job {number} has changed")


@check
def a_zone_without_a_name_or_with_a_former_one_is_heeded(page: Page) -> None:
    tab = page.tab
    tab.set_zone("Asia/Calcutta")
    add(page, text="Tea", at=f"{YEAR}-01-15 09:00", tz="CET-1CEST,M3.5.0,M10.5.0/3")
    tab.load(f"{page.url}#view=jobs")
    tab.click(".job .edit")
    tab.see("dialog")
    summer = f"{YEAR}-07-15T09:00"
    expect(save(page, at=summer)["at"] == millis(summer, "Europe/Oslo"), "summer time was not heeded")
    tab.see(".job .meta", "Jul 15")
    tab.see(".job .meta", "9:00")
    tab.click(".add")
    tab.write("Brief me")
    expect(save(page)["tz"] == "Asia/Kolkata", "the zone has its former name")
