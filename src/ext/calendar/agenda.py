"""List and add events, in the calendars that the owner has set up."""

from __future__ import annotations

import argparse
import sys
import uuid
from datetime import date, datetime, timedelta

import dav
from dav import Calendar, Problem

try:
    import new_event
    import occurrences
    from occurrences import Occurrence
    from recurrence import local
except ImportError as missing:
    sys.exit(f"This needs Python's {missing.name}. The owner can run: apt install python3-icalendar")

DAY = timedelta(days=1)
MOST_DAYS = 731
# Servers and libraries place whole days in a zone of their own, so they are asked for more than is shown.
MARGIN = 2 * DAY


def days(word: str) -> tuple[date, date]:
    """The first and the last day that a word means. A week starts on Monday."""
    today = datetime.now().astimezone().date()
    monday = today - today.weekday() * DAY
    named = {
        "yesterday": (today - DAY, today - DAY),
        "today": (today, today),
        "tomorrow": (today + DAY, today + DAY),
        "this-week": (monday, monday + 6 * DAY),
        "next-week": (monday + 7 * DAY, monday + 13 * DAY),
    }
    try:
        return named.get("-".join(word.lower().split())) or (
            date.fromisoformat(word),
            date.fromisoformat(word),
        )
    except ValueError:
        raise Problem(
            f"{word} is no day. Give a date such as 2027-03-02, or one of: {', '.join(named)}."
        ) from None


def find_calendars(name: str | None, problems: list[str]) -> list[Calendar]:
    found = []
    for service in dav.services():
        try:
            found += [(service, calendar) for calendar in dav.calendars_of(service)]
        except Problem as problem:
            problems.append(f"the service {service}: {problem}")
    chosen = [own for service, own in found if not name or name.lower() in (service, own.name.lower())]
    if not chosen:
        others = ", ".join(calendar.name for _, calendar in found)
        raise Problem("\n".join([f"No such calendar was found. There are: {others or 'none'}.", *problems]))
    return chosen


def when(event: Occurrence) -> str:
    if event.is_all_day:
        last = event.end.date() - DAY
        until = f" until {last:%a %Y-%m-%d}" if last > event.start.date() else ""
        return f"{event.start:%a %Y-%m-%d} all day{until}"
    end = (
        f"-{event.end:%H:%M}"
        if event.end.date() == event.start.date()
        else f" until {event.end:%a %Y-%m-%d %H:%M}"
    )
    return f"{event.start:%a %Y-%m-%d %H:%M}{end if event.end != event.start else ''}"


def show_events(given: argparse.Namespace) -> None:
    first, last = days(given.first)[0], days(given.last or given.first)[1]
    if not 0 <= (last - first).days < MOST_DAYS:
        raise Problem(f"Give the first day before the last, and at most {MOST_DAYS} days.")
    start, end = local(first), local(last + DAY)
    problems: list[str] = []
    calendars, found = find_calendars(given.calendar, problems), []
    for calendar in calendars:
        try:
            for file in dav.files_of(calendar, start - MARGIN, end + MARGIN):
                for event in occurrences.between(file, start - MARGIN, end + MARGIN):
                    if isinstance(event, str):
                        problems.append(f"{calendar.name}: {event}")
                    elif event.start < end and (event.end > start or event.start >= start):
                        found.append((event, calendar.name))
        except Problem as problem:
            problems.append(f"{calendar.name}: {problem}")
    for line in problems[:10]:
        print(f"PROBLEM with {line}")
    wanted = given.search.casefold()
    found = [
        (own, name) for own, name in found if wanted in f"{own.title} {own.location} {own.notes}".casefold()
    ]
    print(f"Events from {first:%a %Y-%m-%d} to {last:%a %Y-%m-%d}: {len(found)}")
    for event, name in sorted(found, key=lambda pair: (pair[0].start, not pair[0].is_all_day, pair[0].title)):
        shown = 2000 if wanted else 100
        notes = event.notes[:shown] + (
            "… (--search shows more)" if event.notes[shown:] and not wanted else ""
        )
        details = [event.title[:200], event.location and f"at {event.location[:200]}", notes]
        print(f"{when(event)}: {'; '.join(filter(None, details))}{f' [{name}]' if calendars[1:] else ''}")


def show_calendars(_: argparse.Namespace) -> None:
    problems: list[str] = []
    for calendar in find_calendars(None, problems):
        print(calendar.name + ("" if calendar.is_writable else " (read-only)"))
    for line in problems:
        print(f"PROBLEM with {line}")


def add(given: argparse.Namespace) -> None:
    start, end = new_event.span(given.start, given.end, new_event.find_zone(given.zone))
    event, uid = (
        new_event.Event(given.title, start, end, given.location, given.notes, given.repeat),
        uuid.uuid4(),
    )
    text = new_event.as_icalendar(event, str(uid))
    problems: list[str] = []
    writable = [calendar for calendar in find_calendars(given.calendar, problems) if calendar.is_writable]
    if problems and not given.calendar:
        raise Problem(
            "\n".join(["Nothing was added. Name one with --calendar, since not all answer:", *problems])
        )
    if len(writable) != 1:
        names = ", ".join(calendar.name for calendar in writable)
        raise Problem(f"Choose one with --calendar: {names}." if writable else "That calendar is read-only.")
    headers = {"Content-Type": "text/calendar; charset=utf-8", "If-None-Match": "*"}
    dav.request("PUT", f"{writable[0].url}{uid}.ics", text, headers)
    added = Occurrence(local(start), local(end), not isinstance(start, datetime), "", "", "")
    print(f"Added to {writable[0].name}: {given.title}, {when(added)}{', repeating' if given.repeat else ''}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="list|add|calendars")
    commands.add_parser("calendars").set_defaults(run=show_calendars)

    listing = commands.add_parser("list")
    listing.set_defaults(run=show_events)
    listing.add_argument("first", nargs="?", default="today")
    listing.add_argument("last", nargs="?")
    listing.add_argument("--search", default="")
    listing.add_argument("--calendar")

    adding = commands.add_parser("add")
    adding.set_defaults(run=add)
    adding.add_argument("title")
    adding.add_argument("start")
    for option in ("--end", "--location", "--notes", "--repeat", "--zone", "--calendar"):
        adding.add_argument(option, default="")

    given = parser.parse_args()
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        given.run(given)
    except Problem as problem:
        sys.exit(str(problem))


if __name__ == "__main__":
    main()
