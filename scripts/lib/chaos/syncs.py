"""From a system-call trace: would a power cut at the moment of each promise have broken it?

A record counts as safe once a sync of its file has begun after the write and has returned, and the
same is true of the folder of every new name on its path. The trace spans restarts, since what a killed
process wrote and never synced is still readable, and still not safe.
"""

from __future__ import annotations

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from common.programs import system_program

from .provider import ANSWERED, MARK, TAG
from .storm import Storm

WRITES = {"write", "pwrite64", "writev", "sendto", "sendmsg"}
SYNCS = {"fsync", "fdatasync"}
# A leading ? marks a call that some architectures lack.
OTHERS = {"openat", "?open", "?mkdir", "mkdirat", "?rename", "?renameat", "renameat2", "execve"}
RUN_ID = re.compile(r'"runId":"([^"]+)"')
ENDED = re.compile(r'"phase":"end"|"status":"(?:ok|error|aborted)","reply"')
CHAT_SEND = re.compile(r'"chat_id"|"msgtype"|"type":"send"')
ACKNOWLEDGEMENT = "acknowledgements"
KINDS = (
    ACKNOWLEDGEMENT,
    "tool starts",
    "endings",
    "Telegram confirmations",
    "Matrix bookmarks",
    "bridge acks",
    "chat answers",
)


def tracer(trace: Path) -> list[str]:
    """Syncs are slowed as on an SD card, so that kills also fall between a write and its sync."""
    calls = ",".join(sorted(WRITES | SYNCS | OTHERS))
    slow = f"inject={','.join(sorted(SYNCS))}:delay_enter=5ms"
    options = ["-f", "-qq", "-y", "-s", "1000000", "-e", f"trace={calls}", "-e", "signal=none", "-e", slow]
    # Without the filter, every call that we do not trace would be slowed too.
    return [system_program("strace"), "--seccomp-bpf", *options, "-A", "-o", str(trace)]


@dataclass
class Call:
    name: str
    text: str
    # Line numbers in the trace, which serve as its clock.
    began: int
    returned: float = math.inf
    succeeded: bool = False

    @property
    def file(self) -> str:
        found = re.match(r"\d+<([^>]*)>", self.text)
        return found[1] if found else ""


def read_calls(trace: Path) -> list[Call]:
    calls: list[Call] = []
    latest: dict[str, Call] = {}
    with trace.open(errors="replace") as lines:
        for number, line in enumerate(lines):
            if not (found := re.match(r"(\d+) +(?:(\w+)\(|<\.\.\. \w+ resumed>)(.*)", line)):
                continue
            thread, name, rest = found.groups()
            if name:
                calls.append(Call(name, rest.replace('\\"', '"'), number))
                latest[thread] = calls[-1]
            if thread in latest and not rest.endswith("<unfinished ...>"):
                latest[thread].returned = number
                latest[thread].succeeded = rest.rpartition(" = ")[2][:1].isdigit()
    return calls


class Disk:
    """When each record under the home became safe."""

    def __init__(self, calls: list[Call], home: str) -> None:
        self.syncs: dict[str, list[Call]] = defaultdict(list)
        self.made: dict[str, Call] = {}
        self.renamed: dict[str, str] = {}
        # Under each tag, mark and run id: the records that hold it.
        self.records: dict[str, list[tuple[Call, str]]] = defaultdict(list)
        for call in calls:
            # A kill can hide the return of a call that did its work; only a sync must be seen to succeed.
            if call.name in SYNCS and call.succeeded:
                self.syncs[call.file].append(call)
            elif call.name in WRITES and call.file.startswith(home):
                for record in call.text.split("}\\n"):
                    for key in {*TAG.findall(record), *MARK.findall(record), *RUN_ID.findall(record)}:
                        self.records[key].append((call, record))
            elif call.name.startswith("rename") and call.succeeded:
                old, new = re.findall(r'"([^"]*)"', call.text)
                self.renamed[old] = new
                self.made[new] = call
            elif call.name.startswith("mkdir") or (call.name.startswith("open") and "O_CREAT" in call.text):
                self.made.setdefault(re.findall(r'"([^"]*)"|$', call.text)[0], call)

    def synced(self, path: str, change: Call) -> float:
        changed = change.began if change.returned == math.inf else change.returned
        return min((sync.returned for sync in self.syncs[path] if sync.began > changed), default=math.inf)

    def safe_from(self, write: Call) -> float:
        path = Path(self.renamed.get(write.file, write.file))
        new_names = [name for name in (path, *path.parents) if str(name) in self.made]
        folders = [self.synced(str(name.parent), self.made[str(name)]) for name in new_names]
        return max([self.synced(write.file, write), *folders])

    def holds(self, key: str, moment: Call, having: str = "") -> bool:
        writes = (write for write, record in self.records[key] if re.search(having, record))
        return any(self.safe_from(write) < moment.began for write in writes)

    def holds_ending(self, run_id: str, moment: Call) -> bool:
        """A run that never started has no ending in a transcript, but its result must be safe."""
        if any("peacrab.runEnd" in record for _, record in self.records[run_id]):
            return self.holds(run_id, moment, r"peacrab\.runEnd")
        return self.holds(run_id, moment, r'"status":"(ok|error|aborted)"')


def promises(calls: list[Call], disk: Disk, storm: Storm) -> Iterator[tuple[str, str, Call, bool]]:
    """Each promise: its kind, its subject, the call that made it, and whether the disk backed it."""
    tags = {message.run_id: message.tag for client in storm.clients for message in client.sent}
    sends = [call for call in calls if call.name in WRITES and call.file.startswith("socket:")]
    # Each of our connections is about one run, though not every event names it.
    runs = {call.file: run for call in sends for run in RUN_ID.findall(call.text)[:1] if run in tags}
    for call in sends:
        if run := runs.get(call.file):
            if run in call.text:
                yield ACKNOWLEDGEMENT, tags[run], call, disk.holds(tags[run], call)
            if ENDED.search(call.text):
                yield "endings", run, call, disk.holds_ending(run, call)
        elif offset := re.search(r'"offset":(\d+)', call.text):
            for number, update in storm.telegram.updates.items():
                if number < int(offset[1]):
                    tag = TAG.findall(update["message"]["text"])[0]
                    yield "Telegram confirmations", tag, call, disk.holds(tag, call)
        elif CHAT_SEND.search(call.text) and '"draft_id"' not in call.text:
            for tag in ANSWERED.findall(call.text)[-1:]:
                yield "chat answers", tag, call, disk.holds(tag, call, f"re:{tag}")
    for call in calls:
        if call.name in WRITES and (since := re.search(r'"since": ?"(\d+)"', call.text)):
            for event in storm.matrix.events[: int(since[1])]:
                for tag in re.findall(f"^Please handle ({TAG.pattern})", event["content"]["body"]):
                    yield "Matrix bookmarks", tag, call, disk.holds(tag, call)
        for number in re.findall(r'"id":"m(\d+)","type":"ack"', call.text):
            tag = TAG.findall(storm.bridge.messages[int(number)]["text"])[0]
            yield "bridge acks", tag, call, disk.holds(tag, call)
        for mark in MARK.findall(call.text)[:1] if call.name == "execve" else []:
            yield "tool starts", mark, call, disk.holds(mark, call, '"toolCall"')


def audit(trace: Path, storm: Storm) -> tuple[Counter[str], dict[str, list[str]]]:
    """For each kind of promise, how many were made, and the breaches."""
    calls = read_calls(trace)
    disk = Disk(calls, os.path.realpath(storm.home.path))
    subjects: set[tuple[str, str]] = set()
    breaches: dict[str, list[str]] = {kind: [] for kind in KINDS}
    for kind, subject, call, kept in promises(calls, disk, storm):
        if not kept and (kind, subject) not in subjects:
            breaches[kind].append(f"{subject} was not safe on disk at line {call.began + 1} of {trace.name}")
        subjects.add((kind, subject))
    counts = Counter(kind for kind, _ in subjects)
    for kind in KINDS:
        if not counts[kind]:
            breaches[kind].append("the trace shows none, so nothing was checked")
    return counts, breaches
