"""When the events of an iCalendar text take place, in the user's zone. A broken event hides no other."""

from __future__ import annotations

import re
import zoneinfo
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

import icalendar  # type: ignore[import-not-found]
from recurrence import Series, local


@dataclass(frozen=True)
class Occurrence:
    start: datetime
    end: datetime
    is_all_day: bool
    title: str
    location: str
    notes: str


def components(text: str, kind: str) -> list[str]:
    return re.findall(rf"(?ims)^BEGIN:{kind}$.*?^END:{kind}$", text)


def value(component: str, name: str) -> str:
    found = re.search(rf"(?im)^{name}(?:;[^:\n]*)?:(.*)", component)
    return found[1].strip() if found else ""


def between(file: bytes, start: datetime, end: datetime) -> Iterator[Occurrence | str]:
    """Each occurrence near these times, and a line for each event that cannot be read."""
    # A line may be folded within a character.
    unfolded = re.sub(rb"\n[ \t]", b"", re.sub(rb"\r+\n?", b"\n", file))
    text = "\n".join(line.rstrip() for line in unfolded.decode("utf-8-sig", "replace").split("\n"))
    if text and not re.search(r"(?im)^END:VCALENDAR", text):
        yield "its file is cut short"
    for zone in components(text, "VTIMEZONE"):
        try:
            # The library remembers each zone that it has read.
            icalendar.Calendar.from_ical(f"BEGIN:VCALENDAR\n{zone}\nEND:VCALENDAR")
        except Exception:  # noqa: BLE001, S112 (an event in that zone says so itself)
            continue
    series: dict[str, list[str]] = {}
    for number, event in enumerate(components(text, "VEVENT")):
        series.setdefault(value(event, "UID") or str(number), []).append(event)
    try:
        usual_zone = zoneinfo.ZoneInfo(value(text, "X-WR-TIMEZONE"))
    except (KeyError, ValueError, OSError):
        usual_zone = None
    for events in series.values():
        if all(is_far(event, start, end) for event in events):
            continue
        try:
            # A file may hold the same event twice.
            yield from dict.fromkeys(
                expand(newest([parse(event) for event in events]), usual_zone, start, end)
            )
        except Exception as cause:  # noqa: BLE001 (the libraries raise many kinds)
            yield f"the event “{value(events[0], 'SUMMARY')[:80]}” cannot be read: {str(cause)[:150]}"


def is_far(event: str, start: datetime, end: datetime) -> bool:
    """Parsing years of past events would take a small board many seconds."""
    if re.search(r"(?im)^(RRULE|RDATE|RECURRENCE-ID)", event):
        return False
    first, last = value(event, "DTSTART")[:8], value(event, "DTEND")[:8]
    return (
        first.isdecimal()
        and last.isdecimal()
        and (first > f"{end:%Y%m%d}" or max(first, last) < f"{start:%Y%m%d}")
    )


def parse(text: str) -> Any:
    # Some programs write an empty rule, or a count of -1, for none.
    event = icalendar.Event.from_ical(re.sub(r"(?im)^RRULE: *\n|;COUNT=-1\b", "", text))
    for name, problem in event.errors:
        if name in ("DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE", "RECURRENCE-ID"):
            raise ValueError(f"{name}: {problem}")
    return event


def newest(events: list[Any]) -> list[Any]:
    """Without those of which there is a later revision."""

    def revision(event: Any) -> int:
        return int(event.get("SEQUENCE", 0))

    def replaced(event: Any) -> object:
        return event["RECURRENCE-ID"].dt if "RECURRENCE-ID" in event else None

    latest = {replaced(event): revision(event) for event in sorted(events, key=revision)}
    return [event for event in events if revision(event) == latest[replaced(event)]]


def expand(events: list[Any], zone: tzinfo | None, start: datetime, end: datetime) -> Iterator[Occurrence]:
    """`events` share an id. One with a RECURRENCE-ID takes the place of that time of the others."""
    changes = [event for event in events if "RECURRENCE-ID" in event]
    if any("RANGE" in change["RECURRENCE-ID"].params for change in changes):
        raise ValueError("it has a change for “this and future” times, which is not followed here")
    whole = [Series(event, zone) for event in events if "RECURRENCE-ID" not in event]
    for event in events:
        series = Series(event, zone)
        if "RECURRENCE-ID" not in event:
            spans = series.spans(start, end)
            for change in changes:
                spans.pop(series.time_of(change["RECURRENCE-ID"].dt), None)
        elif any(own.has_deleted(event["RECURRENCE-ID"].dt) for own in whole):
            continue
        else:
            # Any rule that it has is a copy of the series'.
            first = series.time_of(series.first)
            spans = {first: first + series.length}
        title, location, notes, status = (
            " ".join(str(event.get(name, "")).split())
            for name in ("SUMMARY", "LOCATION", "DESCRIPTION", "STATUS")
        )
        if status.upper() != "CANCELLED":
            for begin, until in spans.items():
                yield Occurrence(
                    local(begin), local(until), series.is_all_day, title or "(no title)", location, notes
                )
