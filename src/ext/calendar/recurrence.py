"""The times of one event. A rule repeats the time on the clock, and each result is then placed in the zone.

Debian 12's library for this loses the last time of a rule that ends in summer.
"""

from __future__ import annotations

import zoneinfo
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any

from dateutil import rrule  # type: ignore[import-untyped]


def local(moment: date) -> datetime:
    """In the user's zone, to which a date and a time without a zone belong."""
    return (moment if isinstance(moment, datetime) else datetime.combine(moment, time())).astimezone()


def on_clock(moment: date) -> datetime:
    return moment.replace(tzinfo=None) if isinstance(moment, datetime) else datetime.combine(moment, time())


def placed(clock: datetime, zone: tzinfo | None) -> datetime:
    # Older versions of icalendar give pytz's zones, which keep the offset that they were made with.
    if zone is not None and hasattr(zone, "localize"):
        try:
            zone = zoneinfo.ZoneInfo(str(zone))
        except (KeyError, ValueError, OSError):
            return local(zone.localize(clock))
    return local(clock.replace(tzinfo=zone))


def each(event: Any, name: str) -> list[Any]:
    found = event.get(name, [])
    return found if isinstance(found, list) else [found]


class Series:
    """Its times are dates if it lasts whole days, and otherwise times in the user's zone."""

    def __init__(self, event: Any, usual_zone: tzinfo | None) -> None:
        self.event, self.first = event, event["DTSTART"].dt
        self.is_all_day = not isinstance(self.first, datetime)
        self.zone = getattr(self.first, "tzinfo", None) or usual_zone
        if "TZID" in event["DTSTART"].params and not self.is_all_day and not self.first.tzinfo:
            raise ValueError(f"its zone {event['DTSTART'].params['TZID']} is unknown")
        self.length: timedelta = event["DURATION"].dt if "DURATION" in event else timedelta()
        if "DTEND" in event:
            self.length = self.time_of(event["DTEND"].dt) - self.time_of(self.first)
        self.length = max(self.length, timedelta(days=1 if self.is_all_day else 0))

    def time_of(self, written: date) -> date:
        if self.is_all_day:
            return on_clock(written).date()
        if not isinstance(written, datetime):
            return placed(datetime.combine(written, self.first.time()), self.zone)
        return placed(on_clock(written), written.tzinfo or self.zone)

    def dates(self, name: str) -> list[Any]:
        return [one.dt for line in each(self.event, name) for one in line.dts]

    def excluded(self) -> list[date]:
        return [self.time_of(own) for own in self.dates("EXDATE")]

    def has_ended_by(self, moment: date) -> bool:
        ends = [self.time_of(until) for rule in each(self.event, "RRULE") for until in each(rule, "UNTIL")]
        return bool(ends) and max(ends) < moment and "RDATE" not in self.event

    def has_deleted(self, written: date) -> bool:
        return self.time_of(written) in self.excluded() or self.has_ended_by(self.time_of(written))

    def by_rule(self, rule: Any, start: datetime, end: datetime) -> Iterator[date]:
        parts = [part for part in rule.to_ical().decode().split(";") if not part.startswith(("UNTIL", "X-"))]
        if {"FREQ=SECONDLY", "FREQ=MINUTELY", "INTERVAL=0"} & set(parts):
            raise ValueError("it repeats more often than hourly")
        until = next(iter(each(rule, "UNTIL")), None)
        times = rrule.rrulestr(";".join(parts), dtstart=on_clock(self.first))
        for clock in times.between(on_clock(start) - self.length, on_clock(end), inc=True):
            if until is None or self.time_of(clock) <= self.time_of(until):
                yield self.time_of(clock)

    def spans(self, start: datetime, end: datetime) -> dict[date, date]:
        """The end of each time, by its start. They include all from a day after `start` to a day before `end`."""
        starts = [own for rule in each(self.event, "RRULE") for own in self.by_rule(rule, start, end)]
        # A series that was deleted from its first time on ends before it starts.
        if not self.has_ended_by(self.time_of(self.first)):
            starts.append(self.time_of(self.first))
        found = {own: own + self.length for own in starts}
        for extra in self.dates("RDATE"):
            begin, until = extra if isinstance(extra, tuple) else (extra, self.length)
            begin = self.time_of(begin)
            found[begin] = begin + until if isinstance(until, timedelta) else self.time_of(until)
        for excluded in self.excluded():
            found.pop(excluded, None)
        return found
