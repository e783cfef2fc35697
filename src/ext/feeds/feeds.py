"""What is new in RSS and Atom feeds since the last look."""

from __future__ import annotations

import argparse
import calendar
import hashlib
import html
import http.client
import io
import json
import os
import re
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

try:
    import feedparser  # type: ignore[import-not-found]
except ImportError:
    sys.exit("This needs Python's feedparser. The owner can run: apt install python3-feedparser")

SERVICE = "http://feeds.internal/"
# In the sandbox, the home folder is the workspace.
SEEN = Path.home() / ".feeds-seen.json"
FEED_BYTES = 16 << 20
SHOWN = 10
# A tool's result is cut at 16 KiB, and what was cut would never be new again.
OUTPUT_BYTES = 12_000
# Of items that have left a feed, in case they come back.
REMEMBERED = 1000


class Problem(Exception):
    """Why one feed cannot be read."""


def download(url: str) -> tuple[bytes, dict[str, str]]:
    try:
        with urllib.request.urlopen(url) as response:
            data, headers = response.read(FEED_BYTES + 1), response.headers
    except urllib.error.HTTPError as error:
        said = error.read(500).decode(errors="replace").strip()
        raise Problem(said if said.startswith("peacrab: ") else f"its server answered {error.code}") from None
    except (OSError, http.client.HTTPException) as cause:
        raise Problem(f"the download failed: {cause}") from None
    if len(data) > FEED_BYTES:
        raise Problem(f"it is over {FEED_BYTES >> 20} MiB")
    return data, {"content-location": url, **{name.lower(): value for name, value in headers.items()}}


def load(name: str) -> Any:
    """The parsed feed, or a Problem."""
    try:
        data, headers = download(
            name if re.match(r"https?://", name) else SERVICE + urllib.parse.quote(name, "")
        )
        # Given bytes, the library would first try them as a file's name.
        feed = feedparser.parse(io.BytesIO(data), response_headers=headers)
    except Problem as problem:
        return problem
    except Exception as cause:  # noqa: BLE001 (one broken feed must not hide the others)
        return Problem(f"it cannot be parsed: {cause}")
    if not feed.entries and not feed.get("version"):
        return Problem("that address gives no RSS or Atom; it may be a web page")
    if not feed.entries and is_damaged(feed):
        return Problem(f"it is damaged: {feed.bozo_exception}")
    return feed


def is_damaged(feed: Any) -> bool:
    return type(feed.get("bozo_exception")).__name__ == "SAXParseException"


def plain(markup: str, length: int) -> str:
    text = " ".join(html.unescape(re.sub(r"</?[a-zA-Z][^>]*>", " ", markup)).split())
    return text if len(text) <= length else text[:length] + "…"


def key(item: Any) -> str:
    """Without an id, items may share one link, as a status page's do."""
    identity = item.get("id") or f"{item.get('link')} {item.get('title') or item.get('summary')}"
    return hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:12]


def moment(item: Any) -> int:
    parsed = item.get("published_parsed") or item.get("updated_parsed")
    return max(calendar.timegm(parsed), 0) if parsed else 0


def describe(item: Any) -> str:
    when = time.strftime(" (%Y-%m-%d %H:%M)", time.localtime(moment(item))) if moment(item) else ""
    link = item.get("link") or next((file.get("href", "") for file in item.get("enclosures", [])), "")
    lines = [f"- {plain(item.get('title', ''), 200) or '(no title)'}{when}", "".join(link.split())[:500]]
    return "\n  ".join(filter(None, [*lines, plain(item.get("summary", ""), 200)]))


def report(name: str, feed: Any, before: list[str] | None, room: int) -> tuple[str, list[str]]:
    """What to print, in about `room` bytes, and all that has then been seen. `before` is None at a first look."""
    items = {key(item): item for item in sorted(feed.entries, key=moment, reverse=True)}
    known = set(before or [])
    new = [own for own in items if own not in known]
    lines: list[str] = []
    for own in new[:SHOWN]:
        if room <= 0:
            break
        lines.append(describe(items[own]))
        room -= len(lines[-1].encode(errors="replace"))
    left = set(new[len(lines) :])
    if before is None:
        heading, left = f"the newest {len(lines)} of {len(items)}", set()
    else:
        heading = f"{len(new)} new" if new else "nothing new"
    if left:
        lines.append(f"{len(left)} more are new. Run this again for them.")
    if is_damaged(feed):
        heading += " (the feed is damaged, so items may be missing)"
    gone = [own for own in before or [] if own not in items][:REMEMBERED]
    return "\n".join([f"## {name}: {heading}", *lines]), [own for own in items if own not in left] + gone


def read_seen() -> dict[str, list[str]]:
    try:
        return dict(json.loads(SEEN.read_bytes()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError):
        print(f"{SEEN.name} was damaged, so this is a first look.")
        return {}


def remember(looked_at: dict[str, list[str]], earlier: dict[str, list[str]]) -> None:
    draft = SEEN.with_suffix(f".{os.urandom(4).hex()}")
    try:
        draft.write_text(json.dumps({**earlier, **looked_at}))
        draft.replace(SEEN)
    except OSError as cause:
        print(f"These will be new again next time, since that could not be noted: {cause}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("feeds", nargs="*", metavar="NAME")
    parser.add_argument("--latest", action="store_true", help="the newest items; nothing counts as seen")
    parser.add_argument("--names", action="store_true", help="list the feeds")
    given = parser.parse_args()
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        known = json.loads(download(SERVICE)[0])
    except Problem as problem:
        sys.exit(f"The feeds can be reached only by an owner, in the sandbox: {problem}")
    if given.names:
        print(*known, sep="\n")
        return 0
    spelled = {name.lower(): name for name in known}
    names = [name if name in known else spelled.get(name.lower(), name) for name in given.feeds] or known
    seen, looked_at, room = read_seen(), {}, OUTPUT_BYTES
    with ThreadPoolExecutor(4) as pool:
        for done, (name, feed) in enumerate(zip(names, pool.map(load, names))):
            if isinstance(feed, Problem):
                print(f"## {name}: FAILED, {feed}")
                continue
            share = max(room // (len(names) - done), 1 if room > 0 else 0)
            text, looked_at[name] = report(name, feed, None if given.latest else seen.get(name), share)
            room -= len(text.encode(errors="replace"))
            print(text, flush=True)
    if looked_at and not given.latest:
        remember(looked_at, seen)
    return 0 if looked_at else 1


if __name__ == "__main__":
    sys.exit(main())
