"""Names for syncs, as `file:place`: which kind of file it makes safe, and what was last done to that."""

from __future__ import annotations

import re

TEMPORARY = re.compile(r"(^|/)\.[0-9a-f]{12}\.tmp$")
FILES = {
    "transcript": r"agents/.*\.jsonl",
    "title": r"agents/.*\.title",
    "process-record": r"processes/.*/process\.json",
    "process-output": r"processes/.*/output-\d+",
    "process-ended": r"processes/.*/ended",
    "process-reported": r"processes/.*/reported",
    "process": r"processes/[^/]*",
    "bookmark": r"channel-.*",
    "sessions": r"agents/.*",
    "home": r"\.",
}
# The last record of a write to a transcript is the first of these that it holds.
ENTRIES = {
    "ending": b'"peacrab.runEnd"',
    "approval": b'"peacrab.approval"',
    "result": b'"role":"toolResult"',
    "call": b'"type":"toolCall"',
}
# Nobody waits for these records of the journal, so a sync that covers others too is not for them.
INCIDENTAL = {"segment", "started", "closed"}


def file_kind(path: str) -> str:
    named = (kind for kind, pattern in FILES.items() if re.fullmatch(pattern, path))
    return next(named, re.split("[/.]", path)[0])


def places(kind: str, data: bytes) -> set[str]:
    if kind == "journal":
        return {record.decode() for record in re.findall(rb'(?m)^\{"t":"(\w+)"', data)} or {"data"}
    if kind in ("transcript", "scratch"):
        last = data.rstrip().rpartition(b"\n")[2]
        return {next((place for place, sign in ENTRIES.items() if sign in last), "other")}
    return {"data"}
