"""Finding and reading the calendars behind peacrab's services: CalDAV, or one iCalendar file."""

from __future__ import annotations

import datetime
import http.client
import json
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass
from xml.etree import ElementTree

NAMES = {"d": "DAV:", "c": "urn:ietf:params:xml:ns:caldav"}
XMLNS = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in NAMES.items())
RESPONSE_BYTES = 32 << 20
NEITHER = "its address gives neither CalDAV nor an iCalendar file; the owner can check its baseUrl"


class Problem(Exception):
    """Its text is for the user."""


class OtherAnswer(Problem):
    """The server does not take such a request at that address."""


class NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


@dataclass
class Calendar:
    name: str
    url: str
    # A published file's whole text. Such a calendar cannot be added to.
    file: bytes | None = None
    is_writable: bool = False


def request(method: str, url: str, body: str | None = None, headers: dict[str, str] | None = None) -> bytes:
    asked = urllib.request.Request(url, body.encode() if body else None, headers or {}, method=method)
    try:
        with urllib.request.build_opener(NoRedirects).open(asked) as response:
            data = bytes(response.read(RESPONSE_BYTES + 1))
    except urllib.error.HTTPError as error:
        said = error.read(600).decode(errors="replace").strip()
        if said.startswith("peacrab: "):
            raise Problem(said) from None
        if moved := error.headers["Location"]:
            # peacrab writes the service's own server under its internal name.
            place = moved.partition(".internal")[2] or moved
            raise Problem(f"it has moved to {place}; the owner must put that in its baseUrl") from None
        if error.code == 401:
            raise Problem("its server answered 401; the owner can check its user and password") from None
        raise OtherAnswer(f"its server answered {error.code}; the owner can check its settings") from None
    except (OSError, http.client.HTTPException) as cause:
        raise Problem(f"it cannot be reached ({cause}); this works only in peacrab's sandbox") from None
    if len(data) > RESPONSE_BYTES:
        raise Problem(f"it is over {RESPONSE_BYTES >> 20} MiB")
    return data


def responses(method: str, url: str, body: str) -> list[ElementTree.Element]:
    data = request(method, url, body, {"Depth": "1", "Content-Type": "application/xml; charset=utf-8"})
    try:
        answer = ElementTree.fromstring(data)
    except ElementTree.ParseError:
        answer = None
    if answer is None or answer.tag != "{DAV:}multistatus":
        raise OtherAnswer(NEITHER)
    return answer.findall("d:response", NAMES)


def services() -> list[str]:
    return list(json.loads(request("GET", "http://calendars.internal/")))


def calendars_of(service: str) -> list[Calendar]:
    root = f"http://{service}.internal/"
    # A CalDAV server may answer a GET with all its years of events, so that is tried last.
    try:
        return discover(service, root, root, steps=2)
    except Problem as problem:
        as_caldav = problem
    try:
        file = request("GET", root)
        if b"BEGIN:VCALENDAR" not in file[:200].upper():
            raise Problem(NEITHER)
    except Problem as as_file:
        raise (as_file if isinstance(as_caldav, OtherAnswer) else as_caldav) from None
    return [Calendar(service, root, file)]


def discover(service: str, root: str, url: str, steps: int) -> list[Calendar]:
    """`url` may be a calendar, the folder of a user's calendars, the user, or the server."""
    wanted = (
        "<d:resourcetype/><d:displayname/><d:current-user-privilege-set/><d:current-user-principal/>"
        "<c:calendar-home-set/><c:supported-calendar-component-set/>"
    )
    entries = responses("PROPFIND", url, f"<d:propfind {XMLNS}><d:prop>{wanted}</d:prop></d:propfind>")
    paths = [urllib.parse.urlsplit(entry.findtext("d:href", "", NAMES).strip()).path for entry in entries]
    own_path, found = min(paths, key=len, default=""), []
    for entry, path in zip(entries, paths):
        kinds = [kind.get("name") for kind in entry.findall(".//c:comp", NAMES)]
        if entry.find(".//d:resourcetype/c:calendar", NAMES) is None or (kinds and "VEVENT" not in kinds):
            continue
        # peacrab masks what may be a key in the service's address, so only the last part of a path is sure.
        last = path.rstrip("/").rpartition("/")[2]
        rights = {right.tag for right in entry.findall(".//d:privilege/*", NAMES)}
        found.append(
            Calendar(
                " ".join((entry.findtext(".//d:displayname", "", NAMES) or last or service).split()),
                url if path == own_path else f"{url.rstrip('/')}/{last}/",
                is_writable=not rights or bool(rights & {"{DAV:}all", "{DAV:}write", "{DAV:}bind"}),
            )
        )
    if found:
        return found
    for pointer in ("c:calendar-home-set", "d:current-user-principal"):
        for entry in entries:
            place = urllib.parse.urlsplit(entry.findtext(f".//{pointer}/d:href", "", NAMES).strip())
            if place.path and place.path != own_path and steps:
                try:
                    return discover(service, root, root + place.path.lstrip("/"), steps - 1)
                except OtherAnswer:
                    raise Problem(
                        f"it has no calendar; its baseUrl may have to be {place.geturl()}"
                    ) from None
    raise Problem("it has no calendar; the owner can check its baseUrl")


def files_of(calendar: Calendar, start: datetime.datetime, end: datetime.datetime) -> list[bytes]:
    """iCalendar texts that hold at least the events between these times."""
    if calendar.file is not None:
        return [calendar.file]
    first, last = (f"{time.astimezone(datetime.timezone.utc):%Y%m%dT%H%M%SZ}" for time in (start, end))
    query = (
        f"<c:calendar-query {XMLNS}><d:prop><c:calendar-data/></d:prop><c:filter>"
        '<c:comp-filter name="VCALENDAR"><c:comp-filter name="VEVENT">'
        f'<c:time-range start="{first}" end="{last}"/></c:comp-filter></c:comp-filter></c:filter></c:calendar-query>'
    )
    entries = responses("REPORT", calendar.url, query)
    return [entry.findtext(".//c:calendar-data", "", NAMES).encode() for entry in entries]
