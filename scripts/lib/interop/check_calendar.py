"""The skill `calendar`, against Radicale and a published file, with old and new libraries."""

from __future__ import annotations

import base64
import contextlib
import http.client
import ssl
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from common import tls
from common.harness import Json, expect, free_port

from .assistant import NEW_LIBRARIES, OLD_LIBRARIES, Assistant, assistant, has, lacks, libraries
from .outside import pip, running
from .website import Site

PASSWORD = "the calendar's $ecret"
# As long as a key, which peacrab masks in a service's address.
FOLDER = "0b5e2c1a-77aa-4c1e-9d55-3f2f0a6b8c90"
OUTLOOKS_ZONE = (
    "BEGIN:VTIMEZONE|TZID:Customized Time Zone|BEGIN:STANDARD|DTSTART:16010101T020000|TZOFFSETFROM:-0400|TZOFFSETTO:-0500|"
    "RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=11|END:STANDARD|BEGIN:DAYLIGHT|DTSTART:16010101T020000|TZOFFSETFROM:-0500|"
    "TZOFFSETTO:-0400|RRULE:FREQ=YEARLY;BYDAY=2SU;BYMONTH=3|END:DAYLIGHT|END:VTIMEZONE|"
)
OSLO = "TZID=Europe/Oslo:2027"
# By id. Summer time starts on 14 March 2027 in New York, and on 28 March in Oslo.
EVENTS = {
    "choir": [
        f"SUMMARY:Choir|DTSTART;{OSLO}0304T190000|DTEND;{OSLO}0304T203000|RRULE:FREQ=WEEKLY;UNTIL=20270415T170000Z|EXDATE;{OSLO}0311T190000",
        f"SUMMARY:Choir moved|RECURRENCE-ID;{OSLO}0318T190000|DTSTART;{OSLO}0503T180000|DTEND;{OSLO}0503T190000",
        f"SUMMARY:Choir|STATUS:CANCELLED|RECURRENCE-ID;{OSLO}0408T190000|DTSTART;{OSLO}0408T190000|DTEND;{OSLO}0408T203000",
    ],
    "call": [
        "SUMMARY:Call|DTSTART;TZID=America/New_York:20270309T090000|DURATION:PT30M|RRULE:FREQ=WEEKLY;COUNT=4"
    ],
    "outlook": [
        'SUMMARY:Outlook|DTSTART;TZID="Customized Time Zone":20270210T080000|DURATION:PT1H|RRULE:FREQ=MONTHLY;BYDAY=2WE;COUNT=3'
    ],
    "birthday": ["SUMMARY:Kåri's birthday|DTSTART;VALUE=DATE:19800328|RRULE:FREQ=YEARLY"],
    "easter": ["SUMMARY:Easter|DTSTART;VALUE=DATE:20270325|DTEND;VALUE=DATE:20270330|LOCATION:Hut\\, north"],
    "train": ["SUMMARY:Night train|DTSTART:20270327T220000Z|DTEND:20270328T060000Z"],
    "bins": ["SUMMARY:Bins|DTSTART:20270401T070000|DESCRIPTION:Paper\\nand glass"],
}
SPRING = """Events from Mon 2027-03-01 to Fri 2027-04-30: 14
Thu 2027-03-04 19:00-20:30: Choir
Tue 2027-03-09 15:00-15:30: Call
Wed 2027-03-10 14:00-15:00: Outlook
Tue 2027-03-16 14:00-14:30: Call
Tue 2027-03-23 14:00-14:30: Call
Thu 2027-03-25 all day until Mon 2027-03-29: Easter; at Hut, north
Thu 2027-03-25 19:00-20:30: Choir
Sat 2027-03-27 23:00 until Sun 2027-03-28 08:00: Night train
Sun 2027-03-28 all day: Kåri's birthday
Tue 2027-03-30 15:00-15:30: Call
Thu 2027-04-01 07:00: Bins; Paper and glass
Thu 2027-04-01 19:00-20:30: Choir
Wed 2027-04-14 14:00-15:00: Outlook
Thu 2027-04-15 19:00-20:30: Choir
"""


def icalendar(events: dict[str, list[str]]) -> str:
    parts = (
        f"BEGIN:VEVENT|UID:{uid}|DTSTAMP:20270101T000000Z|{part}|END:VEVENT|"
        for uid in events
        for part in events[uid]
    )
    zone = OUTLOOKS_ZONE if "outlook" in events else ""
    return f"BEGIN:VCALENDAR|VERSION:2.0|PRODID:x|{zone}{''.join(parts)}END:VCALENDAR|".replace("|", "\r\n")


@dataclass
class Radicale:
    port: int
    authority: Path

    def service(self, path: str) -> Json:
        login = {"user": "ada", "password": "${CALENDAR_PASSWORD}", "caFile": str(self.authority)}
        return {"baseUrl": f"https://localhost:{self.port}{path}", **login}

    def send(self, method: str, path: str, body: str = "") -> None:
        context = ssl.create_default_context(cafile=self.authority)
        login = base64.b64encode(f"ada:{PASSWORD}".encode()).decode()
        with contextlib.closing(http.client.HTTPSConnection("localhost", self.port, context=context)) as line:
            line.request(method, path, body.encode(), {"Authorization": f"Basic {login}"})
            expect((status := line.getresponse().status) < 300, f"{method} {path} gave {status}")

    def fill(self, folder: str, events: dict[str, list[str]]) -> None:
        self.send("MKCALENDAR", f"/ada/{folder}/")
        for uid, parts in events.items():
            self.send("PUT", f"/ada/{folder}/{uid}.ics", icalendar({uid: parts}))


@contextlib.contextmanager
def radicale_server() -> Iterator[Radicale]:
    python, port = pip("radicale", "radicale==3.9.4") / "bin/python", free_port()
    with tempfile.TemporaryDirectory(prefix="peacrab-radicale-") as folder:
        root = Path(folder)
        authority, log = tls.issue(root), root / "radicale.log"
        (root / "users").write_text(f"ada:{PASSWORD}\n")
        options = (
            f"--config= --server-hosts=127.0.0.1:{port} --server-ssl=true --server-certificate={root}/server.pem"
            f" --server-key={root}/server.key --storage-filesystem-folder={root}/data --auth-type=htpasswd"
            f" --auth-htpasswd-filename={root}/users --auth-htpasswd-encryption=plain --auth-delay=0"
        )
        command = [str(python), "-m", "radicale", *options.split(), "--logging-level=info"]
        with running("Radicale", command, {}, log, lambda: "ready" in log.read_text(), 60):
            yield Radicale(port, authority)


def listing(user: Assistant, agenda: str, calendar: str) -> None:
    def on(days: str) -> str:
        return user.run(f"{agenda} list {days} --calendar {calendar}")

    has(on("2027-03-01 2027-04-30"), SPRING)
    has(on("2027-03-28"), ": 3\n", "Easter", "Night train", "birthday")
    has(on("2027-03-30"), ": 1\n", "Call")
    has(on("2027-03-18"), ": 0\n")
    has(on("2027-05-03"), ": 1\nMon 2027-05-03 18:00-19:00: Choir moved")


def adding(user: Assistant, agenda: str) -> None:
    add = f"{agenda} add --calendar calendar"
    swim = f"{add} 'Svøm; {'æ' * 50}' '2028-10-23 07:00' --end 07:45 --repeat 'FREQ=WEEKLY;UNTIL=2028-10-30'"
    has(user.run(swim, allow=False), "was not approved")
    has(user.run(swim, allow=True), "Added to")
    has(user.questions[0]["command"], "DTSTART;TZID=Europe/Oslo:20281023T070000", "DTSTART:20281029T030000")
    user.run(f"{add} Holiday 2028-10-26 --end 2028-10-27", allow=True)
    user.run(f"{add} Tokyo '2028-10-28 09:00' --zone Asia/Tokyo", allow=True)
    has(
        user.run(f"{agenda} list 2028-10-01 2028-11-30 --calendar calendar"),
        f": 4\nMon 2028-10-23 07:00-07:45: Svøm; {'æ' * 50}\nThu 2028-10-26 all day until Fri 2028-10-27: Holiday\n"
        "Sat 2028-10-28 02:00-03:00: Tokyo\nMon 2028-10-30 07:00-07:45: Svøm",
    )
    has(
        user.run(
            f"{add} a '2027-03-28 02:30'; {add} a 2027-03-02 --end 2027-03-01; {add} a 3/4; {add} a 2027-03-02 --repeat often;"
            f" {add} a 2027-03-02 --repeat 'WEEKLY;BYDAY=MO'; {agenda} add a 2027-03-02 --calendar calendar-file"
        ),
        "the clocks go forward",
        "before the start",
        "3/4 is no time",
        "takes a rule",
        "must be the first time",
        "read-only",
    )


def calendar() -> str:
    """Repeating events keep their hour across summer time, and an event is added after approval."""
    broken = {
        "old": [
            "SUMMARY:Revised|SEQUENCE:1|DTSTART:20270302T100000Z",
            "SUMMARY:Revised|SEQUENCE:2|DTSTART:20260302T100000Z|RRULE:",
        ],
        "bad": ["SUMMARY:Bad|DTSTART:soon"],
        "lost": ["SUMMARY:Lost|DTSTART;TZID=Nowhere:20270302T100000"],
    }
    with radicale_server() as server, Site() as site:
        file = "\ufeff" + icalendar({**broken, **EVENTS}).replace("\r\n", " \n")
        site.pages["/old.ics"] = (301, {"Location": "/new.ics"}, b"")
        site.put("/new.ics", "<html>", "text/html")
        for versions in (OLD_LIBRARIES, NEW_LIBRARIES):
            server.fill(FOLDER, EVENTS)
            services = {
                "calendar": server.service("/"),
                "calendar-file": {"baseUrl": site.put("/private-0123456789abcdef/basic.ics", file)},
            }
            with assistant(
                {"services": services}, {"CALENDAR_PASSWORD": PASSWORD}, libraries(versions)
            ) as user:
                agenda = user.script("calendar")
                listing(user, agenda, "calendar")
                listing(user, agenda, "calendar-file")
                has(
                    user.run(f"{agenda} list 2027-03-02"),
                    "“Bad” cannot be read",
                    "its zone Nowhere is unknown",
                )
                has(user.run(f"{agenda} list 2026-03-02"), ": 1\nMon 2026-03-02 11:00: Revised")
                adding(user, agenda)
                lacks(str(user.model.requests), "$ecret", "0123456789abcdef")
            server.send("DELETE", f"/ada/{FOLDER}/")

        server.fill(FOLDER, EVENTS)
        services = {
            "calendar": {**server.service(""), "baseUrl": f"webcal://localhost:{server.port}/ada/{FOLDER}/"},
            "calendar-moved": {"baseUrl": f"{site.url}/old.ics"},
            "calendar-page": {"baseUrl": f"{site.url}/new.ics"},
            "calendar-wrong": {**server.service("/"), "password": "another password"},
        }
        with assistant(
            {"services": services}, {"CALENDAR_PASSWORD": PASSWORD}, libraries(NEW_LIBRARIES)
        ) as user:
            has(
                user.run(f"{user.script('calendar')} list 2027-03-01 2027-04-30"),
                SPRING,
                "calendar-moved: it has moved to /new.ics",
                "calendar-page: its address gives neither",
                "calendar-wrong: its server answered 401",
            )
    return "CalDAV and a file gave the same 14 events across summer time, and three were added"
