"""A new event as iCalendar text. A person reads that text to approve it, so the event comes first."""

from __future__ import annotations

import os
import re
import zoneinfo
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone

from dateutil import rrule  # type: ignore[import-untyped]
from dav import Problem

# A repeating event carries its zone's changes for so long. Most programs go by the zone's name anyway.
ZONE_YEARS = 10


@dataclass
class Event:
    title: str
    # Both are dates, of which the end is the first day after it, or both are times.
    start: date
    end: date
    location: str
    notes: str
    repeat: str


def find_zone(name: str | None) -> zoneinfo.ZoneInfo | None:
    """The zone of that name, or else the user's, if that has a name."""
    own = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
    try:
        return zoneinfo.ZoneInfo(name or own.rpartition("zoneinfo/")[2])
    except (KeyError, ValueError, OSError):
        if name:
            raise Problem(f"{name} is no zone. Give one such as Europe/Oslo.") from None
        return None


def parse_time(text: str, zone: zoneinfo.ZoneInfo | None) -> date:
    try:
        if len(text.strip()) <= 10:
            return date.fromisoformat(text.strip())
        written = datetime.fromisoformat(text.strip().replace("Z", "+00:00"))
    except ValueError:
        raise Problem(f"{text} is no time. Write 2027-03-02 14:30, or a date alone.") from None
    if written.tzinfo:
        return written.astimezone(zone)
    placed = written.replace(tzinfo=zone).astimezone(timezone.utc).astimezone(zone)
    if placed.replace(tzinfo=None) != written:
        raise Problem(f"{text} does not exist, since the clocks go forward then.")
    return placed


def span(start: str, end: str | None, zone: zoneinfo.ZoneInfo | None) -> tuple[date, date]:
    first = parse_time(start, zone)
    if end and re.fullmatch(r"\d\d:\d\d", end):
        end = f"{first:%Y-%m-%d} {end}"
    last = parse_time(end, zone) if end else first
    if isinstance(first, datetime) != isinstance(last, datetime):
        raise Problem("Give a time for both the start and the end, or for neither.")
    if not isinstance(first, datetime):
        last += timedelta(days=1)
    elif not end:
        last = (first.astimezone(timezone.utc) + timedelta(hours=1)).astimezone(zone)
    if last < first or (last == first and not isinstance(first, datetime)):
        raise Problem("The end is before the start.")
    return first, last


def zone_of(moment: date) -> zoneinfo.ZoneInfo | None:
    zone = moment.tzinfo if isinstance(moment, datetime) else None
    return zone if isinstance(zone, zoneinfo.ZoneInfo) else None


def time_line(name: str, moment: date) -> str:
    if not isinstance(moment, datetime):
        return f"{name};VALUE=DATE:{moment:%Y%m%d}"
    # By its zone, the second of two equal times on the night that summer time ends would mean the first.
    if (zone := zone_of(moment)) and zone.key != "UTC" and not moment.fold:
        return f"{name};TZID={zone.key}:{moment:%Y%m%dT%H%M%S}"
    return f"{name}:{moment.astimezone(timezone.utc):%Y%m%dT%H%M%SZ}"


def rule_line(event: Event) -> str:
    rule, start = event.repeat.strip().upper().removeprefix("RRULE:"), event.start
    rule = rule if "FREQ=" in rule else f"FREQ={rule}"
    if isinstance(start, datetime) and not zone_of(start):
        raise Problem("A repeating event needs --zone, since the box's zone has no name.")

    def last_day(until: re.Match[str]) -> str:
        day = date(*map(int, until.groups()))
        if not isinstance(start, datetime):
            return f"UNTIL={day:%Y%m%d}"
        return (
            f"UNTIL={datetime.combine(day, time.max, start.tzinfo).astimezone(timezone.utc):%Y%m%dT%H%M%SZ}"
        )

    first = start if isinstance(start, datetime) else datetime.combine(start, time())
    try:
        if not re.fullmatch(r"[A-Z0-9=;,+-]+", rule):
            raise ValueError("it has other characters than a rule has")
        rule = re.sub(r"UNTIL=(\d{4})-?(\d\d)-?(\d\d)(?!T)", last_day, rule)
        falls_on_start = next(iter(rrule.rrulestr(rule, dtstart=first)), None) == first
    except (ValueError, TypeError) as cause:
        raise Problem(f"--repeat takes a rule such as FREQ=WEEKLY;BYDAY=MO;COUNT=10: {cause}") from None
    if not falls_on_start:
        raise Problem("The start must be the first time that --repeat gives. Programs differ on any other.")
    return f"RRULE:{rule}"


def zone_lines(zone: zoneinfo.ZoneInfo, first_year: int, last_year: int) -> list[str]:
    def offset(moment: datetime) -> str:
        return f"{moment.astimezone(zone):%z}"

    day = datetime(first_year - 1, 12, 30, tzinfo=timezone.utc)
    changes = {(offset(day), offset(day)): [f"{day:%Y%m%dT%H%M%S}"]}
    while day.year <= last_year:
        before, moment, day = offset(day), day, day + timedelta(days=1)
        if offset(day) != before:
            while offset(moment) == before:
                moment += timedelta(minutes=15)
            on_old_clock = moment + ((day - timedelta(days=1)).astimezone(zone).utcoffset() or timedelta())
            changes.setdefault((before, offset(day)), []).append(f"{on_old_clock:%Y%m%dT%H%M%S}")
    lines = ["BEGIN:VTIMEZONE", f"TZID:{zone.key}"]
    for (before, after), times in changes.items():
        kind = "DAYLIGHT" if int(after) > int(before) else "STANDARD"
        lines += [f"BEGIN:{kind}", f"DTSTART:{times[0]}", f"TZOFFSETFROM:{before}", f"TZOFFSETTO:{after}"]
        lines += [f"RDATE:{','.join(times)}"] if times[1:] else []
        lines.append(f"END:{kind}")
    return [*lines, "END:VTIMEZONE"]


def folded(line: str) -> str:
    parts = [""]
    for character in line:
        if len((parts[-1] + character).encode()) > 74:
            parts.append("")
        parts[-1] += character
    return "\r\n ".join(parts) + "\r\n"


def as_icalendar(event: Event, uid: str) -> str:
    def text_lines(name: str, text: str) -> list[str]:
        escaped = "\\n".join(re.sub(r"([\\;,])", r"\\\1", text).splitlines())
        return [f"{name}:{escaped}"] if text else []

    lines = [
        *("BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:peacrab", "BEGIN:VEVENT"),
        *text_lines("SUMMARY", event.title),
        time_line("DTSTART", event.start),
        time_line("DTEND", event.end),
        *([rule_line(event)] if event.repeat else []),
        *text_lines("LOCATION", event.location),
        *text_lines("DESCRIPTION", event.notes),
        f"UID:{uid}",
        f"DTSTAMP:{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}",
        "END:VEVENT",
    ]
    if (zone := zone_of(event.start)) and zone.key != "UTC":
        lines += zone_lines(zone, event.start.year, event.end.year + (ZONE_YEARS if event.repeat else 0))
    return "".join(map(folded, [*lines, "END:VCALENDAR"]))
